"""The variance that fitted classes hide.

A donor's own value has pulled its cell toward the class that it is in. So pools are narrower than the values
behind the gaps, by as much as held-out respondents fit worse once the classes are refitted without them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, group_sum
from donorpool.inference.pairs import Pairs, pair_totals


@dataclass(frozen=True)
class Fold:
    """Which respondents are held out, and each one's pool: with it in the fit, and with it out."""

    held: Bools
    fitted: Ints
    refitted: Ints


def moments(errors: Pairs) -> Floats:
    """The squares and the product of a numerator's and a denominator's errors."""
    return np.array([errors.real**2, errors.real * errors.imag, errors.imag**2])


def hidden_moments(values: Pairs, weights: Floats, folds: Sequence[Fold]) -> Floats:
    """By respondent, how much the fit flatters its error. Those held out stand for those never held out."""
    hidden = np.zeros((3, len(values)))
    for fold in folds:
        kept, errors = weights * ~fold.held, []
        for pool in (fold.refitted, fold.fitted):
            mass, sums = group_sum(pool, kept), pair_totals(pool, kept * values, 0)
            own = pool[fold.held]
            errors.append(values[fold.held] - sums[own] * (1 / np.where(mass > 0, mass, np.nan))[own])
        hidden[:, fold.held] = np.nan_to_num(moments(errors[0]) - moments(errors[1]))
    return hidden * len(values) / max(sum(int(fold.held.sum()) for fold in folds), 1)
