"""Rubin's rules for combining several imputations, and the confidence interval of any estimate."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import expit, logit, stdtrit

from donorpool._util.arrays import Floats
from donorpool.errors import SettingsError, quoted

# A standard error under this share of its estimate is only rounding error, and counts as zero.
ROUNDING_ERROR = 1e-12


def check_level(level: float) -> None:
    """Refuse a confidence level that is not a number between 0 and 1."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise SettingsError(f"The level is {quoted(level)}. Give one between 0 and 1, such as 0.95.")


@dataclass(frozen=True)
class Inference:
    """Estimates and their variances, with an entry for each domain or each term of a model.

    Attributes:
        value: The estimate.
        variance: Its variance, including that due to nonresponse and imputation.
        naive: The variance that results from treating imputed values as if they had been reported.
        freedom: The degrees of freedom of `variance`.
    """

    value: Floats
    variance: Floats
    naive: Floats
    freedom: Floats

    def columns(self, level: float, *, is_share: bool = False) -> dict[str, Floats]:
        """The numeric columns of a table of estimates, with Student's interval at the confidence `level`.

        The interval of a proportion (`is_share`) is taken on the logit scale, to keep it between 0 and 1.
        """
        error = np.sqrt(self.variance)
        margin = np.where(error == 0, 0, stdtrit(self.freedom, (1 + level) / 2) * error)
        with np.errstate(divide="ignore", invalid="ignore"):
            if is_share:
                logit_margin = np.where(margin == 0, 0, margin / (self.value * (1 - self.value)))
                low = expit(logit(self.value) - logit_margin)
                high = expit(logit(self.value) + logit_margin)
            else:
                low = self.value - margin
                high = self.value + margin
            nonresponse_share = np.where(self.variance == 0, 0, np.maximum(1 - self.naive / self.variance, 0))
        interval = {"estimate": self.value, "se": error, "low": low, "high": high, "df": self.freedom}
        return interval | {"naive_se": np.sqrt(self.naive), "nonresponse_share": nonresponse_share}


def rubins_rules(values: Floats, variances: Floats, freedom: Floats) -> Inference:
    """Combine estimates by Rubin's rules. `values` and `variances` have a row for each of `m` imputations.

    The estimate is the mean of the `values`. With `W` the mean of the `variances` and `B` the sample variance
    of the `values`, its variance is `T = W + (1 + 1/m) B` (Rubin 1987, "Multiple Imputation for Nonresponse
    in Surveys"). With `s = (1 + 1/m) B / T`, and `v` the degrees of `freedom` that complete data would have,
    the degrees of freedom are those of Barnard and Rubin (1999):

        1 / df = s ** 2 / (m - 1) + (v + 3) / ((v + 1) * v * (1 - s))

    The second term is left out if `v` is infinite or `W` is negligible beside `B`, since it would
    then take the degrees of freedom to zero.
    """
    count = len(values)
    # Measuring from the first imputation makes the variance of identical estimates exactly zero.
    differences = values - values[0]
    within = variances.mean(axis=0)
    between = (1 + 1 / count) * differences.var(axis=0, ddof=1)
    noise = ROUNDING_ERROR * np.abs(values[0])
    within[np.sqrt(within) <= noise] = 0
    between[np.sqrt(between) <= noise] = 0
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.where(between > 0, between / (within + between), 0)
        small_sample = (freedom + 3) / ((freedom + 1) * freedom * (1 - share))
        is_left_out = np.isinf(freedom) | (share >= 1 - ROUNDING_ERROR)
        inverse = share**2 / (count - 1) + np.where(is_left_out, 0, small_sample)
        return Inference(values[0] + differences.mean(axis=0), within + between, within, 1 / inverse)
