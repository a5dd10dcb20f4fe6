"""A pool as a forecast of a hidden value, scored exactly: the average over every draw that it could give."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints, expand_ranges, group_sum, group_sums
from donorpool.classes.distributions import Distributions
from donorpool.hotdeck.donor_list import Pools

BINS = 10


def pool_distributions(by_rank: Distributions, pools: Pools) -> Distributions:
    """`by_rank` has a set for each cell, in the deck's order."""
    starts = by_rank.bounds[pools.first]
    entry, run = expand_ranges(starts, by_rank.bounds[pools.last] - starts)
    pool = np.repeat(np.arange(len(pools.sizes)), np.diff(pools.bounds))[run]
    level, count, mass = by_rank.level[entry], by_rank.count[entry], by_rank.mass[entry]
    return Distributions.of(by_rank.column, len(pools.sizes), pool, level, count, mass)


@dataclass(frozen=True)
class Scored:
    """What one method did for the records hidden in one round.

    Attributes:
        loss: Each record's CRPS or Brier score.
        error: For each measure and record, the expected imputed value less the true one.
        imputed: The expected weight imputed at each level of the target.
        calibration: By tenth of probability, the weight that the pools promised and the weight that came.
        influence: For each measure and every record, its part as a donor in the total error.
    """

    loss: Floats
    error: Floats
    imputed: Floats
    calibration: Floats
    influence: Floats | None = None


def score(pools: Distributions, pool: Ints, truth: Ints, weights: Floats, measures: Floats) -> Scored:
    """`truth` holds the hidden levels. Each row of `measures` gives a number for each level."""
    column, share = pools.column, pools.share
    line = pools.set_index.astype(np.int64) * column.size + pools.level
    # The first entry of each record's pool that is not below the truth, or else the next pool's first.
    entry = np.searchsorted(line, pool.astype(np.int64) * column.size + truth)
    at_truth = np.where(
        np.append(line, -1)[entry] == pool * column.size + truth, np.append(share, 0)[entry], 0
    )
    demand = np.bincount(pool, weights, pools.sets)[pools.set_index] * share

    def below(values: Floats) -> Floats:
        return np.where(entry > pools.bounds[pool], pools.cumulative(values)[entry - 1], 0)

    if column.is_quantity:
        middle = np.median(column.numbers[pools.level])  # keeps the running sums small
        values, true = column.numbers[pools.level] - middle, column.numbers[truth] - middle
        under = below(share)
        distance = true * (2 * under - 1) + pools.sum(share * values)[pool] - 2 * below(share * values)
        half_spread = pools.sum(share * values * (2 * pools.cumulative(share) - share - 1))
        loss = np.maximum(distance - half_spread[pool], 0)
        # The truth's rank in its pool is spread evenly over any donors that tie with it.
        edges = np.linspace(0, 1, BINS + 1)[1:-1, None]
        passed = np.clip((edges - under + 0.5e-9) / (at_truth + 1e-9), 0, 1)
        came = np.diff((passed * weights).sum(axis=1), prepend=0, append=weights.sum())
        calibration = np.array([np.full(BINS, weights.sum() / BINS), came])
    else:
        loss = 1 - 2 * at_truth + pools.sum(share**2)[pool]
        tenths = [np.minimum((p * BINS + 1e-9).astype(np.int64), BINS - 1) for p in (share, at_truth)]
        calibration = np.array(
            [np.bincount(t, w, BINS) for t, w in zip(tenths, (demand, weights), strict=True)]
        )
    expected = group_sums(pools.set_index, measures[:, pools.level] * share, pools.sets)
    imputed = group_sum(pools.level, demand, column.size)
    return Scored(loss, expected[:, pool] - measures[:, truth], imputed, calibration)


def donor_influence(
    found: Distributions, pools: Pools, demand: Floats, ranks: Ints, values: Floats, measures: Floats
) -> Floats:
    """How far each donor, per unit of its weight, pulls the total imputed from its pools' means.

    `demand` is the recipients' weight by pool; `ranks` and `values` are the donors' cells and measures.
    """
    rate = demand / found.sum(found.mass)
    means = group_sums(found.set_index, measures[:, found.level] * found.share, found.sets)
    by_run = np.repeat(np.vstack([rate, rate * means]), np.diff(pools.bounds), axis=1)
    size = int(max(pools.last.max(initial=0), ranks.max())) + 1
    by_cell = np.cumsum(group_sums(pools.first, by_run, size) - group_sums(pools.last, by_run, size), axis=1)
    return values * by_cell[0, ranks] - by_cell[1:, ranks]
