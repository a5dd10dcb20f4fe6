"""Counts that summaries and reports share: a target's values before and after filling, and its draws."""

from dataclasses import dataclass, replace

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, group_sum
from donorpool.classes.vectors import FEW_VALUES
from donorpool.columns.column import Column
from donorpool.engine.fills import TargetFills
from donorpool.hotdeck.pools import DonorSource


@dataclass(frozen=True)
class ValueCounts:
    """The frequency table of a target in some records.

    Attributes:
        records: The number of records.
        weights: For each level of the target, the total weight of the records that have it.
        respondents: For each level, the number of different respondents who gave it. A donor counts once
            however often it was used, because disclosure control protects people and not records.
    """

    records: int
    weights: Floats
    respondents: Floats

    def mean_and_sd(self, target: Column) -> tuple[float, float]:
        """The weighted mean and standard deviation, with no correction for degrees of freedom."""
        values, shares = self._distribution(target)
        scale = np.abs(values).max() or 1.0  # Values are scaled down so that their squares cannot overflow.
        mean = (values * shares).sum()
        deviations = values / scale - mean / scale
        sd = float(np.sqrt((deviations**2 * shares).sum()) * scale)
        # The mean of a centred column is only rounding error, and is given as zero.
        return float(mean) if abs(mean) > 1e-12 * sd else 0.0, sd

    def five_numbers(self, target: Column) -> list[float]:
        """The five-number summary: the minimum, the three weighted quartiles and the maximum."""
        values, shares = self._distribution(target)
        # The tolerance keeps rounding error in the cumulative shares from moving a quartile up by one value.
        quartiles = np.searchsorted(np.cumsum(shares), np.array([0.25, 0.5, 0.75]) - 1e-12)
        return [float(values[position]) for position in (0, *quartiles, -1)]

    def _distribution(self, target: Column) -> tuple[Floats, Floats]:
        """The values that occur, in ascending order, and each one's share of the weight."""
        occurs = self.weights > 0
        return target.numbers[occurs], self.weights[occurs] / self.weights.sum()


def before_and_after(fills: TargetFills, size: int) -> dict[str, ValueCounts]:
    """Counts a target's "reported" values, its "imputed" ones, and all its values "after" imputation.

    Only the first `size` records count, since any others belong to separate tables of donors, and only those
    in the step's scope. A value that an earlier run imputed counts only in "after".
    """
    target = fills.target

    def count(levels: Ints, records: Ints | Bools) -> ValueCounts:
        counts = group_sum(levels, None, target.size)
        if fills.weights is None:
            return ValueCounts(len(levels), counts, counts)
        return ValueCounts(len(levels), group_sum(levels, fills.weights[:size][records], target.size), counts)

    codes = target.codes[:size]
    known = target.known[:size]
    responds = fills.reported[:size]
    if fills.population is not None:
        known = known & fills.population[:size]
        responds = responds & fills.population[:size]
    reported = count(codes[responds], responds)
    before = reported if np.count_nonzero(known) == reported.records else count(codes[known], known)
    recipients, donors = fills.donations
    distinct_donors = group_sum(target.codes[donor_uses(fills)[0]], None, target.size)
    imputed = replace(count(target.codes[donors], recipients), respondents=distinct_donors)
    respondents = np.maximum(reported.respondents, imputed.respondents)
    after = ValueCounts(before.records + imputed.records, before.weights + imputed.weights, respondents)
    return {"reported": reported, "imputed": imputed, "after": after}


def count_asked(fills: TargetFills, size: int) -> int:
    """How many of a table's `size` records should have a value, which is the base for a share of gaps."""
    return int(np.count_nonzero(fills.asked(size)))


def donor_uses(fills: TargetFills) -> tuple[Ints, Ints]:
    """The donors that were drawn, and the number of recipients that each one served."""
    return np.unique(fills.donors[fills.filled], return_counts=True)


def count_source(source: DonorSource, *targets: TargetFills) -> int:
    """The number of gaps in these targets for which the audit gives this source."""
    return sum(int(np.count_nonzero(fills.donor_map.source == source)) for fills in targets)


def is_continuous(target: Column) -> bool:
    """Whether a target is a date, or a number with too many distinct values to give the share of each."""
    return target.is_quantity and (target.size - 1 > FEW_VALUES or target.form == "date")
