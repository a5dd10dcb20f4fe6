"""The two schemes of replication: dropping one primary unit at a time, and given replicate weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from donorpool._util.arrays import Floats, Ints, cross_classify, group_sum
from donorpool.inference.pairs import Pairs, pair_totals
from donorpool.inference.replicates import Deviations, summed
from donorpool.sampling.mixer import stream_of
from donorpool.sampling.units import Units


@dataclass(frozen=True)
class Cases:
    """The records that enter an estimate, each with its domain and weight."""

    records: Ints
    domain: Ints
    weights: Floats
    domains: int


@dataclass(frozen=True)
class Pooled:
    """Donors by pool, each with its weight and its value less the pool's mean; and the cases that drew there.

    A replicate that drops all of a pool's donors moves its mean by `fallback`, to that of all donors.
    """

    donors: Ints
    pool_of_donor: Ints
    weights: Floats
    residuals: Pairs
    fallback: Pairs
    recipients: Cases
    pool_of_recipient: Ints


def _moved(residuals: Pairs, weight: Floats, whole: Floats, fallback: Pairs) -> Pairs:
    kept = weight > 1e-9 * whole
    return np.where(kept, residuals / np.where(kept, weight, 1), fallback)


@dataclass(frozen=True)
class Jackknife:
    """Each replicate drops a unit, and scales up the rest of its stratum."""

    units: Units
    by_key: Callable[[], Units] | None = None
    """The same units in the order for resampling, which costs a sort."""

    @cached_property
    def _scale(self) -> Floats:
        return self.units.sizes / (self.units.sizes - 1)

    def freedom(self, cases: Cases) -> Floats:
        """By domain, its units less its strata; NaN if it lies within one unit."""
        (unit, domain), _ = cross_classify(
            [self.units.of_record[cases.records], cases.domain], len(cases.records)
        )
        (strata, _), _ = cross_classify([domain, self.units.stratum[unit]], len(unit))
        units = group_sum(domain, None, cases.domains)
        return np.where(units > 1, np.maximum(units - group_sum(strata, None, cases.domains), 1), np.nan)

    def deviations(self, cases: Cases, values: Pairs) -> Deviations:
        unit, scale = self.units.of_record[cases.records], self._scale
        stratum, weighted = self.units.stratum[unit], cases.weights * values
        entry = np.multiply(stratum, cases.domains, dtype=np.int64) + cases.domain
        common = (
            pair_totals(entry, weighted, len(scale) * cases.domains).reshape(len(scale), -1)
            * (scale - 1)[:, None]
        )
        own = summed(unit, cases.domain, -scale[stratum] * weighted, (len(self.units.stratum), cases.domains))
        return Deviations(self.units.stratum, 1 / scale, common, [(own, None)])

    def shifts(self, pooled: Pooled) -> Deviations:
        """What Rao and Shao add: each imputed value moves with its pool's mean in the replicate."""
        asking, scale, donors = pooled.recipients, self._scale, len(pooled.donors)
        pools, units, domains = len(pooled.fallback), len(self.units.stratum), asking.domains
        every_pool = np.concatenate([pooled.pool_of_donor, pooled.pool_of_recipient])
        every_unit = self.units.of_record[np.concatenate([pooled.donors, asking.records])]
        # A pool's part in one unit is a piece, and its part in one stratum a slab.
        (piece_unit, piece_pool), piece = cross_classify([every_unit, every_pool], len(every_pool))
        (slab_pool, slab_stratum), slab = cross_classify(
            [piece_pool, self.units.stratum[piece_unit]], len(piece_pool)
        )
        piece_sum = pair_totals(piece[:donors], pooled.weights * pooled.residuals, len(piece_pool))
        piece_weight = group_sum(piece[:donors], pooled.weights, len(piece_pool))
        whole, extra, up = (
            group_sum(piece_pool, piece_weight, pools),
            scale[slab_stratum] - 1,
            scale[slab_stratum[slab]],
        )
        slab_sum = extra * pair_totals(slab, piece_sum, len(slab_pool))
        slab_weight = whole[slab_pool] + extra * group_sum(slab, piece_weight, len(slab_pool))
        slab_shift = slab_sum / slab_weight
        left = slab_sum[slab] - up * piece_sum, slab_weight[slab] - up * piece_weight
        piece_shift = _moved(*left, whole[piece_pool], pooled.fallback[piece_pool])

        own_piece = piece[donors:]
        by_pool = summed(pooled.pool_of_recipient, asking.domain, asking.weights, (pools, domains))
        by_slab = summed(
            slab[own_piece], asking.domain, asking.weights * extra[slab[own_piece]], (len(slab_pool), domains)
        )
        beyond, slabs = piece_shift - slab_shift[slab], np.arange(len(slab_pool))
        common = summed(slab_stratum, slab_pool, slab_shift, (len(scale), pools)) @ by_pool
        common += summed(slab_stratum, slabs, slab_shift, (len(scale), len(slabs))) @ by_slab
        lost = -(up * piece_shift)[own_piece] * asking.weights
        own = [
            (summed(piece_unit, slab, beyond, (units, len(slabs))), by_pool[slab_pool] + by_slab),
            (summed(piece_unit[own_piece], asking.domain, lost, (units, domains)), None),
        ]
        return Deviations(self.units.stratum, 1 / scale, common.toarray(), own)

    def multipliers(self, count: int, turn: int) -> Iterator[tuple[float, Floats]]:
        """Bootstrap replicates, each with its factor, since a jackknife fails for what is not smooth."""
        for number in range(count):
            yield (
                1 / count,
                (self.by_key() if self.by_key else self.units).resampled(
                    stream_of("replicate", turn, number)
                ),
            )


@dataclass(frozen=True)
class GivenWeights:
    """`ratios` has a row for each replicate: every record's weight in it, over its full weight."""

    ratios: Floats
    factors: Floats

    def freedom(self, cases: Cases) -> Floats:
        return np.where(group_sum(cases.domain, None, cases.domains) > 1, len(self.factors) - 1.0, np.nan)

    def deviations(self, cases: Cases, values: Pairs) -> Deviations:
        weighted = summed(
            cases.domain, cases.records, cases.weights * values, (cases.domains, self.ratios.shape[1])
        )
        return self._of([weighted @ (ratio - 1) for ratio in self.ratios])

    def shifts(self, pooled: Pooled) -> Deviations:
        asking, pool, pools, rows = pooled.recipients, pooled.pool_of_donor, len(pooled.fallback), []
        whole = group_sum(pool, pooled.weights, pools)
        for ratio in self.ratios:
            weights = pooled.weights * ratio[pooled.donors]
            left = pair_totals(pool, weights * pooled.residuals, pools), group_sum(pool, weights, pools)
            shift = _moved(*left, whole, pooled.fallback)[pooled.pool_of_recipient]
            rows.append(
                pair_totals(asking.domain, shift * asking.weights * ratio[asking.records], asking.domains)
            )
        return self._of(rows)

    def multipliers(self, count: int, turn: int) -> Iterator[tuple[float, Floats]]:
        return zip(self.factors.tolist(), self.ratios, strict=True)

    def _of(self, rows: list[Pairs]) -> Deviations:
        return Deviations(np.arange(len(rows)), self.factors, np.array(rows), [])


Scheme = Jackknife | GivenWeights
