"""Opening whatever a caller passes as data, a frame or a path, as a `Table`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from donorpool.errors import FileError, SettingsError, quoted
from donorpool.io.frames import ArrayTable, LazyTable, PolarsTable
from donorpool.io.output import FilePath
from donorpool.io.reading import Reading, ReadRequest
from donorpool.io.table import Frame, Table
lazy from donorpool.io.arrow_table import ArrowTable
lazy from donorpool.io.file_formats import reader_for
lazy from donorpool.io.pandas_table import PandasTable

type Data = Frame | ArrowStream | FilePath
"""A table that a caller passes in: a frame, any source of Arrow data, or the path of a file or folder."""


class ArrowStream(Protocol):
    """Any object that exports a table through the Arrow PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def open_table(data: Data | Table, wanted: Sequence[str], reading: Reading, *, keyed: bool = False) -> Table:
    """Open a frame, file or folder, unless it is open. `ReadRequest` explains the other arguments."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return _open_path(Path(data).expanduser(), ReadRequest(wanted, reading, keyed))
    if isinstance(data, pl.DataFrame):
        return PolarsTable(data)
    if isinstance(data, pl.LazyFrame):
        return LazyTable(data.collect())
    # Importing pandas is slow, and a caller who passes a pandas frame has imported it already.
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
        return ArrowTable(data)
    raise SettingsError(
        f"The data is a {type(data).__name__}. Pass a Polars, pandas or Arrow table, or a path."
    )


def _open_path(path: Path, request: ReadRequest) -> Table:
    if not (path.is_file() or path.is_dir()):
        fact = "is not an ordinary file" if path.exists() else "does not exist"
        raise FileError(f"{quoted(path)} {fact}. Check the path.")
    try:
        return reader_for(path)(path, request)
    except OSError as error:
        raise FileError(
            f"{quoted(Path(error.filename or path))} cannot be opened ({error.strerror or error}). "
            "Check the path, and who may read it."
        ) from error
