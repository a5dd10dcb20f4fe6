"""Ward's hierarchical clustering of weighted points. SciPy offers it only without weights."""

import numpy as np

from donorpool._util.arrays import Floats, Ints


def ward_merges(points: Floats, weights: Floats) -> Ints:
    """Returns the merges of Ward's hierarchy, in order of how much they add to the sum of squares.

    Each row names two clusters by one point of each. This is the nearest-neighbour chain algorithm, which
    needs no matrix of distances.
    """
    centres = np.array(points.T, order="C")
    mass = weights.astype(np.float64)
    penalty = np.zeros(len(points))  # An infinite penalty rules out a cluster that has joined another.
    chain: list[int] = []
    merges: list[tuple[float, int, int]] = []
    while len(merges) < len(points) - 1:
        if not chain:
            chain.append(int(penalty.argmin()))
        tip = chain[-1]
        squared = ((centres - centres[:, tip, None]) ** 2).sum(axis=0)
        cost = squared * (mass * mass[tip] / (mass + mass[tip])) + penalty
        cost[tip] = np.inf
        if len(chain) == 1 or cost[chain[-2]] > cost.min():
            chain.append(int(cost.argmin()))
            continue
        *chain, other, _ = chain
        merges.append((cost[other], other, tip))
        centres[:, other] += (centres[:, tip] - centres[:, other]) * mass[tip] / (mass[tip] + mass[other])
        mass[other] += mass[tip]
        penalty[tip] = np.inf
    merges.sort(key=lambda merge: merge[0])
    return np.array([pair for _, *pair in merges], np.int64).reshape(-1, 2)


def cut_merges(merges: Ints, count: int) -> Ints:
    """Returns each point's cluster, numbered from 0, when the hierarchy is cut at `count` clusters."""
    parent = np.arange(len(merges) + 1)
    below_cut = merges[: max(len(parent) - count, 0)]
    parent[below_cut[:, 1]] = below_cut[:, 0]
    while not np.array_equal(parent, parent[parent]):
        parent = parent[parent]
    return np.unique(parent, return_inverse=True)[1]
