"""Parquet files as tables."""

import io
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from donorpool._util.arrays import Ints
from donorpool.columns.distinct import categorised
from donorpool.errors import FileError
from donorpool.io.parquet.splicing import ARROW_SCHEMA, splice
from donorpool.io.patch import Patch, streamed
from donorpool.io.table import Table, rows_of
lazy from donorpool.io.parquet.arrow_copy import copy_patched, schema_for_splicing


class ScannedTable(Table):
    """A Parquet file or folder that Polars scans. A subclass sets `_query` to the scan of all its columns."""

    _query: pl.LazyFrame

    def _load(self, wanted: list[str], coded: set[str]) -> None:
        """Read the columns one at a time, so that at most one is in memory before it has been compacted."""
        dtypes = self._query.collect_schema()
        for name in sorted(wanted, key=lambda name: name not in coded):
            column = pl.nth(self.names.index(name))
            dtype = dtypes[name]
            if name in coded and dtype == pl.String:
                self._cache_encoded(name, self._select(categorised(column)).to_series(), dtype)
            elif name in coded and dtype.is_integer():
                self._cache_encoded(name, self._read_integers(column), dtype)
            elif dtype.is_integer():
                self._columns[name] = self._read_integers(column).rechunk().alias("")
                self._stored_dtypes[name] = dtype
            else:
                super()._load([name], coded)

    def _read_integers(self, column: pl.Expr) -> pl.Series:
        """Read a column of integers in four bytes each if they fit, and otherwise in the file's type."""
        with suppress(FileError):
            return self._select(column.cast(pl.Int32)).to_series()
        return self._select(column).to_series()

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        return self._select(*(pl.nth(self.names.index(name)) for name in wanted))

    @property
    def _sample_width(self) -> int:
        # Polars decodes a whole row group of each column, however few of its rows are wanted.
        return 16

    def _read_rows(self, wanted: list[str], rows: Ints) -> pl.DataFrame:
        return rows_of(self._query, [self.names.index(name) for name in wanted], rows)

    def _select(self, *columns: pl.Expr) -> pl.DataFrame:
        try:
            return self._query.select(columns).collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damage_error(error) from error

    def scan(self, patch: Patch) -> pl.LazyFrame:
        return streamed(self._query, self.names, patch)

    def to_polars(self, patch: Patch) -> pl.DataFrame:
        return self.scan(patch).collect()

    def _damage_error(self, error: Exception) -> FileError:
        reason = str(error).partition("\n")[0]
        return FileError(f"{self.label} cannot be read as Parquet ({reason}). Export it again.")


class ParquetTable(ScannedTable):
    """One Parquet file."""

    path: Path

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._query = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
        try:
            with path.open("rb") as file:
                self._arrow_schema = pl.read_parquet_metadata(file).get(ARROW_SCHEMA)
            self.names = self._query.collect_schema().names()
        except pl.exceptions.PolarsError as error:
            raise self._damage_error(error) from error

    def write_parquet(self, patch: Patch, file: IO[bytes]) -> None:
        """Splice the changed columns into a copy of the file or, failing that, copy it through Arrow."""
        # If Polars would record the same types as the file has, then PyArrow need not be imported.
        polars_keeps_types = self._arrow_schema == _arrow_schema_of(self._query)
        if polars_keeps_types and (patch.fills or patch.flags):
            schema: str | None = _arrow_schema_of(self.scan(patch))
        else:
            schema = schema_for_splicing(self.path, patch)
        if schema is None:
            copy_patched(self.path, patch, file)
            return
        self.load(list(patch.fills))
        with self.path.open("rb") as source:
            splice(source, partial(self._changes_within, patch), patch.dropped, schema, file)

    def _changes_within(self, patch: Patch, start: int, end: int) -> pl.DataFrame:
        part = patch.within(start, end)
        rows = np.arange(start, end)
        filled = {name: fill.applied_to(self.column(name, rows)) for name, fill in part.fills.items()}
        return pl.DataFrame(filled | part.whole_flags(end - start))


def _arrow_schema_of(query: pl.LazyFrame) -> str:
    """Return the encoded Arrow schema that Polars would record if it wrote this query to Parquet."""
    empty_file = io.BytesIO()
    pl.DataFrame(schema=query.collect_schema()).write_parquet(empty_file)
    return pl.read_parquet_metadata(empty_file.getvalue())[ARROW_SCHEMA]
