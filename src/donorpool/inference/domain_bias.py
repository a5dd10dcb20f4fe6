"""Whether a domain's imputed values lean toward the rest of the file, judged by its own respondents."""

import numpy as np
from scipy.special import stdtrit

from donorpool._util.arrays import Floats, Ints, group_sum

FALSE_ALARMS = 0.02  # the chance of one in a whole table of sound domains
MATERIAL = 0.25  # standard errors


def residuals(values: Floats, weights: Floats, pool: Ints) -> Floats:
    """Each respondent's value less the mean of the others with whom it would be pooled."""
    others = group_sum(pool, weights)[pool] - weights
    rest = group_sum(pool, weights * values)[pool] - weights * values
    found = np.where(others > 1e-9 * weights, values - rest / np.maximum(others, 1e-300), 0)
    return np.where(abs(found) > 1e-10 * abs(values), found, 0)  # rounding error must not pass for bias


def lean(residual: Floats, weights: Floats, domain: Ints, domains: int) -> tuple[Floats, Floats]:
    """By domain, how much too high an imputed value is likely to be, and how far that is beyond chance."""
    mass, count = group_sum(domain, weights, domains), group_sum(domain, None, domains)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = group_sum(domain, weights * residual, domains) / mass
        own = group_sum(domain, (weights * (residual - mean[domain])) ** 2, domains) * count / (count - 1)
        # A few skewed values can look more alike than they are.
        usual = group_sum(domain, weights**2, domains) * (weights @ residual**2) / weights.sum()
        error = np.sqrt(np.where(count < 30, np.maximum(own, usual), own)) / mass
    return -mean, abs(mean) - stdtrit(count - 1, 1 - FALSE_ALARMS / (2 * domains)) * error
