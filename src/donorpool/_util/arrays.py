"""Array types, and the few grouping operations that every layer needs."""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donorpool._util.threads import BLOCK, LONG, in_blocks

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Keys = NDArray[np.uint64]


def index_type(size: int) -> type[np.signedinteger[Any]]:
    """The narrowest type that indexes `size` things; a column of codes has one entry per record."""
    return np.int16 if size < 2**15 else np.int32 if size < 2**31 else np.int64


def factorize(values: Ints, bound: int) -> tuple[Ints, Ints]:
    """The distinct values in order, and each value's place among them. Values lie in [0, bound).

    >>> factorize(np.array([7, 2, 7]), 10)
    (array([2, 7]), array([1, 0, 1], dtype=int16))
    """
    if bound > 4 * len(values) + 2**16:
        distinct, places = np.unique(values, return_inverse=True) if len(values) < BLOCK else _unique(values)
        return distinct, places.astype(index_type(len(distinct)), copy=False)
    present = np.zeros(bound, np.bool_)
    present[values[:BLOCK]] = True
    if present.all():
        return np.arange(bound), values.astype(index_type(bound))
    if len(values) > BLOCK and bound < BLOCK:
        present = group_counts(values, bound) > 0  # which threads can share
    else:
        present[values[BLOCK:]] = True
    distinct = np.flatnonzero(present)
    place = np.zeros(bound, index_type(len(distinct)))
    place[distinct] = np.arange(len(distinct))
    return distinct, gather(place, values)


def _unique(values: Ints) -> tuple[Ints, Ints]:
    if (values[1:] > values[:-1]).all():
        return values, np.arange(len(values))
    distinct, places = dense_ranks(pl.Series(values))
    return distinct[1:].to_numpy(), places - 1


