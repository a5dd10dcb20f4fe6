"""How totals by domain move from replicate to replicate, and the variance of a total or a ratio from that."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from donorpool.arrays import Floats, Ints
from donorpool.inference.pairs import Pairs


def summed(rows: Ints, columns: Ints, values: Pairs | Floats, shape: tuple[int, int]) -> Any:
    """A sparse matrix in which the values for one entry add up."""
    return sparse.csr_array((values, (rows, columns)), shape=shape)


@dataclass(frozen=True)
class Deviations:
    """Replicates come in sets that share a `factor`: a stratum's, each dropping a unit, or a set of one.

    A replicate's totals deviate by its set's row of `common`, plus its own row of the sparse `own`.
    """

    set_of: Ints
    factors: Floats
    common: Pairs
    own: Any

    def __add__(self, other: "Deviations") -> "Deviations":
        return Deviations(self.set_of, self.factors, self.common + other.common, self.own + other.own)

    def variance(self, totals: Pairs, *, ratio: bool, linearised: bool) -> Floats:
        """By domain. Linearised, a jackknife's deviations give just the usual Taylor formula."""

        def squared(deviation: Pairs, total: Pairs) -> Floats:
            if not ratio:
                return deviation.real**2
            residual = deviation.real - deviation.imag * total.real / total.imag
            denominator = total.imag if linearised else total.imag + deviation.imag
            return np.asarray(
                np.where(abs(denominator) > 1e-9 * abs(total.imag), residual / denominator, np.nan) ** 2
            )

        own = self.own.tocoo()
        sets, domains = self.set_of[own.row], own.col
        others = (
            np.bincount(self.set_of)[:, None]
            - summed(sets, domains, np.ones(own.nnz), self.common.shape).toarray()
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            shared = np.where(others > 0, squared(self.common, totals), 0) * others
            each = squared(self.common[sets, domains] + own.data, totals[domains]) * self.factors[sets]
        return np.asarray(self.factors @ shared + np.bincount(domains, each, len(totals)))
