"""The two replication schemes: the stratified delete-one jackknife, and replicate weights given in the file.

A scheme says how a weighted total changes from replicate to replicate (`deviations`), and how much further it
changes when the imputed values are adjusted as Rao and Shao (1992) prescribe (`adjustment`).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify, group_sum
from donorpool.inference.replicates import NEGLIGIBLE, Deviations, sparse_sums
from donorpool.sampling.mixer import stream_of
from donorpool.sampling.units import PrimaryUnits

type Scheme = Jackknife | GivenWeights


@dataclass(frozen=True)
class Cases:
    """The records that enter an estimate, the domain and weight of each, and the number of domains."""

    records: Ints
    domain: Ints
    weights: Floats
    domains: int

    def total(self, values: Floats | Bools | float = 1.0) -> Floats:
        """The weighted total by domain of a value for each case; by default, the sum of the weights."""
        return group_sum(self.domain, self.weights * values, self.domains)


@dataclass(frozen=True)
class PoolResiduals:
    """One imputed variable's donors and recipients, in the form that Rao and Shao's adjustment needs.

    Attributes:
        donors: The donors' records. A record appears once for each donor pool that it is in.
        pool_of_donor: The pool of each donor.
        weights: The weight of each donor.
        residuals: Each donor's value minus the weighted mean of its pool.
        fallback: For each pool, the mean of all donors minus the pool's mean. A replicate that drops all of a
            pool's donors shifts the pool's imputed values by this much.
        recipients: The cases whose values were drawn from these pools.
        pool_of_recipient: The pool from which each recipient drew.
    """

    donors: Ints
    pool_of_donor: Ints
    weights: Floats
    residuals: Floats
    fallback: Floats
    recipients: Cases
    pool_of_recipient: Ints


def _mean_shift(residual_sum: Floats, weight: Floats, full_weight: Floats, fallback: Floats) -> Floats:
    """The change in a pool's mean in a replicate, or `fallback` where the replicate leaves it no donor."""
    has_donors = weight > NEGLIGIBLE * full_weight
    return np.where(has_donors, residual_sum / np.where(has_donors, weight, 1), fallback)


