import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import donorpool as dp

_ = None


@pytest.fixture(scope="module")
def result(stays):
    holed = stays[:1500].with_columns(pl.col("age").fill_null(999))
    return dp.impute(holed, "age", by="diagnosis", within="sex", id="id", missing={"age": 999}, imputations=5)


@pytest.mark.parametrize("method", ["learned", "langlet", "cells"])
def test_every_imputation_keeps_the_promises(stays, method):
    table = stays[:900].with_columns(psu=pl.col("id") % 30, days=pl.when(pl.col("id") % 7 > 0).then("days"))
    job = {"by": "diagnosis", "within": "sex", "id": "id", "method": method, "imputations": 3}
    job |= {"require": "days <= age + 30", "design": dp.Design(psu="psu")}
    result, reversed_ = (dp.impute(own, ["age", "days"], **job) for own in (table, table.reverse()))
    for number in (1, 2, 3):
        filled = result.completed(number)
        pairs = filled.filter("age_imputed").join(table, left_on="age_donor", right_on="id")
        assert pairs.height == table["age"].null_count()
        assert pairs.select("age", "sex").rows() == pairs.select("age_right", "sex_right").rows()
        assert filled.filter("days_imputed", pl.col("days") > pl.col("age") + 30).is_empty()
        assert filled.equals(reversed_.completed(number).reverse())
    assert not result.completed(1).equals(result.completed(2))
    assert result.audit["imputation"].unique().to_list() == [1, 2, 3]
    assert dp.Classes.from_json(result.classes["age"].to_json()) == result.classes["age"]


def test_imputations_vary_as_much_as_the_error_that_they_stand_for():
    """One pool of r donors and m gaps: the total of the imputed values varies by s²(m + m²/r)."""
    values = np.random.default_rng(0).normal(size=40)
    audit = dp.impute(pl.DataFrame({"y": [*values, *[_] * 80]}), "y", method="cells", imputations=600).audit
    totals = audit.group_by("imputation").agg(pl.col("value").sum())["value"]
    assert totals.var() == pytest.approx(values.var(ddof=1) * (80 + 80**2 / 40), rel=0.15)


def test_the_long_form_and_the_pooling_are_mices(result, r, tmp_path):
    result.save(long=tmp_path / "long.csv")
    expected = r(
        "mice",
        'm <- as.mids(read.csv("long.csv", colClasses = c(diagnosis = "character")));'
        "p <- pool(with(m, lm(days ~ age))); s <- summary(p);"
        "cat(format(c(s$estimate, s$std.error, s$df, p$pooled$lambda), digits = 15))",
    )
    fits = [smf.ols("days ~ age", result.completed(number).to_pandas()).fit() for number in range(1, 6)]
    found = dp.pool(fits)
    assert found["term"].to_list() == ["Intercept", "age"]
    assert found.select("estimate", "se", "df", "nonresponse_share").to_numpy().T.ravel() == pytest.approx(
        expected
    )
    by_hand = dp.pool([fit.params for fit in fits], [fit.cov_params() for fit in fits], df=1498)
    assert by_hand["high"].to_numpy() == pytest.approx(found["high"].to_numpy())


def test_the_long_form_is_the_same_for_pandas(stays):
    polars, pandas = (dp.impute(own, "age", imputations=2).long() for own in (stays, stays.to_pandas()))
    assert polars.columns == [".imp", ".id", *stays.columns]
    assert pl.DataFrame(pandas).cast(dict(polars.schema)).equals(polars)


def test_an_estimate_is_the_pooling_of_each_completed_tables(result):
    each = [dp.estimate(result.completed(n).select("age"), "mean", "age") for n in range(1, 6)]
    pooled = dp.pool([own["estimate"][0] for own in each], [own["se"][0] ** 2 for own in each], df=1499)
    shown = ["estimate", "se", "low", "high", "naive_se"]
    assert dp.estimate(result, "mean", "age").select(shown).row(0) == pytest.approx(
        pooled.select(shown).row(0)
    )
    complete = dp.estimate(result, "mean", "age", design="complete")
    assert 1 < complete["se"][0] ** 2 / (1.2 * np.var([own["estimate"][0] for own in each], ddof=1)) < 2
    assert complete["df"][0] == pytest.approx(4)


