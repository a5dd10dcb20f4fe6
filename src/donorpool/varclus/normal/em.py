"""The mean and covariance of incomplete normal data, by EM with the conditional-covariance term."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats
from donorpool._util.progress import announce
from donorpool.varclus.normal.moments import centred
from donorpool.varclus.normal.patterns import batches

FLOOR = 1e-9  # added to standardised variances, so that a singular covariance can still be inverted
SMALL_TABLE = 100_000  # cells, up to which it costs nothing to converge to rounding error
MOST_ITERATIONS = 1000
MEMORY = 8


@dataclass(frozen=True)
class Estimate:
    mean: Floats
    covariance: Floats
    iterations: int
    converged: bool


class Incomplete:
    """A table, standardised, whose gaps hold their conditional means under the latest parameters."""

    def __init__(self, values: Floats, weights: Floats | None = None) -> None:
        values = np.ascontiguousarray(values)
        self._seen = ~np.isnan(values)
        self._weighted = weights is not None
        self._weights = np.ones(len(values)) if weights is None else weights / weights.mean()
        self._table, self._origin = centred(values, self._seen, weights)
        self._first = self._products()
        observed = self._weights @ self._seen if self._weighted else self._seen.sum(axis=0)
        self._unit = np.sqrt(np.diag(self._first) / observed)
        self._unit[self._unit == 0] = 1.0
        self._table /= self._unit
        self._first = self._first / np.outer(self._unit, self._unit) / np.sqrt(np.outer(observed, observed))
        self._batches = list(batches(self._seen))
        self._pattern_mass = [
            np.bincount(batch.pattern, self._weights[batch.rows]) for batch in self._batches
        ]

    @property
    def work(self) -> float:
        """About the multiplications in one iteration."""
        inverses = sum(batch.columns.size * len(batch.columns) ** 2 for batch in self._batches)
        return float(inverses + self._table.size * self._table.shape[1] / 20)

    def fit(self, ridge: float = 0.0, tolerance: float | None = None, most: int | None = None) -> Estimate:
        """`ridge` rows' worth of independence steadies the model of the E step, but not what is returned.

        Iterations are extrapolated by Anderson's method, and start afresh if that leads astray.
        """
        rows, width = self._table.shape
        tolerance = tolerance or (1e-10 if self._table.size <= SMALL_TABLE else 1e-4)
        most = most or int(np.clip(2e11 / self.work, 30, MOST_ITERATIONS))
        state, change, done = np.vstack([np.zeros(width), self._first]), np.inf, 0
        images: list[Floats] = []
        steps: list[Floats] = []
        while change > tolerance and done < most:
            done += 1
            if self.work > 1e8:
                announce(f"EM, iteration {done}")
            mean, covariance = self._expected(
                state[0], (rows * state[1:] + ridge * np.eye(width)) / (rows + ridge)
            )
            image = np.vstack([mean, covariance])
            step, before = (image - state).ravel(), change
            change = float(np.abs(step).max()) if self._batches else 0.0
            images, steps = ([], []) if change > before else (images[-MEMORY:], steps[-MEMORY:])
            images.append(image)
            steps.append(step)
            state = _extrapolated(images, steps)
        scale = np.outer(self._unit, self._unit)
        return Estimate(self._origin + self._unit * mean, covariance * scale, done, change <= tolerance)

    def log_likelihood(self, estimate: Estimate) -> float:
        """Of the observed values, with weights scaled to average one."""
        mean, precision = self._standardised(estimate)
        self._condition(mean, precision)
        deviations, observed = self._table - mean, self._weights @ self._seen
        total = ((deviations.T * self._weights) @ deviations * precision).sum()
        total -= len(deviations) * np.linalg.slogdet(precision)[1]
        for batch, mass in zip(self._batches, self._pattern_mass, strict=True):
            total += mass @ np.linalg.slogdet(precision.take(batch.pairs(len(mean))).transpose(2, 0, 1))[1]
        return float(-(total + observed @ np.log(2 * np.pi * self._unit**2)) / 2)

    def completed(self, estimate: Estimate, noise: Floats | None = None) -> Floats:
        """The table with conditional means in its gaps or, given a table of standard normal noise, draws."""
        mean, precision = self._standardised(estimate)
        self._condition(mean, precision)
        table = self._table.copy()
        for batch in self._batches if noise is not None else ():
            assert noise is not None
            roots = np.linalg.cholesky(batch.covariances(precision).transpose(2, 0, 1)).transpose(1, 2, 0)
            table.ravel()[batch.places] += batch.applied(
                np.asarray(roots, np.float64), noise.take(batch.places)
            )
        return table * self._unit + self._origin

    def _standardised(self, estimate: Estimate) -> tuple[Floats, Floats]:
        covariance = estimate.covariance / np.outer(self._unit, self._unit)
        return (estimate.mean - self._origin) / self._unit, _precision(covariance)

    def _products(self) -> Floats:
        return (self._table.T * self._weights if self._weighted else self._table.T) @ self._table

    def _condition(self, mean: Floats, precision: Floats) -> Floats:
        """Put conditional means in the gaps, and return the sum of the conditional covariances."""
        width, flat = len(mean), self._table.ravel()
        pull, extra = self._table @ precision, np.zeros(width * width)
        offset = precision @ mean
        for batch, mass in zip(self._batches, self._pattern_mass, strict=True):
            covariances = batch.covariances(precision)
            excess = pull.take(batch.places) - offset.take(batch.columns).take(batch.pattern, axis=1)
            flat[batch.places] -= batch.applied(covariances, excess)
            np.add.at(extra, batch.pairs(width).ravel(), (covariances * mass).ravel())
        return extra.reshape(width, width)

    def _expected(self, mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        extra = self._condition(mean, _precision(covariance)) if self._batches else 0.0
        mean = self._weights @ self._table / len(self._table)
        covariance = (self._products() + extra) / len(self._table) - np.outer(mean, mean)
        return mean, (covariance + covariance.T) / 2


def _precision(covariance: Floats) -> Floats:
    return np.asarray(np.linalg.inv(covariance + FLOOR * np.eye(len(covariance))), np.float64)


def _extrapolated(images: list[Floats], steps: list[Floats]) -> Floats:
    """The mix of recent iterates whose step would be least, if its covariance is still positive definite."""
    if len(steps) < 2:
        return images[-1]
    differences = np.diff(steps, axis=0)
    shares = np.linalg.lstsq(differences @ differences.T, differences @ steps[-1], rcond=1e-12)[0]
    state = images[-1] - np.tensordot(shares, np.diff(images, axis=0), 1)
    try:
        np.linalg.cholesky(state[1:] - images[-1][1:] / 2)
    except np.linalg.LinAlgError:
        return images[-1]
    return state
