"""The changes that a job makes to a table, and how they are applied to whole columns or batch by batch."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donorpool._util.arrays import Ints
from donorpool._util.threads import LONG, in_blocks

_NUMPY_TYPES = (pl.Int32, pl.Int64, pl.Float32, pl.Float64)


@dataclass(frozen=True)
class ColumnPatch:
    """New values for some rows of one column.

    Attributes:
        rows: The rows that get a value, in ascending order.
        values: The value for each of those rows, in the type of the column.
        donor_rows: The row of each value's donor, if every value is copied from this column. A writer can
            then copy the donor's cell exactly as the file stores it.
    """

    rows: Ints
    values: pl.Series
    donor_rows: Ints | None = None

    @property
    def dtype(self) -> pl.DataType:
        return self.values.dtype

    def within(self, start: int, end: int) -> ColumnPatch:
        """Return the values for the rows from `start` up to `end`, with those rows renumbered from 0."""
        first, last = np.searchsorted(self.rows, [start, end]).tolist()
        return ColumnPatch(self.rows[first:last] - start, self.values[first:last])

    def applied_to(self, column: pl.Series) -> pl.Series:
        """Return a copy of the column with these values in their rows."""
        return scatter(column, self.rows, self.values)

    def as_column(self, height: int) -> pl.Series:
        """Return a column of `height` rows that holds these values, and null in every other row."""
        return self.applied_to(self.values.clear(height))


@dataclass(frozen=True)
class Patch:
    """Everything that differs between an input table and an output table.

    Attributes:
        fills: The new values of existing columns, by column name.
        flags: The imputation flags and other columns that are written whole, by name. One that is mostly
            null may be given as a `ColumnPatch`, to save memory.
        dropped: The names of the columns that the output leaves out.
    """

    fills: dict[str, ColumnPatch] = field(default_factory=dict)
    flags: dict[str, pl.Series | ColumnPatch] = field(default_factory=dict)
    dropped: frozenset[str] = frozenset()

    def without(self, names: Sequence[str]) -> Patch:
        """Return a patch with the same fills whose output lacks the named columns."""
        flags = {name: flag for name, flag in self.flags.items() if name not in names}
        return Patch(self.fills, flags, frozenset(names))

    def whole_flags(self, height: int) -> dict[str, pl.Series]:
        """Return each of the flags as a full column, for a table of `height` rows."""
        return {
            n: flag.as_column(height) if isinstance(flag, ColumnPatch) else flag
            for n, flag in self.flags.items()
        }

    def within(self, start: int, end: int) -> Patch:
        """Return the patch for the rows from `start` up to `end`, with those rows renumbered from 0."""
        fills = {name: fill.within(start, end) for name, fill in self.fills.items()}
        flags = {name: _flag_within(flag, start, end) for name, flag in self.flags.items()}
        return Patch(fills, flags, self.dropped)


def _flag_within(flag: pl.Series | ColumnPatch, start: int, end: int) -> pl.Series | ColumnPatch:
    return flag.within(start, end) if isinstance(flag, ColumnPatch) else flag[start:end]


def scatter(column: pl.Series, rows: Ints, values: pl.Series) -> pl.Series:
    """Return a copy of the column with new values in some rows."""
    if column.dtype == pl.Null:
        column = values.clear(len(column))
    if len(column) > LONG and column.dtype == values.dtype in _NUMPY_TYPES and not values.has_nulls():
        return _scatter_in_numpy(column, rows, values.to_numpy())
    if column.dtype.is_integer() or column.dtype.is_float():
        return column.clone().scatter(pl.Series(rows).cast(pl.get_index_type()), values)
    source = np.arange(len(column), dtype=np.uint32)
    source[rows] = len(column) + np.arange(len(rows))
    return pl.concat([column, values]).gather(source)


def _scatter_in_numpy(column: pl.Series, rows: Ints, values: NDArray[Any]) -> pl.Series:
    """Scatter into a long column of numbers. NumPy allocates in large pages, much faster than Polars."""
    numbers = np.zeros(len(column), values.dtype)
    is_present = column.is_not_null().to_numpy(writable=True)
    if column.count():
        in_blocks(
            lambda block: np.copyto(numbers[block], column[block].fill_null(0).to_numpy()), len(column), LONG
        )
    numbers[rows] = values
    is_present[rows] = True
    return pl.select(pl.when(pl.Series(is_present)).then(pl.Series(numbers))).to_series().alias(column.name)


def overlay(frame: pl.DataFrame, changes: dict[str, pl.Series], dropped: Collection[str]) -> pl.DataFrame:
    """Return a frame with the changed columns replaced or added at the end, and the dropped ones left out."""
    columns = {column.name: column for column in frame} | changes
    return pl.DataFrame({name: column for name, column in columns.items() if name not in dropped})


def streamed(frame: pl.LazyFrame, names: Sequence[str], patch: Patch) -> pl.LazyFrame:
    """Return a query that patches a frame batch by batch, so that no column is ever held whole.

    The frame's columns take the given names. They are selected by position, because Polars would read a name
    such as `^a$` as a pattern.
    """
    dtypes = frame.collect_schema().dtypes()
    columns = {name: pl.nth(position) for position, name in enumerate(names, 1)}
    for name, fill in patch.fills.items():
        dtype = dtypes[names.index(name)]
        filled_dtype = fill.dtype if dtype == pl.Null else dtype
        columns[name] = by_batch(partial(_filled_batch, fill), filled_dtype, columns[name])
    for name, flag in patch.flags.items():
        columns[name] = by_batch(partial(_flag_batch, flag), flag.dtype)
    output = (column.alias(name) for name, column in columns.items() if name not in patch.dropped)
    return frame.with_row_index("(row from donorpool)").select(output)


def by_batch(compute: Callable[..., pl.Series], dtype: pl.DataType, *columns: pl.Expr) -> pl.Expr:
    """Return an expression that calls `compute(start, end, *columns)` on each batch of rows in a query.

    The first column of the query must be its row index, from which the range of each batch is known.
    """
    return pl.map_batches([pl.nth(0), *columns], partial(_compute_batch, compute), dtype, is_elementwise=True)


def _compute_batch(compute: Callable[..., pl.Series], batch: Sequence[pl.Series]) -> pl.Series:
    rows, *columns = batch
    start = int(rows[0]) if len(rows) else 0
    return compute(start, start + len(rows), *columns)


def _filled_batch(fill: ColumnPatch, start: int, end: int, column: pl.Series) -> pl.Series:
    return fill.within(start, end).applied_to(column)


def _flag_batch(flag: pl.Series | ColumnPatch, start: int, end: int) -> pl.Series:
    return (
        flag.within(start, end).as_column(end - start) if isinstance(flag, ColumnPatch) else flag[start:end]
    )
