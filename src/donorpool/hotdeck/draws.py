"""Random draws with replacement, in proportion to weight."""

import numpy as np

from donorpool.arrays import Ints, Keys, offsets
from donorpool.hotdeck.deck import Deck
from donorpool.hotdeck.pools import Pools
from donorpool.sampling.mixer import stream_of, uniform


def draw_stream(seed: int, target: str, imputation: int = 1, attempt: int = 1) -> int:
    """A draw is a pure function of these and the recipient's key."""
    return stream_of("draw", seed, target, imputation, attempt)


def draw(deck: Deck, pools: Pools, pool: Ints, keys: Keys, stream: int) -> Ints:
    """The donor of each recipient: a position in its pool's cumulative weight, then who holds it."""
    run_start = deck.weight_before(pools.first)
    # Pools overlap, so this sum may wrap round; differences within one pool stay exact.
    before = offsets(deck.weight_before(pools.last) - run_start)
    low, high = pools.bounds[pool], pools.bounds[pool + 1]
    base = before[low]
    total = before[high] - base
    position = np.minimum((uniform(keys, stream) * total).astype(np.int64), total - 1)
    searching = np.flatnonzero(high - low > 1)
    while len(searching):
        middle = (low[searching] + high[searching]) // 2
        beyond = before[middle] - base[searching] <= position[searching]
        low[searching[beyond]], high[searching[~beyond]] = middle[beyond], middle[~beyond]
        searching = searching[high[searching] - low[searching] > 1]
    return deck.record_at(run_start[low] + position - (before[low] - base))
