"""A folder of Parquet files as one table, with the partition columns that its subfolders' names hold."""

from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from donorpool.errors import FileError, listed, quoted
from donorpool.io.parquet.parquet_file import ParquetTable, ScannedTable
from donorpool.io.patch import Patch
from donorpool.io.paths import files_of
from donorpool.io.table import Table
from donorpool.io.text.text_file import losslessly_typed
from donorpool.io.writers import FolderWriter, Writer

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class FolderTable(ScannedTable):
    """A folder of Parquet files with the same columns, which may be partitioned as in `area=01/a.parquet`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._files = [file.relative_to(path) for file in files_of(path)]
        if not self._files:
            raise FileError(f"The folder {self.label} holds no Parquet file. Name one that does, or a file.")
        self._parts = [ParquetTable(path / file) for file in self._files]
        self._partitions = self._partition_columns()
        self.names = [*self._parts[0].names, *self._partitions]
        scans = [part.scan(Patch()) for part in self._parts]
        dtypes = self._common_dtypes([scan.collect_schema() for scan in scans])
        self._heights = [scan.select(pl.len()).collect().item() for scan in scans]
        queries = []
        for index, (part, scan) in enumerate(zip(self._parts, scans, strict=True)):
            stored = [pl.nth(part.names.index(name)).cast(dtype) for name, dtype in dtypes.items()]
            keys = [pl.lit(key[index], key.dtype).alias(name) for name, key in self._partitions.items()]
            queries.append(scan.select(stored).with_columns(keys))
        self._query = pl.concat(queries)

    def _partition_columns(self) -> dict[str, pl.Series]:
        """Check that all files have the same columns, and return each one's value of every partition."""
        keys = [_partition_keys(file) for file in self._files]
        first = self._parts[0]
        for part, part_keys in zip(self._parts, keys, strict=True):
            if unshared := (set(part.names) ^ set(first.names)) | (set(part_keys) ^ set(keys[0])):
                raise FileError(
                    f"{part.label} and {first.label} differ in the columns {listed(sorted(unshared))}. "
                    "Keep only one table's parts in the folder."
                )
        texts = [pl.Series(name, [key[name] for key in keys]) for name in keys[0] if name not in first.names]
        return {column.name: losslessly_typed(column.replace(_NULL_PARTITION, None)) for column in texts}

    def _common_dtypes(self, schemas: list[pl.Schema]) -> dict[str, pl.DataType]:
        """Return the type of each stored column. Files must agree on it, unless theirs holds only nulls."""
        dtypes = {
            name: next((schema[name] for schema in schemas if schema[name] != pl.Null), pl.Null())
            for name in self._parts[0].names
        }
        for part, schema in zip(self._parts, schemas, strict=True):
            if unlike := sorted(name for name in dtypes if schema[name] not in (dtypes[name], pl.Null)):
                raise FileError(
                    f"In {part.label}, {listed(unlike)} has another type than before. Make them alike."
                )
        return dtypes

    def write_copy(self, patch: Patch, folder: Path) -> None:
        """Write a patched copy of each file to a new folder, under the same relative path."""
        for name, fill in patch.fills.items():
            if name in self._partitions and len(fill.rows):
                raise ValueError(f"filling {quoted(name)} would move records to other subfolders")
        fills = {name: fill for name, fill in patch.fills.items() if name not in self._partitions}
        row_ranges = pairwise(accumulate(self._heights, initial=0))
        for part, file, (start, end) in zip(self._parts, self._files, row_ranges, strict=True):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            with (folder / file).open("xb") as output:
                part.write_parquet(replace(patch, fills=fills).within(start, end), output)
            part.clear_cache()


def folder_writer(table: Table, patch: Patch, path: Path) -> Writer:
    assert isinstance(table, FolderTable), "Only a folder is written as a folder."
    return FolderWriter(partial(table.write_copy, patch))


def _partition_keys(file: Path) -> dict[str, str]:
    return dict(unquote(folder).split("=", 1) for folder in file.parent.parts if "=" in folder)
