import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import donorpool as dp
from donorpool.classes.distributions import Distributions
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.records import Records
from donorpool.engine.training import training_of
from donorpool.evaluation.holdout import hidden_rounds
from donorpool.evaluation.scoring import score_forecasts
from donorpool.notes import Note
from donorpool.spec.job import Job
from donorpool.spec.planning import plan_classes

JOB = {"by": "diagnosis", "within": "sex", "id": "id"}


def hidden(data, target, holdout, by=None):
    step = plan_classes(Job(target, by=by))
    dataset = Dataset(Records(data, step.names))
    return list(hidden_rounds(training_of(CompletedData(dataset), step, dataset.record_keys), holdout, 0))


@given(st.integers(0, 2**32), st.booleans())
def test_scores_equal_their_definitions(seed, numeric):
    random = np.random.default_rng(seed)
    values = random.integers(9, size=40) ** 2
    pool = np.arange(40) % 3
    mass = random.uniform(1, 3, 40)
    column = Records(pl.DataFrame({"y": values if numeric else [f"c{v}" for v in values]}), ["y"]).column(
        "y", "target"
    )
    pools = Distributions.of(column, 3, pool[:30], column.codes[:30], mass=mass[:30])
    loss, calibration = score_forecasts(pools, pool[30:], column.codes[30:], np.ones(10))
    for index, truth in enumerate(values[30:]):
        in_pool = pool[:30] == pool[30 + index]
        donors = values[:30][in_pool]
        share = mass[:30][in_pool] / mass[:30][in_pool].sum()
        if numeric:
            assert loss[index] == pytest.approx(stats.energy_distance(donors, [truth], share) ** 2 / 2)
        else:
            assert loss[index] == pytest.approx(
                ((np.bincount(donors, share, 65) - (np.arange(65) == truth)) ** 2).sum()
            )
    assert calibration.sum(axis=1) == pytest.approx([10, 10])


def test_the_figures_equal_a_direct_calculation(ages):
    holdout = dp.Holdout(0.3, rounds=1)
    (rows,) = hidden(ages, "age", holdout)
    result = dp.evaluate(ages, "age", holdout=holdout, domain="sex")
    truth = ages["age"].to_numpy()[rows]
    donors = np.delete(ages["age"].to_numpy(), rows)
    losses = [stats.energy_distance(donors, [age]) ** 2 / 2 for age in truth]
    row = result.table.filter(method="no classes").row(0, named=True)
    assert (row["crps"], row["se"]) == pytest.approx((np.mean(losses), stats.sem(losses)))
    assert (row["bias"], row["bias_se"]) == pytest.approx(
        (donors.mean() - truth.mean(), np.hypot(stats.sem(truth, ddof=0), stats.sem(donors, ddof=0)))
    )
    assert row["distance"] == pytest.approx(stats.ks_2samp(donors, truth).statistic)
    women = truth[ages["sex"].to_numpy()[rows] == "F"]
    domain = result.domains.filter(method="no classes", domain="F").select("hidden", "true", "bias").row(0)
    assert domain == pytest.approx((len(women), women.mean(), donors.mean() - women.mean()))


def test_rounds_hide_each_value_once(ages):
    assert sorted(np.concatenate(hidden(ages, "age", dp.Holdout()))) == list(range(ages.height))


def test_hiding_can_follow_the_files_own_nonresponse():
    random = np.random.default_rng(0)
    x = random.integers(3, size=30_000)
    gap = random.random(30_000) < np.array([0.05, 0.2, 0.4])[x]
    data = pl.DataFrame({"x": x, "y": np.where(gap, np.nan, 1.0)})
    (rows,) = hidden(data, "y", dp.Holdout(pattern="nonresponse", rounds=1), by="x")
    assert len(rows) / (~gap).sum() == pytest.approx(0.2, abs=0.01)
    assert np.bincount(x[rows]) / len(rows) == pytest.approx(np.bincount(x[gap]) / gap.sum(), abs=0.02)
    with pytest.raises(dp.SettingsError, match="no gaps"):
        dp.evaluate(data.drop_nans(), "y", holdout=dp.Holdout(pattern="nonresponse"))


