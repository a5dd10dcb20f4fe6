"""What every file and frame offers: named columns in, and the same table out with a patch applied."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import polars as pl
lazy import pandas as pd
lazy import pyarrow as pa

from donorpool._util import names
from donorpool._util.arrays import Ints, factorize
from donorpool._util.threads import LONG, in_background
from donorpool.columns.distinct import category_places, distinct_values
from donorpool.errors import FileError, quoted
from donorpool.io.dictionary import Dictionary
from donorpool.io.formats import files_of
from donorpool.io.patch import Patch, overlay, scatter

type Frame = pl.DataFrame | pd.DataFrame | pa.Table
"""A table that a caller gets back, from the library that the input came from. A file gives a Polars frame."""
type Series = pl.Series | pd.Series[Any] | pa.Array
"""A column that a caller gets back, from the library that the input came from."""
type Cleaner = Callable[[pl.Series], pl.Series]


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
        self._widths: dict[str, pl.DataType] = {}
        """The own types of columns that are held in narrower ones."""
        self._coded: dict[str, tuple[pl.Series, Ints]] = {}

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

    def load(self, wanted: Sequence[str], coded: Collection[str] = ()) -> None:
        """Read these columns in one pass. A large file's `coded` columns are held as small numbers."""
        held = self._columns.keys() | self._coded.keys()
        if unread := [name for name in dict.fromkeys(map(self.require, wanted)) if name not in held]:
            self._load(unread, {self.require(name) for name in coded})

    def _load(self, wanted: list[str], coded: set[str]) -> None:
        self._columns |= {name: own.alias("") for name, own in zip(wanted, self._read(wanted), strict=True)}

    def _hold(self, name: str, column: pl.Series, dtype: pl.DataType) -> None:
        column = column.alias("")
        values, places = (
            category_places(column) if isinstance(column.dtype, pl.Categorical) else distinct_values(column)
        )
        self._coded[name] = (
            values.alias("").cast(dtype),
            places.astype(np.int8) if len(values) < 2**7 else places,
        )

    def forget(self) -> None:
        self._columns.clear()
        self._widths.clear()

    def column(self, name: str, rows: Ints | None = None, *, narrow: bool = False) -> pl.Series:
        """Its values in all rows or some, in the table's own type or, if `narrow`, perhaps a shorter one."""
        if name not in self._columns:
            self.load([name])
            name = self.require(name)
        if name in self._coded:
            values, places = self._coded[name]
            return values.gather(places if rows is None else places[rows]).alias(_plain(name))
        held = self._columns[name] if rows is None else self._columns[name].gather(rows)
        return (held.cast(self._widths[name]) if name in self._widths and not narrow else held).alias(
            _plain(name)
        )

    def distinct(self, name: str, rows: Ints | None = None) -> tuple[pl.Series, Ints]:
        """The values that occur, after a leading null, and each row's place among them."""
        self.load([name])
        if (coded := self._coded.get(self.require(name))) is None:
            return distinct_values(self.column(name, rows))
        if rows is None:
            return coded
        present, places = factorize(np.append(coded[1][rows], 0), len(coded[0]))
        return coded[0].gather(present), places[:-1]

    def dtype(self, name: str) -> pl.DataType:
        return self.column(name, np.zeros(0, np.int64)).dtype

    @property
    def height(self) -> int:
        held = [*map(len, self._columns.values()), *(len(places) for _, places in self._coded.values())]
        return held[0] if held else len(self.column(self.names[0]))

    def changes(self, patch: Patch) -> dict[str, pl.Series]:
        """Every column that the patch touches, in full."""
        flags = in_background(partial(patch.whole_flags, self.height), self.height > LONG)
        return {
            n: scatter(self.column(n), fill.rows, fill.values) for n, fill in patch.fills.items()
        } | flags()

    @abstractmethod
    def patched(self, patch: Patch) -> Any:
        """The patched table as the kind of frame that the caller expects."""

    def stacked(self, patches: Iterable[Patch], cleaned: Cleaner) -> Any:
        """The table under each patch in turn, numbered from 0 in `.imp`, with its rows numbered in `.id`."""
        whole = pl.DataFrame([cleaned(column) for column in self.scan(Patch()).collect()])
        parts, rows = [], pl.int_range(1, whole.height + 1, eager=True).alias(".id")
        for number, patch in enumerate(patches):
            changes = {
                name: cleaned(self.retyped(new).alias(name)) for name, new in self.changes(patch).items()
            }
            part = overlay(whole.lazy(), whole.columns, changes, patch.dropped).collect()
            parts.append(
                pl.DataFrame([pl.repeat(number, part.height, eager=True).alias(".imp"), rows, *part])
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


def _plain(name: str) -> str:
    """Polars would take a series named ^a$ or * for a pattern."""
    return f" {name}" if name == "*" or (name.startswith("^") and name.endswith("$")) else name
