"""Rubin's rules, and intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, stdtrit

from donorpool._util.arrays import Floats


@dataclass(frozen=True)
class Inference:
    """`naive` is the variance if imputed values were reported ones."""

    value: Floats
    variance: Floats
    naive: Floats
    freedom: Floats

    def columns(self, level: float, *, is_share: bool = False) -> dict[str, Floats]:
        """A share's interval is taken on the logit scale, so that it stays between 0 and 1."""
        error = np.sqrt(self.variance)
        reach = np.where(error == 0, 0, stdtrit(self.freedom, (1 + level) / 2) * error)
        low, high = self.value - reach, self.value + reach
        with np.errstate(divide="ignore", invalid="ignore"):
            if is_share:
                step = np.where(reach == 0, 0, reach / (self.value * (1 - self.value)))
                low, high = (expit(logit(self.value) + sign * step) for sign in (-1, 1))
            due = np.where(self.variance == 0, 0, np.maximum(1 - self.naive / self.variance, 0))
        interval = {"estimate": self.value, "se": error, "low": low, "high": high, "df": self.freedom}
        return interval | {"naive_se": np.sqrt(self.naive), "nonresponse_share": due}


def combined(values: Floats, variances: Floats, freedom: Floats) -> Inference:
    """From a row for each imputation. The complete data's `freedom` enters as in Barnard and Rubin."""
    count, within = len(values), variances.mean(axis=0)
    between = (1 + 1 / count) * (values - values[0]).var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.where(between > 0, between / (within + between), 0)
        observed = np.where(np.isinf(freedom), 0, (freedom + 3) / ((freedom + 1) * freedom * (1 - share)))
        inverse = share**2 / (count - 1) + np.where(share == 1, 0, observed)
        return Inference(values[0] + (values - values[0]).mean(axis=0), within + between, within, 1 / inverse)
