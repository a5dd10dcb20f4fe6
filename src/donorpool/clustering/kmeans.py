"""The passes of weighted k-means, on whole-number coordinates.

Products of whole numbers are exact in floating point, so neither BLAS nor batch size can move a point.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from donorpool._util.arrays import Floats, Ints, group_sum, group_sums

_BLOCK = 2**16  # distances held at once


class Solution(NamedTuple):
    centres: Floats
    labels: Ints
    passes: int


class Cloud:
    """Weighted points, laid out for many passes."""

    def __init__(self, points: Floats, weights: Floats) -> None:
        self.points, self.weights = points, weights
        self._lifted: dict[Any, Any] = {}
        self._radius = np.sqrt(np.einsum("ij,ij->i", points, points).max(initial=0))

    @cached_property
    def _weighted(self) -> Floats:
        return np.ascontiguousarray(self.points.T * self.weights)

    def _distances(self, centres: Floats) -> Iterator[tuple[slice, Floats]]:
        """Blocks of squared distances, less each point's own squared length."""
        norms = (centres * centres).sum(axis=1)
        # The faster type serves where it is exact too.
        exact: Any = (
            np.float32 if norms.max() + 2 * self._radius * np.sqrt(norms.max()) < 2**24 else np.float64
        )
        if exact not in self._lifted:
            self._lifted[exact] = np.hstack([self.points, np.ones((len(self.points), 1))], dtype=exact)
        planes = np.vstack([-2 * centres.T, norms], dtype=exact)
        step = max(_BLOCK // len(centres), 1)
        for start in range(0, len(self.points), step):
            yield slice(start, start + step), self._lifted[exact][start : start + step] @ planes

    def nearest(self, centres: Floats) -> Ints:
        labels = np.empty(len(self.points), np.int64)
        for block, distances in self._distances(centres):
            distances.argmin(axis=1, out=labels[block])
        return labels

    def usefulness(self, solution: Solution) -> Floats:
        """What each centre saves, against sending its points to their second nearest."""
        saving = np.empty(len(self.points))
        for block, distances in self._distances(solution.centres):
            rows, labels = np.arange(len(distances)), solution.labels[block]
            own = distances[rows, labels].astype(np.float64)
            distances[rows, labels] = np.inf
            saving[block] = distances[rows, distances.argmin(axis=1)] - own
        return group_sum(solution.labels, saving * self.weights, len(solution.centres))

    def costs(self, centres: Floats, labels: Ints) -> Floats:
        """Weighted squared deviations, by coordinate and point."""
        return (self.points - np.take(centres, labels, axis=0)).T ** 2 * self.weights

    def refine(self, centres: Floats, passes: int, tolerance: float = 0.0, stride: float = 1.0) -> Solution:
        """Move each centre to its points' weighted mean, until none moves by more than `tolerance`.

        A `stride` above 1 overshoots, which converges sooner. An emptied centre moves to the worst-fitted
        point, or is dropped if every point is fitted exactly.
        """
        labels, done = self.nearest(centres), 0
        if stride > 1:  # an overshoot only ever shrinks, so plain passes must take the last steps
            tolerance = max(tolerance, 1e-4 * self._radius)
        while done < passes:
            done += 1
            mass = np.bincount(labels, self.weights, len(centres))
            kept = mass > 0
            means = (group_sums(labels, self._weighted, len(centres)) / np.where(kept, mass, 1)).T
            moved = np.round(means if stride == 1 else centres + stride * (means - centres))
            if not kept.all():
                cost = self.costs(moved, labels).sum(axis=0)
                worst = np.argsort(-cost, kind="stable")[: min((~kept).sum(), np.count_nonzero(cost))]
                moved = np.vstack([moved[kept], self.points[worst]])
            shift = ((moved - centres) ** 2).sum(axis=1).max() if kept.all() else np.inf
            if shift:
                centres, labels = moved, self.nearest(moved)
            if shift <= tolerance**2:
                break
        return Solution(centres, labels, done)

    def drift(self, seeds: Floats) -> Floats:
        """One pass in row order, in which a seed becomes its cluster's running mean after each assignment."""
        centres, mass = seeds.copy(), [0.0] * len(seeds)
        for point, weight in zip(self.points, self.weights.tolist(), strict=True):
            offsets = point - centres
            index = (offsets * offsets).sum(axis=1).argmin()
            mass[index] += weight
            centres[index] += offsets[index] * (weight / mass[index])
        return centres.round()

    def split(self, solution: Solution, extra: int) -> Floats:
        """More centres, by halving the clusters that are widest along one coordinate."""
        centres, labels, _ = solution
        spread = group_sums(labels, self.costs(centres, labels), len(centres)).T
        widest = np.argsort(-spread.max(axis=1), kind="stable")[:extra]
        axis = spread[widest].argmax(axis=1)
        mass = np.maximum(np.bincount(labels, self.weights, len(centres))[widest], np.finfo(float).tiny)
        step = np.zeros((len(widest), centres.shape[1]))
        step[np.arange(len(widest)), axis] = np.ceil(0.8 * np.sqrt(spread[widest, axis] / mass))
        halves = np.vstack([centres, centres[widest] + step])
        halves[widest] -= step
        return halves

    def grow(self, most: int, passes: int = 2) -> Iterator[Floats]:
        """Centres for ever more clusters, by repeated splitting (Linde, Buzo and Gray, 1980)."""
        solution = self.refine(np.zeros((1, self.points.shape[1])), 1)
        while True:
            yield solution.centres
            count = len(solution.centres)
            if count < most:
                solution = self.refine(self.split(solution, min(most - count, -(-count * 3 // 5))), passes)
            if len(solution.centres) <= count:
                return


def nearest(points: Floats, centres: Floats) -> Ints:
    """Each point's nearest centre; the first of any that tie.

    >>> nearest(np.array([[1.0], [9.0], [5.0]]), np.array([[0.0], [10.0]]))
    array([0, 1, 0])
    """
    return Cloud(points, np.ones(len(points))).nearest(centres)


def thinned(points: Floats, weights: Floats, most: int) -> Cloud:
    """The points that have weight or, of more than `most`, a systematic sample in proportion to weight."""
    if np.count_nonzero(weights) > most:
        weights = np.diff(np.floor(np.cumsum(weights) * (2 * most / weights.sum())), prepend=0)
    return Cloud(points[weights > 0], weights[weights > 0])
