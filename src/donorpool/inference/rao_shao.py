"""The variance of a total or a ratio after one random hot deck imputation, by the adjusted jackknife.

The method is that of Rao and Shao (1992), "Jackknife variance estimation with survey data under hot deck
imputation", Biometrika 79. No donor is drawn again. Instead, each replicate replaces an imputed value `y` by

    y + (its pool's mean under the replicate weights) - (its pool's mean under the full weights)

and the usual replication formula is applied. This is valid if donors were drawn independently, with
replacement and in proportion to their weights. The same adjustment serves given replicate weights.

Two things are added here: a term for the optimism of learned classes, and a formula for a complete
population, which has no sampling variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Self

import numpy as np

from donorpool._util.arrays import Floats, Ints, cross_classify, factorize, group_sum, offsets
from donorpool.dataset.dataset import Dataset
from donorpool.engine.classes_used import ClassesUsed
from donorpool.hotdeck.donor_list import DonorList
from donorpool.inference.estimators import LinearEstimate
from donorpool.inference.optimism import Fold, cross_validation_folds, optimism
from donorpool.inference.replicates import total_variance
from donorpool.inference.rubin import Inference
from donorpool.inference.schemes import Cases, Jackknife, PoolResiduals, Scheme
from donorpool.sampling.units import PrimaryUnits

LEAST_VISIBLE_VARIANCE = 0.25
"""The floor on `1 - 1/n` in Bessel's correction of a pool's variance, which is zero for a single donor."""


@dataclass(frozen=True)
class PoolMembership:
    """The donor pools that one set of imputation classes used for a column: who is in them and who drew.

    Attributes:
        donors: The donors' records. A record appears once for each pool that it is in.
        pool_of_donor: The pool of each donor. Pools are numbered from 0, and none is empty.
        pool_of_record: For every record, the pool from which it drew, or -1 if it drew from none of these.
        record_weights: The weight of every record.
        respondents: The records to which the classes were fitted.
        folds: The cross-validation of the classes. It is empty unless they were learned from the target.
    """

    donors: Ints
    pool_of_donor: Ints
    pool_of_record: Ints
    record_weights: Floats
    respondents: Ints
    folds: Sequence[Fold]

    @classmethod
    def of(cls, dataset: Dataset, classes: ClassesUsed, recipients: Ints, weights: Floats) -> Self:
        """List the donors of the pools that these recipients tried first. Unused pools are left out."""
        cell = classes.placement.cells.of_record
        pools = classes.cell_pools.pools
        used, pool_of_recipient = factorize(classes.cell_pools.of_cell[cell[recipients]], len(pools.sizes))
        pool_of_record = np.full(len(weights), -1)
        pool_of_record[recipients] = pool_of_recipient
        # A pool is stored as ranges in a list of all donors, which is sorted by the rank of their cells.
        respondents = np.flatnonzero(classes.donors)
        ranks = classes.cell_rank[cell[respondents]]
        starts = offsets(np.bincount(ranks, minlength=len(classes.cell_rank)))
        donor_list = DonorList(respondents[np.argsort(ranks, kind="stable")], starts)
        positions, pool_of_donor = pools.members(donor_list, used)
        folds = cross_validation_folds(dataset, classes, respondents)
        return cls(donor_list.records[positions], pool_of_donor, pool_of_record, weights, respondents, folds)

    @cached_property
    def weights(self) -> Floats:
        """The weight of each donor."""
        return self.record_weights[self.donors]

    @cached_property
    def _pool_weight(self) -> Floats:
        return group_sum(self.pool_of_donor, self.weights)

    @cached_property
    def effective_sizes(self) -> Floats:
        """Kish's effective number of donors in each pool."""
        return self._pool_weight**2 / group_sum(self.pool_of_donor, self.weights**2)

    def means(self, of_donors: Floats) -> Floats:
        """Each pool's weighted mean of a value that is given for each donor."""
        return group_sum(self.pool_of_donor, self.weights * of_donors) / self._pool_weight

    def mean_optimism(self, values: Floats) -> Floats:
        """By how much each pool's variance understates that of its recipients, given every record's value."""
        of_record = np.zeros(len(values))
        weights = self.record_weights[self.respondents]
        of_record[self.respondents] = optimism(values[self.respondents], weights, self.folds)
        return self.means(of_record[self.donors])

    def residuals(self, values: Floats, cases: Cases) -> PoolResiduals:
        """Centre the donors' values on their pools' means, and find the cases that drew from these pools."""
        donated = values[self.donors]
        means = self.means(donated)
        residuals = donated - means[self.pool_of_donor]
        fallback = self.weights @ donated / self._pool_weight.sum() - means
        pool = self.pool_of_record[cases.records]
        drew = np.flatnonzero(pool >= 0)
        recipients = Cases(cases.records[drew], cases.domain[drew], cases.weights[drew], cases.domains)
        return PoolResiduals(
            self.donors, self.pool_of_donor, self.weights, residuals, fallback, recipients, pool[drew]
        )

    def variance_of_total(
        self, variances: Floats, pools: PoolResiduals, *, errors_per_recipient: int
    ) -> Floats:
        """By domain, the variance that an imputed total gets from the given variance within each pool.

        A pool with variance `v` and effective size `n`, whose recipients in the domain have weights `w`, adds
        `v * sum(w) ** 2 / n` through the error of its mean. It adds `v * sum(w ** 2)` for each independent
        error that a recipient has about that mean.
        """
        recipients = pools.recipients
        count = len(recipients.records)
        (pool, domain), pair = cross_classify([pools.pool_of_recipient, recipients.domain], count)
        through_mean = group_sum(pair, recipients.weights) ** 2 / self.effective_sizes[pool]
        through_values = errors_per_recipient * group_sum(pair, recipients.weights**2)
        return group_sum(domain, variances[pool] * (through_mean + through_values), recipients.domains)


