"""Chained sweeps: how often the steps run, so that each target is imputed given the others' imputed values.

This is imputation by chained equations (van Buuren, 2007), with a hot deck as each equation. The first sweep
fills every gap from what is reported. Each later one forms the classes again, with the current imputed values
as predictors for donors and recipients alike, and draws again. Only reported values are ever donated.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from donorpool._util.arrays import Bools
from donorpool.sampling.mixer import stream_of
from donorpool.spec.plan import Plan
from donorpool.spec.saved_classes import Definition

MOST_SWEEPS = 12
# The sweeps go on until this share of the first sweep's error is expected to remain.
REMAINING_ERROR = 0.01
# They also go on while the classes' R², averaged over the targets, rises by more than this in a sweep.
SETTLED = 0.01
# Two targets that go missing together, in at least so many records, are assumed to have this R².
FEWEST_OVERLAPPING = 20
TYPICAL_R_SQUARED = 0.4


@dataclass(frozen=True)
class Sweep:
    """One pass over the steps, in one imputation. Both are numbered from 1."""

    imputation: int = 1
    number: int = 1
    is_last: bool = True

    @property
    def is_alone(self) -> bool:
        """Whether the job has just this one sweep, and so is not chained."""
        return self.number == 1 and self.is_last

    def stream(self, last: int) -> int:
        """The random stream of this sweep's draws, given that of the last sweep's."""
        return last if self.is_last else stream_of(last, "sweep", self.number)

    def replayed(self, saved: Definition) -> Definition:
        """The classes that saved ones hold for this sweep."""
        if self.is_last or self.number > len(saved.earlier_sweeps):
            return saved
        return saved.earlier_sweeps[self.number - 1]


def fewest_sweeps(
    plan: Plan, gaps_and_reported: Callable[[str], tuple[int, int]], overlap: float = 0.0
) -> int:
    """The number of sweeps that saved classes remember, or else that the share of gaps calls for.

    Like EM, the chain forgets its start geometrically, at a rate near the fraction of missing information.
    The largest share of gaps in any target stands in for that fraction. But a record that lacks two related
    targets draws each given the other, and so forgets slowly however rare such records are. That rate is
    taken as `TYPICAL_R_SQUARED` times the `overlap`, which `largest_overlap` gives.
    """
    remembered = max((len(saved.earlier_sweeps) + 1 for saved in plan.saved), default=1)
    if not any(step.is_chained and not step.saved for step in plan.steps):
        return remembered
    shares = []
    for step in plan.steps:
        for name in step.columns:
            gaps, reported = gaps_and_reported(name)
            if gaps:
                shares.append(gaps / (gaps + reported))
    if len(shares) < 2:
        return remembered
    rate = min(max(*shares, TYPICAL_R_SQUARED * overlap), 0.6)
    needed = math.ceil(math.log(REMAINING_ERROR) / math.log(rate))
    return max(remembered, needed, 2)


def largest_overlap(plan: Plan, gaps_by_target: Mapping[str, Bools]) -> float:
    """The largest share of one target's gaps in which a target of another step is missing too."""
    steps = [step for step in plan.steps if step.is_chained and not step.saved]
    if len(steps) < 2:
        return 0.0
    gaps = [gaps_by_target[name] for step in steps for name in step.columns]
    both = np.zeros((len(gaps), len(gaps)))
    for start in range(0, len(gaps[0]), 2**13):
        marks = np.array([column[start : start + 2**13] for column in gaps], np.float64)
        both += marks @ marks.T
    number = np.array([step.number for step in steps for _ in step.columns])
    counted = np.where((number[:, None] != number) & (both >= FEWEST_OVERLAPPING), both, 0)
    return float((counted / np.diag(both).clip(1)).max())


def next_sweep(plan: Plan, imputation: int, fewest: int, explained: Sequence[Sequence[float]]) -> Sweep:
    """The sweep to run next, given the R² of each target's classes in each sweep so far."""
    number = len(explained) + 1
    adapts = imputation == 1 and not all(step.saved for step in plan.steps)
    return Sweep(imputation, number, number >= fewest and (not adapts or has_settled(explained)))


def has_settled(explained: Sequence[Sequence[float]]) -> bool:
    """Whether the next sweep may be the last, given the R² of each target's classes in each sweep so far.

    The first sweep does not count, since its classes lack the imputed predictors and so always explain less.
    """
    if len(explained) < 3 or len(explained) + 1 >= MOST_SWEEPS:
        return True
    return fmean(explained[-1]) - fmean(explained[-2]) <= SETTLED
