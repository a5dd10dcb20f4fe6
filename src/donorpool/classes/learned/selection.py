"""Clustering the cells' scores into classes by k-means, with their number chosen by cross-validation.

In each fold the additive model is refitted to the training part, and its scores are clustered into ever more
classes. Donor pools are formed from each clustering as the hot deck would form them. The loss is the sum of
the squared distances from the held-out respondents' target vectors to the means of their pools.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np
from msgspec.structs import replace

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify, group_counts, group_sums
from donorpool._util.threads import in_parallel
from donorpool.classes.learned.effects import AdditiveModel
from donorpool.classes.tally import Tally
from donorpool.clustering.kmeans import nearest, systematic_sample
from donorpool.clustering.neighbours import LocatedSets, widen
from donorpool.spec.methods import Learned
from donorpool.spec.saved_classes import Pooling

MOST_CLASSES = 400  # Cross-validation tries no more classes than this.
MOST_POINTS = 4000  # With more cells than this, k-means runs on a sample of them.
FINAL_PASSES = 6  # The chosen number of classes gets this many extra passes of k-means.
WIDE_FOLDS = 2  # A model with many columns uses only this many folds, since its loss curve is nearly flat.
PARALLEL_CELLS = 5000  # With more cells than this, it pays to run the folds in threads.
# More classes leave less nonresponse bias, so the largest number is chosen whose gain in accuracy is within
# this share of the best gain.
TOLERANCE = 0.001
FEWEST_FOR_CURVE = 50  # With fewer respondents the loss curve is not saved, as it could disclose a value.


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


def cluster_scores(scores: Floats, sizes: Floats, count: int, min_donors: int) -> Floats:
    """Returns the centres of at most `count` classes, in rising order of their first component.

    Each cell is weighted by its respondents, `sizes`. A class with under `min_donors` is dissolved, and its
    cells join the nearest remaining classes.
    """
    sample = systematic_sample(scores, sizes, MOST_POINTS)
    *_, centres = sample.grow(count)
    centres = sample.refine(centres, FINAL_PASSES).centres
    centres = centres[np.lexsort(centres.T[::-1])]
    scores = scores[sizes > 0]
    sizes = sizes[sizes > 0]
    labels = nearest(scores, centres)
    while len(centres) > 1:
        donors = np.bincount(labels, sizes, len(centres))
        smallest = int(donors.argmin())
        if donors[smallest] >= min_donors:
            break
        centres = np.delete(centres, smallest, axis=0)
        displaced = labels == smallest
        labels[labels > smallest] -= 1
        labels[displaced] = nearest(scores[displaced], centres)
    return centres


@dataclass(frozen=True)
class CrossValidation:
    """The choice of a number of classes for one model. `groups` has each cell's `within` group."""

    model: AdditiveModel
    groups: Ints
    pooling: Pooling
    method: Learned

    def choose_count(self, tally: Tally) -> tuple[int, list[tuple[int, float]]]:
        """Returns the best number of classes, and each number tried with its held-out R²."""
        respondents = int(tally.count.sum())
        most = min(
            self.method.max_classes or MOST_CLASSES, MOST_CLASSES, respondents // self.pooling.min_donors
        )
        if most <= 1:
            return 1, []
        folds = list(islice(tally.folds(), WIDE_FOLDS if self.model.is_wide else None))
        if not folds:
            return 1, []
        threads = tally.cells > PARALLEL_CELLS
        curves = in_parallel(lambda fold: self._loss_curve(*fold, most), folds, worthwhile=threads)
        # The folds may have reached different numbers of classes, so their curves are interpolated.
        candidates = np.unique(np.concatenate([counts for counts, _ in curves]))
        loss = reduce(np.add, [np.interp(candidates, counts, losses) for counts, losses in curves])
        gain = np.round(loss[0] - loss, 3)
        # If every cell is its own pool then all numbers tie, and the largest serves best for widening.
        count = int(candidates[gain >= (1 - TOLERANCE) * gain.max()].max())
        total_squares = sum(held_out.squares.sum() for _, held_out in folds)
        if total_squares == 0 or respondents < FEWEST_FOR_CURVE:
            return count, []
        r_squared = np.round(-loss / total_squares, 4) + 0.0  # Adding zero turns -0.0 into 0.0.
        return count, list(zip(candidates.tolist(), r_squared.tolist(), strict=True))

    def _loss_curve(self, training: Tally, held_out: Tally, most: int) -> tuple[list[int], list[float]]:
        """Returns rising numbers of classes and one fold's loss at each, until the loss clearly rises."""
        counts = []
        losses = []
        scores = self.model.fit(training).scores
        for centres in systematic_sample(scores, training.sizes, MOST_POINTS).grow(most):
            counts.append(len(centres))
            losses.append(self._loss(nearest(scores, centres), centres, training, held_out))
            if len(losses) > 4 and min(losses[-3:]) > min(losses) + 0.005 * (losses[0] - min(losses)):
                break
        return counts, losses

    def _loss(self, labels: Ints, centres: Floats, training: Tally, held_out: Tally) -> float:
        """Returns the held-out loss when the cells are in the classes `labels`.

        The sum of squares of the held-out vectors is left out, since it is the same for any classes.
        """
        pooling = capped(self.pooling, self.method.max_classes, len(centres))
        # A pool is one class in one group. Its column of `totals` has its sum of vectors and, last, its size.
        (group, label), pool_of_cell = cross_classify([self.groups, labels], len(labels))
        cell_totals = np.vstack([training.sums, training.sizes])
        totals = group_sums(pool_of_cell, cell_totals, len(group))
        tested = np.flatnonzero(held_out.sizes)
        needed = group_counts(pool_of_cell[tested], len(group)) > 0
        small = np.flatnonzero(needed & (totals[-1] < pooling.min_donors))
        if len(small):
            # A minimum that the user set must be met, however far away the donors are.
            reach = np.full(len(centres), np.inf)
            if self.method.min_donors is None:
                reach = reaches(training, labels, len(centres))
            occupied = np.flatnonzero(totals[-1])
            pools, donors = (LocatedSets(group[which], centres[label[which]]) for which in (small, occupied))
            pool, member = widen(pools, reach[label[small]], donors, totals[-1, occupied], pooling.min_donors)
            totals[:, small] = group_sums(pool, totals[:, occupied[member]], len(small))
        is_own_pool = own_pools(training.sizes, pooling)[tested]
        used = np.where(is_own_pool, cell_totals[:, tested], totals[:, pool_of_cell[tested]])
        mean = used[:-1] / np.maximum(used[-1], 1)
        return float((mean * (mean * held_out.sizes[tested] - 2 * held_out.sums[:, tested])).sum())
