from datetime import date

import numpy as np
import polars as pl
import pytest

import donorpool as dp
from donorpool.hotdeck import search

_ = None


@pytest.mark.parametrize("seed", range(8))
def test_a_donor_that_breaks_a_rule_is_passed_over_and_reported_values_stay(seed):
    result = dp.impute(pl.DataFrame({"y": [1, 999, _]}), "y", require="y < 10", seed=seed)
    assert result.data["y"].to_list() == [1, 999, 1]
    assert "Reported values break it in 1 record, first in row 2" in result.summary()


def test_the_pool_widens_to_the_nearest_class_that_keeps_the_rule():
    table = pl.DataFrame(
        {
            "c": ["a"] * 60 + ["b"] * 60 + ["c"] * 900 + ["a"] * 20,
            "y": [1] * 60 + [5] * 60 + [90] * 900 + [_] * 20,
        }
    )
    audit = dp.impute(table, "y", by="c", method="cells", require="y > 2").audit
    assert set(audit["source"]) == {"widened"}
    assert (audit["value"] == 5).sum() >= 1


def test_a_record_that_no_donor_suits_is_named_with_its_rule():
    table = pl.DataFrame({"id": ["a", "b", "c"], "age": [40, 15, 50], "years": [20, _, _]})
    job = {"id": "id", "require": ["years >= 0", "years <= age - 14"]}
    with pytest.raises(dp.RuleError, match=r'row 2 .*\(id b\).*"years <= age - 14"\.'):
        dp.impute(table, "years", **job)
    result = dp.impute(table, "years", **job, allow="gaps")
    assert result.data.select("years", "years_unfilled").rows() == [(20, False), (_, True), (20, False)]
    assert result.audit["source"].to_list() == ["ruled out", "class"]


@pytest.mark.parametrize("rule", ["years <= age - 14", "years IS NOT NULL AND years <= age - 14"])
def test_an_early_draw_that_leaves_no_way_on_is_drawn_again(rule):
    table = pl.DataFrame({"age": [5] * 30 + [40] * 10 + [_] * 50, "years": [0] * 30 + [20] * 10 + [_] * 50})
    filled = dp.impute(table, ["age", "years"], require=rule).data
    assert set(filled[40:].select("age", "years").rows()) <= {(40, 0), (40, 20)}


def test_a_rare_admissible_donor_is_found_among_many_kinds():
    size = 4 * search.MOST_KINDS
    table = pl.DataFrame({"y": [*range(size), _, _], "k": [0] * size + [17, 30_000]})
    assert dp.impute(table, "y", require="y = k", allow="extrapolation").audit["value"].to_list() == [
        17,
        30_000,
    ]


def test_a_search_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(search, "MOST_TESTS", 100)
    table = pl.DataFrame({"y": [*range(50), *[_] * 50], "k": np.arange(100) + 0.5})
    with pytest.raises(dp.SettingsError, match="--derive"):
        dp.impute(table, "y", require="y = k", allow="extrapolation")


@pytest.mark.parametrize("rule", ["y < AVG(y)", "y + 1", "y <", "y < z"])
def test_an_unusable_rule_is_refused(rule):
    with pytest.raises(dp.SettingsError):
        dp.impute(pl.DataFrame({"y": [1, 5, _]}), "y", require=rule)


@pytest.mark.parametrize(
    "rule",
    [
        "out - start <= 5",
        "out <= start + 5",
        "out < start + INTERVAL '6 days'",
        "out < '2020-01-07'",
        "out - start <= INTERVAL '5 days'",
        "out - start <= 5 AND out >= start + INTERVAL '1 day'",
        "out < start + INTERVAL '1 month'",
        "DATE '2020-02-01' - out > 0",
        "EXTRACT(MONTH FROM out) - EXTRACT(MONTH FROM start) = 0",
        "out - start >= 0 AND out < '2020-02-01'",
        "out IN ('2020-01-04', '2021-01-01')",
        "out BETWEEN '2020-01-01' AND TIMESTAMP '2020-01-05 12:00:00'",
        "out LIKE '2020-01%'",
    ],
)
def test_dates_subtract_in_days(rule):
    table = pl.DataFrame({"start": date(2020, 1, 1), "out": [date(2020, 1, 4), date(2020, 3, 1)] + [_] * 20})
    assert set(dp.impute(table, "out", require=rule).audit["value"]) == {date(2020, 1, 4)}


