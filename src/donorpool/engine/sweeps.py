"""Chained sweeps: how often the steps run, so that each target is imputed given the others' imputed values.

This is imputation by chained equations (van Buuren, 2007), with a hot deck as each equation. The first sweep
fills every gap from what is reported. Each later one forms the classes again, with the current imputed values
as predictors for donors and recipients alike, and draws again. Only reported values are ever donated.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from donorpool.dataset.dataset import Dataset
from donorpool.spec.plan import Plan

MOST_SWEEPS = 12
# The sweeps go on until this share of the first sweep's error is expected to remain.
REMAINING_ERROR = 0.01
# They also go on while the classes' R², averaged over the targets, rises by more than this in a sweep.
SETTLED = 0.01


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


def fewest_sweeps(dataset: Dataset, plan: Plan) -> int:
    """The number of sweeps that saved classes remember, or else that the share of gaps calls for.

    Like EM, the chain forgets its start geometrically, at a rate of about the fraction of missing information.
    The largest share of gaps in any target stands in for that fraction.
    """
    remembered = max((len(saved.earlier_sweeps) + 1 for saved in plan.saved), default=1)
    if not any(step.is_chained and not step.saved for step in plan.steps):
        return remembered
    shares = []
    for step in plan.steps:
        for name in step.columns:
            if gaps := np.count_nonzero(dataset.gaps(name)):
                shares.append(gaps / (gaps + np.count_nonzero(dataset.reported(name))))
    if len(shares) < 2:
        return remembered
    needed = math.ceil(math.log(REMAINING_ERROR) / math.log(min(max(shares), 0.6)))
    return max(remembered, needed, 2)


def has_settled(explained: Sequence[Sequence[float]]) -> bool:
    """Whether the next sweep may be the last, given the R² of each target's classes in each sweep so far.

    The first sweep does not count, since its classes lack the imputed predictors and so always explain less.
    """
    if len(explained) < 3 or len(explained) + 1 >= MOST_SWEEPS:
        return True
    return fmean(explained[-1]) - fmean(explained[-2]) <= SETTLED
