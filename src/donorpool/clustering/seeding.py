"""Three ways to choose the seeds, which are the centres that k-means starts from."""

from math import ceil

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool.clustering.kmeans import Solution, WeightedPoints, systematic_sample

STRIDE = 1.8  # During a search, each pass moves a centre this many times the way to its cluster's mean.
SAMPLE_PER_CLUSTER = 50  # A search among many points starts on a sample of about this many per cluster.


def squared_distances(first: Floats, second: Floats) -> Floats:
    """Returns the squared distance from each row of `first` to each row of `second`."""
    return ((first[:, None] - second) ** 2).sum(axis=2)


def grid_seeds(points: Floats, count: int) -> Floats:
    """Returns Langlet's seeds, which are the means of a grid of boxes that hold equally many points.

    The points are cut into bands by their first coordinate, and each band into boxes by the second. Langlet
    used 9 bands of 4 boxes for 36 clusters, and other counts keep about those proportions.
    """
    second = min(1, points.shape[1] - 1)
    boxes_per_band = max(round((count * 4 / 9) ** 0.5), 1) if second > 0 else 1
    box_counts = [len(band) for band in np.array_split(np.arange(count), round(count / boxes_per_band))]
    ends = np.cumsum(box_counts)[:-1] * len(points) // count
    seeds = []
    for band, boxes in zip(np.split(np.argsort(points[:, 0], kind="stable"), ends), box_counts, strict=True):
        by_second = band[np.argsort(points[band, second], kind="stable")]
        seeds += [points[box].mean(axis=0) for box in np.array_split(by_second, boxes)]
    return np.round(seeds)


def fastclus_seeds(points: Floats, count: int, radius: float = 0.0) -> Ints:
    """Returns the rows that FASTCLUS picks as seeds in one pass. They lie far apart, whatever their weights.

    A point becomes a new seed if there is room and it is more than `radius` from every seed. Otherwise it
    may replace a seed.
    """
    seeds = [0]
    between = np.full((count, count), np.inf)
    for row in range(1, len(points)):
        size = len(seeds)
        to_seeds = ((points[seeds] - points[row]) ** 2).sum(axis=1)
        if size < count and to_seeds.min() > radius**2:
            slot = size
            seeds.append(row)
        elif size > 1 and (slot := _seed_to_replace(to_seeds, between[:size, :size])) >= 0:
            seeds[slot] = row
        else:
            continue
        between[slot, :size] = between[:size, slot] = to_seeds
        between[slot, slot] = np.inf
    return np.array(seeds)


def _seed_to_replace(to_seeds: Floats, between: Floats) -> int:
    """Returns the seed that a point replaces under the two tests of FASTCLUS, or -1 if it replaces none.

    `to_seeds` holds the point's squared distances to the seeds, and `between` theirs to each other.
    """
    closest = int(to_seeds.argmin())
    first, second = divmod(int(between.argmin()), len(to_seeds))
    if to_seeds[closest] > between[first, second]:
        # Of the two closest seeds, drop the one that would have the nearer neighbour if it were kept.
        if_first_stays = min(np.delete(between[first], second).min(), to_seeds[first])
        if_second_stays = min(np.delete(between[second], first).min(), to_seeds[second])
        return first if if_first_stays <= if_second_stays else second
    return closest if np.delete(to_seeds, closest).min() > between[closest].min() else -1


def searched_seeds(data: WeightedPoints, count: int) -> Floats:
    """Returns seeds that are grown by splitting clusters and improved by breathing k-means (Fritzke, 2020).

    With many points, most of the search runs on a sample.
    """
    sample = systematic_sample(data.points, data.weights, SAMPLE_PER_CLUSTER * count)
    if len(sample.points) > len(data.points) / 3:
        *_, centres = data.grow(count, passes=3)
        return _relocate(data, centres, rounds=8, passes=4, retry=True)
    *_, centres = sample.grow(count, passes=3)
    centres = _relocate(sample, centres, rounds=8, passes=4, retry=True)
    return _relocate(data, centres, rounds=4, passes=12, retry=False)


def _relocate(data: WeightedPoints, centres: Floats, *, rounds: int, passes: int, retry: bool) -> Floats:
    """Improves centres in rounds that add some where the error is largest, then drop the least useful.

    A round that fails to lower the error ends the search or, with `retry`, makes the next move fewer centres.
    """
    best = data.refine(centres, 2 * passes, stride=STRIDE)
    if len(centres) == 1:
        return best.centres
    least_error = data.squared_errors(best.centres, best.labels).sum()
    moves = ceil(len(centres) / 8)
    for _ in range(rounds):
        enlarged = data.refine(data.split(best, moves), passes, stride=STRIDE)
        trial = data.refine(_most_useful(data, enlarged, len(centres)), passes, stride=STRIDE)
        error = data.squared_errors(trial.centres, trial.labels).sum()
        if error < least_error:
            best = trial
            least_error = error
        else:
            moves = moves * 2 // 3
            if moves == 0 or not retry:
                break
    return best.centres


def _most_useful(data: WeightedPoints, solution: Solution, count: int) -> Floats:
    """Returns the centres that remain after dropping the least useful, down to `count`.

    Two centres that lie close together both seem useless, since each could stand in for the other. Dropping
    a centre therefore protects its nearest neighbour.
    """
    centres = solution.centres
    remains = np.ones(len(centres), np.bool_)
    protected = set()
    for index in np.argsort(data.utility(solution), kind="stable").tolist():
        if remains.sum() <= count:
            break
        if index not in protected:
            remains[index] = False
            distances = ((centres - centres[index]) ** 2).sum(axis=1)
            protected.add(int(np.where(remains, distances, np.inf).argmin()))
    return centres[remains]
