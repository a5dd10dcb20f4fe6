"""Parquet files as tables."""

import io
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from donorpool.columns.distinct import categorised
from donorpool.errors import FileError
from donorpool.io.parquet.splicing import splice
from donorpool.io.patch import Patch, scatter, streamed
from donorpool.io.table import Table

_SCHEMA = "ARROW:schema"


class ScannedTable(Table):
    """One that Polars scans, column by column."""

    _source: pl.LazyFrame

    def _load(self, wanted: list[str], coded: set[str]) -> None:
        """One by one, so that only one is ever held at its full width."""
        types = self._source.collect_schema()
        for name in sorted(wanted, key=lambda name: name not in coded):
            own, dtype = pl.nth(self.names.index(name)), types[name]
            if name in coded and dtype == pl.String:
                self._hold(name, self._selected([categorised(own)]).to_series(), dtype)
            elif name in coded and dtype.is_integer():
                self._hold(name, self._narrowed(own), dtype)
            elif dtype.is_integer():
                self._columns[name], self._widths[name] = self._narrowed(own).rechunk().alias(""), dtype
            else:
                super()._load([name], coded)

    def _narrowed(self, column: pl.Expr) -> pl.Series:
        """Whole numbers in four bytes as they are read, if they fit."""
        with suppress(FileError):
            return self._selected([column.cast(pl.Int32)]).to_series()
        return self._selected([column]).to_series()

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        return self._selected([pl.nth(self.names.index(name)) for name in wanted])

    def _selected(self, columns: list[pl.Expr]) -> pl.DataFrame:
        try:
            return self._source.select(columns).collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged(error) from error

    def scan(self, patch: Patch) -> pl.LazyFrame:
        return streamed(self._source, self.names, patch)

    def patched(self, patch: Patch) -> pl.DataFrame:
        return self.scan(patch).collect()

    def _damaged(self, error: Exception) -> FileError:
        reason = str(error).partition("\n")[0]
        return FileError(f"{self.label} cannot be read as Parquet ({reason}). Export it again.")


class ParquetTable(ScannedTable):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._source = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        try:
            with path.open("rb") as file:
                self._metadata = pl.read_parquet_metadata(file)
            self.names = self._source.collect_schema().names()
        except pl.exceptions.PolarsError as error:
            raise self._damaged(error) from error

    def write_parquet(self, patch: Patch, file: IO[bytes]) -> None:
        assert self.path is not None
        types, schema = self._source.collect_schema(), None
        if self._metadata.get(_SCHEMA) == _described(types):
            schema = _described(self.scan(patch).collect_schema())
        if schema is None or not (patch.fills or patch.flags):
            from donorpool.io.parquet import arrow_copy

            if (schema := arrow_copy.plain_schema(self.path, patch)) is None:
                arrow_copy.copy_patched(self.path, patch, file)
                return
        self.load(list(patch.fills))
        with self.path.open("rb") as source:
            splice(source, partial(self._changes_in, patch), patch.dropped, {_SCHEMA: schema}, file)

    def _changes_in(self, patch: Patch, start: int, end: int) -> pl.DataFrame:
        own, rows = patch.within(start, end), np.arange(start, end)
        filled = {
            name: scatter(self.column(name, rows), fill.rows, fill.values) for name, fill in own.fills.items()
        }
        return pl.DataFrame(filled | own.whole_flags(end - start))


def _described(types: pl.Schema) -> str:
    """The Arrow schema that Polars would store. If a file has the same, Polars loses nothing of its types."""
    empty = io.BytesIO()
    pl.DataFrame(schema=types).write_parquet(empty)
    return pl.read_parquet_metadata(empty.getvalue())[_SCHEMA]
