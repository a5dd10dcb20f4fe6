"""How totals by domain move from replicate to replicate, and the variance of a total or a ratio from that."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from donorpool._util.arrays import Floats, Ints, batches, group_sum, offsets
from donorpool._util.threads import BLOCK, in_parallel
from donorpool.inference.pairs import Pairs


def summed(rows: Ints, columns: Ints, values: Pairs | Floats, shape: tuple[int, int]) -> Any:
    """A sparse matrix in which the values for one entry add up."""
    return sparse.csr_array((values, (rows, columns)), shape=shape)


@dataclass(frozen=True)
class Deviations:
    """Replicates come in sets that share a `factor`: a stratum's, each dropping a unit, or a set of one.

    A replicate's totals deviate by its set's row of `common`, plus its row of each of `own`. Those are
    sparse, or products of two such, which have an entry for each unit and domain and so are never held whole.
    """

    set_of: Ints
    factors: Floats
    common: Pairs
    own: list[tuple[Any, Any]]

    def __add__(self, other: Deviations) -> Deviations:
        return Deviations(self.set_of, self.factors, self.common + other.common, self.own + other.own)

    def variance(self, totals: Pairs, *, ratio: bool, linearised: bool) -> Floats:
        """By domain. Linearised, a jackknife's deviations give just the usual Taylor formula."""
        with np.errstate(divide="ignore", invalid="ignore"):
            quotient, below = totals.real / totals.imag, totals.imag

        def squared(deviation: Pairs, domains: Ints) -> Floats:
            if not ratio:
                return deviation.real**2
            whole = below.take(domains)
            denominator = whole if linearised else whole + deviation.imag
            denominator = np.where(abs(denominator) > 1e-9 * abs(whole), denominator, np.nan)
            with np.errstate(invalid="ignore"):
                return ((deviation.real - deviation.imag * quotient.take(domains)) / denominator) ** 2

        def of_units(units: slice) -> tuple[Floats, int, Ints]:
            """By domain, the squares where these deviate; and by set, from the first, how often they do."""
            own = reduce(
                add, (left[units] if right is None else left[units] @ right for left, right in self.own)
            )
            sets, domains = np.repeat(self.set_of[units], np.diff(own.indptr)), own.indices
            entry, first = (
                np.multiply(sets, len(totals), dtype=np.int64) + domains,
                int(self.set_of[units.start]) * len(totals),
            )
            each = squared(self.common.take(entry) + own.data, domains) * self.factors.take(sets)
            return group_sum(domains, each, len(totals)), first, np.bincount(entry - first)

        variance, others = np.zeros(len(totals)), np.repeat(np.bincount(self.set_of), len(totals))
        for squares, first, counts in in_parallel(
            of_units, batches(self._entries(), BLOCK) if self.own else []
        ):
            variance += squares
            others[first : first + len(counts)] -= counts
        alike = others.reshape(self.common.shape)
        shared = np.where(alike > 0, squared(self.common, np.arange(len(totals))), 0) * alike
        return self.factors @ shared + variance

    def _entries(self) -> Ints:
        """For each replicate, the work of finding its own deviations."""
        entries = np.ones(len(self.set_of), np.int64)
        for left, right in self.own:
            entries += np.diff(
                left.indptr if right is None else offsets(np.diff(right.indptr)[left.indices])[left.indptr]
            )
        return entries
