"""Sorting records by group and record key, which is the largest single cost on a long file."""

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Ints, batches, group_counts, index_type, offsets
from donorpool._util.threads import BLOCK, in_blocks, in_parallel
from donorpool.sampling.keys import RecordKeys

# The groups are sorted in about this many batches. More would use less memory, but each scans every record.
SORT_BATCHES = 8
# So few records are sorted directly, which is quicker than setting up the sort for many.
SHORT = 2000


def rough_order(
    groups: Ints, keys: RecordKeys, subset: tuple[Bools, Ints] | None = None, total: int = 0
) -> tuple[Ints, Ints]:
    """Sort records by group, then by the leading bits of their keys, then by record number.

    Sorting values is several times faster than sorting indices, so the three are packed into one 64-bit word.
    A larger group keeps more bits of the key, so that ties are as rare there as in a small group.

    Args:
        groups: Each record's group number.
        keys: Each record's key.
        subset: To sort only some records, a mask of them and their count in each group.
        total: If the records are a batch from a larger set, its size. Their order is then as in that set.

    Returns:
        The record numbers in order, and the indices at which a record ties with the next on group and
        leading bits.
    """
    selected, sizes = (None, group_counts(groups, 1)) if subset is None else subset
    index_bits = np.uint64(max(len(groups), total).bit_length())
    # A word's prefix encodes group and key: each group owns 2**key_bits prefixes, from its `prefix_starts`.
    key_bits = np.maximum(np.frexp(sizes)[1] + 62 - 2 * int(index_bits), 1)
    prefix_starts = offsets(np.where(sizes > 0, np.int64(1) << key_bits, 0)).astype(np.uint64)
    shifts = (64 - key_bits).astype(np.uint64)
    group_starts = offsets(sizes)
    order: Ints = np.empty(group_starts[-1], index_type(max(len(groups), 2**15)))

    def sort(batch: slice) -> Ints:
        """Fill in `order` for a batch of consecutive groups, and return the indices of its ties."""
        first = int(group_starts[batch.start])
        words = np.empty(sizes[batch].sum(), np.uint64)
        filled = 0
        for start in range(0, len(groups), 4 * BLOCK):
            block = slice(start, start + 4 * BLOCK)
            inside = (groups[block] >= batch.start) & (groups[block] < batch.stop)
            records = np.flatnonzero(inside if selected is None else inside & selected[block])
            group = groups[block].take(records).astype(np.intp)
            leading_bits = keys.to_keys(keys.stored[block].take(records)) >> shifts.take(group)
            prefixes = leading_bits + prefix_starts.take(group)
            words[filled : filled + len(group)] = prefixes << index_bits | (records + start).view(np.uint64)
            filled += len(group)
        words = pl.Series(words).sort(multithreaded=len(group_batches) == 1).to_numpy()

        def unpack(block: slice) -> Ints:
            order[first:][block] = words[block] & np.uint64(2 ** int(index_bits) - 1)
            prefixes = words[block.start : block.stop + 1] >> index_bits
            return np.flatnonzero(prefixes[1:] == prefixes[:-1]) + int(first + block.start)

        return np.concatenate(in_blocks(unpack, len(words)))

    group_batches = batches(sizes, max(len(order) // SORT_BATCHES + 1, BLOCK))
    return order, np.concatenate([np.zeros(0, np.int64), *in_parallel(sort, group_batches)])


def order_by_key(groups: Ints, keys: RecordKeys, subset: tuple[Bools, Ints] | None = None) -> Ints:
    """Return the record numbers sorted by group, record key and id.

    To sort only some records, pass as `subset` a mask of them and their count in each group.
    """
    if len(groups) <= SHORT and keys.ids is None:
        records: Ints = np.arange(len(groups)) if subset is None else np.flatnonzero(subset[0])
        return records[np.lexsort((keys.to_keys(keys.stored[records]), groups[records]))]
    order, ties = rough_order(groups, keys, subset)
    tied = np.union1d(ties, ties + 1)
    records = order[tied]
    tie_breakers = records if keys.ids is None else keys.ids.gather(records).rank("dense").to_numpy()
    order[tied] = records[np.lexsort((tie_breakers, keys.to_keys(keys.stored[records]), groups[records]))]
    return order
