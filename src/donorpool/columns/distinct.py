"""Dictionary encoding: finding a column's distinct values, and each record's index among them."""

import numpy as np
import polars as pl

from donorpool._util.arrays import Ints, dense_ranks, factorize, index_type, prepend_null
from donorpool.errors import DataError, quoted

# The number of records that are sampled from a long column to find its common values.
SAMPLE = 2**16
# The hash table of a column's common values has two to this power slots.
SLOT_BITS = 20


def distinct_values(series: pl.Series) -> tuple[pl.Series, Ints]:
    """Return a null followed by the values that occur, in no set order, and each record's index there."""
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        raise DataError(
            f"The column {quoted(series.name)} holds values of type {series.dtype}. "
            "Use a column of numbers, text or dates."
        )
    if series.count() == 0:
        return pl.Series([None], dtype=pl.String), np.zeros(len(series), np.int16)
    if isinstance(series.dtype, pl.Categorical | pl.Enum):
        numbers, indices = distinct_values(series.to_physical())
        return numbers.cast(series.to_physical().dtype).cat.to(series.dtype).cast(pl.String), indices
    if series.dtype.is_integer():
        low, high = series.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
        if high - low < 2**22 and -(2**62) < low < 2**62:
            return _by_offset(series, low, high)
    if len(series) > 4 * SAMPLE:
        sample = series.gather_every(len(series) // SAMPLE)
        if 0 < len(common := sample.drop_nulls().unique()) < SAMPLE // 4:
            return _by_hash(series, common)
    return _by_search(series)


def _by_offset(series: pl.Series, low: int, high: int) -> tuple[pl.Series, Ints]:
    """Encode integers that span a short range by their offsets from the lowest, without hashing or sorting.

    Casting to a narrow type may wrap the values around, but it leaves the differences between them intact.
    """
    narrow = _index_dtype(high - low + 2)
    first = 1 if series.has_nulls() else 0  # Offset 0 is reserved for nulls, if there are any.
    origin = pl.Series([low - first]).cast(narrow, wrap_numerical=True)
    shift = (pl.first().cast(narrow, wrap_numerical=True) - pl.lit(origin.item(), narrow)).fill_null(0)
    shifted = _to_numpy(series.to_frame().lazy().select(shift).collect().to_series())
    present, indices = factorize(shifted, high - low + 1 + first)
    values = pl.Series(present[first:].astype(np.int64) + (low - first))
    return prepend_null(values), indices if series.has_nulls() else np.add(indices, 1, dtype=shifted.dtype)


def _by_hash(series: pl.Series, common: pl.Series) -> tuple[pl.Series, Ints]:
    """Encode a column in which a few `common` values fill most records.

    Each record's value is guessed from a hash table of the common ones. Only wrong guesses need a search.
    """
    value = pl.first()
    slot = (pl.first().hash() // 2 ** (64 - SLOT_BITS)).cast(pl.UInt32)
    slots, firsts = np.unique(common.to_frame().select(slot).to_series().to_numpy(), return_index=True)
    values = prepend_null(common.gather(firsts))
    table = np.zeros(2**SLOT_BITS, np.int16)
    table[slots] = np.arange(len(slots)) + 1
    rows = series.to_frame("value").lazy().with_columns(guess=pl.lit(pl.Series(table)).gather(slot))
    is_wrong = pl.lit(values).gather("guess").ne_missing(value).alias("wrong")
    guess, wrong = rows.select("guess", is_wrong).collect()
    if not wrong.any():
        return values, _to_numpy(guess)
    others, other_indices = _by_search(series.filter(wrong))
    indices = _to_numpy(guess).astype(index_type(len(values) + len(others)), copy=False)
    indices[wrong.arg_true().to_numpy()] = np.where(
        other_indices > 0, other_indices + np.int64(len(slots)), 0
    )
    return pl.concat([values, others[1:]], rechunk=True), indices


def _by_search(series: pl.Series) -> tuple[pl.Series, Ints]:
    """Encode any column: text by Polars' own dictionary, and other types by sorting."""
    if series.dtype != pl.String:
        return dense_ranks(series)
    values = series.to_frame("value").lazy().select(pl.first().unique()).collect().to_series().drop_nulls()
    index = pl.first().cast(pl.Enum(values)).to_physical()
    return prepend_null(values), _indices_from_one(series, index, len(values))


def categorised(column: pl.Expr) -> pl.Expr:
    """Cast text to categories as it is read, so that a row takes four bytes rather than sixteen or more."""
    return column.cast(pl.Categorical(pl.Categories.random()))


def distinct_categories(column: pl.Series) -> tuple[pl.Series, Ints]:
    """Do what `distinct_values` does, but faster, for a column that `categorised` made."""
    physical = column.to_physical()
    count = physical.to_frame().select(pl.first().max().cast(pl.Int64).fill_null(-1) + 1).item()
    values = pl.int_range(count, dtype=physical.dtype, eager=True).cat.to(column.dtype).cast(pl.String)  # type: ignore[call-overload]
    return prepend_null(values), _indices_from_one(physical, pl.first(), count)


def _indices_from_one(column: pl.Series, index: pl.Expr, count: int) -> Ints:
    """Evaluate an index among `count` values, adding 1 to it so that 0 can stand for null."""
    from_one = (index.cast(_index_dtype(count + 1)) + 1).fill_null(0)
    return _to_numpy(column.to_frame().lazy().select(from_one).collect().to_series())


def _to_numpy(numbers: pl.Series) -> Ints:
    """Copy a series to NumPy, whose memory is cheaper to allocate than Polars' and is freed at once."""
    return np.concatenate([part.to_numpy() for part in numbers.get_chunks()])


def _index_dtype(size: int) -> pl.DataType:
    return pl.Series(np.zeros(0, index_type(size))).dtype
