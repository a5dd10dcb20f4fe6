import json
import os
import shutil
import subprocess
import sys
from datetime import date, timedelta
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest

import donorpool as dp
from donorpool.classes import profiles
from donorpool.classes.learned import fitting as learned
from donorpool.classes.learned import reduction
from donorpool.engine.spark import drawing, fitting, routing

pyspark = pytest.importorskip("pyspark", reason="the extra spark is not installed")
pytestmark = [
    pytest.mark.skipif(not shutil.which("java"), reason="Java is absent"),
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas", "ignore::ResourceWarning"),
]
JOB = {"by": "diagnosis", "within": "sex", "id": "id", "seed": 3}


@pytest.fixture(scope="module")
def spark():
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    builder = pyspark.sql.SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.ui.showConsoleProgress", "false")
    session = builder.config("spark.sql.shuffle.partitions", "3").getOrCreate()
    yield lambda table, partitions=2: session.createDataFrame(table.to_arrow()).repartition(partitions)
    session.stop()


def local(frame, *order):
    table = pl.DataFrame(frame.toArrow())
    return table.sort(*order) if order else table


def assert_same(spark, table, target, partitions=2, **job):
    here = dp.impute(table, target, **job)
    there = dp.impute(spark(table, partitions), target, **job)
    assert local(there.data, "id").equals(here.data.sort("id"))
    assert local(there.audit, "column", "record").equals(here.audit.sort("column", "record"))
    return here, there


@pytest.fixture(scope="module")
def people(stays):
    random = np.random.default_rng(0)
    return stays[:3000].with_columns(
        w=random.choice([0, 0.3, 1, 7.25], 3000),
        days=pl.when(pl.col("id") % 5 > 0).then("days"),
        pay=pl.when(pl.col("id") % 3 > 0).then(pl.col("days") * pl.Series(random.lognormal(5, 1, 3000))),
        day=pl.Series([date(2020, 1, 1) + timedelta(int(n)) for n in random.integers(900, size=3000)]),
        sex=pl.when(pl.col("id") % 97 > 0).then("sex"),
    )


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """Fit and describe the indices from part of the respondents, as in a long file."""
    for module in (reduction, fitting):
        monkeypatch.setattr(module, "MOST_FITTED", 900)
    for module in (profiles, fitting):
        monkeypatch.setattr(module, "MOST_DESCRIBED", 700)


def has_indices(classes):
    return bool(json.loads(classes.to_json())["rule"].get("indices"))


@pytest.mark.parametrize(("partitions", "worded"), [(1, False), (7, True)])
def test_the_same_classes_and_donors_as_on_one_machine(spark, people, partitions, worded):
    table = people.with_columns(id="é-" + pl.col("id").cast(pl.String)) if worded else people
    here, there = assert_same(spark, table, "age", partitions, **JOB | {"by": ["diagnosis", "pay"]})
    assert has_indices(here.classes["age"])
    assert there.classes == here.classes


def test_weights_scopes_codes_and_a_sampled_fit_of_a_continuous_target(spark, people, monkeypatch):
    monkeypatch.setattr(learned, "MOST_CELLS", 900)
    job = JOB | {
        "by": ["days", "day", "diagnosis"],
        "weight": "w",
        "where": "id > 100 AND (sex = 'F' OR pay < 500)",
        "period": "Q1",
    }
    # The heaviest donors' weights were imputed by an earlier run.
    table = people.with_columns(pl.col("pay").fill_null(-9), w_imputed=pl.col("w") > 7)
    assert_same(spark, table, "pay", **job, missing={"pay": -9})


def test_a_block_runs_in_sweeps_that_its_saved_classes_replay(spark, people):
    table = people.drop_nulls(["age", "days"]).with_columns(
        age=pl.when(pl.col("id") % 12 != 1).then("age"), days=pl.when(pl.col("id") % 12 != 2).then("days")
    )
    block = dp.Step(["age", "days"])
    here, there = assert_same(spark, table, block, **JOB, weight="w")
    assert json.loads(here.classes["age"].to_json())["earlier_sweeps"]
    assert has_indices(here.classes["age"])
    assert there.classes == here.classes
    replayed = dp.impute(spark(table, 1), block, classes=there.classes, id="id", seed=3)
    assert local(replayed.data, "id").equals(here.data.sort("id"))


def test_a_block_with_a_complete_column_no_auxiliary_and_a_condition_on_categories(spark, people):
    table = people[:600].with_columns(pay=pl.when(pl.col("age").is_not_null()).then("w"))
    reading = dp.Reading(kind={"days": "category"})
    block = dp.Step(["age", "pay", "w"])
    assert_same(spark, table, block, id="id", method="cells", where="days LIKE '1%'", reading=reading)


def test_respondents_who_all_weigh_nothing_are_refused(spark, people):
    with pytest.raises(dp.NoDonorsError, match="no record of the Spark table has a weight above zero"):
        dp.impute(spark(people[:50].with_columns(w=0)), "age", id="id", weight="w")


