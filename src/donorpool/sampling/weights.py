"""Survey weights: checking them, and scaling them to integers so that their sums are exact in any order."""

from collections.abc import Callable

import numpy as np

from donorpool._util.arrays import Floats, Ints, gather
from donorpool._util.threads import in_blocks
from donorpool.columns.column import UNKNOWN, Column
from donorpool.errors import DataError, quoted


def checked_weights(column: Column, place: Callable[[int], str]) -> Floats:
    """Return each record's weight, raising a `DataError` at the first that is missing or negative."""
    weights = gather(column.numbers, column.codes)
    unusable = ~(weights >= 0)
    if unusable.any():
        record = int(unusable.argmax())
        level = int(column.codes[record])
        fact = "is missing" if level == UNKNOWN else f"is {column.label(level)}"
        raise DataError(
            f"In {place(record)}, the weight {quoted(column.name)} {fact}. Give every record a weight of "
            "zero or more, or leave such records out of scope with --where (Python: where=)."
        )
    return weights


def scaling_exponent(largest: float, count: int) -> int:
    """Return the exponent of a power of two that scales `count` weights to a total safely under 2**62."""
    return 62 - count.bit_length() - int(np.frexp(largest)[1])


def to_integer_weights(weights: Floats, power: int | None = None) -> Ints:
    """Return weights multiplied by `2**power` and cut to integers of at least 1.

    By default the power is as large as `scaling` allows.
    """
    power = scaling_exponent(weights.max(initial=0.0), len(weights)) if power is None else power
    whole = np.empty(len(weights), np.int64)

    def scale(block: slice) -> None:
        # The power of two is split, because it may not fit in a float and np.ldexp is ten times slower.
        whole[block] = np.maximum(weights[block] * 2.0 ** (power // 2) * 2.0 ** (power - power // 2), 1)

    in_blocks(scale, len(weights))
    return whole


def effective_size(total: Floats, squares: Floats) -> Floats:
    """Return Kish's effective sample size, from a sum of weights and the sum of their squares.

    It is rounded to six decimals, so that the order of addition cannot change a comparison with a threshold.
    """
    size: Floats = np.divide(total * total, squares, out=np.zeros(total.shape), where=squares > 0)
    return size.round(6)
