"""The distinct values of a column, and each record's place among them."""

import numpy as np
import polars as pl

from donorpool._util.arrays import Ints, dense_ranks, factorize, index_type, prepend_null
from donorpool.errors import DataError, quoted

SAMPLE = 2**16
SLOT_BITS = 20


def distinct_values(series: pl.Series) -> tuple[pl.Series, Ints]:
    """The values that occur, after a leading null, and each record's place among them."""
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        raise DataError(
            f"The column {quoted(series.name)} holds values of type {series.dtype}. "
            "Use a column of numbers, text or dates."
        )
    if series.count() == 0:
        return pl.Series([None], dtype=pl.String), np.zeros(len(series), np.int16)
    if isinstance(series.dtype, pl.Categorical | pl.Enum):
        numbers, places = distinct_values(series.to_physical())
        return numbers.cast(series.to_physical().dtype).cat.to(series.dtype).cast(pl.String), places
    if series.dtype.is_integer():
        low, high = series.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
        if high - low < 2**22 and -(2**62) < low < 2**62:
            return _by_offset(series, low, high)
    if len(series) > 4 * SAMPLE:
        sample = series.gather_every(len(series) // SAMPLE)
        if 0 < len(common := sample.drop_nulls().unique()) < SAMPLE // 4:
            return _by_guess(series, common)
    return _by_search(series)


def _by_offset(series: pl.Series, low: int, high: int) -> tuple[pl.Series, Ints]:
    """Whole numbers in a short range. Their distances from the lowest survive the narrowing."""
    narrow, gaps = _index_dtype(high - low + 2), int(series.has_nulls())
    origin = pl.Series([low - gaps]).cast(narrow, wrap_numerical=True)
    shift = (pl.first().cast(narrow, wrap_numerical=True) - pl.lit(origin.item(), narrow)).fill_null(0)
    shifted = _joined(series.to_frame().lazy().select(shift).collect().to_series())
    present, places = factorize(shifted, high - low + 1 + gaps)
    values = pl.Series(present[gaps:].astype(np.int64) + (low - gaps))
    return prepend_null(values), places if gaps else np.add(places, 1, dtype=shifted.dtype)


def _by_guess(series: pl.Series, common: pl.Series) -> tuple[pl.Series, Ints]:
    """Guess from its hash which `common` value each one is, and search for only those guessed wrong."""
    value, slot = pl.first(), (pl.first().hash() // 2 ** (64 - SLOT_BITS)).cast(pl.UInt32)
    taken, firsts = np.unique(common.to_frame().select(slot).to_series().to_numpy(), return_index=True)
    values, table = prepend_null(common.gather(firsts)), np.zeros(2**SLOT_BITS, np.int16)
    table[taken] = np.arange(len(taken)) + 1
    guesses = (
        series.alias("value").to_frame().lazy().with_columns(place=pl.lit(pl.Series(table)).gather(slot))
    )
    place, wrong = guesses.select(
        "place", pl.lit(values).gather("place").ne_missing(value).alias("wrong")
    ).collect()
    if not wrong.any():
        return values, _joined(place)
    others, among_others = _by_search(series.filter(wrong))
    places = _joined(place).astype(index_type(len(values) + len(others)), copy=False)
    places[wrong.arg_true().to_numpy()] = np.where(among_others > 0, among_others + np.int64(len(taken)), 0)
    return pl.concat([values, others[1:]], rechunk=True), places


def _by_search(series: pl.Series) -> tuple[pl.Series, Ints]:
    if series.dtype != pl.String:
        return dense_ranks(series)
    values = (
        series.alias("value").to_frame().lazy().select(pl.first().unique()).collect().to_series().drop_nulls()
    )
    place = pl.first().cast(pl.Enum(values)).to_physical()
    return prepend_null(values), _places(series, place, len(values))


def categorised(column: pl.Expr) -> pl.Expr:
    """Text as four bytes a row while it is read, rather than sixteen and more."""
    return column.cast(pl.Categorical(pl.Categories.random()))


def category_places(column: pl.Series) -> tuple[pl.Series, Ints]:
    """As `distinct_values`, for a column from `categorised`, whose categories all occur."""
    physical = column.to_physical()
    count = physical.to_frame().select(pl.first().max().cast(pl.Int64).fill_null(-1) + 1).item()
    values = pl.int_range(count, dtype=physical.dtype, eager=True).cat.to(column.dtype).cast(pl.String)  # type: ignore[call-overload]
    return prepend_null(values), _places(physical, pl.first(), count)


def _places(column: pl.Series, index: pl.Expr, count: int) -> Ints:
    """An index from 0 among so many values, as a place from 1, and 0 for null."""
    dtype = _index_dtype(count + 1)
    return _joined(
        column.to_frame().lazy().select((index.cast(dtype) + 1).fill_null(0)).collect().to_series()
    )


def _joined(numbers: pl.Series) -> Ints:
    """In NumPy's memory, which is cheaper to take than Polars', and is given back at once."""
    return np.concatenate([part.to_numpy() for part in numbers.get_chunks()])


def _index_dtype(size: int) -> pl.DataType:
    return pl.Series(np.zeros(0, index_type(size))).dtype
