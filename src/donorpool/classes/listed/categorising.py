"""Cutting numeric auxiliaries into bands for Langlet's method, so that the cells are not too small."""

import numpy as np
from msgspec.structs import replace

from donorpool._util.arrays import Floats, Ints, group_sum
from donorpool.classes.bands import band_edges, band_of
from donorpool.classes.training import Training
from donorpool.classes.vectors import UNIT
from donorpool.spec.saved_classes import Auxiliary

# A column of numbers counts as a quantity if its bands explain this share of what its levels explain.
LEAST_RETAINED = 0.7


def categorised(auxiliary: Auxiliary, training: Training, bands: int) -> Auxiliary:
    """Returns a `by` column with the edges of so many bands, or unchanged if it should not be banded.

    Numbers may be codes in no meaningful order. A column that is not continuous is therefore banded only if
    the bands predict the target nearly as well as its single levels do.
    """
    column = training.columns[auxiliary.name]
    levels = column.codes[training.responds]
    counts = np.bincount(levels, minlength=column.size)
    if column.name not in training.plan.by or column.form == "code" or np.count_nonzero(counts) <= 2 * bands:
        return auxiliary
    edges = band_edges(column.numbers, counts, bands)
    if not edges:
        return auxiliary
    sums = group_sum(levels, training.vectors.vectors[0, training.vectors.bins], column.size)
    by_band = _explained_squares(band_of(column.numbers, edges), counts, sums)
    by_level = _explained_squares(np.arange(column.size), counts, sums)
    if auxiliary.edges or by_band >= LEAST_RETAINED * by_level:
        return replace(auxiliary, edges=edges)
    return auxiliary


def _explained_squares(group: Ints, counts: Ints, sums: Floats) -> float:
    """Returns the sum of squares between groups of levels, less an upper bound on what chance would give."""
    sizes = group_sum(group, counts.astype(np.float64))
    between = (group_sum(group, sums) ** 2 / np.maximum(sizes, 1)).sum()
    return max(float(between - np.count_nonzero(sizes) * UNIT**2), 0.0)
