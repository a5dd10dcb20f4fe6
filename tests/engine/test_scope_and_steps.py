from datetime import date

import numpy as np
import polars as pl
import pytest

import donorpool as dp

_ = None
PEOPLE = pl.DataFrame(
    {
        "age": [5, 30, 40, 7, _],
        "area": ["04", "04", "04", "10", "10"],
        "born": [date(2015, 1, 1), date(1990, 1, 1), date(1980, 1, 1), date(2013, 1, 1), _],
        "y": [1, 2, _, _, _],
    }
)


@pytest.mark.parametrize(
    "where",
    [
        "age >= 20",
        "AGE > 20 AND area = '04'",
        "area = 4 AND age IN (30, 40)",
        "born < '2000-01-01'",
        "born < DATE '2000-01-01'",
    ],
)
@pytest.mark.parametrize("as_text", [False, True])
def test_records_out_of_scope_neither_give_nor_receive(where, as_text):
    result = dp.impute(PEOPLE.cast(pl.String) if as_text else PEOPLE, "y", where=where)
    assert result.data["y"].cast(pl.Int64).to_list() == [1, 2, 2, _, _]
    assert result.audit.select("record", "donor").rows() == [(3, 2)]
    assert "Out of scope, and left as found: 2 gaps" in result.summary()


def test_errors_name_the_tables_row_not_the_scopes():
    data = PEOPLE.with_columns(w=pl.Series([_, 1, -1, _, _]))
    with pytest.raises(dp.DataError, match="row 3"):
        dp.impute(data, "y", weight="w", where="age >= 20")


def test_a_target_in_within_is_filled_first_and_bounds_the_next():
    random = np.random.default_rng(0)
    sex = random.choice(["F", "M"], 600)
    data = pl.DataFrame({"sex": sex, "age": np.where(sex == "F", 10, 50) + random.integers(9, size=600)})
    holes = {name: pl.when(pl.Series(random.random(600) > 0.3)).then(name) for name in ("sex", "age")}
    result = dp.impute(data.with_columns(**holes), ["age", "sex"], within="sex")
    assert list(result.classes) == ["sex", "age"]
    assert ((result.data["sex"] == "F") == (result.data["age"] < 30)).all()
    givers = result.data["age_donor"].drop_nulls() - 1
    assert not result.data["sex_imputed"].gather(givers).any()


def test_saved_classes_refuse_contradicting_options(stays):
    classes = dp.build_classes(stays, "age", by="diagnosis", within="sex")
    assert dp.impute(stays, "age", by="diagnosis", within="sex", classes=classes).classes["age"] == classes
    for target, options in [
        ("days", {}),
        ("age", {"by": "days"}),
        ("age", {"within": "days"}),
        ("age", {"method": "cells"}),
    ]:
        with pytest.raises(dp.SettingsError):
            dp.impute(stays, target, classes=classes, **options)


def test_a_quoted_code_is_compared_as_typed():
    data = pl.DataFrame({"code": ["250.00", "250.00", "401.9", "401.9"], "y": [1, _, 2, _]})
    assert dp.impute(data, "y", where="code = '250.00'").data["y"].to_list() == [1, 1, 2, _]


def test_several_targets_replay_in_their_own_order(stays):
    data = stays.with_columns(days=pl.when(pl.col("id") % 4 > 0).then("days"))
    first = dp.impute(data, ["age", "days"], by=["diagnosis", "days"], within="sex")
    assert dp.impute(data, ["age", "days"], classes=first.classes).data.equals(first.data)
