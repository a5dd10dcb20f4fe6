"""Power transformations (Box and Cox, 1964) that bring skewed columns closer to a normal distribution."""

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.varclus.normal.moments import pair_counts, pairwise_products

# These are the candidate powers, of which zero stands for the logarithm.
POWERS = (1.0, 0.5, 0.25, 0.0)
# A column is transformed only if its skewness exceeds both this and three standard errors.
SKEWNESS_LIMIT = 0.6
# A column with this many distinct values or fewer is probably a rating scale, and is not transformed.
MOST_SCALE_POINTS = 12
# A column is not transformed if this share of it ties at one value, since no power can spread a tie.
MOST_TIED = 0.15
# Skewness and correlations are judged on about this many rows, to save time.
SAMPLE_ROWS = 2000
# A column is not transformed if that would lower Fisher's z of one of its correlations by more than this.
MOST_CORRELATION_LOST = 0.4
# A draw may exceed the largest observed value by this many standard deviations on the transformed scale.
HEADROOM = 4


class BoxCox:
    """A power transformation for each column of a matrix that is continuous and skewed to the right.

    Attributes:
        powers: For the index of each transformed column, its power and the shift that is added beforehand.
    """

    def __init__(self, values: Floats) -> None:
        self.powers: dict[int, tuple[float, float]] = {}
        sample = values[:: max(len(values) // SAMPLE_ROWS, 1)]
        standard_errors = np.sqrt(6 / np.maximum((~np.isnan(sample)).sum(axis=0), 1))
        skewed = _skewness(sample) > np.maximum(SKEWNESS_LIMIT, 3 * standard_errors)
        for index in np.flatnonzero(skewed).tolist():
            column = values[~np.isnan(values[:, index]), index]
            ties = np.unique(column, return_counts=True)[1]
            if len(ties) > MOST_SCALE_POINTS and ties.max() < MOST_TIED * len(column):
                power, shift = _most_symmetric(column)
                if power != 1:
                    self.powers[index] = power, shift
        # A relation that is more linear untransformed, as that of gross and net pay is, must stay linear.
        while self.powers:
            lost = _fisher_z(sample) - _fisher_z(self.transform(sample))
            harmful = [index for index in self.powers if lost[index].max() > MOST_CORRELATION_LOST]
            if not harmful:
                break
            for index in harmful:
                del self.powers[index]
        self._ceilings: dict[int, float] = {}
        for index, (power, shift) in self.powers.items():
            column = _power(values[:, index] + shift, power)
            self._ceilings[index] = np.nanmax(column) + HEADROOM * np.nanstd(column)

    def transform(self, values: Floats) -> Floats:
        transformed = values.copy()
        for index, (power, shift) in self.powers.items():
            transformed[:, index] = _power(values[:, index] + shift, power)
        return transformed

    def invert(self, transformed: Floats) -> Floats:
        """Return a matrix to the original scale, in place, capping values far above those observed."""
        for index, (power, shift) in self.powers.items():
            column = np.minimum(transformed[:, index], self._ceilings[index])
            column = np.maximum(column, 0) ** (1 / power) if power else np.exp(column)
            transformed[:, index] = column - shift
        return transformed


def _most_symmetric(column: Floats) -> tuple[float, float]:
    """The power and shift that leave a column least skewed.

    A positive column is not shifted if a power alone makes it nearly symmetric. The only other shift tried
    puts the least value just above zero.
    """
    least = float(column.min())
    small_shift = float(np.quantile(column[column > least], 0.01)) - 2 * least
    best = (np.inf, 1.0, 0.0)
    shifts = [0.0, small_shift] if least > 0 else [small_shift]
    for shift in shifts:
        candidates = np.column_stack([_power(column + shift, power) for power in POWERS])
        skewness = np.abs(_skewness(candidates))
        best = min(best, (float(skewness.min()), POWERS[int(skewness.argmin())], shift))
        if best[0] < SKEWNESS_LIMIT / 2:
            break
    return best[1:]


def _fisher_z(values: Floats) -> Floats:
    """Fisher's z of each pair's absolute correlation, or zero if under 30 rows report both columns."""
    counts = pair_counts(~np.isnan(values))
    products, squares = pairwise_products(values, None, counts, centre=True)
    norms = np.sqrt(squares * squares.T)
    correlations = np.abs(products) / np.where((norms > 0) & (counts >= 30), norms, np.inf)
    return np.arctanh(np.minimum(correlations, 1 - 1e-9))


def _power(values: Floats, power: float) -> Floats:
    return values**power if power else np.log(values)


def _skewness(values: Floats) -> Floats:
    observed = ~np.isnan(values)
    count = np.maximum(observed.sum(axis=0), 1)
    deviations = np.where(observed, values - np.nansum(values, axis=0) / count, 0)
    squares = deviations * deviations
    variance = squares.sum(axis=0) / count
    third_moment: Floats = (squares * deviations).sum(axis=0) / count
    cubed_sd: Floats = np.where(variance > 0, variance, 1) ** 1.5
    return third_moment / cubed_sd
