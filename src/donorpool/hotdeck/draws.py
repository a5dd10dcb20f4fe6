"""The weighted random draw of a donor from a donor pool, on which every way to draw is built.

It is inverse transform sampling: a fraction in [0, 1) picks the donor that far through the pool's weight.
"""

from collections.abc import Callable

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, offsets
from donorpool._util.threads import in_blocks
from donorpool.hotdeck.donor_list import DonorList, Pools
from donorpool.sampling.mixer import stream_of

NO_DONOR = -1


def draw_stream(seed: int, target: str, period: str | None = None, imputation: int = 1) -> int:
    """Return the random stream for a target's draws. It and a recipient's record key decide the draw."""
    return stream_of("draw", seed, target, imputation, 1 if period is None else f"period {period}")


def draw_donors(donor_list: DonorList, pools: Pools, pool: Ints, fractions: Floats) -> Ints:
    """Return the donor that lies each fraction of the way through its pool's weight.

    The result is a record number, or `NO_DONOR` where the pool's donors have no weight.
    """
    drawn, has_weight = draw_positions(donor_list.weight_before, pools, pool, fractions)
    if has_weight.all():
        return donor_list.record_at(drawn)
    donors = np.full(len(pool), NO_DONOR)
    donors[has_weight] = donor_list.record_at(drawn[has_weight])
    return donors


def draw_positions(
    weight_before: Callable[[Ints], Ints], pools: Pools, pool: Ints, fractions: Floats
) -> tuple[Ints, Bools]:
    """Turn fractions of a pool's weight into positions in the cumulative weight of the whole donor list.

    This needs only the total weight before each segment of the list, so Spark can call it without
    collecting the donors. The second result says whether each draw's pool has any weight.
    """
    # For a few draws from pools of one range each, it is faster not to sum over the ranges of all pools.
    if len(pool) < len(pools.first) and (pools.bounds[pool + 1] - (ranges := pools.bounds[pool]) == 1).all():
        start = weight_before(pools.first[ranges])
        total = weight_before(pools.last[ranges]) - start
        return start + _offset_in_pool(fractions, total), total > 0
    range_start = weight_before(pools.first)
    # Pools overlap, so this running sum may overflow. Differences within one pool are still exact.
    before = offsets(weight_before(pools.last) - range_start)
    shift = np.append(range_start, 0) - before
    drawn = np.empty(len(pool), np.int64)
    has_weight = np.empty(len(pool), np.bool_)

    def locate(block: slice) -> None:
        """Find by binary search which of its pool's ranges each draw falls in, and where in that range."""
        low = pools.bounds[pool[block]]
        high = pools.bounds[1:][pool[block]]
        base = before[low]
        total = before[high] - base
        offset = _offset_in_pool(fractions[block], total)
        searching = np.flatnonzero(high - low > 1)
        while len(searching):
            middle = (low[searching] + high[searching]) // 2
            beyond = before[middle] - base[searching] <= offset[searching]
            low[searching[beyond]] = middle[beyond]
            high[searching[~beyond]] = middle[~beyond]
            searching = searching[high[searching] - low[searching] > 1]
        drawn[block] = shift[low] + base + offset
        has_weight[block] = total > 0

    in_blocks(locate, len(pool))
    return drawn, has_weight


def _offset_in_pool(fractions: Floats, total: Ints) -> Ints:
    """Scale fractions to integers below `total`, which the rounded product alone might reach."""
    return np.minimum((fractions * total).astype(np.int64), total - 1)
