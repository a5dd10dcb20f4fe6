"""Moments over the rows that each pair of columns shares, as a few matrix products."""

from typing import Any

import numpy as np

from donorpool.arrays import Bools, Floats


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
    zeroed: Floats, seen: Bools, weights: Floats | None, centre: bool
) -> tuple[Floats, Floats]:
    """Each pair's sum of products, and the row column's sum of squares, over their shared rows."""
    weighted, ones = zeroed if weights is None else zeroed * weights[:, None], seen.astype(np.float64)
    products, squares = weighted.T @ zeroed, (weighted * zeroed).T @ ones
    if centre:
        mass = shared_counts(seen) if weights is None else (ones.T * weights) @ ones
        sums = weighted.T @ ones
        means = sums / np.where(mass > 0, mass, 1)
        products, squares = (
            products - means * sums.T,
            np.where(squares - means * sums > 1e-12 * squares, squares - means * sums, 0),
        )
    return products, squares
