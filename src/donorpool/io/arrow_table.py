"""Arrow tables and files as tables, which keep every type and label."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import feather

from donorpool.errors import FileError, printable
from donorpool.io.parquet.arrow_copy import changed_columns, with_flags
from donorpool.io.patch import Patch
from donorpool.io.table import Cleaner, Table


class ArrowTable(Table):
    def __init__(self, source: Any) -> None:
        """A file's filled table is a Polars frame, as for other paths."""
        super().__init__(source if isinstance(source, Path) else None)
        try:
            self._table = (
                pa.table(source) if self.path is None else feather.read_table(self.path, memory_map=True)
            )
        except pa.ArrowInvalid as error:
            raise FileError(
                f"{self.label} cannot be read as Arrow ({printable(str(error))}). Export it again."
            ) from None
        self.names = self._table.column_names

    def scan(self, patch: Patch) -> pl.LazyFrame:
        return pl.DataFrame(self._patched(patch)).lazy()

    def patched(self, patch: Patch) -> Any:
        return self._patched(patch) if self.path is None else self.scan(patch).collect()

    def stacked(self, patches: Iterable[Patch], cleaned: Cleaner) -> Any:
        return self.like(pl.DataFrame(super().stacked(patches, cleaned)))

    def like(self, frame: pl.DataFrame) -> Any:
        return frame.to_arrow() if self.path is None else frame

    def series_like(self, column: pl.Series) -> Any:
        return column.to_arrow() if self.path is None else column

    def write_parquet(self, patch: Patch, file: IO[bytes]) -> None:
        pq.write_table(self._patched(patch), file, compression="zstd")

    def write_arrow(self, patch: Patch, file: IO[bytes]) -> None:
        feather.write_feather(self._patched(patch).unify_dictionaries(), file)

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        return pl.DataFrame(self._table.select(wanted))

    def _patched(self, patch: Patch) -> Any:
        schema, changes = (
            with_flags(self._table.schema, patch),
            changed_columns(self._table.column, patch, len(self._table)),
        )
        columns = [changes[name] if name in changes else self._table.column(name) for name in schema.names]
        return pa.Table.from_arrays(columns, schema=schema)
