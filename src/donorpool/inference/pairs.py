"""A numerator and a denominator carried as one complex number, so that both take the same path."""

import numpy as np
from numpy.typing import NDArray

from donorpool.arrays import Ints

Pairs = NDArray[np.complex128]


def pair_totals(groups: Ints, values: Pairs, size: int) -> Pairs:
    return np.asarray(np.bincount(groups, values.real, size) + 1j * np.bincount(groups, values.imag, size))
