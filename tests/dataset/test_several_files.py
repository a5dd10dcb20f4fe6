from datetime import date
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

import donorpool as dp

_ = None


@pytest.mark.parametrize("method", ["learned", "langlet", "cells"])
def test_years_pool_as_if_they_were_one_file(stays, tmp_path, method):
    stays[:2500].write_csv(tmp_path / "first.csv", separator=";")
    years = [tmp_path / "first.csv", stays[2500:].to_pandas()]
    job = {"by": "diagnosis", "within": "sex", "method": method}
    assert dp.build_classes(years, "age", **job) == dp.build_classes(stays, "age", **job)


def test_donors_come_only_from_the_named_files(csv):
    now = csv("id,sex,age\n1,F,5\n2,F,\n3,M,\n", "now.csv")
    before = csv("ID;Sex;Age\n1;F;30\n2;M;70\n3;M;\n", "before.csv")
    result = dp.impute(now, "age", within="sex", id="id", donors=before)
    assert result.data.select("age", "age_donor", "age_donor_file").rows() == [
        (5, _, _),
        (30, 1, str(before)),
        (70, 2, str(before)),
    ]
    assert result.audit["donor_file"].to_list() == [str(before)] * 2
    assert "before.csv" in result.summary()
    with pytest.raises(dp.FileError, match="already an input"):
        result.save(before)


def test_the_input_may_be_one_of_the_donor_tables_and_ids_may_recur():
    now = pl.DataFrame({"id": range(200), "y": [1] + [_] * 199})
    before = pl.DataFrame({"id": ["0", "x"], "y": [2, 3]})
    audit = dp.impute(now, "y", id="id", donors=[now, before]).audit
    assert set(audit.select("value", "donor", "donor_file").rows()) == {
        (1, "0", "input"),
        (2, "0", "donor table 2"),
        (3, "x", "donor table 2"),
    }
    reverse = dp.impute(now.reverse(), "y", id="id", donors=[now, before.reverse()]).audit
    assert reverse["value"].equals(audit["value"].reverse())


def test_another_files_imputations_never_donate():
    before = dp.impute(pl.DataFrame({"y": [1] + [_] * 9}), "y").data
    assert set(dp.impute(pl.DataFrame({"y": [_] * 20}), "y", donors=before).audit["donor"]) == {1}


def test_a_second_run_clears_the_donor_file_of_a_refilled_gap():
    first = dp.impute(pl.DataFrame({"y": [1, _, _]}), "y", donors=pl.DataFrame({"y": [2]})).data
    second = dp.impute(first.with_columns(y=pl.Series([1, 2, _])), "y").data
    assert second.select("y", "y_donor_file").rows() == [(1, _), (2, "donor table 1"), (1, _)]


@pytest.mark.parametrize(
    ("own", "theirs", "expected"),
    [
        (7, "40.0", 40),
        (0.5, "1,25", 1.25),
        ("0,5", 1.25, "1,25"),
        ("0.5", "1,25", "1.25"),
        ("0.5", "1.50", "1.50"),
        ("7", "1.50", "1.50"),
        ("0,125", "1,200.50", "1200,50"),
        (1, "9007199254740993", 9007199254740993),
        (Decimal("0.50"), 1.5, Decimal("1.50")),
        (date(2020, 1, 1), "31.12.2019", date(2019, 12, 31)),
        (True, "FALSE", False),
    ],
)
def test_a_donated_value_takes_the_receiving_columns_form(own, theirs, expected):
    now = pl.DataFrame({"y": [own, _]})
    before = pl.DataFrame({"y": [theirs]})
    filled = dp.impute(now, "y", donors=before).data["y"]
    assert (filled.to_list(), filled.dtype) == ([own, expected], now["y"].dtype)


def test_pandas_receives_from_another_table():
    now = pd.DataFrame({"y": pd.array([7, _], "Int64"), "c": pd.Categorical(["a", _])})
    before = pl.DataFrame({"y": [3], "c": ["b"]})
    filled = dp.impute(now, ["y", "c"], donors=before).data
    assert (filled["y"].tolist(), filled["c"].tolist()) == ([7, 3], ["a", "b"])


@pytest.mark.parametrize(
    ("theirs", "complaint"),
    [
        ({"g": ["F"], "y": [1.5]}, "cannot hold"),
        ({"g": ["F"], "y": ["old"]}, "kind of value"),
        ({"g": ["f"], "y": [1]}, "letter case"),
    ],
)
def test_files_that_disagree_are_refused(theirs, complaint):
    with pytest.raises(dp.DataError, match=complaint):
        dp.impute(
            pl.DataFrame({"g": ["F", "F"], "y": [1, _]}), "y", within="g", donors=pl.DataFrame(theirs)
        ).data.head()


def test_donor_files_must_cover_the_recipients():
    now = pl.DataFrame({"age": list(range(40)) * 20, "y": ([1] * 40 + [_] * 40) * 10})
    adults = pl.DataFrame({"age": list(range(20, 40)) * 100, "y": 2})
    with pytest.raises(dp.ExtrapolationError, match=r"age from 0 to 19.*do not cover"):
        dp.impute(now, "y", by="age", donors=adults)
