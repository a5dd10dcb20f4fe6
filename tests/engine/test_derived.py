from datetime import date

import polars as pl
import pytest

import donorpool as dp

_ = None


def test_gaps_are_recomputed_and_flagged_and_reported_values_stay():
    table = pl.DataFrame({"a": [0.1, _, 0.1, _], "b": [0.2, 0.2, 0.2, 0.2], "sum": [0.3, _, _, 7.0]})
    result = dp.impute(table, "a", derive={"sum": "a + b", "twice": "2 * sum"})
    assert result.data["sum"].to_list() == [0.3, 0.3, 0.3, 7.0]
    assert result.data["twice"].to_list() == [0.6, 0.6, 0.6, 14.0]
    assert (
        result.data["sum_derived"].to_list()
        == result.data["sum_imputed"].to_list()
        == [False, True, True, False]
    )
    assert result.audit.filter(source="derived", column="sum")["record"].to_list() == [2, 3]
    assert "1 given value stayed beside a filled input" in result.summary()


def test_a_rule_on_a_derived_column_guides_the_draw_of_its_input():
    table = pl.DataFrame({"kg": [20, 70] + [_] * 21, "m": [1.1] + [1.8] * 22, "bmi": [_] * 22 + [99.0]})
    filled = dp.impute(table, "kg", derive={"bmi": "kg / m / m"}, require="bmi BETWEEN 12 AND 60").data
    assert set(filled["kg"][2:-1]) == {70}


@pytest.mark.parametrize("frame", ["polars", "pandas"])
def test_a_stay_is_deduced_or_else_drawn_and_its_end_derived(frame):
    day = [date(2020, 1, number) for number in range(1, 20)]
    table = pl.DataFrame({"start": [day[0], day[5], day[9]], "days": [3, _, _], "end": [day[3], day[12], _]})
    data = table if frame == "polars" else table.to_pandas()
    filled = dp.impute(data, "days", derive={"days": '"end" - start', "end": "start + days"}).data
    filled = pl.DataFrame(filled).with_columns(pl.col("end").cast(pl.Date))
    assert filled.select("days", "end", "days_derived", "days_donor").rows() == [
        (3, day[3], False, _),
        (7, day[12], True, _),
        (3, day[12], False, 1),
    ]


def test_derived_values_follow_a_text_files_spelling(csv, tmp_path):
    source = csv("from;days;to;rate;cost\n28.01.2020;5;02.02.2020;1,5;7,5\n30.01.2020;;;2,5;\n")
    dp.impute(source, "days", derive={"to": '"from" + days', "cost": "days * rate"}).save(
        release=tmp_path / "o.csv"
    )
    assert (
        (tmp_path / "o.csv").read_text().splitlines()[2].startswith("30.01.2020;5;04.02.2020;2,5;12,5;true")
    )


def test_a_derived_value_never_donates_later():
    first = dp.impute(pl.DataFrame({"a": [1, 5, _], "b": [2, _, 2]}), "a", derive={"b": "a * 2"}).data
    again = first.vstack(first[[0] * 20].with_columns(b=_))
    assert set(dp.impute(again, "b").audit["value"]) == {2}


@pytest.mark.parametrize(
    ("formula", "error", "words"),
    [("a / 2", dp.DataError, "ROUND"), ("b + 1", dp.SettingsError, "own formula")],
)
def test_a_formula_that_does_not_fit_is_refused(formula, error, words):
    with pytest.raises(error, match=words):
        dp.impute(pl.DataFrame({"a": [1, _], "b": [2, _]}), "a", derive={"b": formula})


def test_a_formulas_inputs_are_filled_before_a_step_that_depends_on_it():
    table = pl.DataFrame({"kg": [100] * 6 + [_, 100], "diet": ["a", "b"] * 3 + [_, _]})
    steps = [dp.Step("diet", where="heavy", within="heavy"), "kg"]
    assert dp.impute(table, steps, derive={"heavy": "kg > 90"}).data["diet"].null_count() == 0


def test_a_derived_value_that_would_break_a_rule_is_not_written():
    table = pl.DataFrame({"a": [3, 4, 15, _], "b": [7, 6, _, _]})
    job = {"derive": {"b": "10 - a"}, "require": "b >= 0"}
    with pytest.raises(dp.RuleError, match=r"row 3.*derived for 'b'"):
        dp.impute(table, "a", **job)
    assert dp.impute(table, "a", **job, allow="gaps").data.select("b", "b_unfilled").row(2) == (_, True)


@pytest.mark.parametrize(
    ("formula", "written"),
    [
        ("code", "00501"),
        ("LEAST(day, DATE '2021-06-01')", "2021-06-01"),
        ("CASE WHEN day < '2021-01-01' THEN day ELSE day + 1 END", "2022-01-02"),
        ("big + 2", "12345678901234569"),
        ("price + 0.01", "1234567890123,46"),
        ("y / 4", "1,25"),
    ],
)
def test_derived_values_keep_codes_dates_digits_and_the_decimal_mark(csv, tmp_path, formula, written):
    row = "00501;2022-01-01;12345678901234567;1234567890123,45"
    dp.impute(csv(f"code;day;big;price;y\n{row};5\n{row};\n"), "y", derive={"z": formula}).save(
        tmp_path / "o.csv"
    )
    assert pl.read_csv(tmp_path / "o.csv", separator=";", infer_schema=False)["z"].to_list() == [written] * 2


def test_a_new_column_is_imputed_only_where_its_inputs_are_and_so_serves_a_later_run():
    table = pl.DataFrame({"age": [10, 40, _, 12, 50], "pay": [0, 9, 9, _, _]})
    first = dp.impute(table, "age", derive={"adult": "age >= 18"}).data
    assert first["adult_imputed"].equals(first["age_imputed"])
    assert first["adult_derived"].all()
    assert dp.impute(first, "pay", within="adult").data["pay"].to_list()[3:] == [0, 9]
