"""Widening donor pools until each has donors from at least two primary sampling units (PSUs).

The jackknife drops one PSU at a time, and needs some of a pool's donors to remain in every replicate.
"""

import numpy as np

from donorpool._util.arrays import Ints
from donorpool.hotdeck.donor_list import DonorList
from donorpool.hotdeck.pools import CellPools, DonorSource, Widener, widening_minimums


def widen_to_two_psus(
    cell_pools: CellPools, donor_list: DonorList, psu_of_record: Ints, widen: Widener, min_donors: int
) -> CellPools:
    """Widen each pool whose donors share one PSU, until it spans two or is its whole `within` group."""
    # This count rises wherever the PSU changes along the donor list, so it is flat over a range in one PSU.
    changes = np.cumsum(np.diff(psu_of_record[donor_list.records], prepend=0) != 0)
    for minimum in widening_minimums(min_donors, len(donor_list.records)):
        pools = cell_pools.pools
        first_donor = donor_list.starts[pools.first]
        last_donor = donor_list.starts[pools.last] - 1
        pool_of_range = np.repeat(np.arange(len(pools.sizes)), np.diff(pools.bounds))
        psu = psu_of_record[donor_list.records[first_donor]]
        varies = (changes[last_donor] > changes[first_donor]) | (psu != psu[pools.bounds[pool_of_range]])
        has_one_psu = np.bincount(pool_of_range, varies, len(pools.sizes)) == 0
        too_narrow = np.append(has_one_psu, False)[cell_pools.of_cell]  # NO_POOL indexes the appended False.
        if not too_narrow.any():
            break
        wider = widen(too_narrow, minimum)
        grown = too_narrow & (wider.sizes_of(wider.of_cell) > cell_pools.sizes_of(cell_pools.of_cell))
        pool_of_cell = np.where(grown, wider.of_cell + len(pools.sizes), cell_pools.of_cell)
        relabelled = grown & (cell_pools.source != DonorSource.ANY_GROUP)
        source = np.where(relabelled, DonorSource.WIDENED, cell_pools.source)
        cell_pools = CellPools(pools.followed_by(wider.pools), pool_of_cell, source)
    return cell_pools
