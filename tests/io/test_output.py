import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import donorpool as dp
from donorpool.io.output import write_all
from donorpool.io.patch import scatter


def test_the_input_is_never_overwritten(csv, tmp_path):
    path = csv("y\n1\n\n")
    (tmp_path / "soft.csv").symlink_to(path)
    (tmp_path / "hard.csv").hardlink_to(path)
    result = dp.impute(path, "y")
    for name in ("in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(dp.FileError, match="already an input"):
            result.save(tmp_path / "out.csv", audit=tmp_path / name)
        with pytest.raises(dp.FileError, match="already an input"):
            result.classes["y"].save(tmp_path / name)
    assert path.read_text() == "y\n1\n\n"
    assert not (tmp_path / "out.csv").exists()


def test_a_failure_leaves_earlier_output_and_no_draft(tmp_path):
    def fail(file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "first").write_text("earlier")
    with pytest.raises(dp.FileError, match="No space left"):
        write_all([(tmp_path / "first", lambda file: file.write(b"new")), (tmp_path / "second", fail)])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("first", "earlier")]


def test_an_input_that_changed_is_not_patched(csv, tmp_path):
    result = dp.impute(csv("y\n1\n\n"), "y")
    csv("y\n2\n3\n4\n")
    with pytest.raises(dp.FileError, match="changed"):
        result.save(tmp_path / "out.csv")


@pytest.mark.parametrize("columns", [["y", "name"], ["y", "tags", "at", "grade"]])
def test_parquet_keeps_types_and_metadata(tmp_path, columns):
    frame = pd.DataFrame(
        {
            "y": pd.array([1, None], "Int16"),
            "name": ["a", None],
            "tags": [["a"], []],
            "at": pd.to_datetime(["2020-01-01", "2021-01-01"], utc=True),
            "grade": pd.Categorical(["high", "low"], ["low", "high"], ordered=True),
        },
        index=pd.Index([5, 3], name="key"),
    )[columns]
    frame.to_parquet(tmp_path / "in.parquet")
    dp.impute(tmp_path / "in.parquet", "y").save(tmp_path / "out.parquet")
    expected = pd.read_parquet(tmp_path / "in.parquet").fillna({"y": 1})
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet")[list(frame)], expected)


def test_parquet_keeps_types_that_polars_lacks(tmp_path):
    columns = {
        "y": pa.DictionaryArray.from_arrays(pa.array([1, None], pa.int8()), ["low", "high"], ordered=True),
        "clock": pa.array([5, 6], pa.time32("ms")),
        "pair": pa.array([b"ab", b"cd"], pa.binary(2)),
    }
    pq.write_table(pa.table(columns, metadata={"label": "Grades"}), tmp_path / "in.parquet")
    dp.impute(tmp_path / "in.parquet", "y").save(tmp_path / "out.parquet")
    before, after = (
        pq.read_table(tmp_path / name).select(list(columns)) for name in ("in.parquet", "out.parquet")
    )
    assert after.schema.equals(before.schema, check_metadata=True)
    assert after["y"].to_pylist() == ["high", "high"]


def test_formats_convert_by_the_outputs_ending(csv, tmp_path):
    dp.impute(csv("code,y\n01,5\n02,\n"), "y").save(tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [("01", 5, False, None), ("02", 5, True, 1)]
    dp.impute(tmp_path / "out.parquet", "y").save(tmp_path / "out.tsv")
    assert (tmp_path / "out.tsv").read_text().splitlines()[2] == "02\t5\ttrue\t1"
    with pytest.raises(dp.FileError, match="format"):
        dp.impute(tmp_path / "out.parquet", "y").save(tmp_path / "out.doc")


def test_a_pandas_frame_is_saved_with_its_index_and_times(tmp_path):
    times = pd.to_datetime(["2020-01-01 10:00:00.000000001", None]).tz_localize("Europe/Paris")
    frame = pd.DataFrame(
        {"at": times, "y": pd.arrays.SparseArray([1.0, float("nan")])}, pd.Index([5, 3], name="key")
    )
    assert dp.impute(frame, "y").data["y"].tolist() == [1, 1]
    result = dp.impute(frame[["at"]], "at")
    result.save(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), result.data)
    assert result.audit["value"][0] == times[0]


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has files without a name")
def test_a_killed_run_leaves_earlier_output_and_nothing_else(tmp_path):
    script = (
        "import os, pathlib; from donorpool.io.output import write_all;"
        "die = lambda file: (file.write(b'half'), file.flush(), os.kill(os.getpid(), 9));"
        "write_all([(pathlib.Path('audit'), lambda file: file.write(b'new')), (pathlib.Path('out'), die)])"
    )
    (tmp_path / "out").write_text("earlier")
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == -9
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "earlier")]


