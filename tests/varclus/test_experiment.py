import numpy as np
import polars as pl
import pytest

import donorpool as dp
from donorpool.varclus.paper import CASES

NAMES = list("abcde")
DATA = pl.DataFrame(dp.Population([10] * 5, CASES["B"].covariance).sample(np.random.default_rng(0)), NAMES)


@pytest.mark.parametrize("mechanism", ["mcar", "mar", "mnar"])
def test_the_rate_is_exact_per_cell_or_per_row(mechanism):
    by_cell = dp.ampute(DATA, 0.2, ["a", "b"], how=mechanism)
    assert by_cell.null_count().row(0) == (500, 500, 0, 0, 0)
    assert by_cell.select(pl.coalesce(name, DATA[name]) for name in NAMES).equals(DATA)
    by_row = dp.ampute(DATA.to_pandas(), 0.3, ["a", "b"], how=dp.Amputation(mechanism, per="row"))
    assert by_row.isna().any(axis=1).sum() == 300


def test_each_mechanism_follows_its_own_driver():
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(4000, 2)), ["y", "x"])
    for mechanism, moved in (("mcar", [0, 0]), ("mar", [0, 1]), ("mnar", [1, 0])):
        gone = dp.ampute(data, 0.15, "y", how=mechanism)["y"].is_null()
        assert [abs(mean) > 0.2 for mean in data.filter(gone).mean().row(0)] == moved
    hard = dp.ampute(data, 0.15, "y", how=dp.Amputation("mar", strength=np.inf))["y"].is_null()
    assert data["x"].filter(hard).min() > data["x"].filter(~hard).max()


def test_an_impossible_rate_names_the_ceiling():
    with pytest.raises(dp.SettingsError, match="ceiling is 40%"):
        dp.ampute(DATA, 0.5, ["a", "b"])


def test_the_papers_study_matches_an_independent_prototype():
    table = dp.study(replicates=150).table
    assert table.height == 90
    expected = np.array(
        [
            [100, 100, 100, 1, 5, 0],
            [95, 98, 96, 45, 46, 44],
            [100, 100, 99, 94, 74, 100],
            *[[78, 3, 100, 30, 4, 69]] * 2,
        ]
    )
    share = np.clip(expected / 100, 0.01, 0.99)
    error = 100 * np.sqrt(share * (1 - share) * (1 / 150 + 1 / 1000))
    assert (np.abs(table.filter(rate=0.2)["same"].to_numpy().reshape(5, 6) - expected) <= 3 * error).all()


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_em_moments_recover_both_cases(case):
    population = dp.Population([10] * 5, case.covariance)
    factors = dp.Factors([0.2], "em")
    assert (
        dp.study(population, ["X1", "X2"], factors=factors, how=case.amputation, replicates=40)
        .table["same"]
        .min()
        >= 97
    )


def test_a_study_on_ones_own_rows_includes_the_hot_deck():
    factors = dp.Factors([0.05], ["hotdeck", "multiple"], "pearson", "average")
    table = dp.study(DATA, "a", factors=factors, replicates=4).table
    assert table["treatment"].to_list() == ["hotdeck", "multiple"]
    assert table["same"].min() >= 75
