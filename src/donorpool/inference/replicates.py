"""The replication variance of a total or a ratio, for many domains at once.

The jackknife and given replicate weights share one formula (Wolter 2007, "Introduction to Variance
Estimation"). With `t` the full-sample estimate, and `t_r` and `c_r` the estimate and factor of replicate `r`:

    variance = sum over r of c_r * (t_r - t) ** 2

A jackknife of a million records has a million replicates, so the replicate estimates of every domain are
never all in memory. `Deviations` holds them in factored form, and they are multiplied out in batches.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from donorpool._util.arrays import Floats, Ints, batches, group_sum, offsets
from donorpool._util.threads import BLOCK, in_parallel

NEGLIGIBLE = 1e-9
"""A replicate that keeps less than this share of a sum has dropped all of it, apart from rounding error."""


def sparse_sums(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> sparse.csr_array:
    """A sparse matrix in which the values given for the same row and column are added up."""
    return sparse.csr_array((values, (rows, columns)), shape=shape)


@dataclass(frozen=True)
class Deviations:
    """How far each replicate's total is from the full sample's, for one variable in every domain.

    The deviations form a matrix with a row for each replicate and a column for each domain. It equals
    `common[stratum]` plus the sum of `left @ right` over the `products`.

    Attributes:
        stratum: The stratum of each replicate, in ascending order. Each set of given replicate weights counts
            as a stratum with one replicate.
        factors: For each stratum, the factor by which its replicates' squared deviations are multiplied.
        common: By stratum and domain, the part of the deviation that all the stratum's replicates share.
        products: Pairs of sparse matrices, whose products give the part that differs between replicates.
    """

    stratum: Ints
    factors: Floats
    common: Floats
    products: tuple[tuple[sparse.csr_array, sparse.csr_array], ...] = ()

    def __add__(self, other: Self) -> Self:
        return replace(self, common=self.common + other.common, products=self.products + other.products)


def total_variance(total: Deviations) -> Floats:
    """The replication variance of a total, by domain."""
    return _sum_of_squares([total], lambda changes, domain: changes[0])


def ratio_variance(totals: Sequence[Deviations], ratio: Floats, denominator: Floats) -> Floats:
    """The replication variance of a ratio, by domain. It is NaN if some replicate's denominator is zero.

    `totals` are the deviations `dY` of the numerator and `dX` of the denominator. With `R` the full sample's
    `ratio` and `X` its `denominator`, a replicate's ratio deviates by `(dY - R * dX) / (X + dX)`.
    """

    def ratio_deviation(changes: Sequence[Floats], domain: Ints) -> Floats:
        full = denominator.take(domain)
        replicated = full + changes[1]
        replicated[abs(replicated) <= NEGLIGIBLE * abs(full)] = np.nan
        return (changes[0] - ratio.take(domain) * changes[1]) / replicated

    return _sum_of_squares(totals, ratio_deviation)


def _sum_of_squares(
    totals: Sequence[Deviations], deviation: Callable[[Sequence[Floats], Ints], Floats]
) -> Floats:
    """By domain, the sum over replicates of the factor times the squared deviation of an estimate.

    `deviation` gives the estimate's deviations from those of its `totals`, and the domain of each.
    """
    stratum = totals[0].stratum
    factors = totals[0].factors
    strata, domains = totals[0].common.shape
    variance = np.zeros(domains)
    # By stratum and domain, this counts the replicates that deviate by the common part alone. They are most
    # of the replicates, and their square is computed once for all of them.
    alike = np.repeat(np.bincount(stratum), domains)

    def of_batch(replicates: slice) -> tuple[Floats, int, Ints]:
        """Sum the squares for the replicates and domains that deviate by more than the common part.

        Also returns how many those are in each stratum and domain, from a starting place in `alike`.
        """
        # Each stored block holds the deviations of all the totals for one replicate and one domain.
        blocks = (left[replicates] @ right).tobsr((1, len(totals)))
        block_stratum = np.repeat(stratum[replicates], np.diff(blocks.indptr))
        place = np.multiply(block_stratum, domains, dtype=np.int64) + blocks.indices
        changes = [total.common.take(place) + blocks.data[:, 0, i] for i, total in enumerate(totals)]
        squares = deviation(changes, blocks.indices) ** 2 * factors.take(block_stratum)
        start = int(stratum[replicates.start]) * domains
        return group_sum(blocks.indices, squares, domains), start, np.bincount(place - start)

    if totals[0].products:
        left, right = _as_one_product(totals)
        multiplications = offsets(np.diff(right.indptr)[left.indices])[left.indptr]
        for squares, start, counts in in_parallel(of_batch, batches(np.diff(multiplications) + 1, BLOCK)):
            variance += squares
            alike[start : start + len(counts)] -= counts
    alike_by_stratum = alike.reshape(strata, domains)
    common = deviation([total.common for total in totals], np.arange(domains))
    common_squares: Floats = np.where(alike_by_stratum > 0, common**2, 0) * alike_by_stratum
    variance += factors @ common_squares
    return variance


def _as_one_product(totals: Sequence[Deviations]) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Two matrices whose product sums each total's `products`. A domain's totals are in adjacent columns."""
    lefts = []
    rights = []
    for index, total in enumerate(totals):
        for left, right in total.products:
            columns = right.indices * len(totals) + index
            shape = (right.shape[0], right.shape[1] * len(totals))
            lefts.append(left)
            rights.append(sparse.csr_array((right.data, columns, right.indptr), shape=shape))
    return sparse.hstack(lefts, format="csr"), sparse.vstack(rights, format="csr")