def test_a_huge_class_is_many_tasks_and_its_donors_are_the_same(spark, people, monkeypatch):
    monkeypatch.setattr(drawing, "TASK_ROWS", 100)
    shard_cells = Mock(wraps=drawing._shard_cells)
    monkeypatch.setattr(drawing, "_shard_cells", shard_cells)
    table = people.with_columns(age=pl.when(pl.col("id") % 4 == 0).then("age"))
    assert_same(spark, table, "age", id="id", within="sex", method="cells", weight="w")
    first_shards, _bits = shard_cells(*shard_cells.call_args.args)
    assert first_shards.max() >= 4


def test_saved_classes_earlier_flags_and_allowed_gaps(spark, people):
    method = dp.Langlet(scores=dp.Scores(also="days"))
    classes = dp.build_classes(
        people, "age", by="diagnosis", within="sex", method=method, missing={"days": 2}
    )
    first = dp.impute(people, "age", classes=classes, id="id").data
    # These hundred records have no donors, so they stay unfilled and are no cause to stop for extrapolation.
    is_apart = pl.col("id") <= 100
    holed = first.with_columns(
        age=pl.when(pl.col("id") % 7 > 0, ~is_apart).then("age"),
        sex=pl.when(is_apart).then(pl.lit("X")).otherwise("sex"),
    )
    # The classes do not read `days`, so the condition takes its 2 as a number and not as a gap.
    where = "days = 2 OR id < 2000"
    _here, there = assert_same(spark, holed, "age", classes=classes, id="id", allow="gaps", where=where)
    assert "no donor 100" in there.summary()
    assert "age_donor" not in there.release.columns
    with pytest.raises(dp.SettingsError, match="'Days_Donor' has no flag beside it"):
        _ = dp.impute(
            spark(people[:50].with_columns(Days_Donor="id")), "age", id="id", method="cells", allow="gaps"
        ).release
    with pytest.raises(dp.NoDonorsError, match="sex = 'X'"):
        dp.impute(spark(holed), "age", classes=classes, id="id")


def test_classes_are_built_without_an_id(spark, people):
    frame = spark(people, 3).localCheckpoint()
    job = {"by": ["diagnosis", "pay"], "where": "id > 100"}
    assert dp.build_classes(frame, "age", **job) == dp.build_classes(local(frame), "age", **job)


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"require": "age > 0"}, "require is not supported"),
        ({"imputations": 2}, "imputations is not supported"),
        ({"draw": "sequential"}, "sequential.*not supported"),
        ({"target": ["age", "days"]}, "Several steps"),
        ({"id": None}, "need an id"),
        ({"id": "diagnosis"}, "repeats"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(spark, people, job, words):
    with pytest.raises(dp.DonorpoolError, match=words):
        dp.impute(spark(people), **{"target": "age", "id": "id"} | job)


def test_a_follow_up_in_by_is_refused_and_a_predictor_with_other_gaps_is_not(spark, monkeypatch):
    monkeypatch.setattr(routing, "MOST_SAMPLED", 200)
    random = np.random.default_rng(0)
    table = pl.DataFrame({"id": range(2000), "smoke": random.random(2000) < 0.3}).with_columns(
        smoke=pl.when(pl.col("id") >= 40).then(pl.col("smoke").cast(pl.Int64)),
        cigs=pl.when(pl.col("id") >= 40, "smoke").then(pl.Series(random.integers(1, 30, 2000))),
        age=pl.when(pl.col("id") % 7 > 0).then(pl.Series(random.integers(18, 80, 2000))),
    )
    frame = spark(table)
    with pytest.raises(dp.SettingsError, match=r"'smoke' seems to be a filter.*Leave 'cigs' out of by"):
        dp.impute(frame, "smoke", by=["age", "cigs"], id="id")
    routed = dp.impute(table, "smoke", by=["age", "cigs"], id="id").classes
    with pytest.raises(dp.SettingsError, match="Routing, which these saved classes were built with, is not"):
        dp.impute(frame, "smoke", classes=routed, id="id")
    assert_same(spark, table, "smoke", by="age", id="id")


def test_on_separate_worker_processes():
    script = """
import donorpool as dp, polars as pl
from donorpool.cli.demo import generate_stays
from pyspark.sql import SparkSession
builder = SparkSession.builder.master("local-cluster[2,1,1024]").config("spark.ui.enabled", "false")
spark = builder.config("spark.sql.shuffle.partitions", "2").getOrCreate()
stays, job = generate_stays(2000)[0], {"by": "diagnosis", "id": "id"}
there = dp.impute(spark.createDataFrame(stays.to_arrow()).repartition(2), "age", **job).data
print(pl.DataFrame(there.toArrow()).sort("id").equals(dp.impute(stays, "age", **job).data))
"""
    settings = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_HOME": pyspark.__path__[0],
    }
    run = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=200,
        check=False,
    )
    assert run.stdout.split()[-1:] == ["True"], run.stderr[-3000:]


def test_a_folder_that_spark_wrote_is_filled_on_one_machine_and_read_back(spark, people, tmp_path):
    frame = spark(people.with_columns(tags=pl.concat_list("id", "days")))
    frame.write.parquet(str(tmp_path / "in"))
    result = dp.impute(tmp_path / "in", "age", **JOB)
    result.save(tmp_path / "out")
    assert local(frame.sparkSession.read.parquet(str(tmp_path / "out")), "id").equals(result.data.sort("id"))
