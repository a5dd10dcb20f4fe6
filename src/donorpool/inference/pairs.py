"""A numerator and a denominator carried as one complex number, so that both take the same path."""

import numpy as np
from numpy.typing import NDArray

from donorpool._util.arrays import Ints

Pairs = NDArray[np.complex128]


def pair_totals(groups: Ints, values: Pairs, size: int) -> Pairs:
    sums = np.zeros(max(size, int(groups.max(initial=-1)) + 1), np.complex128)
    np.add.at(sums, groups, values.astype(np.complex128, copy=False))
    return sums
