"""The nearest sets of donors, as few as make a pool large enough."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints

WINDOW = 256  # sets looked at on each side, along the first coordinate; keeps the cost linear
_BLOCK = 2**18


@dataclass(frozen=True)
class Sets:
    """Sets of records: the group that each lies in, and its position."""

    group: Ints
    position: Floats


def widen(asking: Sets, reach: Floats, stocked: Sets, sizes: Floats, least: float) -> tuple[Ints, Ints]:
    """For each request, the nearest sets in its group that hold `least` donors, with any equally near.

    Once it has a donor, a request stops at its `reach`, however few it has. Returns pairs of request and
    set, ordered by request.

    >>> stocked = Sets(np.array([0, 0, 1]), np.array([[0.0], [9.0], [1.0]]))
    >>> widen(Sets(np.array([0]), np.array([[2.0]])), np.array([5.0]), stocked, np.ones(3), 2)
    (array([0]), array([0]))
    """
    requests, members = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    count = len(stocked.group)
    if not (len(asking.group) and count and asking.position.shape[1]):
        return requests[0], members[0]
    _, rank = np.unique(np.concatenate([stocked.position[:, 0], asking.position[:, 0]]), return_inverse=True)
    line = np.concatenate([stocked.group, asking.group]).astype(np.int64) * len(rank) + rank
    order = np.argsort(line[:count], kind="stable")
    first, last = (np.searchsorted(stocked.group[order], asking.group, side) for side in ("left", "right"))
    width = max(min(2 * int(np.clip(least, WINDOW, 4 * WINDOW)), int((last - first).max())), 1)
    start = np.maximum(
        np.minimum(np.searchsorted(line[order], line[count:]) - width // 2, last - width), first
    )
    step = max(_BLOCK // width, 1)
    for begin in range(0, len(start), step):
        block = slice(begin, begin + step)
        slots = start[block, None] + np.arange(width)
        inside = slots < last[block, None]
        near = order[np.minimum(slots, count - 1)]
        distance = np.where(inside, 0.0, np.inf)
        for axis in range(asking.position.shape[1]):
            distance += (stocked.position[near, axis] - asking.position[block, axis, None]) ** 2
        outward = np.argsort(distance, axis=1)
        short = np.take_along_axis(sizes[near] * inside, outward, 1).cumsum(axis=1) < least
        rows = np.arange(len(near))
        needed = distance[rows, outward[rows, np.minimum(short.sum(axis=1), width - 1)]]
        radius = np.minimum(needed, np.maximum(reach[block] ** 2, distance.min(axis=1)))
        request, slot = np.nonzero(inside & (distance <= radius[:, None]))
        requests.append(request + begin)
        members.append(near[request, slot])
    return np.concatenate(requests), np.concatenate(members)
