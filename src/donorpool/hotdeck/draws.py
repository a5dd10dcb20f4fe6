"""The ways to draw, and the draw itself: a position in a pool's cumulative weight."""

from collections.abc import Callable

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, offsets
from donorpool._util.threads import in_blocks
from donorpool.hotdeck.donor_list import DonorList, Pools
from donorpool.sampling.mixer import stream_of

NO_DONOR = -1


def draw_stream(seed: int, target: str, period: str | None = None, imputation: int = 1) -> int:
    """A draw is a pure function of these and the recipient's key."""
    return stream_of("draw", seed, target, imputation, 1 if period is None else f"period {period}")


def draw(donor_list: DonorList, pools: Pools, pool: Ints, shares: Floats) -> Ints:
    """The donor who stands so far through each pool's weight; none, if the pool has no weight."""
    places, found = positions(donor_list.weight_before, pools, pool, shares)
    if found.all():
        return donor_list.record_at(places)
    donors = np.full(len(pool), NO_DONOR)
    donors[found] = donor_list.record_at(places[found])
    return donors


def positions(
    weight_before: Callable[[Ints], Ints], pools: Pools, pool: Ints, shares: Floats
) -> tuple[Ints, Bools]:
    """Where that is in the cumulative weight of all donors, which needs only the runs' totals to find."""
    if len(pool) < len(pools.first) and (pools.bounds[pool + 1] - (run := pools.bounds[pool]) == 1).all():
        start = weight_before(pools.first[run])
        total = weight_before(pools.last[run]) - start
        return start + _position(shares, total), total > 0
    run_start = weight_before(pools.first)
    # Pools overlap, so this sum may wrap round; differences within one pool stay exact.
    before = offsets(weight_before(pools.last) - run_start)
    shift = np.append(run_start, 0) - before
    places, found = np.empty(len(pool), np.int64), np.empty(len(pool), np.bool_)

    def locate(block: slice) -> None:
        low, high = pools.bounds[pool[block]], pools.bounds[1:][pool[block]]
        searching, base = np.flatnonzero(high - low > 1), before[low]
        total = before[high] - base
        position = _position(shares[block], total)
        while len(searching):
            middle = (low[searching] + high[searching]) // 2
            beyond = before[middle] - base[searching] <= position[searching]
            low[searching[beyond]], high[searching[~beyond]] = middle[beyond], middle[~beyond]
            searching = searching[high[searching] - low[searching] > 1]
        places[block], found[block] = shift[low] + base + position, total > 0

    in_blocks(locate, len(pool))
    return places, found


def _position(shares: Floats, total: Ints) -> Ints:
    return np.minimum((shares * total).astype(np.int64), total - 1)
