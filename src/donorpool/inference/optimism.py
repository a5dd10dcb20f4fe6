"""The optimism of learned imputation classes, measured by cross-validation.

Learned classes are fitted to the same respondents who then donate, so each donor's value has helped to decide
which class it is in. Donors therefore lie closer to their pool's mean than the recipients' unknown values do,
and a variance computed from the donors is too small. The difference is the optimism (Efron 1986): how much
a respondent's squared error grows when the classes are fitted without that respondent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, group_sum
from donorpool.dataset.dataset import Dataset
from donorpool.engine.classes_used import ClassesUsed
from donorpool.sampling.mixer import stream_of, uniform

FOLDS = 5  # Cross-validation divides the respondents into this many parts.
ENOUGH_HELD_OUT = 15_000  # No further fold is used once about this many respondents have been held out.


@dataclass(frozen=True)
class Fold:
    """One fold of a cross-validation of the classes. Each array has an entry for every respondent.

    Attributes:
        held: Whether this fold holds the respondent out.
        fitted: The respondent's donor pool under the classes that were fitted to all respondents.
        refitted: Its donor pool under classes that were fitted without the held-out respondents.
    """

    held: Bools
    fitted: Ints
    refitted: Ints


def cross_validation_folds(dataset: Dataset, classes: ClassesUsed, respondents: Ints) -> list[Fold]:
    """Refit learned classes without each fold of their respondents in turn. Other classes have no folds.

    A respondent's fold depends only on its record key, so the order of the rows does not matter.
    """
    if classes.refit is None:
        return []
    keys = dataset.record_keys().take(respondents).values
    fold = (uniform(keys, stream_of("folds")) * FOLDS).astype(np.int8)
    fitted = classes.pool_numbers(respondents)
    folds = []
    for number in range(min(FOLDS, ceil(ENOUGH_HELD_OUT * FOLDS / len(respondents)))):
        held = fold == number
        if held.any() and not held.all():
            multiplicity = np.ones(len(classes.donors))
            multiplicity[respondents[held]] = 0
            refitted = replace(classes, placement=classes.refit(multiplicity))
            folds.append(Fold(held, fitted, refitted.pool_numbers(respondents)))
    return folds


def optimism(values: Floats, weights: Floats, folds: Sequence[Fold]) -> Floats:
    """For each respondent, how much its squared error grows when the classes are fitted without it.

    A large file uses only some of its folds. Respondents who are never held out get zero, and the others are
    scaled up to represent them, so only averages of the result are meaningful.
    """
    growth = np.zeros(len(values))
    for fold in folds:
        refitted = _held_out_errors(values, weights, fold.refitted, fold.held)
        fitted = _held_out_errors(values, weights, fold.fitted, fold.held)
        growth[fold.held] = np.nan_to_num(refitted**2 - fitted**2)
    held_out = sum(int(fold.held.sum()) for fold in folds)
    return growth * len(values) / max(held_out, 1)


def _held_out_errors(values: Floats, weights: Floats, pool: Ints, held: Bools) -> Floats:
    """Each held-out value minus the mean of its pool's remaining respondents, or NaN if none remain."""
    training_weights = np.where(held, 0, weights)
    pool_weight = group_sum(pool, training_weights)
    means = group_sum(pool, training_weights * values) / np.where(pool_weight > 0, pool_weight, np.nan)
    return values[held] - means[pool[held]]
