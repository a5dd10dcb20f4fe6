"""A test for the bias of imputed values within a domain, based on the domain's own respondents.

If a domain's respondents lie above the means of their donor pools, its recipients probably do too, and the
values imputed to them are too low. This happens when the domain predicts the target but the imputation
classes ignore it.
"""

import numpy as np
from scipy.special import stdtrit

from donorpool._util.arrays import Bools, Floats, Ints, group_sum

FALSE_ALARM_RATE = 0.02
"""The chance that any domain in a table is called biased when none is. Bonferroni's correction divides it."""
MATERIAL_BIAS = 0.25
"""A bias of less than this many standard errors is too small to deserve a note."""
SMALL_DOMAIN = 30
"""A domain with fewer respondents than this cannot be trusted to estimate its own variance."""


def leave_one_out_residuals(values: Floats, weights: Floats, pool: Ints) -> Floats:
    """Each respondent's value minus the weighted mean of the others in its pool, or 0 if it is alone."""
    others_weight = group_sum(pool, weights)[pool] - weights
    others_total = group_sum(pool, weights * values)[pool] - weights * values
    residual = values - others_total / np.maximum(others_weight, 1e-300)
    # The two tolerances keep rounding error from passing for another respondent, or for a bias.
    is_real = (others_weight > 1e-9 * weights) & (abs(residual) > 1e-10 * abs(values))
    return np.where(is_real, residual, 0)


def bias_by_domain(residual: Floats, weights: Floats, domain: Ints, domains: int) -> tuple[Floats, Bools]:
    """By domain, the likely bias of one imputed value, and whether a two-sided t test finds it significant.

    The bias is the negative of the weighted mean of the respondents' residuals.
    """
    domain_weight = group_sum(domain, weights, domains)
    count = group_sum(domain, None, domains)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = group_sum(domain, weights * residual, domains) / domain_weight
        deviations = weights * (residual - mean[domain])
        variance = group_sum(domain, deviations**2, domains) * count / (count - 1)
        # A few values from a skewed distribution often look too alike, so a small domain's variance is raised
        # to what the residuals of all domains together imply.
        pooled = group_sum(domain, weights**2, domains) * (weights @ residual**2) / weights.sum()
        variance = np.where(count < SMALL_DOMAIN, np.maximum(variance, pooled), variance)
        error = np.sqrt(variance) / domain_weight
    critical = stdtrit(count - 1, 1 - FALSE_ALARM_RATE / (2 * domains))
    return -mean, abs(mean) > critical * error
