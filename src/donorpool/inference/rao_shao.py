"""The variance after one imputation, by Rao and Shao's adjustment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints, cross_classify, group_sum, group_sums
from donorpool.inference.optimism import Fold, hidden_moments
from donorpool.inference.pairs import Pairs, pair_totals
from donorpool.inference.rubin import Inference
from donorpool.inference.schemes import Cases, Jackknife, Pooled, Scheme
from donorpool.inference.statistics import paired, quotient
from donorpool.sampling.units import Units


@dataclass(frozen=True)
class Draws:
    """Some pools' donors, and by record the pool that it drew from, or -1."""

    donors: Ints
    pool_of_donor: Ints
    pool_of_record: Ints
    weights: Floats
    respondents: Ints
    respondent_weights: Floats
    folds: Sequence[Fold]


def _by_pool(draws: Draws, each: Floats) -> Floats:
    """Each pool's mean of some rows, which have an entry for each of its donors."""
    pool = draws.pool_of_donor
    return group_sums(pool, each * draws.weights, int(pool.max()) + 1) / group_sum(pool, draws.weights)


def _hidden_by_pool(draws: Draws, values: Pairs) -> Floats:
    each = hidden_moments(values[draws.respondents], draws.respondent_weights, draws.folds)
    place = np.zeros(len(values), np.int64)
    place[draws.respondents] = np.arange(len(draws.respondents))
    return _by_pool(draws, each.take(place[draws.donors], axis=1))


def _exposure(draws: Draws, pooled: Pooled) -> tuple[Ints, Ints, Floats, Floats]:
    """For each pool and domain: what multiplies its variance through single values, and through its mean."""
    asking, pool, weights = pooled.recipients, draws.pool_of_donor, draws.weights
    (own, domain), pair = cross_classify([pooled.pool_of_recipient, asking.domain], len(asking.domain))
    shared = (
        group_sum(pair, asking.weights) ** 2
        * (group_sum(pool, weights**2) / group_sum(pool, weights) ** 2)[own]
    )
    return own, domain, group_sum(pair, asking.weights**2), shared


def _hidden(draws: Draws, values: Pairs, pooled: Pooled) -> Floats:
    """By domain, the moments that a total's error gains from the fit.

    What it hides counts once in the spread of the true values, and once more as the fit's own error.
    """
    if not draws.folds or not len(draws.donors):
        return np.zeros((3, pooled.recipients.domains))
    pool, domain, single, shared = _exposure(draws, pooled)
    return group_sums(
        domain, _hidden_by_pool(draws, values)[:, pool] * (2 * single + shared), pooled.recipients.domains
    )


def shortfall(draws: Sequence[Draws], values: Floats, cases: Cases) -> float:
    """By what share the pools are too narrow, and so the imputations too alike."""
    hidden = seen = 0.0
    for own in (own for own in draws if own.folds and len(own.donors)):
        pooled, _ = _pooled(own, values.astype(np.complex128), cases)
        pool, _, single, shared = _exposure(own, pooled)
        hidden += _hidden_by_pool(own, values.astype(np.complex128))[0, pool] @ (single + shared)
        seen += _by_pool(own, pooled.residuals.real[None] ** 2)[0, pool] @ (single + shared)
    return float(np.clip(hidden / seen, 0, 1)) if seen > 0 else 0.0


def _pooled(draws: Draws, values: Pairs, cases: Cases) -> tuple[Pooled, Pairs]:
    """`values` are every record's. Also gives each case's own draw, less the mean of its pool."""
    pool, weights, own = draws.pool_of_donor, draws.weights, values[draws.donors]
    count = int(pool.max(initial=-1)) + 1
    mass = group_sum(pool, weights, count)
    means = pair_totals(pool, weights * own, count) / mass
    drew = draws.pool_of_record[cases.records]
    some, noise = np.flatnonzero(drew >= 0), np.zeros(len(drew), np.complex128)
    # A pool's spread about its own mean understates that of the values behind its gaps.
    kept = 1 - group_sum(pool, weights**2, count) / mass**2
    noise[some] = (values[cases.records[some]] - means[drew[some]]) / np.sqrt(np.maximum(kept, 0.25))[
        drew[some]
    ]
    asking = Cases(cases.records[some], cases.domain[some], cases.weights[some], cases.domains)
    fallback = (weights @ own) / mass.sum() - means
    return Pooled(draws.donors, pool, weights, own - means[pool], fallback, asking, drew[some]), noise


def adjusted(
    statistic: str, cases: Cases, values: Floats, draws: Sequence[Sequence[Draws]], scheme: Scheme | None
) -> Inference:
    """`values` has a row of every record's for each column, and `draws` how each column was filled."""
    pairs, ratio = paired(statistic, values[:, cases.records]), statistic != "total"
    sums = pair_totals(cases.domain, cases.weights * pairs, cases.domains)
    value, each, hidden = quotient(statistic, sums), [], np.zeros((3, cases.domains))
    for index, column in enumerate(draws):
        for own in column:
            each.append(_pooled(own, values[index] * 1j**index, cases))
            hidden += _hidden(own, values[index] * 1j**index, each[-1][0])
    below = np.where(sums.imag != 0, sums.imag, np.nan)
    fitting = np.maximum(
        (hidden[0] - 2 * value * hidden[1] + value**2 * hidden[2]) / below**2 if ratio else hidden[0], 0
    )
    if scheme is not None:
        naive = scheme.deviations(cases, pairs)
        shifted = sum((scheme.shifts(pooled) for pooled, _ in each), naive)
        right, wrong = (found.variance(sums, ratio=ratio, linearised=False) for found in (shifted, naive))
        freedom = scheme.freedom(cases)
        return Inference(value, np.where(np.isnan(freedom), np.nan, right + fitting), wrong, freedom)

    # In a whole population: the error of the pools' means, and of each draw and each true value about them.
    records = values.shape[1]
    jackknife = Jackknife(Units(np.arange(records), np.zeros(records, np.int64)))
    first, *rest = (jackknife.shifts(pooled) for pooled, _ in each)
    noise = cases.weights * sum(own for _, own in each)
    errors = (noise.real - value[cases.domain] * noise.imag) / below[cases.domain] if ratio else noise.real
    variance = sum(rest, first).variance(sums, ratio=ratio, linearised=True) + fitting
    variance += 2 * group_sum(cases.domain, errors**2, cases.domains)
    drawn = sum(group_sum(pooled.recipients.domain, None, cases.domains) for pooled, _ in each)
    return Inference(value, variance, np.zeros(cases.domains), np.maximum(drawn, 1.0))
