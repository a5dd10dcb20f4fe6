"""Parquet files as tables."""

from pathlib import Path
from typing import IO

import polars as pl

from donorpool.errors import FileError
from donorpool.tables.table import Patch, Table, overlay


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
        return overlay(self._source, self.names, self.changes(patch))

    def write_parquet(self, patch: Patch, file: IO[bytes]) -> None:
        # The Arrow schema must list the added columns, so Polars writes it anew.
        metadata = {key: value for key, value in self._metadata.items() if key != "ARROW:schema"}
        self.scan(patch).sink_parquet(file, metadata=metadata or None)

    def _damaged(self, error: Exception) -> FileError:
        reason = str(error).partition("\n")[0]
        return FileError(f"{self.label} cannot be read as Parquet ({reason}). Export it again.")
