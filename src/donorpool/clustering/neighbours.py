"""The nearest sets of donors, as few as make a pool large enough."""

from dataclasses import dataclass

import numpy as np

from donorpool.arrays import Floats, Ints
from donorpool.sampling.weights import effective_size

REACH = 256  # sets looked at on each side, along the first coordinate; keeps the cost linear
_BLOCK = 2**18


@dataclass(frozen=True)
class DonorSets:
    """Sets of donors: the group that each lies in, its position, and its weights' sum and sum of squares."""

    group: Ints
    position: Floats
    total: Floats
    squares: Floats


def widen(groups: Ints, positions: Floats, sets: DonorSets, least: int) -> tuple[Ints, Ints]:
    """For each request, the nearest sets in its group that hold `least` donors, with any equally near.

    Returns pairs of request and set, ordered by request. A request that cannot be met has none.

    >>> sets = DonorSets(np.array([0, 0, 1]), np.array([[0.0], [9.0], [1.0]]), np.ones(3), np.ones(3))
    >>> widen(np.array([0]), np.array([[2.0]]), sets, 1)
    (array([0]), array([0]))
    """
    requests, members = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    if not (len(groups) and len(sets.group) and positions.shape[1]):
        return requests[0], members[0]
    _, rank = np.unique(np.concatenate([sets.position[:, 0], positions[:, 0]]), return_inverse=True)
    line = np.concatenate([sets.group, groups]).astype(np.int64) * len(rank) + rank
    order = np.argsort(line[: len(sets.group)], kind="stable")
    first, last = (np.searchsorted(sets.group[order], groups, side) for side in ("left", "right"))
    middle = np.searchsorted(line[order], line[len(sets.group) :])
    width = max(min(2 * max(REACH, least), int((last - first).max())), 1)
    start = np.maximum(np.minimum(middle - width // 2, last - width), first)
    step = max(_BLOCK // width, 1)
    for begin in range(0, len(groups), step):
        block = slice(begin, begin + step)
        slots = start[block, None] + np.arange(width)
        inside = slots < last[block, None]
        near = order[np.minimum(slots, len(order) - 1)]
        distance = np.where(inside, 0.0, np.inf)
        for axis in range(positions.shape[1]):
            distance += (sets.position[near, axis] - positions[block, axis, None]) ** 2
        outward = np.argsort(distance, axis=1, kind="stable")
        total, squares = (
            np.take_along_axis(values[near] * inside, outward, 1).cumsum(axis=1)
            for values in (sets.total, sets.squares)
        )
        enough = effective_size(total, squares) >= least
        rows = np.arange(len(near))
        radius = np.where(enough.any(axis=1), distance[rows, outward[rows, enough.argmax(axis=1)]], -1)
        request, slot = np.nonzero(distance <= radius[:, None])
        requests.append(request + begin)
        members.append(near[request, slot])
    return np.concatenate(requests), np.concatenate(members)
