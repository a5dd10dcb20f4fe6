"""Estimates by domain from one completed file, with their variance as if every value were reported."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from donorpool._util.arrays import Floats, Ints, offsets
from donorpool.errors import DataError, SettingsError, check_choice, quoted
from donorpool.inference.pairs import Pairs, pair_totals
from donorpool.inference.schemes import Cases, GivenWeights, Scheme

Function = Callable[[Any, Floats], float]
LINEAR = ("mean", "total", "proportion", "ratio")
REPLICATES, FEWEST_REPLICATES = 1000, 50  # in all, and for each imputation


@dataclass(frozen=True)
class Estimates:
    value: Floats
    variance: Floats


def check_statistic(statistic: object) -> None:
    if not callable(statistic) and not re.fullmatch(r"p(?!0+$)\d\d?(\.\d+)?", str(statistic)):
        check_choice("The statistic", statistic, (*LINEAR, "median", "p90", "gini"))


def paired(statistic: str, values: Floats) -> Pairs:
    """`values` has a row for each column. A mean is a ratio to a count."""
    return values[0] + 1j * (values[1] if statistic == "ratio" else 1)


def quotient(statistic: str, totals: Pairs) -> Floats:
    if statistic == "total":
        return totals.real
    return totals.real / np.where(totals.imag != 0, totals.imag, np.nan)


def estimates(
    statistic: str | Function,
    cases: Cases,
    values: Floats,
    scheme: Scheme | None,
    turn: tuple[int, int] = (0, 1),
) -> Estimates:
    """Without a scheme there is no sampling variance. `turn` is which imputation this is, of how many."""
    if callable(statistic):
        return _of_function(statistic, cases, values, scheme, turn)
    if statistic == "gini":
        return _gini(cases, values[0], scheme)
    if statistic not in LINEAR:
        return _quantile(
            0.5 if statistic == "median" else float(statistic[1:]) / 100, cases, values[0], scheme
        )
    pairs = paired(statistic, values)
    totals = pair_totals(cases.domain, cases.weights * pairs, cases.domains)
    if scheme is None:
        return Estimates(quotient(statistic, totals), np.zeros(cases.domains))
    linearised = not isinstance(scheme, GivenWeights)
    variance = scheme.deviations(cases, pairs).variance(
        totals, ratio=statistic != "total", linearised=linearised
    )
    return Estimates(quotient(statistic, totals), variance)


def _in_order(cases: Cases, values: Floats) -> Iterator[tuple[int, Ints]]:
    """Each domain that has cases, and those in order of value."""
    order, starts = np.lexsort((values, cases.domain)), offsets(np.bincount(cases.domain))
    for domain in np.flatnonzero(np.diff(starts)).tolist():
        yield domain, order[starts[domain] : starts[domain + 1]]


def _quantile(share: float, cases: Cases, values: Floats, scheme: Scheme | None) -> Estimates:
    """The least value that so great a share does not exceed, with Woodruff's standard error."""
    ordered = {d: (values[some], np.cumsum(cases.weights[some])) for d, some in _in_order(cases, values)}

    def at(shares: Floats) -> Floats:
        found = np.full(cases.domains, np.nan)
        for domain, (own, running) in ordered.items():
            if not np.isnan(shares[domain]):
                found[domain] = own[
                    min(np.searchsorted(running, (shares[domain] - 1e-12) * running[-1]), len(own) - 1)
                ]
        return found

    value = at(np.full(cases.domains, share))
    if scheme is None:
        return Estimates(value, np.zeros(cases.domains))
    below = estimates("mean", cases, (values <= value[cases.domain])[None].astype(np.float64), scheme)
    reach = stdtrit(scheme.freedom(cases), 0.975)
    low, high = (at(below.value + sign * reach * np.sqrt(below.variance)) for sign in (-1, 1))
    return Estimates(value, ((high - low) / (2 * reach)) ** 2)


def _gini(cases: Cases, values: Floats, scheme: Scheme | None) -> Estimates:
    if (values < 0).any():
        raise DataError("The Gini index is for values of zero or more. Leave the others out with --among.")
    value, influence = np.full(cases.domains, np.nan), np.zeros(len(values))
    for domain, some in _in_order(cases, values):
        own, weights = values[some], cases.weights[some]
        count, amount = weights.sum(), weights @ own
        if amount > 0:
            ranks, above = (
                np.cumsum(weights) - weights / 2,
                amount - np.cumsum(weights * own) + weights * own / 2,
            )
            value[domain] = 2 * (weights * own) @ ranks / (count * amount) - 1
            pull = 2 * (own * ranks + above) - (value[domain] + 1) * (amount + own * count)
            influence[some] = pull / (count * amount)
    return replace(estimates("total", cases, influence[None], scheme), value=value)


def _of_function(
    function: Function, cases: Cases, values: Floats, scheme: Scheme | None, turn: tuple[int, int]
) -> Estimates:
    domains = [
        (domain, some, values[0, some] if len(values) == 1 else values[:, some].T)
        for domain, some in _in_order(cases, values[0])
    ]

    def under(weights: Floats) -> Floats:
        found = np.full(cases.domains, np.nan)
        for domain, some, own in domains:
            if (kept := weights[some] != 0).any():
                try:
                    result = function(own[kept], weights[some][kept])
                except TypeError as error:
                    raise SettingsError(
                        f"The function fails ({error}). It must take values, then weights."
                    ) from error
                if np.ndim(result) or not isinstance(np.asarray(result).item(), int | float):
                    raise SettingsError(f"The function returned {quoted(result)}. Have it return one number.")
                found[domain] = result
        return found

    value, (variance, kept, every) = under(cases.weights), np.zeros((3, cases.domains))
    count = max(REPLICATES // turn[1], FEWEST_REPLICATES)
    for factor, multipliers in scheme.multipliers(count, turn[0]) if scheme else ():
        squares = (under(cases.weights * multipliers[cases.records]) - value) ** 2
        variance, kept, every = (
            variance + factor * np.nan_to_num(squares),
            kept + ~np.isnan(squares),
            every + 1,
        )
    # The replicates that have a domain stand for the few that miss it.
    return Estimates(value, variance * every / np.where(2 * kept >= every, np.maximum(kept, 1), np.nan))
