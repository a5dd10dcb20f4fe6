"""Parquet files as tables."""

import io
from pathlib import Path
from typing import IO

import polars as pl

from donorpool.errors import FileError
from donorpool.tables.table import Patch, Table, overlay

_SCHEMA = "ARROW:schema"


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._source = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        try:
            with path.open("rb") as file:
                self._metadata = pl.read_parquet_metadata(file)
            self.names = self._source.collect_schema().names()
        except pl.exceptions.PolarsError as error:
            raise self._damaged(error) from error

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        try:
            return self._source.select(pl.nth(self.names.index(name)) for name in wanted).collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged(error) from error

    def scan(self, patch: Patch) -> pl.LazyFrame:
        return overlay(self._source, self.names, self.changes(patch), patch.dropped)

    def patched(self, patch: Patch) -> pl.DataFrame:
        return self.scan(patch).collect()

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

    def _damaged(self, error: Exception) -> FileError:
        reason = str(error).partition("\n")[0]
        return FileError(f"{self.label} cannot be read as Parquet ({reason}). Export it again.")
