"""Chained sweeps: relations between incomplete columns survive, and so do the other promises."""

import numpy as np
import polars as pl
import pytest

import donorpool as dp


def correlated(size, seed):
    random = np.random.default_rng(seed)
    x, noise, z = random.normal(size=(3, size))
    return pl.DataFrame({"id": range(size), "x": x, "y": x + 0.6 * noise, "z": z + x / 2})


def hidden(data, gaps):
    return data.with_columns(pl.when(pl.Series(~gap)).then(name).alias(name) for name, gap in gaps.items())


def at_random(data, share, seed=9):
    random = np.random.default_rng(seed)
    return hidden(data, {name: random.random(data.height) < share for name in "xyz"})


def slope(data):
    return np.polyfit(data["x"], data["y"], 1)[0]


def test_a_slope_survives_when_each_column_goes_missing_by_the_other():
    shifts = []
    for seed in range(8):
        data = correlated(1500, seed)
        luck, half = np.random.default_rng(seed + 99).random((2, 1500))
        low = {name: luck < 1 / (1 + np.exp(1.5 * data[name].to_numpy())) for name in "xy"}
        holed = hidden(data, {"x": (half < 0.5) & low["y"], "y": (half >= 0.5) & low["x"]})
        shifts.append(slope(dp.impute(holed, ["x", "y"], seed=seed).data) - slope(data))
    assert abs(np.mean(shifts)) < 0.025


def test_more_gaps_call_for_more_sweeps():
    data = correlated(500, 0)
    counts = [len(dp.impute(at_random(data, p), list("xyz")).fills.first.trace) for p in (0.03, 0.15, 0.45)]
    assert 2 == counts[0] < counts[1] < counts[2]


def test_columns_that_go_missing_together_call_for_more_sweeps():
    data = correlated(1000, 0)
    first, second = np.random.default_rng(0).random((2, 1000)) < 0.05
    apart, together = (dp.impute(hidden(data, {"x": first, "y": gap}), ["x", "y"]) for gap in (second, first))
    assert len(together.fills.first.trace) >= len(apart.fills.first.trace) + 3


@pytest.mark.parametrize("settings", [{"independent": True}, {"method": "cells"}])
def test_targets_that_do_not_predict_each_other_take_one_sweep(settings):
    assert len(dp.impute(at_random(correlated(300, 0), 0.2), list("xyz"), **settings).fills.first.trace) == 1


JOBS = {
    "plain": {},
    "several": {"imputations": 2},
    "rules": {"require": "y < x + 1.5", "draw": dp.Draw(max_uses=2), "derive": {"sum": "x + y"}},
    "block": {"target": [["x", "y"], dp.Step("z", where="id % 3 > 0")], "weight": "weight"},
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_sweeps_keep_the_promises(job):
    data = at_random(correlated(600, 1), 0.2).with_columns(weight=1 + pl.col("id") % 4)
    job = {"target": list("xyz"), "id": "id", "seed": 4} | job
    result = dp.impute(data, **job)
    assert len(result.fills.first.trace) > 2

    for column, value, donor in result.audit.drop_nulls("donor").select("column", "value", "donor").rows():
        assert data[donor, column] == value
    shuffled = dp.impute(data.sample(fraction=1, shuffle=True, seed=0), **job)
    assert shuffled.data.sort("id").equals(result.data)
    assert shuffled.classes == result.classes
    if "imputations" not in job:
        saved = [dp.Classes.from_json(classes.to_json()) for classes in result.classes.values()]
        assert dp.impute(data, classes=saved, **job).data.equals(result.data)
    if "require" in job:
        filled = result.data.filter(pl.col("x_imputed") | pl.col("y_imputed"))
        assert (filled["y"] < filled["x"] + 1.5).all()
        assert result.audit.drop_nulls("donor").group_by("column", "donor").len()["len"].max() <= 2


def test_a_survey_of_over_two_hundred_columns_runs():
    random = np.random.default_rng(0)
    answers = random.normal(size=(300, 1)) + random.normal(size=(300, 210))
    answers[:, :3][random.random((300, 3)) < 0.2] = np.nan
    data = pl.DataFrame(answers, [f"q{number}" for number in range(210)], nan_to_null=True).fill_nan(None)
    filled = dp.impute(data, data.columns[:3], by=data.columns[3:]).data.filter("q0_imputed")
    assert filled.select(pl.corr("q0", pl.mean_horizontal(data.columns[3:]))).item() > 0.3
