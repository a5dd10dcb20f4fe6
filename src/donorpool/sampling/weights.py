"""Survey weights: checked, then made whole so that their sums are exact in any order."""

from collections.abc import Callable

import numpy as np

from donorpool.arrays import Floats, Ints
from donorpool.errors import DataError, quoted
from donorpool.tables.columns import UNKNOWN, Column


def checked_weights(column: Column, place: Callable[[int], str]) -> Floats:
    weights = column.numbers[column.codes]
    unusable = ~(weights >= 0)
    if unusable.any():
        record = int(unusable.argmax())
        level = int(column.codes[record])
        fact = "is missing" if level == UNKNOWN else f"is {column.labels[level]}"
        raise DataError(
            f"In {place(record)}, the weight {quoted(column.name)} {fact}. Give every record a weight of "
            "zero or more, or leave such records out of scope with --where (Python: where=)."
        )
    return weights


def whole_weights(weights: Floats) -> Ints:
    """Positive weights scaled by a power of two, as far as keeps their total under 2**62."""
    _, exponent = np.frexp(weights.max(initial=0.0))
    return np.maximum(np.ldexp(weights, 62 - len(weights).bit_length() - int(exponent)).astype(np.int64), 1)


def effective_size(total: Floats, squares: Floats) -> Floats:
    """Kish's effective number of donors, rounded so that the order of addition cannot tip a comparison."""
    size: Floats = np.divide(total * total, squares, out=np.zeros(total.shape), where=squares > 0)
    return size.round(6)
