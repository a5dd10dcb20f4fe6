"""Ward's hierarchy of weighted points, which SciPy offers only without weights."""

import numpy as np

from donorpool._util.arrays import Floats, Ints


def ward_merges(points: Floats, weights: Floats) -> Ints:
    """Pairs of points whose clusters join, cheapest first. Follows chains of nearest neighbours."""
    centres, mass = np.array(points.T, order="C"), weights.astype(np.float64)
    gone = np.zeros(len(points))  # infinite for a cluster that has joined another
    chain: list[int] = []
    merges: list[tuple[float, int, int]] = []
    while len(merges) < len(points) - 1:
        chain = chain or [int(gone.argmin())]
        tip = chain[-1]
        cost = ((centres - centres[:, tip, None]) ** 2).sum(axis=0) * (
            mass * mass[tip] / (mass + mass[tip])
        ) + gone
        cost[tip] = np.inf
        if len(chain) == 1 or cost[chain[-2]] > cost.min():
            chain.append(int(cost.argmin()))
            continue
        other, chain = chain[-2], chain[:-2]
        merges.append((cost[other], other, tip))
        centres[:, other] += (centres[:, tip] - centres[:, other]) * mass[tip] / (mass[tip] + mass[other])
        mass[other] += mass[tip]
        gone[tip] = np.inf
    return np.array([pair for _, *pair in sorted(merges, key=lambda merge: merge[0])], np.int64).reshape(
        -1, 2
    )


def cut_merges(merges: Ints, count: int) -> Ints:
    """Each point's cluster, from 0, when `count` are left."""
    parent = np.arange(len(merges) + 1)
    made = merges[: max(len(parent) - count, 0)]
    parent[made[:, 1]] = made[:, 0]
    while not np.array_equal(parent, parent[parent]):
        parent = parent[parent]
    return np.unique(parent, return_inverse=True)[1]
