"""Small inputs on which hot decks commonly go wrong."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import donorpool as dp

_ = None
pytestmark = pytest.mark.parametrize("method", ["learned", "cells", "langlet"])


def test_a_lone_donor_fills_every_gap(method):
    for seed in range(5):
        result = dp.impute(pl.DataFrame({"y": [_, _, _, _, 7300]}), "y", seed=seed, method=method)
        assert result.data["y"].to_list() == [7300] * 5
        assert "1 donor was used 4 times" in result.summary()


def test_donors_stay_within_their_group(method):
    data = pl.DataFrame({"g": list("baba"), "y": [100, 1, _, _]})
    result = dp.impute(data, "y", within="g", method=method)
    assert result.data["y"].to_list() == [100, 1, 100, 1]
    assert result.data["y_donor"].to_list() == [_, _, 1, 2]


def test_a_group_without_donors_fails_or_is_flagged(method):
    data = pl.DataFrame({"g": list("aabb"), "y": [1, _, _, _]})
    with pytest.raises(dp.NoDonorsError, match="2 records with g = 'b'"):
        dp.impute(data, "y", within="g", method=method)
    result = dp.impute(data, "y", within="g", method=method, allow="gaps")
    assert result.data["y"].to_list() == [1, 1, _, _]
    assert result.data["y_unfilled"].to_list() == [False, False, True, True]
    assert result.data["y_imputed"].to_list() == [False, True, False, False]
    assert result.audit.select("record", "donor", "source").rows()[1:] == [
        (3, _, "no donor"),
        (4, _, "no donor"),
    ]


def test_unknown_by_values_lose_no_rows(method):
    data = pl.DataFrame({"x": ["a", _, _, "a"], "y": [1, 8, _, _]})
    filled = dp.impute(data, "y", by="x", method=method).data
    assert filled["x"].to_list() == ["a", _, _, "a"]
    assert filled["y"].to_list()[:2] == [1, 8]
    assert set(filled["y"]) == {1, 8}


def test_groups_are_not_confused_by_joining_their_values(method):
    data = pl.DataFrame({"a": ["1.1", "1"] * 6, "b": ["1", "1.1"] * 6, "y": [1, 2] + [_] * 10})
    assert dp.impute(data, "y", within=["a", "b"], method=method).data["y"].to_list() == [1, 2] * 6


def test_draws_are_independent(method):
    data = pl.DataFrame({"y": [0, 1] + [_] * 200})
    shares = [dp.impute(data, "y", seed=seed, method=method).data["y"][2:].mean() for seed in range(40)]
    assert np.std(shares, ddof=1) == pytest.approx(0.5 / 200**0.5, rel=0.25)


def test_draws_follow_the_weights(method):
    data = pl.DataFrame({"y": [0, 1, 5] + [_] * 2000, "w": [1, 9, 0] + [1] * 2000})
    drawn = dp.impute(data, "y", weight="w", method=method).data["y"][3:]
    assert set(drawn) == {0, 1}
    assert drawn.mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    ("option", "values", "fact"),
    [
        ("weight", [1, 1, -1], "is -1"),
        ("weight", [1, 1, _], "is missing"),
        ("weight", [1, 1, float("inf")], "'inf'"),
        ("id", [1, 2, 1], "repeats '1' from row 1"),
        ("id", ["7", "8", " 7.0"], "repeats '7'"),
        ("id", [1, 2, _], "is empty"),
    ],
)
def test_a_bad_weight_or_id_names_its_row(method, option, values, fact):
    data = pl.DataFrame({"y": [1, 2, _], "c": values}, strict=False)
    with pytest.raises(dp.DataError, match=f"row 3 .*{fact}"):
        dp.impute(data, "y", method=method, **{option: "c"})


def test_no_column_name_is_reserved(method):
    names = ["class", "weight", "index", "value", "label", "^.*$", "*"]
    data = pl.DataFrame({name: [1, 2, 3] for name in names} | {"y": [1, 2, _]})
    filled = dp.impute(data, "y", by=["class", "^.*$", "*"], id="index", weight="weight", method=method).data
    assert filled.columns == [*data.columns, "y_imputed", "y_donor"]
    assert all(filled[name].equals(data[name]) for name in names)


@pytest.mark.parametrize(
    ("name", "values"), [("y_donor", ["a", "b", "c"]), ("y_imputed", [1, 0, 0]), ("y_unfilled", [1, 0, 1])]
)
def test_a_users_own_column_is_never_overwritten(method, name, values):
    with pytest.raises(dp.SettingsError, match=f"'{name}'.*Rename"):
        dp.impute(pl.DataFrame({"y": [1, 2, _], name: values}), "y", method=method)


def test_earlier_imputations_keep_their_flags_and_never_donate(method):
    first = dp.impute(pl.DataFrame({"y": [1, 2] + [_] * 30}), "y", method=method).data
    again = pl.concat([first, pl.DataFrame({"y": pl.Series([_] * 30, dtype=pl.Int64)})], how="diagonal")
    second = dp.impute(again, "y", seed=1, method=method)
    assert second.data.head(32).equals(first)
    assert set(second.data["y_donor"].drop_nulls()) == {1, 2}
    assert second.classes["y"].table["donors"].sum() == 2


def test_a_target_must_be_usable(method):
    data = pl.DataFrame({"y": [1, _], "none": [_, _]})
    with pytest.raises(dp.SettingsError, match="'y' is also in by"):
        dp.impute(data, "y", by="y", method=method)
    with pytest.raises(dp.NoDonorsError, match="'none'"):
        dp.impute(data, "none", method=method)
    with pytest.raises(dp.DataError, match="no records"):
        dp.impute(data.clear(), "y", method=method)
    with pytest.raises(dp.SettingsError, match="Did you mean 'none'"):
        dp.impute(data, "non", method=method)


def test_a_target_without_gaps_gets_flags_and_a_hint(method):
    result = dp.impute(pl.DataFrame({"y": [1, 999]}), "y", method=method)
    assert result.data.rows() == [(1, False, _), (999, False, _)]
    assert result.audit.is_empty()
    assert "no gaps" in result.summary()
    assert "--missing" in result.summary()


def test_pandas_types_and_index_survive(method):
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(["low", None, "high"], ["low", "mid", "high"], ordered=True),
            "count": pd.array([1, 2, None], "Int64"),
            "day": pd.to_datetime(["2020-01-01", None, "2021-05-06"]),
            "mixed": [date(2020, 1, 1), "x", 3],
            7: [0.5, np.nan, 2.5],
        },
        index=[9, 9, 2],
    )
    before = frame.copy()
    result = dp.impute(frame, ["grade", "count", "day", 7], by="mixed", method=method)
    pd.testing.assert_frame_equal(frame, before)
    filled = result.data[list(frame.columns)]
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.mask(frame.isna().to_numpy()), before)
    assert isinstance(result.audit, pd.DataFrame)
    assert result.data["count_donor"].dtype == "Int64"
