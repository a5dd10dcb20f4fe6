"""Widening a donor pool that is too small, by adding the nearest sets of donors."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints

# A search compares about this many sets on each side of a pool along the first coordinate. That keeps its
# cost linear in the number of pools.
WINDOW = 256
_BLOCK = 2**18  # At most this many distances are held at once, to bound the memory.


@dataclass(frozen=True)
class LocatedSets:
    """Sets of records, such as classes. Each lies in one `within` group and has a row of coordinates."""

    group: Ints
    position: Floats


def widen(
    pools: LocatedSets, reach: Floats, donors: LocatedSets, sizes: Floats, least: float
) -> tuple[Ints, Ints]:
    """Finds, for each pool, the nearest sets of donors in its group that together hold `least` donors.

    Sets at the same distance are taken together. A pool takes no set beyond its `reach`, even if it then
    has too few donors, except that it always takes the nearest.

    Args:
        pools: The pools to widen.
        reach: For each pool, the greatest distance from which it takes more donors.
        donors: The sets of donors to choose from.
        sizes: The number of donors in each of those sets.
        least: The number of donors that a pool should have.

    Returns:
        The indices of a pool and of a set that it takes, as two arrays that are sorted by pool.

    >>> donors = LocatedSets(np.array([0, 0, 1]), np.array([[0.0], [9.0], [1.0]]))
    >>> widen(LocatedSets(np.array([0]), np.array([[2.0]])), np.array([5.0]), donors, np.ones(3), 2)
    (array([0]), array([0]))
    """
    takers = [np.zeros(0, np.int64)]
    members = [np.zeros(0, np.int64)]
    count = len(donors.group)
    if count == 0 or pools.position.size == 0:
        return takers[0], members[0]

    # With the sets sorted by group and then by first coordinate, each pool's window is a range of them.
    _, rank = np.unique(np.concatenate([donors.position[:, 0], pools.position[:, 0]]), return_inverse=True)
    sort_key = np.concatenate([donors.group, pools.group]).astype(np.int64) * len(rank) + rank
    order = np.argsort(sort_key[:count], kind="stable")
    group_start = np.searchsorted(donors.group[order], pools.group, "left")
    group_end = np.searchsorted(donors.group[order], pools.group, "right")
    width = max(min(2 * int(np.clip(least, WINDOW, 4 * WINDOW)), int((group_end - group_start).max())), 1)
    middle = np.searchsorted(sort_key[order], sort_key[count:])
    window_start = np.maximum(np.minimum(middle - width // 2, group_end - width), group_start)

    step = max(_BLOCK // width, 1)
    for begin in range(0, len(window_start), step):
        block = slice(begin, begin + step)
        window = window_start[block, None] + np.arange(width)
        in_group = window < group_end[block, None]
        candidates = order[np.minimum(window, count - 1)]
        squared = np.where(in_group, 0.0, np.inf)
        for axis in range(pools.position.shape[1]):
            squared += (donors.position[candidates, axis] - pools.position[block, axis, None]) ** 2
        outward = np.argsort(squared, axis=1)
        too_few = np.take_along_axis(sizes[candidates] * in_group, outward, 1).cumsum(axis=1) < least
        rows = np.arange(len(candidates))
        needed = squared[rows, outward[rows, np.minimum(too_few.sum(axis=1), width - 1)]]
        allowed = np.maximum(reach[block] ** 2, squared.min(axis=1))
        pool, slot = np.nonzero(in_group & (squared <= np.minimum(needed, allowed)[:, None]))
        takers.append(pool + begin)
        members.append(candidates[pool, slot])
    return np.concatenate(takers), np.concatenate(members)