def test_each_step_has_its_own_scope_and_sees_earlier_fills():
    table = pl.DataFrame(
        {
            "smokes": ["yes", "yes", "no", "no"] + [_] * 40,
            "daily": [10, 99, _, _] + [_] * 40,
            "proxy": [0, 1] * 22,
        }
    )
    steps = [dp.Step("daily", where="smokes = 'yes'", donors_where="proxy = 0"), "smokes"]
    filled = dp.impute(table, steps).data[2:]
    assert set(filled.select("smokes", "daily").rows()) == {("yes", 10), ("no", _)}
    some = dp.impute(table, dp.Step("smokes", recipients_where="proxy = 1")).data[4:]
    assert some["smokes"].is_null().equals(some["proxy"] == 0)


@pytest.mark.parametrize(("values", "code"), [(["5", "N", _, "-9"], "N"), ([5.0, -1.0, _, -9.0], -1)])
def test_not_applicable_codes_are_neither_filled_nor_donated(values, code):
    table = pl.DataFrame({"y": values * 10})
    result = dp.impute(table, "y", missing={"y": -9}, not_applicable={"y": code})
    assert result.data["y"].to_list() == [values[0], values[1], values[0], values[0]] * 10
    assert "Not applicable, and left as found: 10 values" in result.summary()
    assert dp.impute(table, "y", classes=result.classes).data.equals(result.data)


@pytest.mark.parametrize("rule", ["y <= lim", "lim >= y AND sex = 'F'"])
def test_a_word_among_numbers_does_not_make_a_rule_compare_text(csv, rule):
    with pytest.raises(dp.DataError, match="'DK'"):
        dp.impute(csv("lim,y,sex\n50,10,F\n50,30,F\n5,,F\nDK,40,F\n"), "y", require=rule)


@pytest.mark.parametrize("rule", ["a + b = t", "t - b = a", "a + 0.2 = 0.3"])
def test_parts_add_up_to_their_total_in_decimals(rule):
    table = pl.DataFrame({"a": [0.1, 0.7, _], "b": 0.2, "t": 0.3})
    assert dp.impute(table, "a", require=rule).audit["value"].to_list() == [0.1]


@pytest.mark.parametrize("seed", range(20))
def test_under_a_cap_a_recipient_with_one_possible_donor_gets_it(seed):
    table = pl.DataFrame({"lim": [9, 9, 9, 1], "y": [1, 5, _, _]})
    filled = dp.impute(table, "y", require="y <= lim", draw="without-replacement", seed=seed).data
    assert filled["y"].to_list() == [1, 5, 5, 1]


def test_a_boundary_that_is_filled_later_holds_for_those_who_report_it():
    table = pl.DataFrame(
        {"region": ["N"] * 20 + ["S"] * 20 + ["N"] * 10 + [_], "sex": ["F", "M"] * 20 + [_] * 10 + ["F"]}
    )
    audit = dp.impute(table, ["sex", "region"], within=["sex", "region"]).audit
    assert audit.filter(column="sex")["donor"].max() <= 20


def test_donor_files_need_not_hold_what_only_recipients_are_tested_on():
    table = pl.DataFrame({"lim": [3, -9], "y": [_, _]})
    donors = pl.DataFrame({"y": [1, 9]})
    step = dp.Step("y", recipients_where="lim > 0")
    filled = dp.impute(table, step, donors=donors, require="y < lim", missing={"lim": -9}).data
    assert filled["y"].to_list() == [1, _]


def test_a_rule_that_excludes_whole_neighbourhoods_still_gets_near_donors():
    random = np.random.default_rng(0)
    x = random.random(40_000)
    limit = random.uniform(0.1, 1, 40_000)
    table = pl.DataFrame({"x": x, "lim": limit, "y": np.where(random.random(40_000) < 0.3, np.nan, x)})
    filled = dp.impute(table, "y", draw=dp.Draw(nearest="x"), require="y < lim").data.filter("y_imputed")
    assert (filled["y"] < filled["lim"]).all()
    assert filled.select((pl.min_horizontal("x", "lim") - pl.col("y")).abs().mean()).item() < 0.02
