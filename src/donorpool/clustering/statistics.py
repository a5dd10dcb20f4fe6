"""How much of the points' variance a partition explains, in the statistics that FASTCLUS reports."""

import math
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints, group_sums


@dataclass(frozen=True)
class ExplainedVariance:
    """The statistics of a partition. One that is undefined for so few points or clusters is None.

    Attributes:
        r_squared: For each coordinate, the share of its variance that lies between the clusters.
        pooled: The same share for all coordinates together.
        pseudo_f: The pseudo F statistic of Calinski and Harabasz.
        expected: The pooled R² to be expected if the points were uniformly distributed.
        cubic_criterion: The cubic clustering criterion, which compares `pooled` with `expected`.
    """

    r_squared: list[float]
    pooled: float
    pseudo_f: float | None = None
    expected: float | None = None
    cubic_criterion: float | None = None


def within_squares(points: Floats, weights: Floats, labels: Ints) -> Floats:
    """Returns each coordinate's weighted sum of squares about the means of the clusters."""
    mass = np.bincount(labels, weights)
    means = group_sums(labels, points.T * weights, len(mass)) / np.where(mass > 0, mass, 1)
    return ((points.T - means[:, labels]) ** 2 * weights).sum(axis=1)


def explained(points: Floats, weights: Floats, labels: Ints) -> ExplainedVariance:
    """Returns the statistics of a partition of n points into q clusters.

    The weights enter the sums of squares, but not n. A constant coordinate counts as fully explained.
    """
    within = within_squares(points, weights, labels)
    total = within_squares(points, weights, np.zeros_like(labels))
    varies = np.ptp(points, axis=0) > 0
    r_squared = (1 - np.divide(within, total, out=np.zeros(len(total)), where=varies)).tolist()
    pooled = float(1 - within.sum() / total.sum()) if varies.any() else 1.0
    n = len(points)
    q = len(np.unique(labels))
    if not (1 < q < n and pooled < 1):
        return ExplainedVariance(r_squared, pooled)
    pseudo_f = pooled / (q - 1) / ((1 - pooled) / (n - q))
    if q > n / 5:  # SAS also withholds the cubic clustering criterion with under five points per cluster.
        return ExplainedVariance(r_squared, pooled, pseudo_f)
    expected, dimensions = _expected_r_squared(np.sqrt(total[varies]), n, q)
    log_ratio = math.log((1 - expected) / (1 - pooled))
    cubic = log_ratio * math.sqrt(n * dimensions / 2) / (0.001 + expected) ** 1.2
    return ExplainedVariance(r_squared, pooled, pseudo_f, expected, cubic)


def _expected_r_squared(spreads: Floats, n: int, q: int) -> tuple[float, int]:
    """Returns the R² expected of q clusters of n uniform points, and the dimensions that the clusters span.

    The points fill a box with sides in proportion to `spreads`, and the clusters are cubes (Sarle, 1983).
    """
    spreads = np.sort(spreads)[::-1]
    for dimensions in range(min(len(spreads), q - 1), 0, -1):
        cubes = spreads / np.exp((np.log(spreads[:dimensions]).sum() - np.log(q)) / dimensions)
        if cubes[dimensions - 1] >= 1:
            break
    divided, undivided = np.split(cubes, [dimensions])
    unexplained = ((1 / (n + divided)).sum() + (undivided**2 / (n + undivided)).sum()) / (cubes**2).sum()
    return float(1 - unexplained * (n - q) ** 2 / n * (1 + 4 / n)), dimensions
