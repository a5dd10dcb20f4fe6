"""Weighted mid-ranks, and Spearman's correlation under pairwise deletion."""

import numpy as np

from donorpool._util.arrays import Floats


class Ranker:
    """Ranks a matrix's columns under any number of weightings, while sorting each column only once."""

    def __init__(self, values: Floats) -> None:
        columns = np.ascontiguousarray(values.T)
        self._order = np.argsort(columns, axis=1)
        ordered = np.take_along_axis(columns, self._order, 1)
        lines = range(len(columns))
        self._tie_starts = np.array([np.searchsorted(ordered[i], columns[i], "left") for i in lines])
        self._tie_ends = np.array([np.searchsorted(ordered[i], columns[i], "right") for i in lines])

    def ranks(self, weights: Floats, columns: slice = slice(None)) -> Floats:
        """Each value's mid-rank: the weight of the smaller values plus half the weight of the equal ones.

        Both `weights` and the result are transposed, with one line for each of the `columns`. If only one
        column is selected, it is ranked under every line of weights.
        """
        cumulative = np.zeros((len(weights), weights.shape[1] + 1))
        np.cumsum(np.take_along_axis(weights, self._order[columns], 1), axis=1, out=cumulative[:, 1:])
        smaller = np.take_along_axis(cumulative, self._tie_starts[columns], 1)
        smaller_or_equal = np.take_along_axis(cumulative, self._tie_ends[columns], 1)
        midranks: Floats = (smaller + smaller_or_equal) / 2
        return midranks


def pairwise_spearman(values: Floats, weights: Floats) -> Floats:
    """Spearman's correlation of each pair of columns, ranked among only the rows that report both.

    A correlation is NaN if either column is constant in those rows.
    """
    ranker = Ranker(values)
    observed = np.ascontiguousarray(~np.isnan(values).T)
    correlations = np.eye(len(observed))
    for index in range(len(observed) - 1):
        later = slice(index + 1, None)
        pair_weights = observed[later] * (observed[index] * weights)
        mean_rank = pair_weights.sum(axis=1, keepdims=True) / 2
        first = ranker.ranks(pair_weights, slice(index, index + 1)) - mean_rank
        second = ranker.ranks(pair_weights, later) - mean_rank
        norms = np.sqrt(_dots(pair_weights, first, first) * _dots(pair_weights, second, second))
        norms = np.where(norms > 1e-12 * mean_rank[:, 0] ** 3, norms, np.nan)
        correlations[index, later] = correlations[later, index] = _dots(pair_weights, first, second) / norms
    return correlations


def _dots(weights: Floats, first: Floats, second: Floats) -> Floats:
    """The weighted dot product of each line of one matrix with the same line of another."""
    dots: Floats = np.einsum("ij,ij,ij->i", weights, first, second)
    return dots
