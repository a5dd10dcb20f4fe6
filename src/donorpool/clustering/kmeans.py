"""Weighted k-means on whole-number coordinates.

Products of whole numbers are exact in floating point, so neither BLAS nor batch size can move a point.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from donorpool.arrays import Floats, Ints, totals

_BLOCK = 2**16  # distances held at once


def nearest(points: Floats, centres: Floats) -> Ints:
    """Each point's nearest centre; the first of any that tie.

    >>> nearest(np.array([[1.0], [9.0], [5.0]]), np.array([[0.0], [10.0]]))
    array([0, 1, 0])
    """
    labels = np.empty(len(points), np.int64)
    norms = (centres * centres).sum(axis=1)
    reach = norms.max() + 2 * np.abs(points).max(initial=0) * np.abs(centres).sum(axis=1).max()
    exact: Any = np.float32 if reach < 2**24 else np.float64  # the faster type, where it is exact too
    doubled, norms = np.ascontiguousarray(-2 * centres.T, exact), norms.astype(exact)
    step = max(_BLOCK // len(centres), 1)
    for start in range(0, len(points), step):
        distances = points[start : start + step].astype(exact, copy=False) @ doubled
        distances += norms
        distances.argmin(axis=1, out=labels[start : start + step])
    return labels


def thinned(points: Floats, weights: Floats, most: int) -> tuple[Floats, Floats]:
    """The points that have weight or, of more than `most`, a systematic sample in proportion to weight."""
    if np.count_nonzero(weights) > most:
        weights = np.diff(np.floor(np.cumsum(weights) * (2 * most / weights.sum())), prepend=0)
    return points[weights > 0], weights[weights > 0]


def refine(points: Floats, weights: Floats, centres: Floats, passes: int) -> tuple[Floats, Ints]:
    """Move each centre to the weighted mean of its points, until none moves. Emptied clusters are dropped."""
    weighted = points.T * weights
    labels = nearest(points, centres)
    for _ in range(passes):
        mass = np.bincount(labels, weights, len(centres))
        means = np.round(totals(labels, weighted, len(centres))[:, mass > 0] / mass[mass > 0]).T
        if np.array_equal(means, centres):
            break
        centres, labels = means, nearest(points, means)
    return centres, labels


def grow(points: Floats, weights: Floats, most: int, passes: int = 2) -> Iterator[Floats]:
    """Centres for ever more clusters, each time splitting the widest (Linde, Buzo and Gray, 1980)."""
    centres, labels = refine(points, weights, np.zeros((1, points.shape[1])), 1)
    while True:
        yield centres
        count = len(centres)
        spread = totals(labels, (points - centres[labels]).T ** 2 * weights, count).T
        widest = np.argsort(-spread.max(axis=1), kind="stable")[: min(most - count, -(-count * 3 // 5))]
        axis = spread[widest].argmax(axis=1)
        mass = np.maximum(np.bincount(labels, weights, count)[widest], np.finfo(float).tiny)
        step = np.zeros((len(widest), points.shape[1]))
        step[np.arange(len(widest)), axis] = np.ceil(0.8 * np.sqrt(spread[widest, axis] / mass))
        split = np.vstack([centres, centres[widest] + step])
        split[widest] -= step
        centres, labels = refine(points, weights, split, passes)
        if len(centres) <= count:
            return
