"""The weighted sequential hot deck of Cox (1980)."""

import numpy as np

from donorpool._util.arrays import Floats, Ints, cross_classify, offsets
from donorpool.hotdeck.cell_order import Recipients
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import mix, stream_of, uniform
from donorpool.sampling.ordering import order_by_key
from donorpool.sampling.weights import to_integer_weights


def zone_fractions(recipients: Recipients, pool: Ints, cell_ranks: Ints, stream: int) -> Floats:
    """Return how far through its donor pool's weight each recipient draws, as a fraction in [0, 1).

    A pool's recipients divide its weight into zones in proportion to their own weights, and each draws at
    random within its zone. Zones are in order of cell, as the donors are, and in random order within a cell.
    """
    shuffled = RecordKeys(mix(recipients.keys.values, stream_of(stream, "order")), recipients.keys.ids)
    order = order_by_key(cross_classify([pool, cell_ranks], len(pool))[1], shuffled)
    weights = to_integer_weights(np.ones(len(pool)) if recipients.weights is None else recipients.weights)
    cumulative = offsets(weights[order])
    pool_starts = cumulative[offsets(np.bincount(pool))]
    zone_starts = np.empty(len(pool), np.int64)
    zone_starts[order] = cumulative[:-1]
    offset_in_pool = zone_starts - pool_starts[pool] + uniform(recipients.keys.values, stream) * weights
    positions: Floats = offset_in_pool / np.diff(pool_starts)[pool]
    return positions
