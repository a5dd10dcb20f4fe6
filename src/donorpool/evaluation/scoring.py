"""Donor pools scored as probability forecasts of hidden values (Gneiting and Raftery, 2007).

No donor is drawn: each score is the exact expectation over all the draws that a pool could give.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints, expand_ranges, group_sum, group_sums
from donorpool.classes.distributions import Distributions
from donorpool.classes.vectors import FEW_VALUES
from donorpool.columns.column import Column
from donorpool.engine.pooling import DonorPools
from donorpool.hotdeck.donor_list import Pools

BINS = 10  # Calibration is measured in this many equal intervals of probability.


@dataclass(frozen=True)
class MethodScores:
    """How well one method's donor pools predicted the hidden values, in one round or in several.

    Attributes:
        classes: The number of imputation classes, averaged over the rounds.
        loss: Each hidden record's continuous ranked probability score (CRPS) or Brier score.
        error: The expected imputed value less the true one, by row of `bias_measures` and hidden record.
        imputed: The weight that is expected to be imputed with each level of the target.
        calibration: Two rows, with the expected and the observed weight in each interval of probability.
        influence: The linearised contribution of each donor to the total error, by measure and record.
    """

    classes: float
    loss: Floats
    error: Floats
    imputed: Floats
    calibration: Floats
    influence: Floats

    @classmethod
    def combined(cls, rounds: Sequence[MethodScores]) -> MethodScores:
        return cls(
            classes=sum(scores.classes for scores in rounds) / len(rounds),
            loss=np.concatenate([scores.loss for scores in rounds]),
            error=np.hstack([scores.error for scores in rounds]),
            imputed=np.sum([scores.imputed for scores in rounds], axis=0),
            calibration=np.sum([scores.calibration for scores in rounds], axis=0),
            influence=np.sum([scores.influence for scores in rounds], axis=0),
        )


def bias_measures(target: Column) -> tuple[list[str], Floats]:
    """Return the names of the variables whose bias is measured, and their values at each level of the target.

    They are a numeric target itself, or the indicators of a categorical target's most common categories.
    """
    if target.is_quantity:
        return ["mean"], np.nan_to_num(target.numbers)[None]
    common = np.sort(np.argsort(-target.counts[1:], kind="stable")[:FEW_VALUES] + 1)
    indicators = np.arange(target.size) == common[:, None]
    return target.labels.gather(common).to_list(), indicators.astype(np.float64)


def score_pools(pools: DonorPools, target: Column, weights: Floats) -> MethodScores:
    """Score donor pools against their recipients' true values, which `target` still holds."""
    cells = pools.placement.cells
    ranges = pools.cell_pools.pools
    donor_ranks = pools.cell_order.rank[cells.of_record[pools.donors]]
    donor_levels = target.codes[pools.donors]
    by_cell = Distributions.of(target, cells.size, donor_ranks, donor_levels, mass=weights[pools.donors])
    forecasts = _pool_distributions(by_cell, ranges)

    pool = pools.cell_pools.of_cell[pools.recipients.cells]
    truth = target.codes[pools.recipients.records]
    recipient_weights = weights[pools.recipients.records]
    demand = group_sum(pool, recipient_weights, forecasts.sets)
    loss, calibration = score_forecasts(forecasts, pool, truth, recipient_weights)
    imputed = group_sum(forecasts.level, demand[forecasts.set_index] * forecasts.share, target.size)

    _, measures = bias_measures(target)
    means = group_sums(forecasts.set_index, measures[:, forecasts.level] * forecasts.share, forecasts.sets)
    error = means[:, pool] - measures[:, truth]
    # In each of its pools, a donor adds its deviation from the pool's mean, times the weight that it serves.
    usage = demand / forecasts.sum(forecasts.mass)
    totals = _sum_over_pools(np.vstack([usage, usage * means]), ranges, donor_ranks)
    influence = np.zeros((len(measures), len(weights)))
    influence[:, pools.donors] = weights[pools.donors] * (measures[:, donor_levels] * totals[0] - totals[1:])
    return MethodScores(len(pools.definition.classes), loss, error, imputed, calibration, influence)


