"""The steps of weighted k-means, for points and centres whose coordinates are whole numbers.

Sums and products of whole numbers are exact in floating point. A point's nearest centre therefore does not
depend on the linear algebra library, the number of threads or the size of a block.
"""

from collections.abc import Iterator
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from donorpool._util.arrays import Floats, Ints, group_sum, group_sums

_BLOCK = 2**16  # At most this many distances are held at once, so that they stay in the processor's cache.


class Solution(NamedTuple):
    """The centres that k-means reached, each point's cluster, and the number of passes that it took."""

    centres: Floats
    labels: Ints
    passes: int


class WeightedPoints:
    """Points to be clustered, one to a row, with the arrays that every pass of k-means can reuse."""

    def __init__(self, points: Floats, weights: Floats) -> None:
        self.points = points
        self.weights = weights
        self._augmented: dict[str, Floats] = {}
        self._radius = np.sqrt(np.einsum("ij,ij->i", points, points).max(initial=0))

    @cached_property
    def _weighted(self) -> Floats:
        return np.ascontiguousarray(self.points.T * self.weights)

    def _distances(self, centres: Floats) -> Iterator[tuple[slice, Floats]]:
        """Yields blocks of points, each with the matrix of |c|² - 2 x·c for its points x and the centres c.

        That is the squared distance less |x|², which is the same for all centres. With a 1 appended to each
        point, it takes a single matrix product.
        """
        norms = (centres * centres).sum(axis=1)
        largest = norms.max() + 2 * self._radius * np.sqrt(norms.max())
        # Single precision is faster, and is exact for whole numbers below 2**24.
        dtype = "float32" if largest < 2**24 else "float64"
        if dtype not in self._augmented:
            self._augmented[dtype] = np.hstack([self.points, np.ones((len(self.points), 1))], dtype=dtype)
        coefficients = np.vstack([-2 * centres.T, norms], dtype=dtype)
        step = max(_BLOCK // len(centres), 1)
        for start in range(0, len(self.points), step):
            block = slice(start, start + step)
            yield block, self._augmented[dtype][block] @ coefficients

    def nearest(self, centres: Floats) -> Ints:
        """Returns the index of each point's nearest centre."""
        labels = np.empty(len(self.points), np.int64)
        for block, distances in self._distances(centres):
            distances.argmin(axis=1, out=labels[block])
        return labels

    def utility(self, solution: Solution) -> Floats:
        """Returns, for each centre, how much the weighted sum of squares would rise if it were removed."""
        rise = np.empty(len(self.points))
        for block, distances in self._distances(solution.centres):
            rows = np.arange(len(distances))
            to_nearest = distances[rows, solution.labels[block]].astype(np.float64)
            distances[rows, solution.labels[block]] = np.inf
            rise[block] = distances[rows, distances.argmin(axis=1)] - to_nearest
        return group_sum(solution.labels, rise * self.weights, len(solution.centres))

    def squared_errors(self, centres: Floats, labels: Ints) -> Floats:
        """Returns the points' weighted squared deviations from their centres, with a row per coordinate."""
        squares: Floats = (self.points - np.take(centres, labels, axis=0)).T ** 2
        return squares * self.weights

    def refine(self, centres: Floats, passes: int, tolerance: float = 0.0, stride: float = 1.0) -> Solution:
        """Runs Lloyd's algorithm for at most `passes`, or until no centre moves by more than `tolerance`.

        Each pass moves every centre to the weighted mean of its points. A `stride` above 1 moves it past the
        mean (over-relaxation), which converges sooner. The centre of an empty cluster moves to the
        worst-fitted point, or is dropped if every point is fitted exactly.
        """
        labels = self.nearest(centres)
        if stride > 1:  # Over-relaxed centres oscillate around the means, and never stop exactly.
            tolerance = max(tolerance, 1e-4 * self._radius)
        done = 0
        while done < passes:
            done += 1
            mass = np.bincount(labels, self.weights, len(centres))
            occupied = mass > 0
            means = (group_sums(labels, self._weighted, len(centres)) / np.where(occupied, mass, 1)).T
            moved = np.round(means if stride == 1 else centres + stride * (means - centres))
            if occupied.all():
                shift = ((moved - centres) ** 2).sum(axis=1).max()
            else:
                errors = self.squared_errors(moved, labels).sum(axis=0)
                worst = np.argsort(-errors, kind="stable")[: min((~occupied).sum(), np.count_nonzero(errors))]
                moved = np.vstack([moved[occupied], self.points[worst]])
                shift = np.inf
            if shift > 0:
                centres = moved
                labels = self.nearest(moved)
            if shift <= tolerance**2:
                break
        return Solution(centres, labels, done)

    def drift(self, seeds: Floats) -> Floats:
        """Returns the centres after one pass of online k-means, which is FASTCLUS's option DRIFT.

        The points are assigned in order, and each assignment moves a centre to its cluster's running mean.
        """
        centres = seeds.copy()
        mass = [0.0] * len(seeds)
        for point, weight in zip(self.points, self.weights.tolist(), strict=True):
            offsets = point - centres
            index = (offsets * offsets).sum(axis=1).argmin()
            mass[index] += weight
            centres[index] += offsets[index] * (weight / mass[index])
        return centres.round()

    def split(self, solution: Solution, extra: int) -> Floats:
        """Returns the centres after splitting the `extra` clusters that vary most along one coordinate.

        The two new centres lie 0.8 standard deviations either side of the old one, where the means of the
        two halves of a normal distribution are.
        """
        centres, labels, _ = solution
        squares = group_sums(labels, self.squared_errors(centres, labels), len(centres)).T
        widest = np.argsort(-squares.max(axis=1), kind="stable")[:extra]
        axis = squares[widest].argmax(axis=1)
        mass = np.maximum(np.bincount(labels, self.weights, len(centres))[widest], np.finfo(float).tiny)
        step = np.zeros((len(widest), centres.shape[1]))
        step[np.arange(len(widest)), axis] = np.ceil(0.8 * np.sqrt(squares[widest, axis] / mass))
        halves = np.vstack([centres, centres[widest] + step])
        halves[widest] -= step
        return halves

    def grow(self, most: int, passes: int = 2) -> Iterator[Floats]:
        """Yields centres for one cluster, then for 60% more clusters each time, up to `most`.

        Each set comes from the last by splitting clusters and refining (Linde, Buzo and Gray, 1980).
        """
        solution = self.refine(np.zeros((1, self.points.shape[1])), 1)
        while True:
            yield solution.centres
            count = len(solution.centres)
            if count < most:
                solution = self.refine(self.split(solution, min(most - count, ceil(count * 3 / 5))), passes)
            if len(solution.centres) <= count:
                return


def nearest(points: Floats, centres: Floats) -> Ints:
    """Returns the index of each point's nearest centre. A tie goes to the first of the centres.

    >>> nearest(np.array([[1.0], [9.0], [5.0]]), np.array([[0.0], [10.0]]))
    array([0, 1, 0])
    """
    return WeightedPoints(points, np.ones(len(points))).nearest(centres)


def systematic_sample(points: Floats, weights: Floats, most: int) -> WeightedPoints:
    """Returns the points with a positive weight or, if there are more than `most`, a sample of them.

    The sample is systematic, with probability proportional to weight. It makes `2 * most` selections, and a
    point's new weight is the number of times that it was selected.
    """
    if np.count_nonzero(weights) > most:
        weights = np.diff(np.floor(np.cumsum(weights) * (2 * most / weights.sum())), prepend=0)
    return WeightedPoints(points[weights > 0], weights[weights > 0])
