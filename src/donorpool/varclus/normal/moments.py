"""Counts and moments over the rows that each pair of columns shares, computed as a few matrix products."""

import numpy as np

from donorpool._util.arrays import Bools, Floats

# Rows are taken in blocks of about this many values, so that temporary arrays stay in the processor's cache.
_BLOCK_VALUES = 2**18
# Single precision multiplies faster than double, and counts exactly up to this number.
_EXACT_IN_FLOAT32 = 2**24
# A rough mean of each column is taken from about this many rows.
_ROUGH_MEAN_ROWS = 200


def pair_counts(marked: Bools) -> Floats:
    """For each pair of columns, the number of rows in which both are true."""
    indicators = marked.astype(np.float32 if len(marked) < _EXACT_IN_FLOAT32 else np.float64)
    return np.asarray(indicators.T @ indicators, np.float64)


def row_weights(values: Floats, weights: Floats | None) -> Floats:
    """The weights, or a weight of one for each row if there are none."""
    return np.ones(len(values)) if weights is None else weights


def centred(values: Floats, observed: Bools, weights: Floats | None) -> tuple[Floats, Floats]:
    """The deviations from each column's observed mean, with zero in the gaps, and those means."""
    deviations = np.where(observed, values, 0.0)
    observed_weight = observed.sum(axis=0) if weights is None else weights @ observed
    mean = row_weights(values, weights) @ deviations / observed_weight
    deviations -= mean
    deviations *= observed
    return deviations, mean


def pairwise_products(
    values: Floats, weights: Floats | None, counts: Floats | None, *, centre: bool
) -> tuple[Floats, Floats]:
    """Each pair's sum of products, and its first column's sum of squares, over the rows that report both.

    With `centre`, the sums are of deviations from the means in those rows. Passing the `pair_counts` of the
    observed values as `counts` saves a matrix product when there are no weights.
    """
    width = values.shape[1]
    # Subtracting any value near the mean prevents cancellation. Each pair's exact means come off at the end.
    origin = _rough_means(values) if centre else np.zeros(width)
    known_totals = counts if weights is None else None
    products, squares, sums, totals = np.zeros((4, width, width))
    block_rows = max(_BLOCK_VALUES // width, width)
    for start in range(0, len(values), block_rows):
        rows = slice(start, start + block_rows)
        block = values[rows] - origin
        gaps = np.isnan(block)
        np.copyto(block, 0.0, where=gaps)
        cell_weights = 1.0 - gaps if weights is None else ~gaps * weights[rows, None]
        products += block.T @ (block if weights is None else block * cell_weights)
        if centre:
            sums += block.T @ cell_weights
            if known_totals is None:
                totals += cell_weights.T @ ~gaps
        block *= block
        squares += block.T @ cell_weights
    if not centre:
        return products, squares
    means = sums / np.maximum(totals if known_totals is None else known_totals, np.finfo(float).tiny)
    centred_squares = squares - means * sums
    # A column that is constant in the shared rows must get exactly zero, and not a rounding error.
    return products - means * sums.T, np.where(centred_squares > 1e-12 * squares, centred_squares, 0)


def _rough_means(values: Floats) -> Floats:
    sample = values[:: max(len(values) // _ROUGH_MEAN_ROWS, 1)]
    counts = np.count_nonzero(~np.isnan(sample), axis=0)
    return np.nansum(sample, axis=0) / np.maximum(counts, 1)
