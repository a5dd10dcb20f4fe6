"""Estimates by domain from one completed table, with their variance as if every value had been reported.

Totals, means, proportions and ratios use Taylor linearisation, or the file's replicate weights if it has any.
Quantiles use Woodruff's method, the Gini index its influence function, and a caller's function replication.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from donorpool._util.arrays import Floats, Ints, offsets
from donorpool.errors import DataError, SettingsError, check_choice, quoted
from donorpool.inference.replicates import Deviations, ratio_variance, total_variance
from donorpool.inference.schemes import Cases, GivenWeights, Scheme

type CustomStatistic = Callable[[Floats, Floats], float]
"""A caller's own statistic, which takes one domain's values and weights."""
type Statistic = str | CustomStatistic

LINEAR = ("mean", "total", "proportion", "ratio")
"""The statistics that are a weighted total, or a ratio of two."""
BOOTSTRAP_REPLICATES = 1000
"""The number of bootstrap replicates for a caller's function, which the imputations share between them."""
FEWEST_REPLICATES = 50
"""Each imputation gets at least this many bootstrap replicates, however many imputations there are."""


def check_statistic(statistic: object) -> None:
    """Refuse anything but a function, a percentile such as "p90", or the name of a known statistic."""
    if not callable(statistic) and not re.fullmatch(r"p(?!0+$)\d\d?(\.\d+)?", str(statistic)):
        check_choice("The statistic", statistic, (*LINEAR, "median", "p90", "gini"))


@dataclass(frozen=True)
class LinearEstimate:
    """A weighted total, or a ratio of two, in each domain. A mean is a ratio whose denominator is a count.

    Attributes:
        cases: The records that enter the estimate.
        variables: Each case's value of the numerator and, unless this is a total, of the denominator.
        value: The estimate for each domain.
        denominator: The denominator's total for each domain, with NaN in place of zero. None for a total.
    """

    cases: Cases
    variables: Sequence[Floats]
    value: Floats
    denominator: Floats | None = None

    @classmethod
    def of(cls, statistic: str, cases: Cases, values: Floats) -> Self:
        """Estimate a `LINEAR` statistic. `values` has a row of the cases' values for each column."""
        numerator = cases.total(values[0])
        if statistic == "total":
            return cls(cases, [values[0]], numerator)
        divisor = values[1] if statistic == "ratio" else np.ones(len(cases.records))
        denominator = cases.total(divisor)
        denominator[denominator == 0] = np.nan
        return cls(cases, [values[0], divisor], numerator / denominator, denominator)

    def derivative(self, variable: int) -> Floats:
        """The estimate's derivative with respect to the total of its numerator (0) or denominator (1)."""
        if self.denominator is None:
            return np.ones(self.cases.domains)
        return (1 if variable == 0 else -self.value) / self.denominator

    def replication_variance(self, deviations: Sequence[Deviations]) -> Floats:
        """The variance by domain, given the replicates' deviations for each of the `variables`."""
        if self.denominator is None:
            return total_variance(deviations[0])
        return ratio_variance(deviations, self.value, self.denominator)

    def sampling_variance(self, scheme: Scheme | None) -> Floats:
        """The variance by domain if no value was imputed. A complete population (no scheme) has none."""
        if scheme is None:
            return np.zeros(self.cases.domains)
        if self.denominator is None or isinstance(scheme, GivenWeights):
            return self.replication_variance([scheme.deviations(self.cases, row) for row in self.variables])
        # The jackknife variance of the total of a ratio's residuals gives exactly the Taylor formula.
        residuals = self.variables[0] - self.value.take(self.cases.domain) * self.variables[1]
        return total_variance(scheme.deviations(self.cases, residuals)) / self.denominator**2


def complete_data_estimate(
    statistic: Statistic, cases: Cases, values: Floats, scheme: Scheme | None, turn: tuple[int, int] = (0, 1)
) -> tuple[Floats, Floats, Floats]:
    """By domain, a statistic, its sampling variance and degrees of freedom, if every value were reported.

    Args:
        statistic: The name of the statistic, or a function.
        cases: The records that enter the estimate.
        values: A row of every record's values for each column.
        scheme: The replication scheme, or None for a complete population, which has no sampling variance.
        turn: Which imputation this is, from 0, and how many there are. Each gets its own bootstrap.
    """
    values = values[:, cases.records]
    freedom = np.full(cases.domains, np.inf) if scheme is None else scheme.degrees_of_freedom(cases)
    if callable(statistic):
        return *_of_function(statistic, cases, values, scheme, turn), freedom
    if statistic in LINEAR:
        estimate = LinearEstimate.of(statistic, cases, values)
        return estimate.value, estimate.sampling_variance(scheme), freedom
    if statistic == "gini":
        return *_gini(cases, values[0], scheme), freedom
    share = 0.5 if statistic == "median" else float(statistic.removeprefix("p")) / 100
    return *_quantile(share, cases, values[0], scheme), freedom


