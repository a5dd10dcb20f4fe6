"""Which targets go missing together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Ints
from donorpool.engine.fills import TargetFills
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

MOST_TARGETS, MOST_PATTERNS = 16, 12


@dataclass(frozen=True)
class Patterns:
    """The commonest patterns of gaps that five records share. `lacks` has a row for each."""

    names: list[str]
    lacks: Bools
    records: Ints
    others: int


def patterns_of(outcomes: Sequence[TargetFills], size: int) -> Patterns:
    """Among the targets with most gaps."""
    worst = sorted(outcomes, key=lambda outcome: -len(outcome.recipients))[:MOST_TARGETS]
    bits = np.zeros(size, np.uint16)
    for place, outcome in enumerate(worst):
        bits[outcome.recipients] |= 1 << place
    counts = np.bincount(bits, minlength=1)
    counts[0] = 0
    common = np.argsort(-counts, kind="stable")[:MOST_PATTERNS]
    common = common[counts[common] >= FEWEST_TO_SHOW]
    lacks = (common[:, None] >> np.arange(len(worst)) & 1).astype(np.bool_)
    others = int(counts.sum() - counts[common].sum())
    return Patterns([outcome.target.name for outcome in worst], lacks, counts[common], others)
