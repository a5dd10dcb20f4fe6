"""The EM algorithm (Dempster, Laird and Rubin, 1977) for the mean and covariance of incomplete data."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats
from donorpool._util.progress import announce
from donorpool.varclus.normal.moments import centred
from donorpool.varclus.normal.patterns import pattern_batches

# This is added to standardised variances, so that a singular covariance matrix can still be inverted.
VARIANCE_FLOOR = 1e-9
# A table of up to this many cells gets a tight default tolerance, because its iterations cost so little.
SMALL_TABLE = 100_000
# By default EM stops after this many multiplications, but is allowed between 30 and 1,000 iterations.
MOST_MULTIPLICATIONS = 2e11
# An iteration of more multiplications than this takes long enough to deserve a progress message.
SLOW_ITERATION = 1e8
# Anderson acceleration combines the latest iterate with at most this many earlier ones.
ANDERSON_DEPTH = 8


@dataclass(frozen=True)
class NormalEstimate:
    """The mean and covariance at which EM stopped, in the data's own units."""

    mean: Floats
    covariance: Floats
    iterations: int
    converged: bool


class IncompleteTable:
    """A standardised working copy of a table with gaps, on which EM runs.

    Every public method overwrites the copy's gaps with their conditional means under the latest parameters.
    """

    def __init__(self, values: Floats, weights: Floats | None = None) -> None:
        values = np.ascontiguousarray(values)
        self._observed = ~np.isnan(values)
        self._weighted = weights is not None
        self._weights = np.ones(len(values)) if weights is None else weights / weights.mean()
        self._table, self._origin = centred(values, self._observed, weights)
        products = self._cross_products()
        totals = self._weights @ self._observed if self._weighted else self._observed.sum(axis=0)
        self._scale = np.sqrt(np.diag(products) / totals)
        self._scale[self._scale == 0] = 1.0
        self._table /= self._scale
        self._start = products / np.outer(self._scale, self._scale) / np.sqrt(np.outer(totals, totals))
        self._batches = list(pattern_batches(~self._observed))
        self._pattern_weights = [np.bincount(b.pattern, self._weights[b.rows]) for b in self._batches]

    def fit(
        self, ridge: float = 0.0, tolerance: float | None = None, max_iterations: int | None = None
    ) -> NormalEstimate:
        """Run EM until no standardised parameter changes by more than `tolerance`.

        `ridge` is a prior worth that many rows of uncorrelated data. It shrinks the covariance that the
        E step uses, but not the one that is returned. Anderson acceleration (Anderson, 1965) speeds up the
        iterations, and restarts whenever the change grows.
        """
        rows, width = self._table.shape
        inversions = sum(batch.columns.size * len(batch.columns) ** 2 for batch in self._batches)
        multiplications = inversions + self._table.size * width / 20
        tolerance = tolerance or (1e-10 if self._table.size <= SMALL_TABLE else 1e-4)
        max_iterations = max_iterations or int(np.clip(MOST_MULTIPLICATIONS / multiplications, 30, 1000))
        # The parameters travel as one matrix, with the mean in its first row and the covariance below.
        parameters = np.vstack([np.zeros(width), self._start])
        change = np.inf
        history: list[tuple[Floats, Floats]] = []
        for iteration in range(1, max_iterations + 1):
            if multiplications > SLOW_ITERATION:
                announce(f"EM, iteration {iteration}")
            shrunk = (rows * parameters[1:] + ridge * np.eye(width)) / (rows + ridge)
            mean, covariance = self._iterate(parameters[0], shrunk)
            iterate = np.vstack([mean, covariance])
            step = (iterate - parameters).ravel()
            previous_change = change
            change = float(np.abs(step).max()) if self._batches else 0.0
            if not change > tolerance:
                break
            history = [] if change > previous_change else history[-ANDERSON_DEPTH:]
            history.append((iterate, step))
            parameters = _accelerate(history)
        covariance = covariance * np.outer(self._scale, self._scale)
        return NormalEstimate(self._origin + self._scale * mean, covariance, iteration, change <= tolerance)

    def log_likelihood(self, estimate: NormalEstimate) -> float:
        """The log-likelihood of the observed values, with the weights scaled to average one."""
        mean, precision = self._standardise(estimate)
        self._e_step(mean, precision)
        deviations = self._table - mean
        products = (deviations.T * self._weights) @ deviations
        deviance = (products * precision).sum() - len(deviations) * np.linalg.slogdet(precision)[1]
        for batch, weights in zip(self._batches, self._pattern_weights, strict=True):
            deviance += weights @ np.linalg.slogdet(batch.blocks(precision).transpose(2, 0, 1))[1]
        deviance += self._weights @ self._observed @ np.log(2 * np.pi * self._scale**2)
        return float(-deviance / 2)

    def completed(self, estimate: NormalEstimate, noise: Floats | None = None) -> Floats:
        """The table in its own units, with conditional means in the gaps.

        Given standard normal `noise` of the table's shape, the gaps get draws from their conditional
        distribution instead.
        """
        mean, precision = self._standardise(estimate)
        self._e_step(mean, precision)
        table = self._table.copy()
        if noise is not None:
            for batch in self._batches:
                covariances = batch.conditional_covariances(precision).transpose(2, 0, 1)
                roots = np.asarray(np.linalg.cholesky(covariances).transpose(1, 2, 0), np.float64)
                table.ravel()[batch.cells] += batch.multiply(roots, noise.take(batch.cells))
        return table * self._scale + self._origin

    def _standardise(self, estimate: NormalEstimate) -> tuple[Floats, Floats]:
        """The estimate's mean and precision matrix, in the units of the standardised table."""
        covariance = estimate.covariance / np.outer(self._scale, self._scale)
        return (estimate.mean - self._origin) / self._scale, _precision(covariance)

    def _cross_products(self) -> Floats:
        weighted: Floats = self._table.T * self._weights if self._weighted else self._table.T
        products: Floats = weighted @ self._table
        return products

    def _e_step(self, mean: Floats, precision: Floats) -> Floats:
        """Put conditional means in the gaps, and return the weighted sum of the conditional covariances."""
        width = len(mean)
        # The normal log-density is quadratic, so one Newton step takes a row's gaps to their conditional
        # means from any values that they hold. Its gradient is the precision times the row less the mean.
        row_terms = self._table @ precision
        mean_term = precision @ mean
        total = np.zeros(width * width)
        for batch, weights in zip(self._batches, self._pattern_weights, strict=True):
            covariances = batch.conditional_covariances(precision)
            gradient = row_terms.take(batch.cells) - mean_term.take(batch.columns).take(batch.pattern, axis=1)
            self._table.ravel()[batch.cells] -= batch.multiply(covariances, gradient)
            np.add.at(total, batch.block_positions(width).ravel(), (covariances * weights).ravel())
        return total.reshape(width, width)

    def _iterate(self, mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """The mean and covariance after one E step and one M step."""
        conditional = self._e_step(mean, _precision(covariance)) if self._batches else 0.0
        mean = self._weights @ self._table / len(self._table)
        covariance = (self._cross_products() + conditional) / len(self._table) - np.outer(mean, mean)
        return mean, (covariance + covariance.T) / 2


def _precision(covariance: Floats) -> Floats:
    return np.asarray(np.linalg.inv(covariance + VARIANCE_FLOOR * np.eye(len(covariance))), np.float64)


def _accelerate(history: list[tuple[Floats, Floats]]) -> Floats:
    """Anderson's extrapolation from recent EM iterates, each paired with the step that led to it.

    The result is the combination of iterates whose combined step is shortest. If that would shrink the
    covariance by half or more in some direction, the latest iterate is returned unchanged.
    """
    iterates, steps = zip(*history, strict=True)
    latest: Floats = iterates[-1]
    if len(steps) < 2:
        return latest
    differences = np.diff(steps, axis=0)
    coefficients = np.linalg.lstsq(differences @ differences.T, differences @ steps[-1], rcond=1e-12)[0]
    extrapolated = latest - np.tensordot(coefficients, np.diff(iterates, axis=0), 1)
    try:
        np.linalg.cholesky(extrapolated[1:] - latest[1:] / 2)
    except np.linalg.LinAlgError:
        return latest
    return extrapolated
