"""How much of the points' variance a partition explains, as FASTCLUS reports it."""

import math
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints, group_sums


@dataclass(frozen=True)
class Explained:
    """A statistic is None where it is undefined, as the cubic criterion is with too few points."""

    r_squared: list[float]
    pooled: float
    pseudo_f: float | None
    expected: float | None
    cubic_criterion: float | None


def within_squares(points: Floats, weights: Floats, labels: Ints) -> Floats:
    """Each coordinate's weighted sum of squares about the clusters' means."""
    mass = np.bincount(labels, weights)
    means = group_sums(labels, points.T * weights, len(mass)) / np.where(mass > 0, mass, 1)
    return ((points.T - means[:, labels]) ** 2 * weights).sum(axis=1)


def explained(points: Floats, weights: Floats, labels: Ints) -> Explained:
    """Weights enter the sums of squares; n is the number of points. A constant is fully explained."""
    within, total = (within_squares(points, weights, split) for split in (labels, np.zeros_like(labels)))
    varies = np.ptp(points, axis=0) > 0
    by_score = 1 - np.divide(within, total, out=np.zeros(len(total)), where=varies)
    pooled = float(1 - within.sum() / total.sum()) if varies.any() else 1.0
    n, q = len(points), len(np.unique(labels))
    if not (1 < q < n and pooled < 1):
        return Explained(by_score.tolist(), pooled, None, None, None)
    pseudo_f = pooled / (q - 1) / ((1 - pooled) / (n - q))
    if q > n / 5:  # where SAS too withholds the criterion
        return Explained(by_score.tolist(), pooled, pseudo_f, None, None)
    expected, dimensions = _expected_r_squared(np.sqrt(total[varies]), n, q)
    cubic = (
        math.log((1 - expected) / (1 - pooled)) * math.sqrt(n * dimensions / 2) / (0.001 + expected) ** 1.2
    )
    return Explained(by_score.tolist(), pooled, pseudo_f, expected, cubic)


def _expected_r_squared(spreads: Floats, n: int, q: int) -> tuple[float, int]:
    """For q cubes in a uniform box with sides in proportion to the spreads (Sarle, 1983)."""
    spreads = np.sort(spreads)[::-1]
    for dimensions in range(min(len(spreads), q - 1), 0, -1):
        cubes = spreads / np.exp((np.log(spreads[:dimensions]).sum() - np.log(q)) / dimensions)
        if cubes[dimensions - 1] >= 1:
            break
    inner, outer = cubes[:dimensions], cubes[dimensions:]
    unexplained = ((1 / (n + inner)).sum() + (outer**2 / (n + outer)).sum()) / (cubes**2).sum()
    return float(1 - unexplained * (n - q) ** 2 / n * (1 + 4 / n)), dimensions
