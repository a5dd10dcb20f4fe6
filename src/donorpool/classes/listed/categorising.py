"""Banding the quantities among several auxiliaries, which Langlet calls categorising them suitably."""

import numpy as np
from msgspec.structs import replace

from donorpool._util.arrays import Floats, Ints, group_sum, group_sums
from donorpool.classes.bands import band_edges, band_of
from donorpool.classes.training import Training
from donorpool.classes.vectors import UNIT
from donorpool.spec.saved_classes import Auxiliary

KEPT = 0.7  # of a column's signal, which its bands must keep if it is to pass for a quantity


def categorised(auxiliary: Auxiliary, training: Training, bands: int) -> Auxiliary:
    """Digits may be a code, so a column is banded only if its order carries what it says about the target."""
    column = training.columns[auxiliary.name]
    levels = column.codes[training.responds]
    counts = np.bincount(levels, minlength=column.size)
    if (
        auxiliary.name not in training.roles.by
        or column.form == "code"
        or np.count_nonzero(counts) <= 2 * bands
    ):
        return auxiliary
    edges, vectors = band_edges(column.numbers, counts, bands), training.vectors
    sums = group_sums(levels, vectors.vectors[:1, vectors.bins], column.size)[0]
    if not edges or not (
        auxiliary.edges
        or _signal(band_of(column.numbers, edges), counts, sums)
        >= KEPT * _signal(np.arange(column.size), counts, sums)
    ):
        return auxiliary
    return replace(auxiliary, edges=edges)


def _signal(group: Ints, counts: Ints, sums: Floats) -> float:
    """The sum of squares between groups of levels, less the most that chance would give."""
    sizes = group_sum(group, counts.astype(np.float64))
    return max(
        float((group_sum(group, sums) ** 2 / np.maximum(sizes, 1)).sum() - np.count_nonzero(sizes) * UNIT**2),
        0.0,
    )