def dense_ranks(series: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct values in order, after a leading null, and each value's place among them."""
    rows = series.alias("value").to_frame().lazy().with_row_index()
    index, ordered = rows.drop_nulls().sort("value").collect()
    starts = ordered.ne_missing(ordered.shift())
    values = prepend_null(ordered.filter(starts))
    places = np.zeros(len(series), index_type(len(values)))
    places[index.to_numpy()] = np.cumsum(starts.to_numpy(), dtype=places.dtype)
    return values, places


def prepend_null(values: pl.Series) -> pl.Series:
    """In one piece, from which Polars gathers twice as fast."""
    return pl.concat([values.clear(1), values], rechunk=True)


def cross_classify(columns: list[Ints], size: int) -> tuple[Ints, Ints]:
    """Number the distinct rows of non-negative codes, in lexical order.

    Returns the combinations, one row per column, and each of the `size` records' combination.

    >>> cross_classify([np.array([1, 0, 1]), np.array([5, 9, 5])], 3)
    (array([[0, 1],
           [9, 5]]), array([1, 0, 1], dtype=int16))
    """
    combinations: Ints = np.zeros((0, min(size, 1)), np.int64)
    places: Ints = np.zeros(size, np.int16)
    waiting = [(codes, int(codes.max(initial=0)) + 1) for codes in columns]
    while waiting:
        # Columns share a pass for as long as a table of all their combinations stays small.
        radices = [max(combinations.shape[1], 1)]
        bound, number = radices[0], places
        while waiting and (len(radices) == 1 or bound * waiting[0][1] <= 4 * size + 2**16):
            codes, radix = waiting.pop(0)
            number = codes if bound == 1 else _paired(number, codes, radix, index_type(bound * radix))
            bound *= radix
            radices.append(radix)
        distinct, places = factorize(number, bound)
        earlier, *added = np.unravel_index(distinct, radices)
        combinations = np.vstack([combinations[:, earlier], *added])
    return combinations, places


def _paired(first: Ints, second: Ints, radix: int, dtype: type[np.signedinteger[Any]]) -> Ints:
    number = np.empty(len(first), dtype)

    def pair(block: slice) -> None:
        np.multiply(first[block], radix, out=number[block], dtype=dtype, casting="unsafe")
        np.add(number[block], second[block], out=number[block], casting="unsafe")

    in_blocks(pair, len(first))
    return number


def group_sums(groups: Ints, rows: Floats, size: int) -> Floats:
    """The sum by group of each row of `rows`, added in the given order on every machine."""
    return np.array([np.bincount(groups, row, size) for row in rows], np.float64).reshape(len(rows), size)


def group_sum(groups: Ints, values: Floats | Bools | None, size: int = 0) -> Floats:
    """The sum of some values by group, or without them the count."""
    return (group_counts(groups, size) if values is None else np.bincount(groups, values, size)).astype(
        np.float64, copy=False
    )


def offsets(sizes: Ints | Bools) -> Ints:
    """Where each of a series of runs starts, and last where they all end."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=starts[1:])
    return starts


def expand_ranges(starts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Every index in each span, and the span that it belongs to.

    >>> expand_ranges(np.array([4, 0]), np.array([2, 1]))
    (array([4, 5, 0]), array([0, 0, 1]))
    """
    indices = np.repeat(starts - offsets(sizes)[:-1], sizes)
    indices += np.arange(len(indices))
    return indices, np.repeat(np.arange(len(sizes)), sizes)


def first_members(sets: Ints) -> Ints:
    """The first member of each set, given each member's set. Sets are numbered without gaps."""
    first = np.zeros(int(sets.max(initial=-1)) + 1, np.int64)
    first[sets[::-1]] = np.arange(len(sets))[::-1]
    return first


def batches(costs: Ints, budget: int) -> list[slice]:
    """Consecutive items, cut so that each batch costs about the budget, or holds one item.

    >>> batches(np.array([2, 2, 9, 1]), 4)
    [slice(0, 2, None), slice(2, 3, None), slice(3, 4, None)]
    """
    starts = np.flatnonzero(np.diff(offsets(costs)[:-1] // budget, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise([*starts, len(costs)])]


def group_counts(groups: Ints, size: int = 0, among: Bools | None = None) -> Ints:
    """How many are in each group. NumPy would first widen all of a long, narrow array."""
    size = max(size, int(groups.max()) + 1 if len(groups) else 0)
    return _counts(
        lambda block: groups[block] if among is None else compress(groups[block], among[block]),
        len(groups),
        size,
    )


def _counts(groups_in: Callable[[slice], Ints], length: int, size: int) -> Ints:
    each = in_blocks(
        lambda block: np.bincount(groups_in(block), minlength=size), length, max(2 * BLOCK, 4 * size)
    )
    return reduce(np.add, each)


def compress(values: NDArray[Any], among: Bools) -> NDArray[Any]:
    """`values[among]`, which Polars finds several times faster in a long array."""
    if len(values) < BLOCK:
        return values[among]
    found, filled = np.empty(np.count_nonzero(among), values.dtype), 0
    for start in range(0, len(values), LONG):  # since Polars keeps the memory that it once took
        own = pl.Series(values[start : start + LONG]).filter(pl.Series(among[start : start + LONG]))
        found[filled : filled + len(own)] = own.to_numpy()
        filled += len(own)
    return found


def gather(table: NDArray[Any], places: Ints) -> NDArray[Any]:
    """`table[places]`, a block at a time, which is faster for a long, narrow array."""
    found = np.empty(len(places), table.dtype)
    in_blocks(lambda block: table.take(places[block], out=found[block], mode="wrap"), len(places))
    return found


def count_pairs(first: Ints, second: Ints, times: Floats | None = None) -> tuple[Ints, Ints, Floats]:
    """The distinct pairs in lexical order, and how often each occurs if each place counts so many `times`."""
    radix = int(second.max(initial=0)) + 1
    bound = (int(first.max(initial=0)) + 1) * radix
    if times is not None or 8 * bound > len(first):
        (one, other), entry = cross_classify([first, second], len(first))
        return one, other, group_sum(entry, times)
    counts = _counts(
        lambda block: np.multiply(first[block], radix, dtype=np.intp) + second[block], len(first), bound
    )
    present = np.flatnonzero(counts)
    return present // radix, present % radix, counts[present].astype(np.float64)
