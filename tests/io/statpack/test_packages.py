"""SAS, SPSS and Stata files."""

from datetime import date, datetime

import pandas as pd
import polars as pl
import pyreadstat
import pytest

import donorpool as dp
from donorpool.io.opening import open_table
from donorpool.io.output import table_writer, write_all
from donorpool.io.patch import Patch

_ = None
READERS = {".sav": pyreadstat.read_sav, ".zsav": pyreadstat.read_sav, ".dta": pyreadstat.read_dta}
SAMPLES = ["pyreadstat_sample." + end for end in ("dta", "sas7bdat", "xpt", "zsav")]
SPECIAL = [
    "haven_labelled-num-na.sav",
    "haven_tagged-na-int.dta",
    "haven_tagged-na.sas7bdat",
    "nhanes_DPQ_J.xpt",
]
SPECIAL += [
    "pyreadstat_missing_test.dta",
    "pyreadstat_missing_test.sas7bdat",
    "pyreadstat_sample_missing.sav",
]


def opened(path):
    return open_table(path, [], dp.Reading())


@pytest.mark.parametrize("name", [*SAMPLES, "pyreadstat_sample_bincompressed.sas7bdat"])
def test_every_package_gives_the_same_values(data_folder, name):
    result = dp.impute(data_folder / "formats" / name, "mydate")
    row = result.data.row(0)
    assert row[:6] == ("a", 1.1, date(2018, 5, 6), datetime(2018, 5, 6, 10, 10, 10), 1, 1)
    assert result.data[4, 2] in result.data[:4, 2]


@pytest.mark.parametrize("name", SAMPLES + SPECIAL)
def test_values_labels_and_special_values_survive_a_round_trip(data_folder, tmp_path, name):
    source = data_folder / "formats" / name
    copy = tmp_path / name.replace("sas7bdat", "xpt")
    before = opened(source)
    write_all([(copy, table_writer(before, copy))])
    after = opened(copy)
    assert after.patched(Patch()).cast(dict(before.patched(Patch()).schema)).equals(before.patched(Patch()))
    assert (after.dictionary.labels, after.dictionary.ranges) == (
        before.dictionary.labels,
        before.dictionary.ranges,
    )
    if copy.suffix in READERS:
        (old, about), (new, now) = (READERS[copy.suffix](p, user_missing=True) for p in (source, copy))
        pd.testing.assert_frame_equal(old, new, check_dtype=False)
        assert now.variable_value_labels == about.variable_value_labels
        assert now.original_variable_types == about.original_variable_types


@pytest.mark.parametrize("output", ["out.dta", "out.xpt", "out.csv"])
@pytest.mark.parametrize("code", [".N", ".n", "N"])
def test_special_values_are_gaps_unless_declared_not_applicable(tmp_path, output, code):
    frame = pd.DataFrame({"y": pd.Series([5, "r", "n", _], dtype=object)})
    labels = {"y": {"r": "Refused", 5: "Five"}}
    pyreadstat.write_dta(
        frame, tmp_path / "in.dta", missing_user_values={"y": ["r", "n"]}, variable_value_labels=labels
    )
    result = dp.impute(tmp_path / "in.dta", "y", not_applicable={"y": code})
    assert ".r (Refused): 1; blank: 1" in result.summary()
    result.save(tmp_path / output)
    assert opened(tmp_path / output).column("y").str.to_uppercase().to_list() == ["5", "5", ".N", "5"]


def test_user_defined_missing_values_are_gaps(data_folder, tmp_path):
    source = data_folder / "formats" / "pyreadstat_sample_missing.sav"
    result = dp.impute(source, ["mynum", "myord"], not_applicable={"myord": -3})
    assert result.data["mynum_imputed"].to_list() == [False] * 5 + [True] * 2
    assert result.data["myord"][5:].to_list() in ([n, -3] for n in (1, 2, 3))
    result.save(tmp_path / "out.sav")
    assert dp.impute(tmp_path / "out.sav", "mynum").data["mynum_imputed"].sum() == 2
    with pytest.raises(dp.FileError, match="special missing"):
        result.save(tmp_path / "out.dta")
    assert [path.name for path in tmp_path.iterdir()] == ["out.sav"]


def test_a_transport_files_zeros_are_zeros(data_folder):
    filled = dp.impute(
        data_folder / "formats" / "nhanes_DPQ_J.xpt", "DPQ010", missing={"DPQ010": [7, 9]}
    ).data
    assert set(filled["DPQ010"]) == {0, 1, 2, 3}


def test_a_catalogs_labels_reach_another_package(data_folder, tmp_path):
    dp.impute(data_folder / "formats" / "haven_tagged-na.sas7bdat", "x", not_applicable={"x": ".A"}).save(
        tmp_path / "o.dta"
    )
    values, about = pyreadstat.read_dta(tmp_path / "o.dta", user_missing=True)
    assert (values["x"][5], about.variable_value_labels["x"]) == ("a", {"a": "Apple", "z": "Zebra"})


@pytest.mark.parametrize("ending", ["sav", "zsav", "dta", "xpt", "xlsx", "arrow"])
def test_a_frame_can_be_written_in_every_format(tmp_path, ending):
    frame = pl.DataFrame(
        {"id": [2**60, 2**60 + 1], "code": ["0389", "=1+1"], "day": [date(2020, 2, 29), _], "y": [1.5, _]}
    ).with_columns(at=datetime(2020, 1, 2, 3, 4, 5), n=pl.Series([3, _]))
    result = dp.impute(frame, ["day", "y"], id="id")
    result.save(tmp_path / f"out.{ending}")
    again = dp.impute(tmp_path / f"out.{ending}", ["day", "y"], id="id").data
    assert again.select(frame.columns).cast(dict(frame.schema)).equals(result.data.select(frame.columns))
    assert again["y_imputed"].to_list() == [False, True]


@pytest.mark.parametrize(
    "name", ["a.sav", "a.dta", "a.xpt", "a.sas7bdat", "a.xlsx", "a.arrow", "a.csv.gz", "a.zip", "a.xls"]
)
def test_a_damaged_or_foreign_file_gets_a_message(csv, name):
    with pytest.raises(dp.FileError, match=name):
        dp.impute(csv("y\n1\n\n", name), "y")