@pytest.mark.parametrize("ending", ["csv", "parquet", "csv.gz", "arrow", "dta", "sav", "xpt", "xlsx"])
def test_a_disk_that_fills_leaves_earlier_output_and_nothing_else(cli, stays, tmp_path, ending):
    resource = pytest.importorskip("resource")
    stays.write_parquet(tmp_path / "in.parquet")
    (output := tmp_path / f"out.{ending}").write_text("earlier")
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (20_000, 20_000))
    run = cli("impute", "in.parquet", "-o", output.name, "--target", "age", preexec_fn=limit)
    assert "could not be written" in run.stderr
    assert "Traceback" not in run.stderr
    assert (output.read_text(), len(list(tmp_path.iterdir()))) == ("earlier", 2)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_file_of_many_batches_is_patched_in_the_right_rows(tmp_path, ending):
    table = pl.select(id=pl.int_range(400_000)).with_columns(
        group=pl.col("id") % 1000, y=pl.when(pl.col("id") % 7 > 0).then(pl.col("id") % 1000)
    )
    getattr(table, f"write_{ending}")(tmp_path / f"in.{ending}")
    job = {"within": "group", "id": "id", "method": "cells"}
    dp.impute(tmp_path / f"in.{ending}", "y", **job).save(tmp_path / f"out.{ending}")
    written = getattr(pl, f"read_{ending}")(tmp_path / f"out.{ending}")
    assert written.equals(dp.impute(table, "y", **job).data)
    assert written["y"].equals(written["group"], check_names=False)


@pytest.mark.parametrize(
    "options",
    [
        None,
        {},
        {"compression": "snappy", "store_schema": False, "use_deprecated_int96_timestamps": True},
        {
            "data_page_version": "2.0",
            "write_page_index": True,
            "use_dictionary": False,
            "compression": "none",
        },
    ],
)
def test_untouched_parquet_columns_are_copied_whatever_they_hold(tmp_path, stays, options):
    kinds = [pl.Int8, pl.Float32, pl.String, pl.Date, pl.Boolean, pl.Datetime("ms", "UTC"), pl.Decimal(9, 2)]
    more = [(pl.col("days") % 99).cast(kinds[n % len(kinds)]).alias(f"é{n}") for n in range(20)]
    table = stays.select(pl.struct("id", deep=pl.concat_list("days", "age")).alias("nested"), pl.all(), *more)
    source, copy, again = (tmp_path / f"{name}.parquet" for name in ("in", "out", "again"))
    if options is None:
        table.write_parquet(source, row_group_size=700)
    else:
        pq.write_table(table.to_arrow(), source, row_group_size=700, **options)
    dp.impute(source, "age").save(copy)
    dp.impute(copy, "days").save(release=again)
    before = pq.read_table(source)
    filled = dp.impute(stays, "age").data
    for path in (copy, again):
        assert pq.read_table(path).select(table.columns).drop("age").equals(before.drop("age"))
        assert pl.read_parquet(path).select("age", "age_imputed").equals(filled.select("age", "age_imputed"))
        assert pl.scan_parquet(path).filter(pl.col("age") > 90).collect().height == (filled["age"] > 90).sum()
    assert pq.read_schema(again).names == [*table.columns, "age_imputed", "days_imputed"]


@pytest.mark.parametrize("dtype", [pl.Int32, pl.Int64, pl.Float32, pl.Float64])
def test_a_long_column_is_patched_as_a_short_one(dtype):
    short = pl.Series("x", [None, 1, None, -7, 5]).cast(dtype)
    long = short.new_from_index(1, 600_000).append(short)
    rows = np.array([0, 3])
    values = short[3:]
    patched = scatter(long, rows + 600_000, values)
    assert patched.equals(
        long[:600_000].append(scatter(short, rows, values)), check_dtypes=True, check_names=True
    )
    assert long[600_000:].equals(short)
