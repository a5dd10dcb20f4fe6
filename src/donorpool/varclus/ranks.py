"""Weighted mid-ranks, within whole columns and within the rows that each pair shares."""

import numpy as np

from donorpool._util.arrays import Floats


class Ranker:
    """Sorts each column once. Arrays here have a row for each column of the table."""

    def __init__(self, values: Floats) -> None:
        columns = np.ascontiguousarray(values.T)
        self._order = np.argsort(columns, axis=1)
        ordered = np.take_along_axis(columns, self._order, 1)
        self._below, self._through = (
            np.array(
                [np.searchsorted(line, column, side) for line, column in zip(ordered, columns, strict=True)]
            )
            for side in ("left", "right")
        )

    def ranks(self, weights: Floats, columns: slice = slice(None)) -> Floats:
        """Under each row of `weights`: the weight below each value, and half of that which ties with it."""
        running = np.zeros((len(weights), weights.shape[1] + 1))
        np.cumsum(np.take_along_axis(weights, self._order[columns], 1), axis=1, out=running[:, 1:])
        below, through = (
            np.take_along_axis(running, ends[columns], 1) for ends in (self._below, self._through)
        )
        return (below + through) / 2


def pairwise_spearman(values: Floats, weights: Floats) -> Floats:
    """Each pair is ranked afresh among its shared rows. NaN where a column is constant there."""
    ranker, seen = Ranker(values), np.ascontiguousarray(~np.isnan(values).T)
    found = np.eye(len(seen))
    for index in range(len(seen) - 1):
        later = slice(index + 1, None)
        shared = seen[later] * (seen[index] * weights)
        middle = shared.sum(axis=1, keepdims=True) / 2
        own, others = (ranker.ranks(shared, part) - middle for part in (slice(index, index + 1), later))
        products = [
            np.einsum("ij,ij,ij->i", shared, a, b) for a, b in ((own, others), (own, own), (others, others))
        ]
        spread = np.sqrt(products[1] * products[2])
        found[index, later] = found[later, index] = products[0] / np.where(
            spread > 1e-12 * middle[:, 0] ** 3, spread, np.nan
        )
    return found
