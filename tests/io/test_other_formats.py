import bz2
import gzip
import lzma
import zipfile

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import donorpool as dp

_ = None
TEXT = "Título\r\ncódigo;y\r\n010;1,50\r\n;;\r\n010;\r\n".replace(";;", ";")
FILLED = "Título\r\ncódigo;y;y_imputed;y_donor\r\n010;1,50;false;\r\n;\r\n010;1,50;true;1\r\n"


def unzipped(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("out.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("ending", "unpack"),
    [
        ("gz", lambda path: gzip.decompress(path.read_bytes())),
        ("bz2", lambda path: bz2.decompress(path.read_bytes())),
        ("xz", lambda path: lzma.decompress(path.read_bytes())),
        ("zst", lambda path: pa.input_stream(path).read()),
        ("zip", unzipped),
    ],
)
def test_compressed_text_keeps_its_dialect(csv, tmp_path, ending, unpack, encoding):
    job = {"id": None, "reading": dp.Reading(encoding=encoding)}
    dp.impute(csv(gzip.compress(TEXT.encode(encoding)), "in.csv.gz"), "y", **job).save(
        out := tmp_path / f"out.csv.{ending}"
    )
    assert unpack(out) == FILLED.encode(encoding)
    assert dp.impute(out, "y", **job).data["y_imputed"].to_list() == [False, True]


def test_a_statistical_offices_table_with_titles_and_footnotes(data_folder, tmp_path):
    source = data_folder / "formats" / "destatis_12411-0006.csv"
    job = {"missing": {"männlich": 367563}}
    with pytest.raises(dp.FileError, match="--encoding"):
        dp.impute(source, "männlich", **job)
    result = dp.impute(source, "männlich", by="weiblich", **job, reading=dp.Reading(encoding="latin-1"))
    assert result.audit["record"].to_list() == [1]
    result.save(tmp_path / "out.csv")
    before, after = (path.read_bytes().splitlines() for path in (source, tmp_path / "out.csv"))
    assert (after[:7], after[-6:]) == (before[:7], before[-6:])


ARROW = pa.table(
    {"kind": pa.array(["a", "b", _]).dictionary_encode(), "y": pa.array([7, _, 7], pa.uint8())},
    metadata={"survey": "2024"},
)


def test_arrow_tables_and_files_keep_their_types(tmp_path):
    result = dp.impute(ARROW, ["y", "kind"])
    assert result.data.select(["kind", "y"]).schema.equals(ARROW.schema, check_metadata=True)
    assert (result.data["y"].to_pylist(), result.audit.num_rows) == ([7, 7, 7], 2)
    feather.write_feather(ARROW, tmp_path / "in.feather")
    dp.impute(tmp_path / "in.feather", ["y", "kind"]).save(tmp_path / "out.arrow")
    assert feather.read_table(tmp_path / "out.arrow").equals(result.data, check_metadata=True)


def test_a_lazy_frame_comes_back_lazy(stays):
    result = dp.impute(stays.lazy().filter(sex="F"), "age", imputations=2)
    assert result.data.collect().equals(dp.impute(stays.filter(sex="F"), "age", imputations=2).data)
    assert isinstance(result.long(), pl.LazyFrame)


def test_the_variable_verbs_take_arrays():
    values = np.random.default_rng(0).normal(size=(200, 4)).cumsum(axis=1)
    holed = dp.ampute(values, 0.1)
    frame = pl.DataFrame(holed, ["X1", "X2", "X3", "X4"])
    assert np.isnan(holed).sum() == 80
    assert dp.cluster_variables(holed).compare(dp.cluster_variables(frame)).verdict == "same"
    assert dp.fit_normal(np.ma.masked_invalid(holed)).mean == pytest.approx(dp.fit_normal(frame).mean)
    assert dp.fill(holed).data == pytest.approx(dp.fill(frame).data[:, :4].to_numpy())


def test_a_folder_of_parquet_is_one_table_and_keeps_its_shape(stays, tmp_path):
    table = stays.with_columns(area=(pl.col("id") % 3).cast(pl.String).str.zfill(2))
    pq.write_to_dataset(table.to_arrow(), tmp_path / "in", ["area"])
    (tmp_path / "in" / "_SUCCESS").touch()
    job = {"by": "diagnosis", "within": "area", "id": "id"}
    result = dp.impute(tmp_path / "in", "age", **job)
    assert result.data.sort("id").equals(dp.impute(table, "age", **job).data)
    result.save(tmp_path / "out", release=tmp_path / "one.parquet", manifest=tmp_path / "run.json")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["area=00", "area=01", "area=02"]
    assert dp.impute(tmp_path / "out", "age", **job).data[result.data.columns].equals(result.data)
    for taken in (tmp_path / "out", tmp_path / "in" / "more.parquet"):
        with pytest.raises(dp.FileError):
            result.save(taken)


def test_fixed_width_text_is_patched_in_place(csv, tmp_path):
    layout = csv("name,start,width,decimals\nid,1,2,\npay,4,4,2\ntax,8,3,2\n", "layout.csv")
    source = csv("01é0150015 x\r\n\r\n02é\r\n", "in.dat")
    result = dp.impute(source, "pay", id="id", derive={"tax": "pay / 10"}, reading=dp.Reading(layout=layout))
    assert result.data.select("id", "pay", "tax").rows() == [("01", 1.5, 0.15), ("02", 1.5, 0.15)]
    result.save(tmp_path / "out.dat")
    assert (tmp_path / "out.dat").read_bytes().decode() == "01é0150015 x0  00\r\n\r\n02é0150 15  10111\r\n"
    again = dp.impute(tmp_path / "out.dat", "pay", reading=dp.Reading(layout=tmp_path / "out.dat.layout.csv"))
    assert again.data["pay_imputed"].to_list() == [False, True]
    assert (
        dp.impute(source, "y", reading=dp.Reading(layout={"y": (4, 7)})).data["y"].to_list() == ["0150"] * 2
    )
