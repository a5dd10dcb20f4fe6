"""The only changes that a table undergoes, and how they are laid over it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donorpool._util.arrays import Ints
from donorpool._util.threads import LONG, in_blocks

_NUMPY_TYPES = (pl.Int32, pl.Int64, pl.Float32, pl.Float64)


@dataclass(frozen=True)
class Fill:
    """Values for some rows of one column, in its own type. `sources` are the rows that they come from."""

    rows: Ints
    values: pl.Series
    sources: Ints | None = None

    def within(self, start: int, end: int) -> Fill:
        """Its part in a range of rows, counted from the start of that. Its rows must be in order."""
        first, last = np.searchsorted(self.rows, [start, end]).tolist()
        return Fill(self.rows[first:last] - start, self.values[first:last])

    def alone(self, height: int) -> pl.Series:
        """A column of these values, with null in every other row."""
        return scatter(self.values.clear(height), self.rows, self.values)


@dataclass(frozen=True)
class Patch:
    """Filled values, flags and other new columns, and columns dropped. A new column may be mostly empty."""

    fills: dict[str, Fill] = field(default_factory=dict)
    flags: dict[str, pl.Series | Fill] = field(default_factory=dict)
    dropped: frozenset[str] = frozenset()

    def without(self, names: Sequence[str]) -> Patch:
        flags = {name: flag for name, flag in self.flags.items() if name not in names}
        return Patch(self.fills, flags, frozenset(names))

    def whole_flags(self, height: int) -> dict[str, pl.Series]:
        return {name: own.alone(height) if isinstance(own, Fill) else own for name, own in self.flags.items()}

    def within(self, start: int, end: int) -> Patch:
        flags = {
            n: own.within(start, end) if isinstance(own, Fill) else own[start:end]
            for n, own in self.flags.items()
        }
        return replace(
            self, fills={name: fill.within(start, end) for name, fill in self.fills.items()}, flags=flags
        )


def scatter(column: pl.Series, rows: Ints, values: pl.Series) -> pl.Series:
    """A copy of the column with new values in some rows."""
    if column.dtype == pl.Null:
        column = values.clear(len(column))
    if len(column) > LONG and column.dtype == values.dtype in _NUMPY_TYPES and not values.has_nulls():
        return _scattered_numbers(column, rows, values.to_numpy())
    if column.dtype.is_integer() or column.dtype.is_float():
        return column.clone().scatter(pl.Series(rows).cast(pl.get_index_type()), values)
    source = np.arange(len(column), dtype=np.uint32)
    source[rows] = len(column) + np.arange(len(rows))
    return pl.concat([column, values]).gather(source)


def _scattered_numbers(column: pl.Series, rows: Ints, values: NDArray[Any]) -> pl.Series:
    """NumPy asks the system for large pages, so its fresh memory costs a fraction of Polars'."""
    numbers, known = np.zeros(len(column), values.dtype), column.is_not_null().to_numpy(writable=True)
    if column.count():
        in_blocks(
            lambda block: np.copyto(numbers[block], column[block].fill_null(0).to_numpy()), len(column), LONG
        )
    numbers[rows], known[rows] = values, True
    return pl.select(pl.when(pl.Series(known)).then(pl.Series(numbers))).to_series().alias(column.name)


def overlay(
    frame: pl.LazyFrame, order: Sequence[str], changes: dict[str, pl.Series], dropped: Collection[str] = ()
) -> pl.LazyFrame:
    """A table with some columns replaced or dropped, and others added at the end."""
    final = [name for name in dict.fromkeys([*order, *changes]) if name not in dropped]
    kept = [pl.nth(index) for index, name in enumerate(order) if name not in changes and name not in dropped]
    parts = ([frame.select(kept)] if kept else []) + ([pl.LazyFrame(changes)] if changes else [])
    joined = pl.concat(parts, how="horizontal")
    # By position, because Polars would take a name such as ^a$ for a pattern.
    position = {name: index for index, name in enumerate(joined.collect_schema())}
    return joined.select(pl.nth(position[name]) for name in final)


def streamed(frame: pl.LazyFrame, order: Sequence[str], patch: Patch) -> pl.LazyFrame:
    """The same, patched batch by batch, so that no column is ever held whole."""
    types, row = frame.collect_schema().dtypes(), pl.nth(0)
    columns = {name: pl.nth(place) for place, name in enumerate(order, 1)}
    for name, fill in patch.fills.items():
        dtype = types[order.index(name)]
        work = partial(_patched_batch, fill)
        columns[name] = pl.map_batches(
            [row, columns[name]], work, fill.values.dtype if dtype == pl.Null else dtype, is_elementwise=True
        )
    for name, own in patch.flags.items():
        dtype = own.values.dtype if isinstance(own, Fill) else own.dtype
        columns[name] = pl.map_batches([row], partial(_patched_batch, own), dtype, is_elementwise=True)
    kept = (column.alias(name) for name, column in columns.items() if name not in patch.dropped)
    return frame.with_row_index("(row from donorpool)").select(kept)


def _patched_batch(change: pl.Series | Fill, batch: Sequence[pl.Series]) -> pl.Series:
    rows, *own = batch
    start = int(rows[0]) if len(rows) else 0
    if isinstance(change, pl.Series):
        return change.slice(start, len(rows))
    part = change.within(start, start + len(rows))
    return scatter(own[0], part.rows, part.values) if own else part.alone(len(rows))
