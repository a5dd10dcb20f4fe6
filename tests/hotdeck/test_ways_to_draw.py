from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import donorpool as dp

_ = None
DRAWS = [
    dp.Draw(),
    dp.Draw(max_uses=1),
    dp.Draw(max_uses=3),
    dp.Draw(sequential=True),
    dp.Draw(sequential=True, max_uses=2),
    dp.Draw(nearest="x"),
    dp.Draw(nearest=["x", "limit"], max_uses=1),
]
RULES = {"p <= limit": pl.col("p") <= pl.col("limit"), "p + q < 40": pl.col("p") + pl.col("q") < 40}


@st.composite
def jobs(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.sampled_from([3, 30, 300]))
    code = random.integers(12, size=size)

    def holed(values, rate):
        return pl.Series(values).set(pl.Series((random.random(size) < rate) & (np.arange(size) > 0)), None)

    rate = draw(st.sampled_from([0.1, 0.6]))
    table = pl.DataFrame(
        {
            "id": random.permutation(size),
            "code": holed([f"c{number}" for number in code], 0.05),
            "group": random.choice(["F", "M"], size),
            "x": holed(random.normal(size=size).round(draw(st.sampled_from([0, 3]))), 0.1),
            "limit": holed(random.integers(30, size=size), 0.1),
            "w": np.r_[1, random.choice([0, 0.5, 1, 30], size - 1)],
            "p": holed(2 * code + random.integers(5, size=size), rate),
            "q": holed(random.integers(30, size=size), rate),
        }
    )
    return table, {
        "target": draw(st.sampled_from([["p", "q"], dp.Step(["p", "q"])])),
        "weight": draw(st.sampled_from([None, "w"])),
        "method": draw(st.sampled_from(["learned", "cells"])),
        "require": draw(st.sampled_from([[], ["p <= limit"], list(RULES)])),
        **{"by": "code", "within": "group", "id": "id", "allow": ["gaps", "extrapolation"]},
    }


@pytest.mark.parametrize("how", DRAWS, ids=str)
@settings(max_examples=12)
@given(jobs())
def test_caps_rules_and_promises_hold(how, job):
    table, options = job
    result = dp.impute(table, draw=how, **options)
    filled = result.data
    audit = result.audit.drop_nulls("donor")
    restored = filled.with_columns(pl.when(~pl.col(f"{n}_imputed")).then(n) for n in "pq")
    assert restored.select(table.columns).equals(table)
    for name in "pq":
        assert filled[name].is_null().equals(filled[f"{name}_unfilled"])
        pairs = filled.filter(f"{name}_imputed").join(table, left_on=f"{name}_donor", right_on="id")
        assert pairs.height == filled[f"{name}_imputed"].sum()
        assert pairs[name].equals(pairs[f"{name}_right"])
        assert pairs["group"].equals(pairs["group_right"])
        assert not options["weight"] or (pairs["w_right"] > 0).all()
    for text in options["require"]:
        drawn = pl.col("p_imputed") | (pl.col("q_imputed") & ("q" in text))
        assert filled.filter(drawn & ~RULES[text]).is_empty()

    block = isinstance(options["target"], dp.Step)
    uses = audit.unique(["record", "donor"] if block else None).group_by(
        "donor", *[] if block else ["column"]
    )
    assert (uses.len()["len"] <= (how.max_uses or table.height)).all()
    assert not block or audit["record"].n_unique() == audit.n_unique(["record", "donor"])
    shuffled = dp.impute(table.sample(fraction=1, shuffle=True, seed=1), draw=how, **options)
    assert shuffled.data.sort("id").equals(filled.sort("id"))


@pytest.mark.parametrize("how", DRAWS, ids=str)
@settings(max_examples=8)
@given(jobs())
def test_a_gap_is_left_only_if_no_donor_in_the_group_could_fill_it(how, job):
    table, options = job
    result = dp.impute(table, **options | {"target": "p", "require": "p <= limit", "weight": None}, draw=how)
    uses = Counter(result.audit["donor"].drop_nulls())
    free = table.filter(pl.Series([uses[i] < (how.max_uses or 10**9) for i in table["id"]])).drop_nulls("p")
    pairs = result.data.filter("p_unfilled").join(free, on="group")
    assert pairs.filter((pl.col("p_right") <= pl.col("limit")).fill_null(True)).is_empty()


