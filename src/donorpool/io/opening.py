"""From whatever a caller passes as data to a table."""

import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl
lazy import pandas as pd

from donorpool.errors import FileError, SettingsError, quoted
from donorpool.io.formats import STATISTICAL, TABBED, ending, input_format
from donorpool.io.frames import ArrayTable, LazyTable, PandasTable, PolarsTable
from donorpool.io.parquet.parquet_file import ParquetTable
from donorpool.io.reading import Reading
from donorpool.io.table import Table
from donorpool.io.text.text_file import TextTable

type Data = (
    pl.DataFrame | pl.LazyFrame | pd.DataFrame | ArrowStream | np.ndarray[Any, Any] | str | os.PathLike[str]
)


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def open_table(data: Data, wanted: Sequence[str], reading: Reading, *, keyed: bool = False) -> Table:
    """`wanted` are the columns that the job names; in a text file or sheet they show where the header is."""
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        if not (path.is_file() or path.is_dir()):
            fact = "is not an ordinary file" if path.exists() else "does not exist"
            raise FileError(f"{quoted(path)} {fact}. Check the path.")
        try:
            return _open_file(path, wanted, reading, keyed)
        except OSError as error:
            raise FileError(
                f"{quoted(Path(error.filename or path))} cannot be opened ({error.strerror or error}). "
                "Check the path, and who may read it."
            ) from error
    if isinstance(data, pl.DataFrame):
        return PolarsTable(data)
    if isinstance(data, pl.LazyFrame):
        return LazyTable(data.collect())
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        return PandasTable(data)
    if isinstance(data, np.ndarray):
        return ArrayTable(data)
    if type(data).__module__.startswith("pyspark"):
        raise SettingsError(
            "A Spark table is supported only as the one table of impute or build_classes. Take a sample of "
            "it with toArrow(), or write it to a file."
        )
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return _reader("arrow_table").ArrowTable(data)  # type: ignore[no-any-return]
    raise SettingsError(
        f"The data is a {type(data).__name__}. Pass a Polars, pandas or Arrow table, or a path."
    )


def _open_file(path: Path, wanted: Sequence[str], reading: Reading, keyed: bool) -> Table:
    kind = input_format(path)
    openers: dict[str, Callable[[], Table]] = {
        "text": lambda: TextTable(path, wanted, reading, keyed),
        "fixed": lambda: _reader("text.fixed_width").FixedTable(path, reading),
        "parquet": lambda: ParquetTable(path),
        "folder": lambda: _reader("parquet.parquet_folder").FolderTable(path),
        "arrow": lambda: _reader("arrow_table").ArrowTable(path),
        "workbook": lambda: _reader("excel.workbook").WorkbookTable(path, wanted, reading, keyed),
        **dict.fromkeys(
            STATISTICAL, lambda: _reader("statpack.package_file").PackageTable(path, kind, reading)
        ),
    }
    fixed = kind == "text" and reading.layout is not None and ending(path) not in (".csv", *TABBED)
    return openers["fixed" if fixed else kind]()


def _reader(module: str) -> Any:
    """On first use, since start-up is most of a small job."""
    return import_module(f"donorpool.io.{module}")