def test_classes_never_see_the_hidden_values():
    random = np.random.default_rng(0)
    data = pl.DataFrame(
        {"x": [f"c{code}" for code in random.integers(400, size=2000)], "y": random.normal(size=2000)}
    )
    table = dp.evaluate(data, "y", by="x").table
    assert table["relative"].min() > 0.99
    assert table["method"][-1] == "cells"
    assert table["miscalibration"][-1] > 3 * table["miscalibration"][0]


def test_a_users_methods_join_the_ranking_whatever_the_row_order(stays):
    saved = dp.build_classes(stays[:2900], "age", **JOB)
    chapters = dp.Grouping(
        pl.DataFrame({"diagnosis": [f"{head}*" for head in "0123456789V"], "class": range(11)})
    )
    methods = [dp.Langlet(clusters=2), chapters, saved, "cells"]
    holdout = dp.Holdout(rounds=2)
    first, second = (
        dp.evaluate(d, "age", **JOB, methods=methods, holdout=holdout)
        for d in (stays[3000:], stays[3000:].reverse())
    )
    assert set(first.table["method"]) == {
        "no classes",
        "cells",
        "langlet",
        "learned",
        "langlet 2",
        "grouping",
        "saved",
    }
    assert first.table["crps"].is_sorted()
    assert first.summary() == second.summary()


def test_a_category_gets_the_brier_score(stays):
    row = dp.evaluate(stays, "sex", by="diagnosis").table.filter(method="no classes").row(0, named=True)
    women = (stays["sex"] == "F").mean()
    assert row["brier"] == pytest.approx(2 * women * (1 - women), abs=0.001)


@pytest.mark.parametrize("size", [1, 2, 5, 12])
def test_a_tiny_file_gets_a_ranking_or_a_reason(size):
    data = pl.DataFrame({"g": range(size), "x": "a", "y": range(size)})
    with pytest.raises(dp.DataError, match="Too few"):
        dp.evaluate(data, "y", by="x", within="g")
    if size > 1:
        assert "Best" in dp.evaluate(data, "y", by="x").summary()


def test_the_bias_is_that_of_each_records_own_pool(stays):
    holdout = dp.Holdout(rounds=1)
    (rows,) = hidden(stays, "age", holdout)
    marked = stays.with_columns(hidden=pl.int_range(pl.len()).is_in(rows.tolist()))
    errors = marked.with_columns(
        error=pl.col("age").filter(~pl.col("hidden")).mean().over("sex") - pl.col("age")
    )
    table = dp.evaluate(stays, "age", within="sex", holdout=holdout).table.filter(method="no classes")
    assert table["bias"].item() == pytest.approx(errors.filter("hidden")["error"].mean())


def test_an_evaluation_pickles_with_its_notes(ages):
    result = dp.evaluate(ages, "age", domain="sex", holdout=dp.Holdout(rounds=1))
    copy = pickle.loads(pickle.dumps(result))
    assert copy.summary() == result.summary()
    assert copy.domains.equals(result.domains)
    (note,) = copy.notes
    assert isinstance(note, Note)
    assert note.publishable == note


def test_classes_saved_from_the_same_file_are_refused(stays):
    with pytest.raises(dp.SettingsError, match="seen the hidden values"):
        dp.evaluate(stays, "age", **JOB, methods=dp.build_classes(stays, "age", **JOB))


@pytest.mark.parametrize("seed", range(3))
def test_methods_with_the_same_pools_tie(seed):
    random = np.random.default_rng(seed)
    group = random.integers(0, 3, 600)
    data = pl.DataFrame({"group": group.astype(str), "y": 9 * (group * 2 % 3) + random.normal(size=600)})
    table = dp.evaluate(data, "y", by="group").table.filter(pl.col("behind") < 1e-9)
    assert table.height > 1
    assert table.select("rank", "behind", "behind_se").unique().rows() == [(1, 0, 0)]
