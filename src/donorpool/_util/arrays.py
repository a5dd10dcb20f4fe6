"""Names for array types, and grouping and indexing operations that are fast on long arrays."""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donorpool._util.threads import BLOCK, LONG, in_blocks

type Bools = NDArray[np.bool_]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]
type Keys = NDArray[np.uint64]


def index_type(size: int) -> type[np.signedinteger[Any]]:
    """Return the narrowest integer type that can index `size` items, to keep long arrays of codes small."""
    return np.int16 if size < 2**15 else np.int32 if size < 2**31 else np.int64


def factorize(values: Ints, bound: int) -> tuple[Ints, Ints]:
    """Return the sorted distinct values, and each value's index among them. Values lie in [0, bound).

    >>> factorize(np.array([7, 2, 7]), 10)
    (array([2, 7]), array([1, 0, 1], dtype=int16))
    """
    if bound > 4 * len(values) + 2**16:
        distinct, codes = np.unique(values, return_inverse=True) if len(values) < BLOCK else _unique(values)
        return distinct, codes.astype(index_type(len(distinct)), copy=False)
    present = np.zeros(bound, np.bool_)
    present[values[:BLOCK]] = True
    if present.all():
        return np.arange(bound), values.astype(index_type(bound))
    if len(values) > BLOCK and bound < BLOCK:
        present = group_counts(values, bound) > 0  # Unlike the assignment below, this uses threads.
    else:
        present[values[BLOCK:]] = True
    distinct = np.flatnonzero(present)
    code_of_value = np.zeros(bound, index_type(len(distinct)))
    code_of_value[distinct] = np.arange(len(distinct))
    return distinct, gather(code_of_value, values)


def _unique(values: Ints) -> tuple[Ints, Ints]:
    """Do what `np.unique` with `return_inverse` does, using Polars' sort, which is faster on long arrays."""
    if (values[1:] > values[:-1]).all():
        return values, np.arange(len(values))
    distinct, codes = dense_ranks(pl.Series(values))
    return distinct[1:].to_numpy(), codes - 1


def dense_ranks(series: pl.Series) -> tuple[pl.Series, Ints]:
    """Return a null followed by the sorted distinct values, and each value's index in that series."""
    rows = series.alias("value").to_frame().lazy().with_row_index()
    index, ordered = rows.drop_nulls().sort("value").collect()
    is_new = ordered.ne_missing(ordered.shift())
    values = prepend_null(ordered.filter(is_new))
    ranks = np.zeros(len(series), index_type(len(values)))
    ranks[index.to_numpy()] = np.cumsum(is_new.to_numpy(), dtype=ranks.dtype)
    return values, ranks


def prepend_null(values: pl.Series) -> pl.Series:
    """Return the values after a null, in one chunk, from which Polars gathers twice as fast."""
    return pl.concat([values.clear(1), values], rechunk=True)


def cross_classify(columns: list[Ints], size: int) -> tuple[Ints, Ints]:
    """Number the distinct combinations of several columns of non-negative codes, in lexical order.

    Returns the combinations, with one row for each input column, and the number of the combination that each
    of the `size` records has.

    >>> cross_classify([np.array([1, 0, 1]), np.array([5, 9, 5])], 3)
    (array([[0, 1],
           [9, 5]]), array([1, 0, 1], dtype=int16))
    """
    combinations: Ints = np.zeros((0, min(size, 1)), np.int64)
    combination: Ints = np.zeros(size, np.int16)
    pending = [(codes, int(codes.max(initial=0)) + 1) for codes in columns]
    while pending:
        # One pass combines as many columns as keep the table of their possible combinations small.
        radices = [max(combinations.shape[1], 1)]
        bound = radices[0]
        combined = combination
        while pending and (len(radices) == 1 or bound * pending[0][1] <= 4 * size + 2**16):
            codes, radix = pending.pop(0)
            combined = (
                codes if bound == 1 else _combine_codes(combined, codes, radix, index_type(bound * radix))
            )
            bound *= radix
            radices.append(radix)
        distinct, combination = factorize(combined, bound)
        earlier, *added = np.unravel_index(distinct, radices)
        combinations = np.vstack([combinations[:, earlier], *added])
    return combinations, combination


def _combine_codes(first: Ints, second: Ints, radix: int, dtype: type[np.signedinteger[Any]]) -> Ints:
    """Return `first * radix + second`, computed in blocks without any wider temporary array."""
    combined = np.empty(len(first), dtype)

    def pair(block: slice) -> None:
        np.multiply(first[block], radix, out=combined[block], dtype=dtype, casting="unsafe")
        np.add(combined[block], second[block], out=combined[block], casting="unsafe")

    in_blocks(pair, len(first))
    return combined


