"""Powers that make skewed columns fit a normal model, and the way back."""

import numpy as np

from donorpool.arrays import Floats

POWERS = (1.0, 0.5, 0.25, 0.0)
SKEWED = 0.6
FEW_VALUES = 12
SAMPLE = 2000
HEADROOM = 4  # standard deviations by which a draw may pass the largest observed value


class Symmetriser:
    """A Box-Cox power for each column that is non-negative, many-valued and skewed to the right."""

    def __init__(self, values: Floats) -> None:
        self._values = values
        self.powers: dict[int, tuple[float, float]] = {}
        sample = values[:: max(len(values) // SAMPLE, 1)]
        limit = np.maximum(SKEWED, 3 * np.sqrt(6 / np.maximum((~np.isnan(sample)).sum(axis=0), 1)))
        for index in np.flatnonzero(_skewness(sample) > limit).tolist():
            column = values[~np.isnan(values[:, index]), index]
            if column.min() >= 0 and len(np.unique(column)) > FEW_VALUES:
                shift = 0.0 if column.min() > 0 else float(np.quantile(column[column > 0], 0.05))
                skews = _skewness(np.column_stack([_power(column + shift, power) for power in POWERS]))
                if best := int(np.abs(skews).argmin()):
                    self.powers[index] = POWERS[best], shift

    def forward(self, values: Floats) -> Floats:
        symmetric = values.copy()
        for index, (power, shift) in self.powers.items():
            symmetric[:, index] = _power(values[:, index] + shift, power)
        return symmetric

    def back(self, symmetric: Floats) -> Floats:
        for index, (power, shift) in self.powers.items():
            known = _power(self._values[:, index] + shift, power)
            column = np.minimum(symmetric[:, index], np.nanmax(known) + HEADROOM * np.nanstd(known))
            column = np.maximum(column, 0) ** (1 / power) if power else np.exp(column)
            symmetric[:, index] = np.maximum(column - shift, 0)
        return symmetric


def _power(values: Floats, power: float) -> Floats:
    return values**power if power else np.log(values)


def _skewness(values: Floats) -> Floats:
    seen = ~np.isnan(values)
    count = np.maximum(seen.sum(axis=0), 1)
    deviations = np.where(seen, values - np.nansum(values, axis=0) / count, 0)
    squares = deviations * deviations
    variance = squares.sum(axis=0) / count
    return np.asarray((squares * deviations).sum(axis=0) / count / np.where(variance > 0, variance, 1) ** 1.5)
