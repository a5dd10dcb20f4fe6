"""Moments over the rows that each pair of columns shares, as a few matrix products."""

from typing import Any

import numpy as np

from donorpool._util.arrays import Bools, Floats

_BLOCK = 2**18  # values taken at once, so that their temporaries stay in the cache


def shared_counts(seen: Bools) -> Floats:
    ones: Any = seen.astype(np.float32 if len(seen) < 2**24 else np.float64)
    return np.asarray(ones.T @ ones, np.float64)


def centred(values: Floats, seen: Bools, weights: Floats | None) -> tuple[Floats, Floats]:
    """Deviations from each column's observed mean, with zero in the gaps; and those means."""
    deviations = np.where(seen, values, 0.0)
    mass = np.ones(len(values)) if weights is None else weights
    mean = mass @ deviations / (seen.sum(axis=0) if weights is None else mass @ seen)
    deviations -= mean
    deviations *= seen
    return deviations, mean


def pairwise_products(
    values: Floats, weights: Floats | None, centre: bool, counts: Floats | None
) -> tuple[Floats, Floats]:
    """Each pair's sum of products, and its first column's sum of squares, over their shared rows."""
    width, sample = values.shape[1], values[:: max(len(values) // 200, 1)]
    # Any origin near the mean avoids cancellation; the pair's own means come off afterwards.
    origin = centre * np.nansum(sample, axis=0) / np.maximum((~np.isnan(sample)).sum(axis=0), 1)
    products, squares, sums, mass = np.zeros((4, width, width))
    step = max(_BLOCK // width, width)
    for start in range(0, len(values), step):
        block = values[start : start + step] - origin
        gaps = np.isnan(block)
        np.copyto(block, 0.0, where=gaps)
        shared = 1.0 - gaps if weights is None else ~gaps * weights[start : start + step, None]
        products += block.T @ (block if weights is None else block * shared)
        if centre:
            sums += block.T @ shared
            if weights is not None or counts is None:
                mass += shared.T @ ~gaps
        block *= block
        squares += block.T @ shared
    if not centre:
        return products, squares
    means = sums / np.maximum(mass if weights is not None or counts is None else counts, np.finfo(float).tiny)
    spread = squares - means * sums
    return products - means * sums.T, np.where(spread > 1e-12 * squares, spread, 0)
