"""The rules by which a page gives away no respondent."""

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

FEWEST_FOR_QUARTILES = 4 * FEWEST_TO_SHOW  # so that five lie beyond each


def is_thin(people: Ints | Floats) -> Bools:
    """An empty group gives nobody away."""
    return (people > 0) & (people < FEWEST_TO_SHOW)


def publishable(people: Ints | Floats, whole: Ints | None = None) -> Bools:
    """The groups whose statistics may be shown, beside those of the `whole` that each is part of.

    Where the thin groups of a whole hold under five together, subtraction would give them away. So its
    smallest other group is withheld with them.

    >>> publishable(np.array([9, 6, 2])), publishable(np.array([9, 6, 2, 3]))
    (array([ True, False, False]), array([ True,  True, False, False]))
    """
    whole = np.zeros(len(people), np.int64) if whole is None else whole
    shown = np.asarray(people >= FEWEST_TO_SHOW)
    exposed = np.flatnonzero(shown & is_thin(np.bincount(whole, people * ~shown))[whole])
    exposed = exposed[np.argsort(people[exposed], kind="stable")]
    shown[exposed[np.unique(whole[exposed], return_index=True)[1]]] = False
    return shown


def safe_cuts(people: Floats) -> list[int]:
    """Of ordered bands, those that start a new one once thin bands have merged. A row is one side's people.

    >>> safe_cuts(np.array([[2, 9, 9, 9, 1], [0, 5, 3, 4, 0]]))
    [2]
    """
    cuts, held = [], np.zeros(len(people))
    for band in range(people.shape[1] - 1):
        held += people[:, band]
        rest = people[:, band + 1 :].sum(axis=1)
        if held.any() and rest.any() and not is_thin(np.r_[held, rest]).any():
            cuts.append(band + 1)
            held[:] = 0
    return cuts
