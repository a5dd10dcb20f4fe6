"""A target's reported and imputed values side by side, for the summary and the page."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, group_sum
from donorpool.classes.vectors import FEW_VALUES
from donorpool.columns.column import Column
from donorpool.engine.fills import TargetFills


class Moments(NamedTuple):
    mean: float
    sd: float
    least: float
    quartiles: list[float]
    most: float


@dataclass(frozen=True)
class Side:
    """By level of the target: the weight, and the distinct respondents whose values those are."""

    records: int
    mass: Floats
    people: Floats

    def moments(self, target: Column) -> Moments:
        values, share = target.numbers[self.mass > 0], self.mass[self.mass > 0] / self.mass.sum()
        scale = np.abs(values).max() or 1.0  # keeps squares finite
        mean = (values * share).sum()
        sd = np.sqrt(((values / scale - mean / scale) ** 2 * share).sum()) * scale
        quartiles = values[np.searchsorted(np.cumsum(share), np.array([0.25, 0.5, 0.75]) - 1e-12)]
        return Moments(float(mean), float(sd), float(values[0]), quartiles.tolist(), float(values[-1]))


def sides_of(outcome: TargetFills, size: int) -> dict[str, Side]:
    """Reported, imputed and after, in the table that was filled, whose `size` records come first."""
    target, weights = outcome.target, outcome.weights
    codes, reported = target.codes[:size], outcome.reported[:size]

    def side(levels: Ints, records: Ints | Bools) -> Side:
        people = group_sum(levels, None, target.size)
        mass = people if weights is None else group_sum(levels, weights[:size][records], target.size)
        return Side(len(levels), mass, people)

    own, known = side(codes[reported], reported), target.known[:size]
    kept = own if np.count_nonzero(known) == own.records else side(codes[known], known)
    imputed = replace(
        side(target.codes[outcome.donors[outcome.filled]], outcome.recipients[outcome.filled]),
        people=group_sum(target.codes[donor_uses(outcome)[0]], None, target.size),
    )
    after = Side(
        kept.records + imputed.records, kept.mass + imputed.mass, np.maximum(own.people, imputed.people)
    )
    return {"reported": own, "imputed": imputed, "after": after}


def donor_uses(outcome: TargetFills) -> tuple[Ints, Ints]:
    """The donors who were drawn, and how often."""
    return np.unique(outcome.donors[outcome.filled], return_counts=True)


def is_spread_out(target: Column) -> bool:
    """Whether moments describe it better than the share of each value does."""
    return target.is_quantity and (target.size - 1 > FEW_VALUES or target.form == "date")
