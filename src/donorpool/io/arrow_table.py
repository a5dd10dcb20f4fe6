"""Arrow tables and Arrow IPC (Feather) files as tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import feather

from donorpool.errors import FileError, printable
from donorpool.io.parquet.arrow_copy import changed_columns, patched_schema
from donorpool.io.patch import Patch
from donorpool.io.table import Cleaner, Frame, Series, Table


class ArrowTable(Table):
    """An Arrow table or file. It is patched within Arrow, so that all its types and metadata survive.

    Results are Arrow tables if the source is one, and Polars frames if the source is a file.
    """

    def __init__(self, source: Any) -> None:
        super().__init__(source if isinstance(source, Path) else None)
        try:
            self._table = feather.read_table(self.path, memory_map=True) if self.path else pa.table(source)
        except pa.ArrowInvalid as error:
            raise FileError(
                f"{self.label} cannot be read as Arrow ({printable(str(error))}). Export it again."
            ) from None
        self.names = self._table.column_names

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        return pl.DataFrame(self._table.select(wanted))

    def to_polars(self, patch: Patch) -> pl.DataFrame:
        return pl.DataFrame(self._to_arrow(patch))

    def patched(self, patch: Patch) -> Frame:
        return self.to_polars(patch) if self.path else self._to_arrow(patch)

    def stacked(self, patches: Iterable[Patch], clean: Cleaner) -> Frame:
        return self.to_native(self._long_form(patches, clean))

    def to_native(self, frame: pl.DataFrame) -> Frame:
        return frame if self.path else frame.to_arrow()

    def series_to_native(self, column: pl.Series) -> Series:
        return column if self.path else column.to_arrow()

    def write_parquet(self, patch: Patch, file: IO[bytes]) -> None:
        pq.write_table(self._to_arrow(patch), file, compression="zstd")

    def write_arrow(self, patch: Patch, file: IO[bytes]) -> None:
        feather.write_feather(self._to_arrow(patch).unify_dictionaries(), file)

    def _to_arrow(self, patch: Patch) -> pa.Table:
        schema = patched_schema(self._table.schema, patch)
        changes = changed_columns(self._table.column, patch, len(self._table))
        columns = [changes[name] if name in changes else self._table.column(name) for name in schema.names]
        return pa.Table.from_arrays(columns, schema=schema)
