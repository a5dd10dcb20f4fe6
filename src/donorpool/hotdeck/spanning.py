"""Pools whose donors lie in at least two primary units, as a jackknife needs."""

from collections.abc import Callable

import numpy as np

from donorpool._util.arrays import Bools, Ints
from donorpool.hotdeck.donor_list import DonorList
from donorpool.hotdeck.matching import floors
from donorpool.hotdeck.pools import NO_POOL, CellPools, DonorSource


def spanning(
    cell_pools: CellPools,
    donor_list: DonorList,
    unit: Ints,
    widen: Callable[[Bools, float], CellPools],
    least: int,
) -> CellPools:
    """Widen each pool within one `unit` until it spans two, or is its whole group."""
    changes = np.cumsum(np.diff(unit[donor_list.records], prepend=0) != 0)
    for floor in list(floors(least, len(donor_list.records)))[1:]:
        pools = cell_pools.pools
        low, high = donor_list.starts[pools.first], donor_list.starts[pools.last] - 1
        owner, first_unit = (
            np.repeat(np.arange(len(pools.sizes)), np.diff(pools.bounds)),
            unit[donor_list.records[low]],
        )
        varies = (changes[high] > changes[low]) | (first_unit != first_unit[pools.bounds[owner]])
        narrow = np.append(np.bincount(owner, varies, len(pools.sizes)) == 0, False)[cell_pools.of_cell]
        if not narrow.any():
            break
        wider = widen(narrow, floor)
        size, before = (
            np.append(wider.pools.sizes, 0)[wider.of_cell],
            np.append(pools.sizes, 0)[cell_pools.of_cell],
        )
        grown = narrow & (wider.of_cell != NO_POOL) & (size > before)
        cell_pools = CellPools(
            pools.followed_by(wider.pools),
            np.where(grown, wider.of_cell + len(pools.sizes), cell_pools.of_cell),
            np.where(
                grown & (cell_pools.source != DonorSource.ANY_GROUP), DonorSource.WIDENED, cell_pools.source
            ),
        )
    return cell_pools
