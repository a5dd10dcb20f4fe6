"""Which reported values an evaluation hides."""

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

Pattern = Literal["random", "nonresponse"]
ENOUGH_HIDDEN = 50_000
MOST_ROUNDS = 5
HIGHEST_CHANCE = 0.8  # leaves donors where nonresponse is worst


@dataclass(frozen=True)
class Holdout:
    """How `evaluate` hides values.

    Attributes:
        share: The share of reported values hidden in each round.
        pattern: "random", or "nonresponse" to hide respondents who resemble the file's own nonrespondents.
        rounds: Each hides other values, then shuffles anew. By default up to 5, fewer in a large file.
    """

    share: float = 0.2
    pattern: Pattern = "random"
    rounds: int | None = None

    def __post_init__(self) -> None:
        check_choice("The pattern", self.pattern, get_args(Pattern))
        if not isinstance(self.share, float) or not 0 < self.share < 1:
            raise SettingsError(
                f"The share to hide is {quoted(self.share)}. Give one between 0 and 1, such as 0.2."
            )
        if self.rounds is not None:
            check_count("rounds", self.rounds)


def hidden_rounds(training: Training, holdout: Holdout, seed: int) -> Iterator[Ints]:
    """The records to hide in each round. Each stands at a point on a circle, round which a window moves."""
    records = np.flatnonzero(training.responds)
    chance = np.full(len(records), holdout.share)
    if holdout.pattern == "nonresponse":
        chance = _scaled(_odds_of_a_gap(training)[records], holdout.share)
    needed, lap = (
        int(np.ceil(ENOUGH_HIDDEN / (holdout.share * len(records)))),
        int(np.ceil(1 / holdout.share)),
    )
    for number in range(holdout.rounds or min(MOST_ROUNDS, needed, lap)):
        point = uniform(training.keys().take(records).values, stream_of("hide", seed, number // lap))
        yield records[(point + number % lap * holdout.share) % 1 < chance]


def _odds_of_a_gap(training: Training) -> Floats:
    """From classes learned for response itself. Respondents so weighted resemble nonrespondents."""
    lacks = training.nonrespondent
    if not lacks.any():
        raise SettingsError(
            f"{quoted(training.plan.target)} has no gaps, so there is no pattern of nonresponse to follow. "
            "Hide at random, or declare the codes that stand for a gap."
        )
    asked, labels = training.responds | lacks, pl.Series([None, "reported", "missing"])
    response = Column("response", "code", lacks.astype(np.int16) + 1, Levels.named(labels))
    definition, placement, _ = build(
        replace(training, target=response, responds=asked, others=[], nonrespondent=~asked & lacks), Learned()
    )
    cell = placement.cells.of_record
    own = own_pools(group_sum(cell, asked), definition.pooling)
    label = placement.labels.astype(np.int64)[cell]
    gaps, reported = (
        np.where(own[cell], np.bincount(cell, side)[cell], np.bincount(label, side)[label])
        for side in (lacks, training.responds)
    )
    return gaps / np.maximum(reported, 1)


def _scaled(odds: Floats, share: float) -> Floats:
    """Chances in proportion to the odds, up to a ceiling, that come as near as they can to the share."""
    values, place, counts = np.unique(odds, return_inverse=True, return_counts=True)
    ceiling, low, high = max(HIGHEST_CHANCE, share), -40.0, 40.0
    for _ in range(40):
        middle = (low + high) / 2
        chances = np.minimum(values * np.exp(middle), ceiling)
        low, high = (middle, high) if np.average(chances, weights=counts) < share else (low, middle)
    return chances[place]
