"""Missing-data patterns: which targets are missing together in the same records."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Ints
from donorpool.engine.fills import TargetFills
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

MOST_TARGETS = 16  # A record's pattern is held in a 16-bit integer, with one bit for each target.
MOST_PATTERNS = 12  # The figure of patterns has room for this many rows.


@dataclass(frozen=True)
class GapPatterns:
    """The commonest patterns of gaps, leaving out any that too few records share to be published.

    Attributes:
        names: The targets, starting with the one that has most gaps.
        lacks: A row for each pattern and a column for each target, which is true for a gap.
        records: The number of records that have each pattern.
        others: The number of incomplete records whose pattern is not listed.
    """

    names: list[str]
    lacks: Bools
    records: Ints
    others: int


def gap_patterns(targets: Sequence[TargetFills], size: int) -> GapPatterns:
    """Counts the patterns in a table of `size` records, among the targets that have most gaps."""
    targets = sorted(targets, key=lambda fills: -len(fills.recipients))[:MOST_TARGETS]
    bits = np.zeros(size, np.uint16)
    for position, fills in enumerate(targets):
        bits[fills.recipients] |= 1 << position
    counts = np.bincount(bits, minlength=1)
    counts[0] = 0  # Complete records are not a pattern of gaps.
    common = np.argsort(-counts, kind="stable")[:MOST_PATTERNS]
    common = common[counts[common] >= FEWEST_TO_SHOW]
    lacks = (common[:, None] >> np.arange(len(targets)) & 1).astype(np.bool_)
    others = int(counts.sum() - counts[common].sum())
    return GapPatterns([fills.target.name for fills in targets], lacks, counts[common], others)
