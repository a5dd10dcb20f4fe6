"""Which reported values an evaluation hides in each round."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, group_sum
from donorpool.classes.build import build
from donorpool.classes.learned.selection import own_pools
from donorpool.classes.training import Training
from donorpool.columns.column import Column, Levels
from donorpool.errors import SettingsError, check_choice, check_count, quoted
from donorpool.sampling.mixer import stream_of, uniform
from donorpool.spec.methods import Learned

type Pattern = Literal["random", "nonresponse"]

# By default, the rounds stop once this many values were hidden, because more would add little precision.
ENOUGH_HIDDEN = 50_000
MOST_ROUNDS = 5  # The default never takes more rounds than this, because each rebuilds all the classes.
# No respondent is hidden with a higher probability, so that donors remain where nonresponse is worst.
HIGHEST_PROBABILITY = 0.8


@dataclass(frozen=True)
class Holdout:
    """How `evaluate` hides reported values.

    Attributes:
        share: The share of the reported values that is hidden in each round.
        pattern: With "random", all respondents are equally likely to be hidden. With "nonresponse", those who
            resemble the file's nonrespondents are more likely to be.
        rounds: The number of rounds. They hide different values until all have had their turn, and then start
            again in a new random order. By default there are up to 5, and fewer in a large file.

    Raises:
        SettingsError: If a setting is not valid.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> stays = pl.DataFrame({"ward": ["birth", "stroke"] * 50, "age": [0, 70] * 50})
        >>> dp.evaluate(stays, "age", by="ward", holdout=dp.Holdout(share=0.5, rounds=4)).hidden
        200
    """

    share: float = 0.2
    pattern: Pattern = "random"
    rounds: int | None = None

    def __post_init__(self) -> None:
        check_choice("The pattern", self.pattern, get_args(Pattern.__value__))
        if not isinstance(self.share, float) or not 0 < self.share < 1:
            raise SettingsError(
                f"The share to hide is {quoted(self.share)}. Give one between 0 and 1, such as 0.2."
            )
        if self.rounds is not None:
            check_count("rounds", self.rounds)


def hidden_rounds(training: Training, holdout: Holdout, seed: int) -> Iterator[Ints]:
    """Yield the respondents to hide in each round, as in repeated k-fold cross-validation.

    Each respondent gets a uniform random number, and is hidden if that is below its probability. Each fold
    adds the holdout's share to the numbers, modulo 1, and each repetition draws new numbers.
    """
    respondents = np.flatnonzero(training.responds)
    keys = training.keys().take(respondents).values
    probability = np.full(len(respondents), holdout.share)
    if holdout.pattern == "nonresponse":
        probability = _hiding_probabilities(_odds_of_nonresponse(training)[respondents], holdout.share)
    folds = math.ceil(1 / holdout.share)
    enough_rounds = math.ceil(ENOUGH_HIDDEN / (holdout.share * len(respondents)))
    for number in range(holdout.rounds or min(MOST_ROUNDS, enough_rounds, folds)):
        repetition, fold = divmod(number, folds)
        random = uniform(keys, stream_of("hide", seed, repetition))
        yield respondents[(random + fold * holdout.share) % 1 < probability]


def _odds_of_nonresponse(training: Training) -> Floats:
    """Return the nonrespondents per respondent in each record's response propensity class.

    The classes are learned with the response indicator as their target. A large cell is a class by itself.
    """
    nonrespondent = training.nonrespondent
    if not nonrespondent.any():
        raise SettingsError(
            f"{quoted(training.plan.target)} has no gaps, so there is no pattern of nonresponse to follow. "
            "Hide at random, or declare the codes that stand for a gap."
        )
    asked = training.responds | nonrespondent
    levels = Levels.named(pl.Series([None, "reported", "missing"]))
    response = Column("response", "code", nonrespondent.astype(np.int16) + 1, levels)
    nobody = np.zeros_like(asked)
    propensity = replace(training, target=response, responds=asked, others=[], nonrespondent=nobody)
    definition, placement, _ = build(propensity, Learned())
    cell = placement.cells.of_record
    in_large_cell = own_pools(group_sum(cell, asked), definition.pooling)[cell]
    label = placement.labels.astype(np.int64)[cell]
    nonrespondents, respondents = (
        np.where(in_large_cell, np.bincount(cell, counted)[cell], np.bincount(label, counted)[label])
        for counted in (nonrespondent, training.responds)
    )
    return nonrespondents / np.maximum(respondents, 1)


def _hiding_probabilities(odds: Floats, share: float) -> Floats:
    """Return capped probabilities in proportion to the odds, whose mean is as near to `share` as it can be.

    The logarithm of the constant of proportionality is found by bisection.
    """
    distinct_odds, index, counts = np.unique(odds, return_inverse=True, return_counts=True)
    low = -40.0
    high = 40.0
    for _ in range(40):
        middle = (low + high) / 2
        probabilities = np.minimum(distinct_odds * np.exp(middle), max(HIGHEST_PROBABILITY, share))
        if np.average(probabilities, weights=counts) < share:
            low = middle
        else:
            high = middle
    return probabilities[index]
