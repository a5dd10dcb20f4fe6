import numpy as np
import polars as pl
import pytest

import donorpool as dp

_ = None
BLOCK = dp.Step(["p", "q"])
METHODS = ["learned", "cells", "langlet"]


def test_one_donor_gives_the_whole_block():
    filled = dp.impute(pl.DataFrame({"p": [10, 70] + [_] * 20, "q": [90, 30] + [_] * 20}), BLOCK).data
    assert set(filled.select("p", "q").rows()) == {(10, 90), (70, 30)}
    assert filled["p_donor"].equals(filled["q_donor"])


@pytest.mark.parametrize("seed", range(6))
def test_each_donor_reports_what_its_recipient_lacks(seed):
    filled = dp.impute(pl.DataFrame({"p": [1, 3, _, _], "q": [2, _, 4, _]}), BLOCK, seed=seed).data
    (_whole, (three, q), (p, four), last) = filled.select("p", "q").rows()
    assert (three, four, last) == (3, 4, (1, 2))
    assert p in (1, 3)
    assert q in (2, 4)


def test_a_block_that_nobody_reports_whole():
    table = pl.DataFrame({"p": [3, _, _], "q": [_, 4, _]})
    with pytest.raises(dp.NoDonorsError, match="reports them together"):
        dp.impute(table, BLOCK)
    assert dp.impute(table, BLOCK, allow="gaps").data.select("p", "q").rows() == [(3, 4), (3, 4), (_, _)]


def items(columns, size=1500, rate=0.25):
    random = np.random.default_rng(0)
    values = (random.normal(size=(size, 1)) + 0.5 * random.normal(size=(size, columns))).round(1)
    holed = np.where(random.random(values.shape) < rate, np.nan, values)
    return pl.DataFrame(holed, nan_to_null=True).with_columns(
        code=pl.Series(random.choice(list("abc"), size))
    )


def test_a_wide_block_keeps_its_correlations_under_many_patterns_of_gaps():
    table = items(6)
    names = table.columns[:-1]
    filled = dp.impute(table, dp.Step(names)).data
    assert filled.select(names).corr().to_numpy().min() > 0.72  # of 0.8
    donors = filled.select(
        pl.concat_list(f"{name}_donor" for name in names).list.drop_nulls().list.n_unique()
    )
    assert donors.to_series().max() == 1


@pytest.mark.parametrize("method", METHODS)
def test_a_blocks_classes_replay(method):
    table = items(3, 400)
    block = dp.Step(table.columns[:-1])
    first = dp.impute(table, block, by="code", method=method)
    assert dp.impute(table, block, classes=first.classes).data.equals(first.data)


def test_classes_learned_for_a_block_serve_all_its_columns():
    random = np.random.default_rng(0)
    code = random.integers(4, size=800)
    table = pl.DataFrame(
        {"code": code, "p": code // 2 * 9 + random.random(800), "q": code % 2 * 9 + random.random(800)}
    )
    assert len(dp.build_classes(table, "p", by="code", method=dp.Learned(max_classes=2))) == 2
    assert dp.build_classes(table, ["p", "q"], by="code").assign(table).n_unique() == 4


@pytest.mark.parametrize("target", [["Weight", "Height", "BMI"], dp.Step(["Weight", "Height", "BMI"])])
def test_several_targets_keep_their_correlations(real, target):
    body = ["Weight", "Height", "BMI"]
    adults = real("nhanes").filter(pl.col("Age") >= 20).drop_nulls(body)
    kept = np.random.default_rng(0).random((3, adults.height)) > 0.2
    holed = adults.with_columns(pl.when(pl.Series(k)).then(name) for name, k in zip(body, kept, strict=True))
    filled = dp.impute(holed, target, by="Age", within="Gender").data
    assert np.abs((filled.select(body).corr() - adults.select(body).corr()).to_numpy()).max() < 0.03


def test_the_audit_of_a_duration_and_a_number_shows_both():
    table = pl.DataFrame({"wait": pl.Series([3_600_000, None]).cast(pl.Duration("ms")), "y": [2, None]})
    assert dp.impute(table, ["wait", "y"]).audit["value"].to_list() == ["PT1H", "2"]
