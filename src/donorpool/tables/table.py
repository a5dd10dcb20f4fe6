"""What every file and frame offers: named columns in, and the same table out with a patch applied."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import polars as pl

from donorpool.arrays import Ints
from donorpool.errors import FileError, quoted
from donorpool.tables import names
from donorpool.tables.dictionary import Dictionary
from donorpool.tables.formats import files_of


@dataclass(frozen=True)
class Fill:
    """Values for some rows of one column, in its own type. `sources` are the rows that they come from."""

    rows: Ints
    values: pl.Series
    sources: Ints | None


@dataclass(frozen=True)
class Patch:
    """The only changes that a table undergoes: filled values, whole new columns, and columns dropped."""

    fills: dict[str, Fill] = field(default_factory=dict)
    flags: dict[str, pl.Series] = field(default_factory=dict)
    dropped: frozenset[str] = frozenset()

    def without(self, names: Sequence[str]) -> "Patch":
        flags = {name: flag for name, flag in self.flags.items() if name not in names}
        return Patch(self.fills, flags, frozenset(names))


def scattered(column: pl.Series, rows: Ints, values: pl.Series) -> pl.Series:
    """A copy of the column with new values in some rows."""
    if column.dtype == pl.Null:
        column = values.clear(len(column))
    if column.dtype.is_integer() or column.dtype.is_float():
        return column.clone().scatter(rows, values)
    source = np.arange(len(column), dtype=np.uint32)
    source[rows] = len(column) + np.arange(len(rows))
    return pl.concat([column, values]).gather(source)


class Table(ABC):
    """A table's records. Each column is read once, and only if a job names it."""

    usual_decimal: str | None = "."
    decimal_mark = "."
    """The one for new numbers."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = None if path is None else path.resolve()
        self.label = "the table" if path is None else quoted(path)
        self.name = "input" if path is None else str(path)
        self._stamp = self._current_stamp()
        self.names: list[str] = []
        self.notes: list[str] = []
        self.dictionary = Dictionary()
        self.also_read: list[Path] = []
        self._columns: dict[str, pl.Series] = {}

    @abstractmethod
    def _read(self, wanted: list[str]) -> pl.DataFrame: ...

    def scan(self, patch: Patch) -> pl.LazyFrame:
        """The whole table with the patch applied."""
        return cast(pl.DataFrame, self.patched(patch)).lazy()

    def special_codes(self, name: str) -> tuple[str, ...]:
        """The values in a column that the file itself declares missing."""
        return ()

    def _current_stamp(self) -> list[tuple[int, int]]:
        files = [] if self.path is None else files_of(self.path)
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]

    def check_unchanged(self) -> None:
        """A file is read again for writing, and a patch fits only the rows that it was made for."""
        if self._current_stamp() != self._stamp:
            raise FileError(f"{self.label} has changed or gone since it was read. Run the job again.")

    def find(self, name: str) -> str | None:
        return names.find(name, self.names, self.label)

    def require(self, name: str) -> str:
        return names.require(name, self.names, self.label)

    def load(self, wanted: Sequence[str]) -> None:
        """Read these columns in one pass."""
        unread = [name for name in dict.fromkeys(map(self.require, wanted)) if name not in self._columns]
        if unread:
            self._columns |= self._read(unread).to_dict()

    def forget(self) -> None:
        self._columns.clear()

    def column(self, name: str) -> pl.Series:
        if name not in self._columns:
            self.load([name])
            name = self.require(name)
        return self._columns[name]

    @property
    def height(self) -> int:
        return len(next(iter(self._columns.values())) if self._columns else self.column(self.names[0]))

    def changes(self, patch: Patch) -> dict[str, pl.Series]:
        """Every column that the patch touches, in full."""
        filled = {n: scattered(self.column(n), fill.rows, fill.values) for n, fill in patch.fills.items()}
        return filled | patch.flags

    @abstractmethod
    def patched(self, patch: Patch) -> Any:
        """The patched table as the kind of frame that the caller expects."""

    def stacked(self, patches: Iterable[Patch]) -> Any:
        """The table under each patch in turn, numbered from 0 in `.imp`, with its rows numbered in `.id`."""
        whole = self.scan(Patch()).collect()
        parts = []
        for number, patch in enumerate(patches):
            changes = {name: self.retyped(new) for name, new in self.changes(patch).items()}
            part = overlay(whole.lazy(), whole.columns, changes, patch.dropped).collect()
            parts.append(
                part.with_row_index(".id", 1).insert_column(0, pl.lit(number, pl.Int32).alias(".imp"))
            )
        return pl.concat(parts, how="vertical_relaxed")

    def retyped(self, column: pl.Series) -> pl.Series:
        """A column that is held as text, in the type that a frame should have."""
        return column

    def like(self, frame: pl.DataFrame) -> Any:
        """One of our own tables as the kind of frame that the caller expects."""
        return pl.DataFrame([self.retyped(column) for column in frame]) if frame.width else frame

    def series_like(self, column: pl.Series) -> Any:
        """A value for each record, as the kind of series that the caller expects."""
        return column

    def write_text(self, patch: Patch, file: IO[bytes], separator: str | None) -> None:
        """Without a separator, a text file keeps its own dialect, and anything else gets commas."""
        self.scan(patch).sink_csv(file, separator=separator or ",")

    def write_parquet(self, patch: Patch, file: IO[bytes]) -> None:
        self.scan(patch).sink_parquet(file)

    def write_arrow(self, patch: Patch, file: IO[bytes]) -> None:
        self.scan(patch).sink_ipc(file)


def overlay(
    frame: pl.LazyFrame, order: Sequence[str], changes: dict[str, pl.Series], dropped: Collection[str] = ()
) -> pl.LazyFrame:
    """A streamed table with some columns replaced or dropped, and others added at the end."""
    final = [name for name in dict.fromkeys([*order, *changes]) if name not in dropped]
    kept = [pl.nth(index) for index, name in enumerate(order) if name not in changes and name not in dropped]
    parts = [frame.select(kept)] if kept else []
    if changes:
        parts.append(pl.LazyFrame(changes))
    joined = pl.concat(parts, how="horizontal")
    # By position, because Polars would take a name such as ^a$ for a pattern.
    position = {name: index for index, name in enumerate(joined.collect_schema())}
    return joined.select(pl.nth(position[name]) for name in final)
