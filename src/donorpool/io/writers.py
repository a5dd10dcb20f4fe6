"""How a table is written, by the ending of the file's name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from donorpool.io.formats import TABBED, ending, input_format, output_format, packing
from donorpool.io.frames import PolarsTable
from donorpool.io.patch import Patch
from donorpool.io.table import Table
from donorpool.io.text.packing import pack, spooled

Writer = Callable[[IO[bytes]], object]


@dataclass(frozen=True)
class Folder:
    """In place of a writer, for an output that is a folder."""

    write: Callable[[Path], object]

    def __call__(self, file: IO[bytes]) -> None:
        raise TypeError("a folder is no file")


@dataclass(frozen=True)
class Accompanied:
    """A writer whose file needs others beside it."""

    write: Writer
    others: dict[Path, Writer] = field(default_factory=dict)

    def __call__(self, file: IO[bytes]) -> None:
        self.write(file)


def table_writer(table: Table | pl.DataFrame, path: Path, patch: Patch | None = None) -> Writer:
    source: Any = PolarsTable(table) if isinstance(table, pl.DataFrame) else table
    kind, patch = output_format(path, source.path), patch or Patch()
    if kind == "text":
        return _text_writer(source, path, patch)
    if kind == "folder":
        return Folder(partial(source.write_copy, patch))
    if kind in ("parquet", "arrow"):
        return partial(source.write_parquet if kind == "parquet" else source.write_arrow, patch)
    if kind == "workbook":
        from donorpool.io.excel.cells import write_workbook

        if source.path and input_format(source.path) == kind and not patch.dropped & set(source.names):
            return partial(source.write_copy, patch)
        return lambda file: write_workbook(source.scan(patch).collect(), file)
    from donorpool.io.statpack.package_output import write_package

    return lambda file: write_package(
        source.scan(patch).collect(), source.dictionary, kind, path, Path(file.name)
    )


def _text_writer(source: Any, path: Path, patch: Patch) -> Writer:
    others: dict[Path, Writer] = {}
    if hasattr(source, "layout") and ending(path) not in (".csv", *TABBED):
        write: Writer = partial(source.write_copy, patch)
        layout = pl.DataFrame(source.layout(patch), ["name", "start", "width", "decimals"], orient="row")
        others[path.with_name(f"{path.name}.layout.csv")] = layout.write_csv
    else:
        tabbed, was_tabbed = (own is not None and ending(own) in TABBED for own in (path, source.path))
        write = partial(
            source.write_text, patch, separator=None if tabbed == was_tabbed else "\t" if tabbed else ","
        )

    def packed(file: IO[bytes]) -> None:
        with spooled(write) as content:
            pack(content, path, file)

    return Accompanied(packed if packing(path) else write, others)
