"""Pools whose donors lie in at least two primary units, as a jackknife needs."""

from collections.abc import Callable

import numpy as np

from donorpool._util.arrays import Bools, Ints
from donorpool.hotdeck.lineup import Lineup
from donorpool.hotdeck.matching import floors
from donorpool.hotdeck.pools import NO_POOL, Allotment, Source


def spanning(
    allotment: Allotment, lineup: Lineup, unit: Ints, widen: Callable[[Bools, float], Allotment], least: int
) -> Allotment:
    """Widen each pool within one `unit` until it spans two, or is its whole group."""
    changes = np.cumsum(np.diff(unit[lineup.records], prepend=0) != 0)
    for floor in list(floors(least, len(lineup.records)))[1:]:
        pools = allotment.pools
        low, high = lineup.starts[pools.first], lineup.starts[pools.last] - 1
        owner, first_unit = (
            np.repeat(np.arange(len(pools.sizes)), np.diff(pools.bounds)),
            unit[lineup.records[low]],
        )
        varies = (changes[high] > changes[low]) | (first_unit != first_unit[pools.bounds[owner]])
        narrow = np.append(np.bincount(owner, varies, len(pools.sizes)) == 0, False)[allotment.of_cell]
        if not narrow.any():
            break
        wider = widen(narrow, floor)
        size, before = (
            np.append(wider.pools.sizes, 0)[wider.of_cell],
            np.append(pools.sizes, 0)[allotment.of_cell],
        )
        grown = narrow & (wider.of_cell != NO_POOL) & (size > before)
        allotment = Allotment(
            pools.followed_by(wider.pools),
            np.where(grown, wider.of_cell + len(pools.sizes), allotment.of_cell),
            np.where(grown & (allotment.source != Source.ANY_GROUP), Source.WIDENED, allotment.source),
        )
    return allotment
