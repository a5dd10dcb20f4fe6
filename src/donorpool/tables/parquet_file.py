"""Parquet files as tables."""

import io
from pathlib import Path
from typing import IO

import polars as pl

from donorpool.errors import FileError
from donorpool.tables.columns import categorised
from donorpool.tables.patch import Patch, streamed
from donorpool.tables.table import Table

_SCHEMA = "ARROW:schema"


class ScannedTable(Table):
    """One that Polars scans, column by column."""

    _source: pl.LazyFrame

    def _load(self, wanted: list[str], coded: set[str]) -> None:
        """One by one, so that only one is ever held at its full width."""
        types = self._source.collect_schema()
        coded = {
            name
            for name in wanted
            if name in coded and (types[name] == pl.String or types[name].is_integer())
        }
        for name in coded:
            own = pl.nth(self.names.index(name))
            self._hold(
                name,
                self._selected([categorised(own) if types[name] == pl.String else own]).to_series(),
                types[name],
            )
        super()._load([name for name in wanted if name not in coded], coded)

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
        labels = {key: value for key, value in self._metadata.items() if key != _SCHEMA}
        if not self._polars_keeps_all():
            from donorpool.tables import arrow_copy

            assert self.path is not None
            schema = arrow_copy.plain_schema(self.path, patch)
            if schema is None:
                arrow_copy.copy_patched(self.path, patch, file)
                return
            labels[_SCHEMA] = schema
        self.scan(patch).sink_parquet(file, metadata=labels or None)

    def _polars_keeps_all(self) -> bool:
        """Whether Polars would describe the columns just as the file does."""
        empty = io.BytesIO()
        pl.DataFrame(schema=self._source.collect_schema()).write_parquet(empty)
        return pl.read_parquet_metadata(empty.getvalue()).get(_SCHEMA) == self._metadata.get(_SCHEMA)
