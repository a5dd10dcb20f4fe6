"""Cox's weighted sequential hot deck."""

import numpy as np

from donorpool._util.arrays import Floats, Ints, cross_classify, offsets
from donorpool.hotdeck.cell_order import Recipients
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import mix, stream_of, uniform
from donorpool.sampling.ordering import order_by_key
from donorpool.sampling.weights import whole_weights


def zone_shares(recipients: Recipients, pool: Ints, ranks: Ints, stream: int) -> Floats:
    """How far through its pool's weight each recipient draws.

    A pool's recipients divide it into zones in proportion to their own weights, and each draws in its zone.
    They stand in order of cell, as the donors do, and in random order within a cell.
    """
    shuffled = RecordKeys(mix(recipients.keys.values, stream_of(stream, "order")), recipients.keys.ids)
    order = order_by_key(cross_classify([pool, ranks], len(pool))[1], shuffled)
    weights = whole_weights(np.ones(len(pool)) if recipients.weights is None else recipients.weights)
    running = offsets(weights[order])
    bounds, before = running[offsets(np.bincount(pool))], np.empty(len(pool), np.int64)
    before[order] = running[:-1]
    into = before - bounds[pool] + uniform(recipients.keys.values, stream) * weights
    return into / np.diff(bounds)[pool]
