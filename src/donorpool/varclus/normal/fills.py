"""Filling a matrix's gaps: by regression, by EM's conditional means, or by draws from the normal model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.varclus.normal.em import IncompleteTable, NormalEstimate
from donorpool.varclus.normal.moments import pair_counts, row_weights
from donorpool.varclus.normal.transforms import BoxCox


def ols_fill(values: Floats, weights: Floats | None) -> Floats:
    """Fill each incomplete column with the predictions of its regression on all the complete columns."""
    gaps = np.isnan(values)
    complete = values[:, ~gaps.any(axis=0)]
    spread = complete.std(axis=0)
    predictors = (complete - complete.mean(axis=0)) / np.where(spread > 0, spread, 1)
    design = np.column_stack([np.ones(len(values)), predictors])
    root_weights = np.sqrt(row_weights(values, weights))
    filled = values.copy()
    for column in np.flatnonzero(gaps.any(axis=0)):
        observed = ~gaps[:, column]
        mean = np.average(values[observed, column], weights=root_weights[observed] ** 2)
        response = (values[observed, column] - mean) * root_weights[observed]
        slopes = np.linalg.lstsq(design[observed] * root_weights[observed, None], response)[0]
        filled[~observed, column] = mean + design[~observed] @ slopes
    return filled


def em_fill(values: Floats, weights: Floats | None) -> tuple[Floats, NormalEstimate]:
    """Fill the gaps with conditional means under a normal model, and return the model's estimate too.

    With under ten rows for each column, the maximum-likelihood estimate can predict worse than the column
    means do, so its covariances are then shrunk toward zero.
    """
    rows, width = values.shape
    gaps = np.isnan(values)
    table = IncompleteTable(values, weights)
    if width > 5 and np.median(pair_counts(~gaps)) < 10 * width:
        estimate = table.fit(ridge=width)
        variances = np.diag(np.diag(estimate.covariance))
        shrunk = (rows * estimate.covariance + width * variances) / (rows + width)
        estimate = replace(estimate, covariance=shrunk)
    else:
        estimate = table.fit()
    return np.where(gaps, table.completed(estimate), values), estimate


def default_ridge(values: Floats) -> float:
    """The ridge prior for EM when it estimates similarities, which is a quarter of a row for each column.

    Without it, EM turns erratic at about three rows for each column. With more rows it has little effect.
    """
    return float(values.shape[1] / 4)


def draw_imputations(
    values: Floats, weights: Floats | None, count: int, random: np.random.Generator, *, proper: bool
) -> Iterator[tuple[Floats, NormalEstimate]]:
    """Yield `count` tables completed by draws from a normal model, each with the estimate behind it.

    Skewed columns are modelled on a Box-Cox scale. For `proper` imputation, the model is refitted for each
    table under a Bayesian bootstrap (Rubin, 1981). Otherwise the tables share one estimate, and come in
    antithetic pairs so that their noise cancels in an average.
    """
    gaps = np.isnan(values)
    box_cox = BoxCox(values)
    transformed = box_cox.transform(values)
    table = IncompleteTable(transformed, weights)
    ridge = default_ridge(values)
    estimate = table.fit(ridge, tolerance=1e-4)
    noise = np.zeros(0)
    for number in range(count):
        if proper:
            bootstrap_weights = random.exponential(size=len(values)) * row_weights(values, weights)
            estimate = IncompleteTable(transformed, bootstrap_weights).fit(ridge, tolerance=1e-3)
        noise = random.standard_normal(values.shape) if proper or number % 2 == 0 else -noise
        yield np.where(gaps, box_cox.invert(table.completed(estimate, noise)), values), estimate