def _sorted_by_domain(cases: Cases, values: Floats) -> Iterator[tuple[int, Ints]]:
    """Yield each domain that has cases, with the positions of its cases in ascending order of value."""
    order = np.lexsort((values, cases.domain))
    starts = offsets(np.bincount(cases.domain))
    for domain in np.flatnonzero(np.diff(starts)).tolist():
        yield domain, order[starts[domain] : starts[domain + 1]]


def _quantile(share: float, cases: Cases, values: Floats, scheme: Scheme | None) -> tuple[Floats, Floats]:
    """By domain, the least value at which the distribution function reaches `share`, and its variance.

    The variance is Woodruff's (1952). A 95% interval for the share of cases up to the quantile is mapped back
    to values through the distribution function, and its width is divided by twice Student's t.
    """
    distributions = {
        domain: (values[members], np.cumsum(cases.weights[members]))
        for domain, members in _sorted_by_domain(cases, values)
    }

    def quantiles(shares: Floats) -> Floats:
        result = np.full(cases.domains, np.nan)
        for domain, (ordered, cumulative) in distributions.items():
            if not np.isnan(shares[domain]):
                # The tolerance keeps rounding error from passing over a value that reaches the share exactly.
                position = np.searchsorted(cumulative, (shares[domain] - 1e-12) * cumulative[-1])
                result[domain] = ordered[min(position, len(ordered) - 1)]
        return result

    value = quantiles(np.full(cases.domains, share))
    if scheme is None:
        return value, np.zeros(cases.domains)
    at_or_below = values <= value[cases.domain]
    below = LinearEstimate.of("mean", cases, np.array([at_or_below], np.float64))
    critical = stdtrit(scheme.degrees_of_freedom(cases), 0.975)
    margin = critical * np.sqrt(below.sampling_variance(scheme))
    width = quantiles(below.value + margin) - quantiles(below.value - margin)
    return value, (width / (2 * critical)) ** 2


def _gini(cases: Cases, values: Floats, scheme: Scheme | None) -> tuple[Floats, Floats]:
    """The Gini index by domain, and its variance: `G = 2 * sum(w * y * rank) / (sum(w) * sum(w * y)) - 1`.

    A case's rank is the weight of the cases before it in order of value, plus half its own. The variance is
    that of the total of the index's influence function (Deville 1999; Langel and Tillé 2013).
    """
    if (values < 0).any():
        raise DataError("The Gini index is for values of zero or more. Leave the others out with --among.")
    value = np.full(cases.domains, np.nan)
    influence = np.zeros(len(values))
    for domain, members in _sorted_by_domain(cases, values):
        ordered = values[members]
        weights = cases.weights[members]
        population = weights.sum()
        total = weights @ ordered
        if total > 0:
            amounts = weights * ordered
            ranks = np.cumsum(weights) - weights / 2
            total_above = total - np.cumsum(amounts) + amounts / 2
            value[domain] = 2 * amounts @ ranks / (population * total) - 1
            through_numerator = 2 * (ordered * ranks + total_above)
            through_denominator = (value[domain] + 1) * (total + ordered * population)
            influence[members] = (through_numerator - through_denominator) / (population * total)
    return value, LinearEstimate.of("total", cases, influence[None]).sampling_variance(scheme)


def _of_function(
    function: CustomStatistic, cases: Cases, values: Floats, scheme: Scheme | None, turn: tuple[int, int]
) -> tuple[Floats, Floats]:
    """A caller's own statistic in each domain, with the variance from calling it again on every replicate."""
    by_case = values[0] if len(values) == 1 else values.T
    domains = [(domain, members, by_case[members]) for domain, members in _sorted_by_domain(cases, values[0])]

    def evaluate(weights: Floats) -> Floats:
        result = np.full(cases.domains, np.nan)
        for domain, members, domain_values in domains:
            if (present := weights[members] != 0).any():
                result[domain] = _call(function, domain_values[present], weights[members][present])
        return result

    value = evaluate(cases.weights)
    variance = np.zeros(cases.domains)
    if scheme is None:
        return value, variance
    imputation, imputations = turn
    defined = []
    for factor, multipliers in scheme.replicates(
        max(BOOTSTRAP_REPLICATES // imputations, FEWEST_REPLICATES), imputation
    ):
        squares = (evaluate(cases.weights * multipliers[cases.records]) - value) ** 2
        variance += factor * np.nan_to_num(squares)
        defined.append(~np.isnan(squares))
    # A small domain is absent from some replicates. The others stand in for those, if they are at least half.
    share_defined = np.mean(defined, axis=0)
    return value, variance / np.where(share_defined >= 0.5, share_defined, np.nan)


def _call(function: CustomStatistic, values: Floats, weights: Floats) -> float:
    """Call a caller's statistic, and explain the mistake if it has the wrong arguments or result."""
    try:
        result = function(values, weights)
    except TypeError as error:
        raise SettingsError(f"The function fails ({error}). It must take values, then weights.") from error
    if np.ndim(result) or not isinstance(np.asarray(result).item(), int | float):
        raise SettingsError(f"The function returned {quoted(result)}. Have it return one number.")
    return result