@dataclass(frozen=True)
class Jackknife:
    """The stratified delete-one jackknife, which has a replicate for each primary sampling unit (PSU).

    A replicate drops its PSU, and multiplies the weights of the other PSUs in that stratum by `n / (n - 1)`,
    where `n` is the number of PSUs in the stratum. Its factor in the variance is `(n - 1) / n`.

    Attributes:
        units: The PSU of each record, and the stratum of each PSU.
        units_by_key: Returns the same PSUs in order of record key, so that a bootstrap does not depend on the
            order of the rows. That takes a sort, so it is called only if a bootstrap is needed.
    """

    units: PrimaryUnits
    units_by_key: Callable[[], PrimaryUnits] | None = None

    @property
    def _scale(self) -> Floats:
        """For each stratum, `n / (n - 1)`."""
        return self.units.sizes / (self.units.sizes - 1)

    def degrees_of_freedom(self, cases: Cases) -> Floats:
        """For each domain, the number of its PSUs minus that of its strata; NaN if it has only one PSU."""
        unit_of_case = self.units.of_record[cases.records]
        (unit, domain), _ = cross_classify([unit_of_case, cases.domain], len(cases.records))
        (domain_of_stratum, _), _ = cross_classify([domain, self.units.stratum[unit]], len(unit))
        units = group_sum(domain, None, cases.domains)
        strata = group_sum(domain_of_stratum, None, cases.domains)
        return np.where(units > 1, np.maximum(units - strata, 1), np.nan)

    def deviations(self, cases: Cases, values: Floats) -> Deviations:
        """The deviations of the weighted total of `values`, which has an entry for each case.

        Scaling up a whole stratum is common to its replicates. Each then loses its own PSU's scaled total.
        """
        scale = self._scale
        unit = self.units.of_record[cases.records]
        shape = (len(self.units.stratum), cases.domains)
        unit_totals = sparse_sums(unit, cases.domain, cases.weights * values, shape)
        stratum = np.repeat(self.units.stratum, np.diff(unit_totals.indptr))
        place = np.multiply(stratum, cases.domains, dtype=np.int64) + unit_totals.indices
        stratum_totals = group_sum(place, unit_totals.data, len(scale) * cases.domains)
        common = stratum_totals.reshape(len(scale), -1) * (scale - 1)[:, None]
        unit_totals.data *= -scale[stratum]
        dropped = (unit_totals, sparse.eye_array(cases.domains, format="csr"))
        return Deviations(self.units.stratum, 1 / scale, common, (dropped,))

    def adjustment(self, pools: PoolResiduals) -> Deviations:
        """The deviations that come from shifting each imputed value by the change in its pool's mean.

        A pool's mean changes only in the replicates of strata where it has members. So the work is done for
        each pool within a stratum (arrays named `stratum_*`) and each pool within a PSU (`psu_*`).
        """
        scale = self._scale
        recipients = pools.recipients
        pool_count = len(pools.fallback)
        unit_count = len(self.units.stratum)

        member_pool = np.concatenate([pools.pool_of_donor, pools.pool_of_recipient])
        member_unit = self.units.of_record[np.concatenate([pools.donors, recipients.records])]
        (unit, psu_pool), of_member = cross_classify([member_unit, member_pool], len(member_pool))
        of_donor, of_recipient = np.split(of_member, [len(pools.donors)])
        (stratum_pool, stratum), of_psu = cross_classify([psu_pool, self.units.stratum[unit]], len(unit))
        psu_sum = group_sum(of_donor, pools.weights * pools.residuals, len(unit))
        psu_weight = group_sum(of_donor, pools.weights, len(unit))
        pool_weight = group_sum(psu_pool, psu_weight, pool_count)

        # These are the shifts in the pools' means if a stratum is scaled up and none of its PSUs is dropped.
        increase = scale[stratum] - 1
        stratum_sum = increase * group_sum(of_psu, psu_sum, len(stratum))
        stratum_weight = pool_weight[stratum_pool] + increase * group_sum(of_psu, psu_weight, len(stratum))
        stratum_shift = stratum_sum / stratum_weight

        # These are the shifts once the replicate also drops a PSU in which the pool has members.
        psu_scale = scale[stratum][of_psu]
        remaining_sum = stratum_sum[of_psu] - psu_scale * psu_sum
        remaining_weight = stratum_weight[of_psu] - psu_scale * psu_weight
        fallback = pools.fallback[psu_pool]
        psu_shift = _mean_shift(remaining_sum, remaining_weight, pool_weight[psu_pool], fallback)

        # A shift applies to the pool's recipients in each domain, weighted with the stratum scaled up.
        def by_domain(rows: Ints, multiplier: Floats | float, count: int) -> sparse.csr_array:
            weights = recipients.weights * multiplier
            return sparse_sums(rows, recipients.domain, weights, (count, recipients.domains))

        imputed_weight = by_domain(pools.pool_of_recipient, 1, pool_count)[stratum_pool]
        imputed_weight += by_domain(of_psu[of_recipient], increase[of_psu[of_recipient]], len(stratum))
        shifts = sparse_sums(stratum, np.arange(len(stratum)), stratum_shift, (len(scale), len(stratum)))
        psu_excess = psu_shift - stratum_shift[of_psu]
        further_shifts = sparse_sums(unit, of_psu, psu_excess, (unit_count, len(stratum)))

        # The recipients in the dropped PSU have no weight in its replicate, so their shifts are taken back.
        taken_back = by_domain(unit[of_recipient], -(psu_scale * psu_shift)[of_recipient], unit_count)
        identity = sparse.eye_array(recipients.domains, format="csr")
        products = ((further_shifts, imputed_weight), (taken_back, identity))
        return Deviations(self.units.stratum, 1 / scale, (shifts @ imputed_weight).toarray(), products)

    def replicates(self, count: int, imputation: int) -> Iterator[tuple[float, Floats]]:
        """Yield the factor and the weight multipliers of `count` bootstrap replicates (Rao and Wu 1988).

        They serve a statistic that may not be smooth, for which the jackknife would be inconsistent.
        """
        units = self.units_by_key() if self.units_by_key else self.units
        for number in range(count):
            yield 1 / count, units.resampled(stream_of("replicate", imputation, number))


@dataclass(frozen=True)
class GivenWeights:
    """Replicate weights that came with the file, such as those of a bootstrap or of Fay's method.

    Its methods return the same things as those of `Jackknife`.

    Attributes:
        multipliers: A row for each replicate, with each record's replicate weight divided by its full weight.
        factors: The factor by which each replicate's squared deviation is multiplied in the variance.
    """

    multipliers: Floats
    factors: Floats

    def degrees_of_freedom(self, cases: Cases) -> Floats:
        """For each domain, one less than the number of replicates; NaN if the domain has only one case."""
        sizes = group_sum(cases.domain, None, cases.domains)
        return np.where(sizes > 1, len(self.factors) - 1.0, np.nan)

    def deviations(self, cases: Cases, values: Floats) -> Deviations:
        shape = (cases.domains, self.multipliers.shape[1])
        weighted = sparse_sums(cases.domain, cases.records, cases.weights * values, shape)
        rows = [weighted @ (multiplier - 1) for multiplier in self.multipliers]
        return Deviations(np.arange(len(rows)), self.factors, np.array(rows))

    def adjustment(self, pools: PoolResiduals) -> Deviations:
        recipients = pools.recipients
        pool_weight = group_sum(pools.pool_of_donor, pools.weights)
        rows = []
        for multiplier in self.multipliers:
            weights = pools.weights * multiplier[pools.donors]
            residual_sum = group_sum(pools.pool_of_donor, weights * pools.residuals)
            replicate_weight = group_sum(pools.pool_of_donor, weights)
            shift = _mean_shift(residual_sum, replicate_weight, pool_weight, pools.fallback)
            rows.append(recipients.total(shift[pools.pool_of_recipient] * multiplier[recipients.records]))
        return Deviations(np.arange(len(rows)), self.factors, np.array(rows))

    def replicates(self, count: int, imputation: int) -> Iterator[tuple[float, Floats]]:
        """Yield the factor and the weight multipliers of every given replicate, whatever `count` is."""
        return zip(self.factors.tolist(), self.multipliers, strict=True)
