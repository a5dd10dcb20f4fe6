"""Which classes serve each pattern of gaps in a block."""

from collections.abc import Iterator

import numpy as np

from donorpool._util.arrays import Bools, Ints, cross_classify

MOST_JOINT_PATTERNS = 11  # all that four columns can have; each costs a fit


def block_parts(
    columns: tuple[str, ...], patterns: Ints, counts: Ints
) -> Iterator[tuple[tuple[str, ...], Bools]]:
    """The columns for which to form classes, and the patterns that those serve.

    `patterns` has a row for each column, with 1 where it is lacked. The rarest patterns make do with the
    classes of the first column that they lack.
    """
    width, formed = patterns.sum(axis=0), patterns.copy()
    rare = np.lexsort((-counts, width < len(columns), width == 1))[MOST_JOINT_PATTERNS:]
    formed[:, rare] = np.arange(len(columns))[:, None] == patterns[:, rare].argmax(axis=0)
    served, part = cross_classify(list(formed), len(counts))
    # Those who lack most have the fewest donors, so under a cap they choose first.
    for number in np.argsort(-served.sum(axis=0), kind="stable"):
        yield (
            tuple(name for name, lacks in zip(columns, served[:, number], strict=True) if lacks),
            part == number,
        )
