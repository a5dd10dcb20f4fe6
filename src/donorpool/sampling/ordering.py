"""Records in order of group and key, which is the largest cost of a long file."""

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Ints, batches, group_counts, index_type, offsets
from donorpool._util.threads import BLOCK, in_blocks, in_parallel
from donorpool.sampling.keys import RecordKeys

SLABS = 8  # sets of groups that are sorted apart; more would hold less at once, but each costs a scan


def rough_order(
    groups: Ints, keys: RecordKeys, some: tuple[Bools, Ints] | None = None, whole: int = 0
) -> tuple[Ints, Ints]:
    """The order by group, then the top of the key, then index; and the places that tie with the next.

    Sorting values is several times faster than sorting indices, so all three share one word. A group's share
    of its range is in proportion to its size, so that ties are as rare in a huge group as in a small one.
    Groups that are part of a `whole` of so many records get the order that they would have there.
    """
    among, sizes = some or (None, group_counts(groups, 1))
    index_bits = np.uint64(max(len(groups), whole).bit_length())
    bits = np.maximum(np.frexp(sizes)[1] + 62 - 2 * int(index_bits), 1)
    starts, shifts = (
        offsets((sizes > 0) * np.int64(1) << bits).astype(np.uint64),
        (64 - bits).astype(np.uint64),
    )
    firsts = offsets(sizes)
    order: Ints = np.empty(firsts[-1], index_type(max(len(groups), 2**15)))

    def sort(slab: slice) -> Ints:
        first, words = int(firsts[slab.start]), np.empty(sizes[slab].sum(), np.uint64)
        filled = 0
        for start in range(0, len(groups), 4 * BLOCK):
            block = slice(start, start + 4 * BLOCK)
            inside = (groups[block] >= slab.start) & (groups[block] < slab.stop)
            records = np.flatnonzero(inside if among is None else inside & among[block])
            own = groups[block].take(records).astype(np.intp)
            tops = (keys.mixed(keys.held[block].take(records)) >> shifts.take(own)) + starts.take(own)
            words[filled : filled + len(own)] = tops << index_bits | (records + start).view(np.uint64)
            filled += len(own)
        words = pl.Series(words).sort(multithreaded=len(slabs) == 1).to_numpy()

        def unpack(block: slice) -> Ints:
            order[first:][block] = words[block] & (np.uint64(1) << index_bits) - np.uint64(1)
            tops = words[block.start : block.stop + 1] >> index_bits
            return np.flatnonzero(tops[1:] == tops[:-1]) + int(first + block.start)

        return np.concatenate(in_blocks(unpack, len(words)))

    slabs = batches(sizes, max(len(order) // SLABS + 1, BLOCK))
    return order, np.concatenate([np.zeros(0, np.int64), *in_parallel(sort, slabs)])


def order_by_key(groups: Ints, keys: RecordKeys, some: tuple[Bools, Ints] | None = None) -> Ints:
    """The order by group, key and id; of all records, or of `some`, given with their count in each group."""
    order, ties = rough_order(groups, keys, some)
    tied = np.union1d(ties, ties + 1)
    records = order[tied]
    last_resort = records if keys.ids is None else keys.ids.gather(records).rank("dense").to_numpy()
    order[tied] = records[np.lexsort((last_resort, keys.mixed(keys.held[records]), groups[records]))]
    return order
