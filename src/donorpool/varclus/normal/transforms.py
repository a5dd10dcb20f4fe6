"""Powers that make skewed columns fit a normal model, and the way back."""

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.varclus.normal.moments import pairwise_products, shared_counts

POWERS = (1.0, 0.5, 0.25, 0.0)
SKEWED = 0.6
FEW_VALUES = 12
MOST_TIED = 0.15  # no power spreads out a heap at one value, such as zero
SAMPLE = 2000
STRAIGHTER = 0.4  # on the scale of Fisher's z
HEADROOM = 4  # standard deviations by which a draw may pass the largest observed value


class Symmetriser:
    """A Box-Cox power for each column that is many-valued and skewed to the right."""

    def __init__(self, values: Floats) -> None:
        self.powers: dict[int, tuple[float, float]] = {}
        sample = values[:: max(len(values) // SAMPLE, 1)]
        limit = np.maximum(SKEWED, 3 * np.sqrt(6 / np.maximum((~np.isnan(sample)).sum(axis=0), 1)))
        for index in np.flatnonzero(_skewness(sample) > limit).tolist():
            column = values[~np.isnan(values[:, index]), index]
            ties = np.unique(column, return_counts=True)[1]
            smooth = len(ties) > FEW_VALUES and ties.max() < MOST_TIED * len(column)
            if smooth and (found := _most_symmetric(column))[0] != 1:
                self.powers[index] = found
        # A relation that is plainly straighter as it stands, such as gross and net pay, must not be bent.
        while self.powers:
            gain = _strengths(sample) - _strengths(self.forward(sample))
            bent = [index for index in self.powers if gain[index].max() > STRAIGHTER]
            if not bent:
                break
            self.powers = {index: found for index, found in self.powers.items() if index not in bent}
        known = {
            index: _power(values[:, index] + shift, power) for index, (power, shift) in self.powers.items()
        }
        self._highest = {index: np.nanmax(own) + HEADROOM * np.nanstd(own) for index, own in known.items()}

    def forward(self, values: Floats) -> Floats:
        symmetric = values.copy()
        for index, (power, shift) in self.powers.items():
            symmetric[:, index] = _power(values[:, index] + shift, power)
        return symmetric

    def back(self, symmetric: Floats) -> Floats:
        for index, (power, shift) in self.powers.items():
            column = np.minimum(symmetric[:, index], self._highest[index])
            column = np.maximum(column, 0) ** (1 / power) if power else np.exp(column)
            symmetric[:, index] = column - shift
        return symmetric


def _most_symmetric(column: Floats) -> tuple[float, float]:
    """A power and a shift. Zero is the origin if that serves; otherwise one just under the least value."""
    low, best = float(column.min()), (np.inf, 1.0, 0.0)
    for shift in [0.0] * (low > 0) + [float(np.quantile(column[column > low], 0.01)) - 2 * low]:
        skews = np.abs(_skewness(np.column_stack([_power(column + shift, power) for power in POWERS])))
        best = min(best, (float(skews.min()), POWERS[int(skews.argmin())], shift))
        if best[0] < SKEWED / 2:
            break
    return best[1], best[2]


def _strengths(values: Floats) -> Floats:
    """Fisher's z of each pair's absolute correlation, where enough rows show it."""
    counts = shared_counts(~np.isnan(values))
    products, squares = pairwise_products(values, None, True, counts)
    lengths = np.sqrt(squares * squares.T)
    correlations = np.abs(products) / np.where((lengths > 0) & (counts >= 30), lengths, np.inf)
    return np.arctanh(np.minimum(correlations, 1 - 1e-9))


def _power(values: Floats, power: float) -> Floats:
    return values**power if power else np.log(values)


def _skewness(values: Floats) -> Floats:
    seen = ~np.isnan(values)
    count = np.maximum(seen.sum(axis=0), 1)
    deviations = np.where(seen, values - np.nansum(values, axis=0) / count, 0)
    squares = deviations * deviations
    variance = squares.sum(axis=0) / count
    return (squares * deviations).sum(axis=0) / count / np.where(variance > 0, variance, 1) ** 1.5