def score_forecasts(pools: Distributions, pool: Ints, truth: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Return each recipient's loss, and the expected and observed weight in each interval of probability.

    A categorical target gets the score of Brier (1950) and a reliability table. A numeric target gets the
    continuous ranked probability score, E|X - y| - E|X - X'| / 2 for draws X and X', and a rank histogram.

    Args:
        pools: The distribution of the target in each donor pool.
        pool: Each recipient's pool.
        truth: Each recipient's true level of the target.
        weights: Each recipient's weight.
    """
    column = pools.column
    share = pools.share
    entry_keys = pools.set_index.astype(np.int64) * column.size + pools.level
    true_keys = pool.astype(np.int64) * column.size + truth
    # This is the first entry of each recipient's pool that is not below the truth, or else the next pool's.
    entry = np.searchsorted(entry_keys, true_keys)
    true_share = np.where(np.append(entry_keys, -1)[entry] == true_keys, np.append(share, 0)[entry], 0)

    if not column.is_quantity:
        demand = np.bincount(pool, weights, pools.sets)[pools.set_index] * share
        expected = np.bincount(_interval_of(share), demand, BINS)
        observed = np.bincount(_interval_of(true_share), weights, BINS)
        return 1 - 2 * true_share + pools.sum(share**2)[pool], np.array([expected, observed])

    centre = np.median(column.numbers[pools.level])  # Centring limits the rounding error of cumulative sums.
    terms = share * (column.numbers[pools.level] - centre)
    true_values = column.numbers[truth] - centre
    any_below = entry > pools.bounds[pool]
    share_below = np.where(any_below, pools.cumulative(share)[entry - 1], 0)
    sum_below = np.where(any_below, pools.cumulative(terms)[entry - 1], 0)
    distance = true_values * (2 * share_below - 1) + pools.sum(terms)[pool] - 2 * sum_below
    half_spread = pools.sum(terms * (2 * pools.cumulative(share) - share - 1))
    return np.maximum(distance - half_spread[pool], 0), _rank_histogram(share_below, true_share, weights)


def _rank_histogram(share_below: Floats, share_tied: Floats, weights: Floats) -> Floats:
    """Return the expected and the observed weight of true values in each tenth of their pools.

    The rank of a true value is spread evenly over any donors that tie with it.
    """
    edges = np.linspace(0, 1, BINS + 1)[1:-1, None]
    below_edge = np.clip((edges - share_below + 0.5e-9) / (share_tied + 1e-9), 0, 1)
    observed = np.diff((below_edge * weights).sum(axis=1), prepend=0, append=weights.sum())
    return np.array([np.full(BINS, weights.sum() / BINS), observed])


def _interval_of(probabilities: Floats) -> Ints:
    return np.minimum((probabilities * BINS + 1e-9).astype(np.int64), BINS - 1)


def _pool_distributions(by_cell: Distributions, pools: Pools) -> Distributions:
    """Return the target's distribution in each pool, from that in each cell of the sorted list of donors."""
    starts = by_cell.bounds[pools.first]
    entry, range_of_entry = expand_ranges(starts, by_cell.bounds[pools.last] - starts)
    pool = np.repeat(np.arange(len(pools.sizes)), np.diff(pools.bounds))[range_of_entry]
    levels = by_cell.level[entry]
    return Distributions.of(by_cell.column, len(pools.sizes), pool, levels, mass=by_cell.mass[entry])


def _sum_over_pools(by_pool: Floats, pools: Pools, donor_ranks: Ints) -> Floats:
    """Sum each row of `by_pool` over the pools that hold each donor, given the rank of the donor's cell."""
    by_range = np.repeat(by_pool, np.diff(pools.bounds), axis=1)
    size = int(max(pools.last.max(initial=0), donor_ranks.max())) + 1
    changes = group_sums(pools.first, by_range, size) - group_sums(pools.last, by_range, size)
    return np.cumsum(changes, axis=1)[:, donor_ranks]
