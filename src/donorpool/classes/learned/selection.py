"""Clustering the cells' scores into classes by k-means, with their number chosen to minimise the error.

A donor pool stands in for its recipient's own distribution, and errs in two ways. Its bias is the distance
from the recipient's score to the pool's mean score, which more classes reduce. Its variance is the residual
variance over the number of its donors, which more classes increase. Both follow from the fitted model, as in
Mallows's Cp, so the choice has none of the noise that cross-validation has in a small file.
"""

import numpy as np
from msgspec.structs import replace

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify, group_sum, group_sums
from donorpool.classes.learned.effects import FittedModel
from donorpool.classes.tally import Tally
from donorpool.clustering.kmeans import WeightedPoints, nearest, systematic_sample
from donorpool.spec.methods import Learned
from donorpool.spec.saved_classes import Pooling

MOST_POINTS = 4000  # With more cells than this, k-means runs on a sample of them.
FINAL_PASSES = 6  # The chosen number of classes gets this many extra passes of k-means.
# Bias counts this many times as much as variance, because it alone distorts totals and regressions.
BIAS_WEIGHT = 1.5
# More classes are preferred while they add at most this share of the residual variance, times the R², to the
# error. They follow a strong predictor into its tails, on which a regression leans.
TOLERANCE = 0.01
# A donor with a rare code pulls that code's effect towards its own value, so fine classes partly sort the
# donors by their values, and their pools vary too little. With this mean leverage, bias counts half as much.
HALVING_LEVERAGE = 0.05
# No more classes are formed once their squared bias is under this share of the scores' sampling variance.
RESOLUTION = 0.3
# A small class is kept if its squared distance from every other is over this many residual variances.
PLAINLY_APART = 2.0
FEWEST_FOR_CURVE = 50  # With fewer respondents the curve of R² is not saved, as it could disclose a value.


def own_pools(sizes: Floats, pooling: Pooling) -> Bools:
    """Returns which cells have enough donors to be a donor pool by themselves, given the donors in each.

    If the number of such pools is capped, the largest cells get them.
    """
    enough = sizes >= (np.inf if pooling.own_pool_donors is None else pooling.own_pool_donors)
    if pooling.max_own_pools is not None:
        enough[np.argsort(-sizes, kind="stable")[pooling.max_own_pools :]] = False
    return enough


def capped(pooling: Pooling, max_classes: int | None, classes: int) -> Pooling:
    """Returns the rules for pools, limited so that classes and single-cell pools total `max_classes`."""
    return replace(pooling, max_own_pools=None if max_classes is None else int(max_classes) - classes)


def reaches(tally: Tally, labels: Ints, count: int) -> Floats:
    """Returns how far each class may widen its pool, which is its standard deviation, coarsely rounded up.

    Donors from farther away would add more error than a small pool does.
    """
    return np.ceil(tally.standard_deviations(labels, count) / 16) * 16


def choose_centres(
    fit: FittedModel, tally: Tally, groups: Ints, pooling: Pooling, method: Learned, most: int
) -> tuple[Floats, list[tuple[int, float]]]:
    """Returns the centres of at most `most` classes, and each number that was tried with its R².

    The centres are in rising order of their first component. `groups` has each cell's `within` group.
    """
    respondents = int(tally.count.sum())
    max_classes = method.max_classes
    most = min(max_classes or most, most, max(respondents // pooling.min_donors, 1))
    sample = systematic_sample(fit.scores, tally.sizes, MOST_POINTS)
    occupied = np.flatnonzero(tally.sizes)
    points = WeightedPoints(fit.scores[occupied], tally.sizes[occupied])
    best = np.zeros((1, fit.scores.shape[1]))
    least_error = np.inf
    residual_squares = respondents * fit.noise
    leverage = round(fit.leverage, 4)
    bias_weight = BIAS_WEIGHT / (1 + leverage / HALVING_LEVERAGE)
    explained = []
    for centres in sample.grow(most):
        has_own_pool = own_pools(points.weights, capped(pooling, max_classes, len(centres)))
        _, pool = cross_classify([groups[occupied], points.nearest(centres)], len(occupied))
        bias, variance = _errors(points, pool, np.where(has_own_pool, 0, points.weights), pooling.min_donors)
        unexplained = (residual_squares + bias) / max(float(tally.squares.sum()), 1.0)
        explained.append((len(centres), round(max(1 - unexplained, 0.0), 3)))
        error = round(bias_weight * bias + fit.noise * variance)
        if error > least_error + max(TOLERANCE * (1 - unexplained) - leverage, 0) * residual_squares:
            break
        # If every cell is its own pool then all numbers tie, and the largest serves best for widening.
        best = centres
        least_error = min(least_error, error)
        if 0 < bias < RESOLUTION * leverage * residual_squares:
            break
    centres = sample.refine(best, FINAL_PASSES).centres
    centres = centres[np.lexsort(centres.T[::-1])]
    # A minimum that the user set must be met, however unlike the donors are.
    apart = np.inf if method.min_donors else PLAINLY_APART * fit.noise
    centres = _without_small_classes(centres, points, pooling.min_donors, apart)
    return centres, explained if respondents >= FEWEST_FOR_CURVE else []


def _errors(cells: WeightedPoints, pool: Ints, served: Floats, min_donors: int) -> tuple[float, float]:
    """Returns the pools' squared bias and their variance per unit of noise, each summed over respondents.

    `pool` has each cell's pool, and `served` the respondents in each cell that is not a pool by itself.
    """
    scores = cells.points.T
    donors = group_sum(pool, cells.weights)
    means = group_sums(pool, scores * cells.weights, len(donors)) / donors
    deviations = scores - means[:, pool]
    bias = ((deviations * deviations).sum(axis=0) * served).sum()
    # A pool that is too small will be widened, so its variance is that of the minimum size.
    variance = (group_sum(pool, served) / np.maximum(donors, min_donors)).sum()
    return float(bias), float(variance)


def _without_small_classes(centres: Floats, cells: WeightedPoints, min_donors: int, apart: float) -> Floats:
    """Dissolves each class with under `min_donors`, whose cells then join the nearest remaining classes.

    A class of two or more donors stays if its squared distance from every other class exceeds `apart`.
    """
    labels = cells.nearest(centres)
    while len(centres) > 1:
        donors = np.bincount(labels, cells.weights, len(centres))
        for small in np.argsort(donors, kind="stable")[: np.count_nonzero(donors < min_donors)].tolist():
            offsets = np.delete(centres, small, axis=0) - centres[small]
            if donors[small] < 2 or (offsets * offsets).sum(axis=1).min() <= apart:
                break
        else:
            break
        centres = np.delete(centres, small, axis=0)
        displaced = labels == small
        labels[labels > small] -= 1
        labels[displaced] = nearest(cells.points[displaced], centres)
    return centres
