"""Tables with their gaps filled: by regression, by EM's conditional means, or by draws."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.varclus.normal.em import Estimate, Incomplete
from donorpool.varclus.normal.moments import shared_counts
from donorpool.varclus.normal.transforms import Symmetriser


def ols_fill(values: Floats, weights: Floats | None) -> Floats:
    """Each incomplete column on all the complete ones, with an intercept and without noise."""
    gaps, filled = np.isnan(values), values.copy()
    complete = values[:, ~gaps.any(axis=0)]
    spread = complete.std(axis=0)
    design = np.column_stack(
        [np.ones(len(values)), (complete - complete.mean(axis=0)) / np.where(spread > 0, spread, 1)]
    )
    root = np.ones(len(values)) if weights is None else np.sqrt(weights)
    for column in np.flatnonzero(gaps.any(axis=0)):
        seen = ~gaps[:, column]
        level = np.average(values[seen, column], weights=root[seen] ** 2)
        slopes = np.linalg.lstsq(
            design[seen] * root[seen, None], (values[seen, column] - level) * root[seen]
        )[0]
        filled[~seen, column] = level + design[~seen] @ slopes
    return filled


def em_fill(values: Floats, weights: Floats | None) -> tuple[Floats, Estimate]:
    """With under ten rows to a column, the plain estimate can predict worse than the mean."""
    table, width = Incomplete(values, weights), values.shape[1]
    thin = width > 5 and np.median(shared_counts(~np.isnan(values))) < 10 * width
    estimate = table.fit(width * thin)
    if thin:  # predictions come from the steadied model too
        variances = np.diag(np.diag(estimate.covariance))
        estimate = replace(
            estimate,
            covariance=(len(values) * estimate.covariance + width * variances) / (len(values) + width),
        )
    return np.where(np.isnan(values), table.completed(estimate), values), estimate


def ridge_for(values: Floats) -> float:
    """Plain EM turns erratic from about three rows to a column; this much costs nothing before that."""
    return float(values.shape[1] / 4)


def drawn_tables(
    values: Floats, weights: Floats | None, count: int, random: np.random.Generator, proper: bool
) -> Iterator[tuple[Floats, Estimate]]:
    """Completed tables from a normal model on symmetrised scales. If `proper`, each has its own estimate,
    from a Bayesian bootstrap; otherwise they share one, and come in opposite pairs to cancel their noise.
    """
    scales = Symmetriser(values)
    gaps, symmetric = np.isnan(values), scales.forward(values)
    table = Incomplete(symmetric, weights)
    estimate, noise = table.fit(ridge_for(values), 1e-4), np.zeros(0)
    for number in range(count):
        if proper:
            shares = random.exponential(size=len(values)) * (1.0 if weights is None else weights)
            estimate = Incomplete(symmetric, shares).fit(ridge_for(values), 1e-3)
        noise = random.standard_normal(values.shape) if proper or number % 2 == 0 else -noise
        yield np.where(gaps, scales.back(table.completed(estimate, noise)), values), estimate