def optimism_share(memberships: Sequence[PoolMembership], values: Floats, cases: Cases) -> float:
    """The share, from 0 to 1, by which optimism makes the variance between imputations too small."""
    missed = 0.0
    observed = 0.0
    for membership in memberships:
        if membership.folds:
            pools = membership.residuals(values, cases)
            variances = membership.means(pools.residuals**2)
            optimisms = membership.mean_optimism(values)
            observed += membership.variance_of_total(variances, pools, errors_per_recipient=1).sum()
            missed += membership.variance_of_total(optimisms, pools, errors_per_recipient=1).sum()
    return float(np.clip(missed / observed, 0, 1)) if observed > 0 else 0.0


def adjusted_jackknife(
    statistic: str, cases: Cases, values: Floats, sources: list[list[PoolMembership]], scheme: Scheme | None
) -> Inference:
    """Estimate a total, mean, proportion or ratio from one imputation, with its adjusted variance.

    Args:
        statistic: The name of the statistic.
        cases: The records that enter the estimate.
        values: A row of every record's values for the numerator and, in a ratio, one for the denominator.
        sources: For each row of `values`, the donor pools from which it was imputed.
        scheme: The replication scheme, or None for a complete population.
    """
    estimate = LinearEstimate.of(statistic, cases, values[:, cases.records])
    imputed = []
    optimism_variance = np.zeros(cases.domains)
    for row, memberships in enumerate(sources):
        for membership in memberships:
            pools = membership.residuals(values[row], cases)
            imputed.append((row, membership, pools))
            if membership.folds:
                # Optimism counts twice: in the spread of the true values, and as the error of the fit itself.
                optimisms = membership.mean_optimism(values[row])
                missed = membership.variance_of_total(optimisms, pools, errors_per_recipient=2)
                optimism_variance += estimate.derivative(row) ** 2 * missed
    optimism_variance = np.maximum(optimism_variance, 0)

    if scheme is None:
        variance, freedom = _population_variance(estimate, values, imputed)
        return Inference(estimate.value, variance + optimism_variance, np.zeros(cases.domains), freedom)
    deviations = [scheme.deviations(cases, variable) for variable in estimate.variables]
    naive = estimate.replication_variance(deviations)
    for row, _, pools in imputed:
        deviations[row] += scheme.adjustment(pools)
    variance = estimate.replication_variance(deviations) + optimism_variance
    freedom = scheme.degrees_of_freedom(cases)
    return Inference(estimate.value, np.where(np.isnan(freedom), np.nan, variance), naive, freedom)


def _population_variance(
    estimate: LinearEstimate, values: Floats, imputed: Sequence[tuple[int, PoolMembership, PoolResiduals]]
) -> tuple[Floats, Floats]:
    """The variance and degrees of freedom in a complete population, where only nonresponse is random.

    The error of the pools' means is found by a jackknife of the adjustment alone. The donated values and the
    true values each scatter about those means, so the scatter of the donated values is added twice. Each
    imputed value gives one degree of freedom.

    `imputed` has an entry for each set of donor pools, which starts with the row of `values` that it filled.
    """
    cases = estimate.cases
    size = values.shape[1]
    jackknife = Jackknife(PrimaryUnits(np.arange(size), np.zeros(size, np.int64)))
    adjustments = []
    errors = np.zeros(size)
    freedom = np.zeros(cases.domains)
    for row, membership, pools in imputed:
        # Weighting by the derivative turns the ratio into the total that is its Taylor linearisation.
        recipients = pools.recipients
        weights = recipients.weights * estimate.derivative(row)[recipients.domain]
        linearised = replace(pools, recipients=replace(recipients, weights=weights))
        adjustments.append(jackknife.adjustment(linearised))

        # Values vary less about their own mean than about the true one, which Bessel's correction makes up.
        pool = pools.pool_of_recipient
        visible = np.maximum(1 - 1 / membership.effective_sizes, LEAST_VISIBLE_VARIANCE)
        means = membership.means(values[row, membership.donors])
        residuals = values[row, recipients.records] - means[pool]
        errors[recipients.records] += weights * residuals / np.sqrt(visible[pool])
        freedom += group_sum(recipients.domain, None, cases.domains)
    scatter = group_sum(cases.domain, errors[cases.records] ** 2, cases.domains)
    return total_variance(reduce(add, adjustments)) + 2 * scatter, np.maximum(freedom, 1)