def group_sums(groups: Ints, rows: Floats, size: int) -> Floats:
    """Sum each row of `rows` by group. Values are added in order, so every machine gets the same sums."""
    return np.array([np.bincount(groups, row, size) for row in rows], np.float64).reshape(len(rows), size)


def group_sum(groups: Ints, values: Floats | Bools | None, size: int = 0) -> Floats:
    """Return the sum of the values in each of at least `size` groups, or the counts if `values` is None."""
    sums = group_counts(groups, size) if values is None else np.bincount(groups, values, size)
    return sums.astype(np.float64, copy=False)


def offsets(sizes: Ints | Bools) -> Ints:
    """Return where each of some consecutive ranges starts, given their sizes, and then their total size."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=starts[1:])
    return starts


def expand_ranges(starts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Return every index in some ranges, given their starts and sizes, and the range that each is in.

    >>> expand_ranges(np.array([4, 0]), np.array([2, 1]))
    (array([4, 5, 0]), array([0, 0, 1]))
    """
    indices = np.repeat(starts - offsets(sizes)[:-1], sizes)
    indices += np.arange(len(indices))
    return indices, np.repeat(np.arange(len(sizes)), sizes)


def first_members(sets: Ints) -> Ints:
    """Return the index of the first member of each set, given each member's set number, from 0 up."""
    first = np.zeros(int(sets.max(initial=-1)) + 1, np.int64)
    first[sets[::-1]] = np.arange(len(sets))[::-1]
    return first


def batches(costs: Ints, budget: int) -> list[slice]:
    """Cut consecutive items into batches that each cost about `budget`. A costly item ends its batch.

    >>> batches(np.array([2, 2, 9, 1]), 4)
    [slice(0, 2, None), slice(2, 3, None), slice(3, 4, None)]
    """
    starts = np.flatnonzero(np.diff(offsets(costs)[:-1] // budget, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise([*starts, len(costs)])]


def group_counts(groups: Ints, size: int = 0, among: Bools | None = None) -> Ints:
    """Count the records in each of at least `size` groups: all records, or those marked in `among`.

    It counts in blocks, because `np.bincount` would first copy a whole array of narrow integers to 64 bits.
    """
    size = max(size, int(groups.max()) + 1 if len(groups) else 0)
    if among is None:
        return _count_in_blocks(lambda block: groups[block], len(groups), size)
    return _count_in_blocks(lambda block: compress(groups[block], among[block]), len(groups), size)


def _count_in_blocks(groups_in: Callable[[slice], Ints], length: int, size: int) -> Ints:
    step = max(2 * BLOCK, 4 * size)
    by_block = in_blocks(lambda block: np.bincount(groups_in(block), minlength=size), length, step)
    return reduce(np.add, by_block)


def compress(values: NDArray[Any], among: Bools) -> NDArray[Any]:
    """Return `values[among]`. A long array is filtered by Polars, which is several times faster at it."""
    if len(values) < BLOCK:
        return values[among]
    selected = np.empty(np.count_nonzero(among), values.dtype)
    filled = 0
    for start in range(0, len(values), LONG):  # Polars keeps memory it has used, so give it small parts.
        part = pl.Series(values[start : start + LONG]).filter(pl.Series(among[start : start + LONG]))
        selected[filled : filled + len(part)] = part.to_numpy()
        filled += len(part)
    return selected


def gather(table: NDArray[Any], indices: Ints) -> NDArray[Any]:
    """Return `table[indices]`, a block at a time, which is faster when the indices are many and narrow."""
    gathered = np.empty(len(indices), table.dtype)
    in_blocks(lambda block: table.take(indices[block], out=gathered[block], mode="wrap"), len(indices))
    return gathered


def count_pairs(first: Ints, second: Ints, times: Floats | None = None) -> tuple[Ints, Ints, Floats]:
    """Return the distinct pairs of two arrays of codes, in lexical order, and how often each occurs.

    The results are the pairs' first codes, their second codes, and the counts. `times` are frequency weights.
    """
    radix = int(second.max(initial=0)) + 1
    bound = (int(first.max(initial=0)) + 1) * radix
    if times is not None or 8 * bound > len(first):
        (firsts, seconds), pair = cross_classify([first, second], len(first))
        return firsts, seconds, group_sum(pair, times)
    counts = _count_in_blocks(
        lambda block: np.multiply(first[block], radix, dtype=np.intp) + second[block], len(first), bound
    )
    present = np.flatnonzero(counts)
    return present // radix, present % radix, counts[present].astype(np.float64)