@pytest.mark.parametrize("require", [[], "y <> 4", "y < 2 + 2 * (x > 9)::int"])
@pytest.mark.parametrize(
    "how", ["random", "sequential", dp.Draw(max_uses=9000), dp.Draw(nearest="x")], ids=str
)
def test_weighted_draws_reproduce_the_weighted_distribution(how, require):
    weights = np.array([1, 3, 20, 40, 36.0])
    table = pl.DataFrame({"y": [0, 1, 2, 3, 4] + [_] * 6000, "w": [*weights, *[1.0] * 6000], "x": 0})
    drawn = np.bincount(dp.impute(table, "y", weight="w", draw=how, require=require).audit["value"])
    assert len(drawn) == {0: 5, 6: 4}.get(len(require), 2)
    assert chisquare(drawn, 6000 * weights[: len(drawn)] / weights[: len(drawn)].sum()).pvalue > 0.001


def test_the_sequential_hot_deck_spreads_recipients_weight_over_the_donors_weight():
    random = np.random.default_rng(0)
    table = pl.DataFrame({"y": [*range(20), *[_] * 400], "w": random.uniform(1, 5, 420)})
    share = table["w"][:20].to_numpy() / table["w"][:20].sum()
    for seed in range(5):
        filled = dp.impute(table, "y", weight="w", method="cells", draw="sequential", seed=seed).data[20:]
        given = np.bincount(filled["y"], filled["w"])
        assert np.abs(given - share * filled["w"].sum()).max() < 2 * table["w"].max()


def test_without_replacement_uses_up_a_class_before_it_widens():
    table = pl.DataFrame({"c": ["a"] * 25 + ["b"] * 30, "y": [*range(10), *[_] * 15, *range(100, 130)]})
    audit = dp.impute(table, "y", by="c", method="cells", draw="without-replacement").audit
    assert sorted(audit["value"])[:10] == list(range(10))
    assert audit["donor"].is_unique().all()
    assert (audit["source"] == "widened").equals(audit["value"] >= 100)


def test_too_few_donors_for_the_cap_is_an_error():
    with pytest.raises(dp.NoDonorsError, match=r"used 2 times.*--max-uses"):
        dp.impute(pl.DataFrame({"y": [1, _, _, _]}), "y", draw=dp.Draw(max_uses=2))


@pytest.mark.parametrize("require", [[], "y % 7 = k"])
def test_the_nearest_donor_is_the_one_that_a_full_search_finds(require):
    random = np.random.default_rng(0)
    points = random.normal(size=(600, 2)) * [1, 50]
    k = random.integers(7, size=600)
    table = pl.DataFrame({"a": points[:, 0], "b": points[:, 1], "k": k, "y": [*range(400), *[_] * 200]})
    filled = dp.impute(table, "y", draw=dp.Draw(nearest=["a", "b"]), require=require).data
    scaled = points / points[:400].std(axis=0)
    distances = np.linalg.norm(scaled[400:, None] - scaled[:400], axis=2)
    if require:
        distances[k[400:, None] != np.arange(400) % 7] = np.inf
    assert filled["y"][400:].to_list() == distances.argmin(axis=1).tolist()


def test_equally_near_donors_are_drawn_evenly_and_unknown_columns_are_ignored():
    table = pl.DataFrame(
        {
            "x": [0.1, 0.3, 0.3, 0.4] + [0.2] * 3000,
            "z": [1, 2, 3, 4] + [_] * 3000,
            "y": [0, 1, 2, 3] + [_] * 3000,
        }
    )
    drawn = np.bincount(dp.impute(table, "y", draw=dp.Draw(nearest=["x", "z"])).audit["value"])
    assert len(drawn) == 3
    assert chisquare(drawn).pvalue > 0.001


def test_many_rivals_for_one_nearest_donor_are_all_served():
    table = pl.DataFrame({"x": [*range(3000), *[-5] * 1000], "y": [*range(3000), *[_] * 1000]})
    values = dp.impute(table, "y", draw=dp.Draw(nearest="x", max_uses=1)).audit["value"]
    assert values.is_unique().all()
    assert values.max() < 1500


def test_each_period_has_its_own_draws():
    table = pl.DataFrame({"y": [0, 1] + [_] * 2000})
    first, again, second = (dp.impute(table, "y", period=p).audit["value"] for p in ("Q1", "Q1", "Q2"))
    assert first.equals(again)
    assert (first == second).mean() == pytest.approx(0.5, abs=0.04)
