"""The table of file formats, which gives the endings, the reader and the writer of each.

To add a format, write a module with a subclass of `Table`, import it lazily here, and add an entry to
`FILE_FORMATS`.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from donorpool.errors import FileError, listed, quoted
from donorpool.io.patch import Patch
from donorpool.io.paths import compression, ending
from donorpool.io.reading import ReadRequest
from donorpool.io.table import Table
from donorpool.io.text.text_format import open_text, text_writer
from donorpool.io.writers import Writer
lazy from donorpool.io.arrow_table import ArrowTable
lazy from donorpool.io.excel.workbook import WorkbookTable, workbook_writer
lazy from donorpool.io.parquet.parquet_file import ParquetTable
lazy from donorpool.io.parquet.parquet_folder import FolderTable, folder_writer
lazy from donorpool.io.statpack.package_file import PackageTable
lazy from donorpool.io.statpack.package_output import package_writer

type TableReader = Callable[[Path, ReadRequest], Table]
"""A function that opens the file at a path."""
type WriterFactory = Callable[[Table, Patch, Path], Writer]
"""A function that returns the writer of a patched table, given the path that the file will have."""


class FileFormat(NamedTuple):
    """The endings of a format's file names, and how it is read and written. Some formats are only read."""

    endings: tuple[str, ...]
    reader: TableReader
    writer: WriterFactory | None = None


def _parquet_writer(table: Table, patch: Patch, path: Path) -> Writer:
    return partial(table.write_parquet, patch)


def _arrow_writer(table: Table, patch: Patch, path: Path) -> Writer:
    return partial(table.write_arrow, patch)


def _package_format(kind: str, *endings: str) -> FileFormat:
    """Return the entry of a format that is read and written through pyreadstat."""
    return FileFormat(endings, lambda *a: PackageTable(kind, *a), lambda *a: package_writer(kind, *a))


TEXT = FileFormat((".csv", ".txt", ".tsv", ".tab"), open_text, text_writer)
"""The only format that may be compressed. It is also assumed for any input whose ending is unknown."""
FOLDER = FileFormat((), lambda path, _: FolderTable(path), lambda *args: folder_writer(*args))

# The lambdas put off the lazy imports, so that a job loads only the libraries of the formats that it uses.
FILE_FORMATS = (
    TEXT,
    FileFormat((".parquet", ".pq"), lambda path, _: ParquetTable(path), _parquet_writer),
    FileFormat((".arrow", ".feather", ".ipc"), lambda path, _: ArrowTable(path), _arrow_writer),
    FileFormat((".xlsx",), lambda *args: WorkbookTable(*args), lambda *args: workbook_writer(*args)),
    FileFormat((".xlsm",), lambda *args: WorkbookTable(*args)),
    _package_format("spss", ".sav", ".zsav"),
    _package_format("stata", ".dta"),
    _package_format("xport", ".xpt"),
    FileFormat((".sas7bdat",), lambda *args: PackageTable("sas", *args)),
)
_BY_ENDING = {name: file_format for file_format in FILE_FORMATS for name in file_format.endings}

# These endings are refused outright, because reading such a file as text would give a puzzling error.
_REFUSED = {".xls", ".xlsb", ".ods", ".json", ".rds", ".rdata", ".rda", ".por", ".sas7bcat", ".7z", ".tar"}
_SUGGESTED = (".csv", ".tsv", ".csv.gz", ".parquet", ".arrow", ".xlsx", ".sav", ".dta", ".xpt")


def reader_for(path: Path) -> TableReader:
    """Return the reader of a file or folder, or raise a `FileError` if its format cannot be read."""
    if path.is_dir():
        return FOLDER.reader
    file_format = _BY_ENDING.get(ending(path), TEXT)
    if ending(path) in _REFUSED or (compression(path) and file_format is not TEXT):
        remedy = "Unpack it" if compression(path) else "Save it as .xlsx, .csv or .parquet"
        raise FileError(f"The format of {quoted(path)} cannot be read. {remedy}.")
    return file_format.reader


def writer_factory_for(path: Path, source: Path | None) -> WriterFactory:
    """Return the way to write an output, or raise a `FileError` if its format cannot be written.

    An unknown ending means text if the input, `source`, has the same one. A path with no ending means a
    folder if the input is a folder.
    """
    if ending(path) == ".sas7bdat":
        raise FileError(
            f"{quoted(path)} cannot be written, since only SAS writes that format. End it in .xpt."
        )
    file_format = _BY_ENDING.get(ending(path))
    if file_format is None and source is not None and ending(path) not in _REFUSED:
        if source.is_dir():
            file_format = None if path.suffix else FOLDER
        elif ending(path) == ending(source):
            file_format = TEXT
    if file_format is None or file_format.writer is None or (compression(path) and file_format is not TEXT):
        endings = listed(_SUGGESTED, len(_SUGGESTED))
        raise FileError(f"The format of {quoted(path)} is unknown. End its name with one of {endings}.")
    return file_format.writer
