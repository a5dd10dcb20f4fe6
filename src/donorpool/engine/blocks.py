"""Which classes serve each pattern of gaps in a block."""

from collections.abc import Iterator

import numpy as np

from donorpool._util.arrays import Bools, Ints, cross_classify

# Each pattern of several gaps costs a fit of its own. A block of four columns has at most this many.
MOST_JOINT_PATTERNS = 11


def block_parts(
    columns: tuple[str, ...], patterns: Ints, counts: Ints
) -> Iterator[tuple[tuple[str, ...], Bools]]:
    """Each set of columns for which to form classes, with the patterns of gaps that those classes serve.

    Beyond `MOST_JOINT_PATTERNS`, the rarest patterns use the classes of the first column that they lack.

    Args:
        patterns: A row for each column and a column for each pattern, with 1 for a gap.
        counts: The number of recipients with each pattern.
    """
    gaps = patterns.sum(axis=0)
    # The pattern that lacks everything comes first, then the commonest, and those with one gap last.
    rare = np.lexsort((-counts, gaps < len(columns), gaps == 1))[MOST_JOINT_PATTERNS:]
    modelled = patterns.copy()
    modelled[:, rare] = np.arange(len(columns))[:, None] == patterns[:, rare].argmax(axis=0)
    parts, part_of_pattern = cross_classify(list(modelled), len(counts))
    # Recipients who lack most have the fewest possible donors, so they draw before a cap uses those up.
    for number in np.argsort(-parts.sum(axis=0), kind="stable"):
        lacking = tuple(name for name, lacks in zip(columns, parts[:, number], strict=True) if lacks)
        yield lacking, part_of_pattern == number
