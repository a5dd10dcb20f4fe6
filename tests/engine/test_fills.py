"""The engine changes nothing that it is given, and all outputs follow from the dataset and the fills."""

import pickle

import polars as pl
import pytest

import donorpool as dp
from donorpool.dataset.opening import open_dataset
from donorpool.engine.run import run_plan
from donorpool.spec.job import Job
from donorpool.spec.planning import plan_job


@pytest.fixture(scope="module")
def holed(stays):
    return stays[:1500].with_columns(days=pl.when(pl.col("id") % 5 > 0).then("days"))


def test_fills_are_a_table_of_values_with_their_status_and_donor():
    table = pl.DataFrame({"group": ["a", "a", "b"], "x": [4, None, None]})
    result = dp.impute(table, "x", within="group", derive={"twice": "2 * x"}, allow="gaps")
    columns = ["imputation", "record", "column", "value", "status", "donor", "pool"]
    assert result.fills.table().select(columns).rows() == [
        (1, 1, "x", 4, "donated", 0, 1),
        (1, 2, "x", None, "unfilled", None, None),
        (1, 0, "twice", 8, "derived", None, None),
        (1, 1, "twice", 8, "derived", None, None),
    ]


def test_a_dataset_serves_a_second_run_as_it_did_the_first(holed):
    job = Job(["age", "days"], by="diagnosis", require="days < age + 30", derive={"weeks": "days / 7"})
    plan = plan_job(job)
    dataset = open_dataset(holed, plan)
    first = run_plan(dataset, plan).table()
    assert run_plan(dataset, plan).table().equals(first)
    assert dataset.gaps("age").sum() == holed["age"].null_count()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"imputations": 2, "require": "days < age + 30", "derive": {"weeks": "days / 7"}},
        {"method": dp.Langlet(4, min_observations=5), "draw": dp.Draw(max_uses=2)},
    ],
)
@pytest.mark.parametrize("source", ["frame", "stays.csv", "stays.parquet"])
def test_a_result_survives_pickling(holed, settings, source, tmp_path):
    holed.write_csv(tmp_path / "stays.csv")
    holed.write_parquet(tmp_path / "stays.parquet")
    data = holed if source == "frame" else tmp_path / source
    result = dp.impute(data, ["age", "days"], by="diagnosis", id="id", **settings)
    summary = result.summary()
    copy = pickle.loads(pickle.dumps(result))
    assert copy.data.equals(result.data)
    assert copy.audit.equals(result.audit)
    assert copy.summary() == summary
    assert copy.classes == result.classes
    copy.save(tmp_path / "copy.csv")
    result.save(tmp_path / "result.csv")
    assert (tmp_path / "copy.csv").read_bytes() == (tmp_path / "result.csv").read_bytes()
    if "draw" not in settings:
        assert dp.estimate(copy, "mean", "age").equals(dp.estimate(result, "mean", "age"))
