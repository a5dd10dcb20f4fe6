"""Where k-means starts."""

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool.clustering.kmeans import Cloud, Solution, thinned

STRIDE = 1.8
SAMPLE_PER_CLUSTER = 50
ROUNDS, PASSES = 8, 4
FULL_ROUNDS, FULL_PASSES = 4, 12  # after a sample, which has done the coarse moves


def squared_distances(first: Floats, second: Floats) -> Floats:
    return ((first[:, None] - second) ** 2).sum(axis=2)


def grid_seeds(points: Floats, count: int) -> Floats:
    """Langlet's: equal groups by the first score, each cut by the second; 9 by 4 for 36."""
    depth = max(round((count * 4 / 9) ** 0.5), 1) if points.shape[1] > 1 else 1
    boxes = [len(band) for band in np.array_split(np.arange(count), round(count / depth))]
    ends = np.cumsum(boxes)[:-1] * len(points) // count
    seeds = []
    for band, cuts in zip(np.split(np.argsort(points[:, 0], kind="stable"), ends), boxes, strict=True):
        by_second = band[np.argsort(points[band, min(1, points.shape[1] - 1)], kind="stable")]
        seeds += [points[box].mean(axis=0) for box in np.array_split(by_second, cuts)]
    return np.round(seeds)


def fastclus_seeds(points: Floats, count: int, radius: float = 0.0) -> Ints:
    """The rows that FASTCLUS picks in one pass: far apart, whatever their weights."""
    chosen = [0]
    between = np.full((count, count), np.inf)
    for row in range(1, len(points)):
        size = len(chosen)
        away = ((points[chosen] - points[row]) ** 2).sum(axis=1)
        if size < count and away.min() > radius**2:
            slot = size
            chosen.append(row)
        elif size > 1 and (slot := _displaced(away, between[:size, :size])) >= 0:
            chosen[slot] = row
        else:
            continue
        between[slot, :size] = between[:size, slot] = away
        between[slot, slot] = np.inf
    return np.array(chosen)


def _displaced(away: Floats, between: Floats) -> int:
    """The seed that a row at these squared distances replaces, or -1."""
    closest = int(away.argmin())
    first, second = divmod(int(between.argmin()), len(away))
    if away[closest] > between[first, second]:
        # Of the closest pair, the one goes that would stay nearer to a seed if the other went.
        crowding = [
            min(np.delete(between[a], b).min(), away[a]) for a, b in ((first, second), (second, first))
        ]
        return first if crowding[0] <= crowding[1] else second
    return closest if np.delete(away, closest).min() > between[closest].min() else -1


def searched_seeds(cloud: Cloud, count: int) -> Floats:
    """Grow by splitting, then move the least useful centres to where the error is (Fritzke, 2020).

    A large problem does most of that on a sample.
    """
    sample = thinned(cloud.points, cloud.weights, SAMPLE_PER_CLUSTER * count)
    small = len(sample.points) > len(cloud.points) / 3
    *_, centres = (cloud if small else sample).grow(count, 3)
    if not small:
        centres = _relocate(sample, centres, ROUNDS, PASSES)
    return _relocate(
        cloud, centres, ROUNDS if small else FULL_ROUNDS, PASSES if small else FULL_PASSES, patient=small
    )


def _relocate(cloud: Cloud, centres: Floats, rounds: int, passes: int, patient: bool = True) -> Floats:
    best = cloud.refine(centres, 2 * passes, stride=STRIDE)
    least, moves = cloud.costs(best.centres, best.labels).sum(), -(-len(centres) // 8)
    for _ in range(rounds if len(centres) > 1 else 0):
        crowded = cloud.refine(cloud.split(best, moves), passes, stride=STRIDE)
        trial = cloud.refine(_pruned(cloud, crowded, len(centres)), passes, stride=STRIDE)
        cost = cloud.costs(trial.centres, trial.labels).sum()
        if cost < least:
            best, least = trial, cost
        else:
            moves = moves * 2 // 3
            if not (moves and patient):
                break
    return best.centres


def _pruned(cloud: Cloud, solution: Solution, count: int) -> Floats:
    """The most useful centres. One that goes spares its nearest neighbour, which only seemed as useless."""
    centres = solution.centres
    kept, spared = np.ones(len(centres), np.bool_), np.zeros(len(centres), np.bool_)
    for index in np.argsort(cloud.usefulness(solution), kind="stable").tolist():
        if kept.sum() <= count:
            break
        if not spared[index]:
            kept[index] = False
            spared[np.where(kept, ((centres - centres[index]) ** 2).sum(axis=1), np.inf).argmin()] = True
    return centres[kept]