def test_a_function_gets_the_same_answer_as_the_statistic_that_it_spells_out(result):
    def gini(values, weights):
        return weights @ np.abs(values[:, None] - values) @ weights / (2 * weights.sum() * (weights @ values))

    among = {"domain": "sex", "among": "id <= 400"}
    spelt, named = (dp.estimate(result, statistic, "age", **among) for statistic in (gini, "gini"))
    assert spelt["estimate"].to_numpy() == pytest.approx(named["estimate"].to_numpy())
    assert spelt["se"].to_numpy() == pytest.approx(named["se"].to_numpy(), rel=0.1)


def test_domains_may_rest_on_imputed_and_derived_values(stays):
    result = dp.impute(stays[:600], "age", derive={"old": "age >= 65"}, imputations=4)
    totals = dp.estimate(result, "total", "days", domain="old")
    assert totals["estimate"].sum() == pytest.approx(stays[:600]["days"].sum())
    assert (totals["se"] > totals["naive_se"]).all()


def test_what_would_understate_the_variance_is_refused(stays, result):
    with pytest.raises(dp.SettingsError, match="at random with replacement"):
        dp.impute(stays, "age", draw="sequential", imputations=5)
    with pytest.raises(dp.SettingsError, match="same design"):
        dp.estimate(result, "mean", "age", design=dp.Design(psu="days"))


@pytest.mark.parametrize(
    "given", [([1.0], [1.0]), ([1, 2], None), ([1, 2], [1, -1]), ([{"a": 1}, {"b": 1}], [{"a": 1}, {"b": 1}])]
)
def test_results_that_cannot_be_pooled_are_refused(given):
    with pytest.raises(dp.SettingsError):
        dp.pool(*given)


def test_the_long_form_is_fit_for_analysis_and_is_no_sample(csv, tmp_path):
    source = csv("y;x;code\n1,5;-9;01\nN;2;02\n;3;01\n2,5;4;01\n")
    result = dp.impute(source, "y", missing={"x": -9}, not_applicable={"y": "N"}, imputations=2)
    assert result.long().rows()[:4] == [
        (0, 1, 1.5, _, "01"),
        (0, 2, _, 2, "02"),
        (0, 3, _, 3, "01"),
        (0, 4, 2.5, 4, "01"),
    ]
    result.save(long=tmp_path / "long.dta")
    with pytest.raises(dp.DataError, match="long form"):
        dp.estimate(tmp_path / "long.dta", "mean", "y", among="y IS NOT NULL")


def test_pools_of_one_donor_give_no_standard_error():
    result = dp.impute(
        pl.DataFrame({"y": [5, _, _, 9, _], "g": [1, 1, 1, 2, 2]}), "y", within="g", imputations=5
    )
    row = dp.estimate(result, "mean", "y").row(0, named=True)
    assert (row["se"], "one possible donor" in row["note"]) == (None, True)


def test_frames_are_pooled_row_by_row():
    frame = pl.DataFrame({"a": [1.0, 2, 3], "b": [10.0, 20, 30]})
    for own in (frame, frame.to_pandas()):
        assert dp.pool(own, own).select("term", "estimate").rows() == [("a", 2), ("b", 20)]


def test_rounding_error_is_no_variance():
    constant = dp.pool([0.1, 0.1 + 2e-17, 0.1 - 2e-17], [1e-37] * 3, df=50).row(0, named=True)
    assert constant["se"] == 0
    assert constant["low"] == constant["high"] == pytest.approx(0.1)
    assert dp.pool([1.0, 2.0, 3.0], [1e-15] * 3, df=50)["df"][0] == pytest.approx(2)
