import numpy as np
import polars as pl
import pytest
from scipy import stats

import donorpool as dp
from donorpool.cli.demo import generate_stays


def table(**cells):
    """Records by code: a list of values for each."""
    return pl.DataFrame(
        [(code, y) for code, ys in cells.items() for y in ys], {"x": pl.String, "y": pl.Int64}, orient="row"
    )


def test_a_large_cell_keeps_its_own_pool():
    data = table(a=[1, 2] * 30 + [None] * 20, b=[1, 2] * 5 + [None] * 20)
    audit = dp.impute(data, "y", by="x").audit
    assert audit.select("source", "pool_size").unique(maintain_order=True).rows() == [
        ("own cell", 60),
        ("class", 70),
    ]


def test_own_pools_count_donors_by_effective_size():
    data = table(a=[1, 2] * 30 + [None], b=[1, 2] * 30).with_columns(w=pl.Series([1000] + [1] * 120))
    assert dp.impute(data, "y", by="x", weight="w").audit["source"].to_list() == ["class"]


@pytest.mark.parametrize("method", ["learned", "cells"])
def test_an_empty_pool_widens_to_the_nearest_class_in_its_group(method):
    last_year = table(a=[0] * 30, b=[10] * 30, c=[90] * 30).with_columns(g=pl.lit("F"))
    classes = dp.build_classes(last_year, "y", by="x", within="g", method=method)
    women = table(a=[None] * 9, b=[10] * 30, c=[90] * 30)
    men = table(a=[0] * 30)
    this_year = pl.concat([women.with_columns(g=pl.lit("F")), men.with_columns(g=pl.lit("M"))])
    result = dp.impute(this_year, "y", classes=classes)
    assert set(result.audit.select("value", "source").rows()) == {(10, "widened")}
    assert "1, for 9 gaps" in result.summary()


@pytest.mark.parametrize("code", [None, "never seen"])
def test_a_value_that_says_nothing_draws_from_all_who_match_the_rest(code):
    donors = table(baby=[0] * 110, adult=[40] * 500, old=[80] * 390)
    recipients = pl.DataFrame({"x": [code] * 3000, "y": None}, donors.schema)
    data = pl.concat(
        [
            pl.concat([donors, recipients]).with_columns(z=pl.lit("p")),
            table(adult=[45] * 500).with_columns(z=pl.lit("q")),
        ]
    )
    audit = dp.impute(data, "y", by=["x", "z"], allow="extrapolation").audit
    # A column that every recipient lacks is left out of the classes, so the other columns make the cell.
    assert set(audit["source"]) == {"known columns" if code else "own cell"}
    counts = [(audit["value"] == age).sum() for age in (0, 40, 80)]
    assert stats.chisquare(counts, [330, 1500, 1170]).pvalue > 0.001


def test_unknown_is_a_level_when_enough_respondents_share_it():
    data = table(a=[1] * 50, blank=[7] * 30 + [None] * 9).with_columns(pl.col("x").replace("blank", None))
    assert set(dp.impute(data, "y", by="x").audit["value"]) == {7}


def test_an_unknown_group_draws_from_any_but_still_matches_its_code():
    data = table(a=[1, 2] * 20 + [None] * 50, b=[9] * 40).with_columns(
        g=pl.Series(["F", "M"] * 20 + [None] * 50 + ["F"] * 40)
    )
    audit = dp.impute(data, "y", by="x", within="g").audit
    assert set(audit.select("value", "source").rows()) == {(1, "any group"), (2, "any group")}


def test_a_pool_of_scattered_cells_follows_the_weights():
    donors = pl.DataFrame(
        {"x": "a", "g": list("FMXY") * 3, "y": [0, 1, 2, 3] * 3, "w": [1e9, 2e9, 3e9, 4e9] * 3}
    )
    others = donors.with_columns(x=pl.lit("b"), y=9)
    recipients = pl.DataFrame({"x": ["a"] * 4000, "g": None, "y": None, "w": 1.0}, donors.schema)
    data = pl.concat([donors, others.cast(donors.schema), recipients])
    values = dp.impute(data, "y", by="x", within="g", weight="w", method="cells").audit["value"]
    assert stats.chisquare(np.bincount(values), [400, 800, 1200, 1600]).pvalue > 0.001


def test_a_thin_pool_does_not_widen_to_unlike_donors_unless_a_minimum_is_set():
    one = table(birth=[0] * 4 + [None], stroke=[70, 74, 76, 80])
    data = pl.concat(one.with_columns(hospital=number) for number in range(100))
    assert set(dp.impute(data, "y", by="x", within="hospital").audit["value"]) == {0}
    firm = dp.impute(data, "y", by="x", within="hospital", method=dp.Learned(min_donors=8))
    assert set(firm.audit["pool_size"]) == {8}


def test_many_patterns_of_unknown_values_still_give_close_donors():
    random = np.random.default_rng(0)
    trait = random.normal(size=3000)
    gap = random.random(3000) < 0.2
    items = {
        f"q{n}": pl.Series((trait + random.normal(size=3000)).round()).set(
            pl.Series(gap & (random.random(3000) < 0.2)), None
        )
        for n in range(12)
    }
    filled = dp.impute(pl.DataFrame(items | {"y": np.where(gap, np.nan, trait)}), "y", by=list(items)).data
    assert np.corrcoef(filled["y"].filter(gap), trait[gap])[0, 1] > 0.8


def test_a_code_that_only_gaps_have_says_nothing():
    stays = generate_stays(20_000)[0]
    new = stays[:5].with_columns(id=-pl.col("id"), diagnosis=pl.lit("ZNEW"), age=None)
    result = dp.impute(stays.vstack(new), "age", by="diagnosis", within="sex", id="id")
    assert set(result.audit.filter(pl.col("record") < 0)["source"]) == {"known columns"}
