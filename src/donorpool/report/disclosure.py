"""Statistical disclosure control: the rules that keep a report from revealing any respondent.

The threshold rule withholds every statistic of a group that has fewer than `FEWEST_TO_SHOW` respondents.
Such a group is called small here.
"""

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

# Quartiles are shown only for this many respondents, so that enough of them lie beyond each quartile.
FEWEST_FOR_QUARTILES = 4 * FEWEST_TO_SHOW


def is_small(sizes: Ints | Floats) -> Bools:
    """Which groups have too few respondents to show. An empty group reveals nobody, so it is not small."""
    return (sizes > 0) & (sizes < FEWEST_TO_SHOW)


def publishable(sizes: Ints | Floats, parents: Ints | None = None) -> Bools:
    """Which groups' statistics may be shown, given that those of their parent groups are shown too.

    Small groups are withheld (primary suppression). If the withheld groups of one parent are small even when
    taken together, subtraction from the parent would reveal them, so the parent's smallest other group is
    withheld as well (secondary suppression). By default, all the groups have the same parent.

    >>> publishable(np.array([9, 6, 2])), publishable(np.array([9, 6, 2, 3]))
    (array([ True, False, False]), array([ True,  True, False, False]))
    """
    parents = np.zeros(len(sizes), np.int64) if parents is None else parents
    shown = sizes >= FEWEST_TO_SHOW
    withheld_sizes = np.bincount(parents, np.where(shown, 0, sizes))
    candidates = np.flatnonzero(shown & is_small(withheld_sizes)[parents])
    candidates = candidates[np.argsort(sizes[candidates], kind="stable")]
    _, smallest = np.unique(parents[candidates], return_index=True)
    shown[candidates[smallest]] = False
    return shown


def safe_cuts(counts: Floats) -> list[int]:
    """Merges adjacent bands of a histogram until none is small, and returns where merged bands start.

    `counts` has a column of respondents for each band, and a row for each series, such as the reported and
    the imputed values. The first band always starts a merged band, and is not listed.

    >>> safe_cuts(np.array([[2, 9, 9, 9, 1], [0, 5, 3, 4, 0]]))
    [2]
    """
    cuts = []
    merged = np.zeros(len(counts))
    for band in range(counts.shape[1] - 1):
        merged += counts[:, band]
        rest = counts[:, band + 1 :].sum(axis=1)
        if merged.any() and rest.any() and not is_small(np.r_[merged, rest]).any():
            cuts.append(band + 1)
            merged[:] = 0
    return cuts
