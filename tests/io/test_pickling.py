"""A result holds its input table, so every kind of table must work after it has been pickled."""

import gzip
import pickle

import numpy as np
import polars as pl
import pytest

import donorpool as dp
from donorpool.io.opening import open_table
from donorpool.io.output import table_writer, write_all
from donorpool.io.patch import ColumnPatch, Patch
from donorpool.notes import Note

FRAME = pl.DataFrame({"X1": [1.0, 2.0, 3.0], "X2": [4.5, None, 6.5]})
ENDINGS = ["csv", "tsv", "csv.gz", "csv.zip", "csv.zst", "parquet", "arrow", "xlsx", "sav", "dta", "xpt"]


def copy_of(table):
    return pickle.loads(pickle.dumps(table))


def check_survives_pickling(data, output, reading=None):
    table = open_table(data, ["X2"], reading or dp.Reading())
    unread = copy_of(table)
    table.load(["X1", "X2"], coded=["X1"])
    rows = np.array([1])
    donors = np.array([2])
    fill = ColumnPatch(rows, table.column("X2", donors), donors)
    patch = Patch({"X2": fill}, {"X2_imputed": pl.Series([False, True, False])})
    expected = table.to_polars(patch)
    assert expected["X2"].to_list() == [4.5, 6.5, 6.5]
    for number, copy in enumerate([unread, copy_of(table)]):
        copy.check_unchanged()
        assert copy.to_polars(patch).equals(expected)
        assert type(copy.patched(patch)) is type(table.patched(patch))
        path = output.with_name(f"{number}{output.name}")
        write_all([(path, table_writer(copy, path, patch))])
        saved = open_table(path, ["X2"], reading or dp.Reading())
        assert saved.to_polars(Patch())["X2"].to_list() == [4.5, 6.5, 6.5]


@pytest.mark.parametrize("convert", ["clone", "lazy", "to_pandas", "to_arrow", "to_numpy"])
def test_a_frame_survives_pickling(convert, tmp_path):
    check_survives_pickling(getattr(FRAME, convert)(), tmp_path / "out.parquet")


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_file_survives_pickling(ending, tmp_path):
    path = tmp_path / f"in.{ending}"
    write_all([(path, table_writer(FRAME, path))])
    check_survives_pickling(path, tmp_path / f"out.{ending}")


def test_a_folder_survives_pickling(tmp_path):
    FRAME.write_parquet(tmp_path / "in", partition_by="X1")
    check_survives_pickling(tmp_path / "in", tmp_path / "out")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_recoded_and_fixed_width_text_survives_pickling(encoding, line_end, tmp_path):
    delimited = tmp_path / "in.csv"
    delimited.write_bytes("X1,X2\n1,4.5\n2,\n3,6.5\n".replace("\n", line_end).encode(encoding))
    check_survives_pickling(delimited, tmp_path / "out.csv", dp.Reading(encoding=encoding))
    fixed = tmp_path / "in.dat"
    fixed.write_bytes("14.5\n2\n36.5\n".replace("\n", line_end).encode(encoding))
    reading = dp.Reading(encoding=encoding, layout={"X1": (1, 1), "X2": (2, 4)})
    check_survives_pickling(fixed, tmp_path / "out.dat", reading)


def test_a_pickle_keeps_its_notes_and_notices_that_its_file_has_gone(tmp_path):
    path = tmp_path / "in.csv.gz"
    path.write_bytes(gzip.compress(b"a,b\n1,2\nSource: the census\n"))
    table = open_table(path, ["b"], dp.Reading())
    table.load(["b"])
    path.unlink()
    copy = copy_of(table)
    (note,) = copy.notes
    assert isinstance(note, Note)
    assert "census" in note
    assert note.publishable == "Passed through, not as records: 1 blank row or footnote."
    with pytest.raises(dp.FileError, match="changed or gone"):
        copy.check_unchanged()


def test_reading_keeps_frozen_copies_of_its_mappings():
    kinds = {"age": "number"}
    reading = dp.Reading(kinds, layout={"age": (1, 2)})
    kinds.clear()
    assert reading.kind == {"age": "number"}
    assert hash(copy_of(reading)) == hash(reading)
