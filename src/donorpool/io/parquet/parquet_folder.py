"""A folder of Parquet files as one table, with any columns that its subfolders' names hold."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from donorpool._util.arrays import offsets
from donorpool.errors import FileError, listed, quoted
from donorpool.io.formats import files_of
from donorpool.io.parquet.parquet_file import ParquetTable, ScannedTable
from donorpool.io.patch import Patch
from donorpool.io.text.text_file import losslessly_typed

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class FolderTable(ScannedTable):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._files = [file.relative_to(path) for file in files_of(path)]
        if not self._files:
            raise FileError(f"The folder {self.label} holds no Parquet file. Name one that does, or a file.")
        self._parts = [ParquetTable(path / file) for file in self._files]
        keys = [dict(unquote(n).split("=", 1) for n in file.parent.parts if "=" in n) for file in self._files]
        stored = self._parts[0].names
        for part, own in zip(self._parts, keys, strict=True):
            if odd := (set(part.names) ^ set(stored)) | (set(own) ^ set(keys[0])):
                raise FileError(
                    f"{part.label} and {self._parts[0].label} differ in the columns {listed(sorted(odd))}. "
                    "Keep only one table's parts in the folder."
                )
        self._keys = {
            name: losslessly_typed(pl.Series(name, [own[name] for own in keys]).replace(_NO_VALUE, None))
            for name in keys[0]
            if name not in stored
        }
        self.names = [*stored, *self._keys]
        scans = [part.scan(Patch()) for part in self._parts]
        schemas = [scan.collect_schema() for scan in scans]
        self._types = {
            name: next((s[name] for s in schemas if s[name] != pl.Null), pl.Null) for name in stored
        }
        for part, schema in zip(self._parts, schemas, strict=True):
            if odd := {name for name in stored if schema[name] not in (self._types[name], pl.Null)}:
                raise FileError(
                    f"In {part.label}, {listed(sorted(odd))} has another type than before. Make them alike."
                )
        self._starts = offsets(np.array([scan.select(pl.len()).collect().item() for scan in scans]))
        self._source = pl.concat(
            scan.select(
                pl.nth(part.names.index(name)).cast(self._types[name]) for name in stored
            ).with_columns(
                pl.lit(values[index], values.dtype).alias(name) for name, values in self._keys.items()
            )
            for index, (part, scan) in enumerate(zip(self._parts, scans, strict=True))
        )

    def write_copy(self, patch: Patch, folder: Path) -> None:
        """Part by part, under the same names."""
        if moved := [name for name, fill in patch.fills.items() if name in self._keys and len(fill.rows)]:
            raise ValueError(f"filling {quoted(moved[0])} would move records to other subfolders")
        stored = replace(
            patch, fills={name: fill for name, fill in patch.fills.items() if name not in self._keys}
        )
        for index, (part, file) in enumerate(zip(self._parts, self._files, strict=True)):
            start, end = map(int, self._starts[index : index + 2])
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            with (folder / file).open("xb") as output:
                part.write_parquet(stored.within(start, end), output)
            part.forget()
