"""From whatever a caller passes as data to a table."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from donorpool.errors import FileError, SettingsError, quoted
from donorpool.tables.frames import PandasTable, PolarsTable
from donorpool.tables.parquet_file import ParquetTable
from donorpool.tables.reading import Reading
from donorpool.tables.table import Table
from donorpool.tables.text_file import TextTable

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "pl.DataFrame | pd.DataFrame | str | os.PathLike[str]"

PARQUET_SUFFIXES = (".parquet", ".pq")
_UNREAD_SUFFIXES = (
    *(".xlsx", ".xls", ".ods", ".sas7bdat", ".xpt", ".sav", ".zsav", ".dta"),
    *(".arrow", ".feather", ".json", ".gz", ".zst", ".zip"),
)


def open_table(data: Data, wanted: Sequence[str], reading: Reading, *, keyed: bool = False) -> Table:
    """`wanted` are the columns that the job names; in a text file they show where the header is."""
    if isinstance(data, pl.DataFrame):
        return PolarsTable(data)
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        return PandasTable(data)
    if not isinstance(data, str | os.PathLike):
        raise SettingsError(
            f"The data is a {type(data).__name__}. Pass a Polars or pandas DataFrame, or a file's path."
        )
    path = Path(data).expanduser()
    if not path.is_file():
        fact = "is not an ordinary file" if path.exists() else "does not exist"
        raise FileError(f"{quoted(path)} {fact}. Give the path of a CSV or Parquet file.")
    if path.suffix.lower() in _UNREAD_SUFFIXES:
        raise FileError(f"The format of {quoted(path)} cannot be read. Save it as CSV or Parquet.")
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return ParquetTable(path)
        return TextTable(path, wanted, reading, keyed)
    except OSError as error:
        raise FileError(
            f"{quoted(path)} cannot be opened ({error.strerror}). Check who may read it."
        ) from error
