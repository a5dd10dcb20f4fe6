from datetime import date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest

import donorpool as dp
from donorpool.dataset.records import Records

_ = None


def column(values, role="by", **options):
    return Records(pl.DataFrame({"x": values}), ["x"], **options).column("x", role)


def labels(values, role="by", **options):
    read = column(values, role, **options)
    return read.labels.gather(read.codes).to_list()


@pytest.mark.parametrize("codes", [["010", "10", "010.0", "0100"], ["1.1", "1.10", "2"], ["250.0", "250.00"]])
def test_codes_keep_their_spelling(codes):
    assert labels(codes) == codes


def test_storage_type_does_not_change_a_number():
    stored = [[7, 12], [7.0, 12.0], ["7", " 12 "], ["7.0", "1.2e1"], [Decimal("7.00"), Decimal("12.00")]]
    assert all(labels(values) == ["7", "12"] for values in stored)
    assert labels(pl.Series([0.1], dtype=pl.Float32)) == ["0.1"]


def test_only_a_blank_is_unknown_among_codes():
    assert labels(["NA", "None", "FR", "", " "]) == ["NA", "None", "FR", _, _]


def test_the_usual_words_are_gaps_among_numbers():
    assert labels(["5", "NA", ".", "NaN", "n/a", "", _], "target") == ["5"] + [_] * 6


def test_a_text_target_with_na_asks_which_it_is():
    with pytest.raises(dp.DataError, match=r"row 2 .*'NA'.*--missing x='NA'.*--exact x"):
        column(["FR", "NA"], "target")
    assert labels(["FR", "NA"], "target", missing={"x": "NA"}) == ["FR", _]
    assert labels(["FR", "NA"], "target", reading=dp.Reading(exact="x")) == ["FR", "NA"]


@pytest.mark.parametrize("odd", ["about 40", "#DIV/0!", "inf"])
def test_one_odd_value_does_not_make_numbers_categories(odd):
    with pytest.raises(dp.DataError, match=rf"row 3 .*'{odd}'.*--kind x=number\|category"):
        column(["1", "2", odd, _], "target")
    assert not column(["1", "2", odd], "target", reading=dp.Reading(kind={"x": "category"})).is_quantity


def test_amounts_with_units_do_not_pass_for_categories():
    with pytest.raises(dp.DataError, match="not a number"):
        column([f"${amount}" for amount in range(30)], "target")


def test_declared_codes_match_by_value_but_spare_other_codes():
    assert labels([20.0, -9.0], missing={"x": -9}) == ["20", _]
    assert labels(["999.0", "1", "998"], missing={"x": [999, "998"]}) == [_, "1", _]
    assert labels(["099", "99", "1"], missing={"x": 99}) == ["099", _, "1"]


def test_spaces_never_split_a_group_and_case_is_queried():
    assert labels(["F", " F"], "within") == ["F", "F"]
    with pytest.raises(dp.DataError, match=r"row 3 .*'f'.*'F' only in letter case"):
        column(["F", " F", "f"], "within")
    assert labels(["F", "f"], "within", reading=dp.Reading(exact="x")) == ["F", "f"]
    assert labels(["v30", "V30"]) == ["V30", "V30"]


@pytest.mark.parametrize(
    "texts", [["1234.5", "7"], ["1234,5", "7"], ["1,234.5", "7"], ["1.234,5", "7"], ["1 234,5", "7"]]
)
def test_numbers_as_people_write_them(texts):
    assert column(texts, "target").numbers[1:].tolist() == [7, 1234.5]


def test_an_ambiguous_mark_is_queried():
    with pytest.raises(dp.DataError, match="--decimal"):
        column(["1,234", "7"], "target")
    assert labels(["1,234"], reading=dp.Reading(decimal=".")) == ["1234"]


@pytest.mark.parametrize(
    "values",
    [
        [date(1970, 1, 14)],
        [datetime(1970, 1, 14)],
        ["1970-01-14"],
        ["14/01/1970"],
        ["1/14/1970"],
        ["14 Jan 1970"],
    ],
)
def test_dates_are_quantities(values):
    assert column(values, "target").numbers[1] == 13


def test_ambiguous_dates_are_queried():
    with pytest.raises(dp.DataError, match="--dates"):
        column(["01/02/1970"])
    assert column(["01/02/1970"], reading=dp.Reading(dates="%d/%m/%Y")).numbers[1] == 31


@pytest.mark.parametrize(
    "series",
    [
        pl.Series([True, _]),
        pl.Series([date(2020, 2, 29), _]),
        pl.Series([datetime(2020, 1, 1, 5), _]).dt.replace_time_zone("Europe/Lisbon"),
        pl.Series([datetime(9999, 12, 31, 23, 59, 59), _]),
        pl.Series([time(5), _]),
        pl.Series([timedelta(hours=5), _]),
        pl.Series([Decimal("1.50"), _]),
        pl.Series([2**64 - 1, _], dtype=pl.UInt64),
        pl.Series([-128, _], dtype=pl.Int8),
        pl.Series([1e300, float("nan")]),
        pl.Series(["b", _], dtype=pl.Enum(["a", "b"])),
        pl.Series(["b", _], dtype=pl.Categorical),
    ],
    ids=lambda series: str(series.dtype),
)
def test_every_type_is_donated_as_itself(series):
    result = dp.impute(pl.DataFrame({"y": series, "x": series}), "y", by="x")
    assert result.data["y"].equals(series.gather([0, 0]), check_dtypes=True)
    assert "1 filled" in result.summary()


def test_declared_codes_follow_the_columns_own_spelling():
    grouped = ["999,999", "1,200.50", "9,000"]
    assert labels(grouped, missing={"x": [9, 999999]}) == [_, "1200.5", "9000"]
    assert labels(["99,90", "1,5"], missing={"x": 99.9}) == [_, "1.5"]
    assert labels([datetime(1900, 1, 1), datetime(2000, 1, 1)], missing={"x": "1900-01-01"})[0] is None
    with pytest.raises(dp.DataError, match="one value or two"):
        column(["99,9", "1,5", "99"], missing={"x": ["99", "9"]})
