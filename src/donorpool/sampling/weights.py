"""Survey weights: checked, then made whole so that their sums are exact in any order."""

from collections.abc import Callable

import numpy as np

from donorpool._util.arrays import Floats, Ints, gather
from donorpool._util.threads import in_blocks
from donorpool.columns.column import UNKNOWN, Column
from donorpool.errors import DataError, quoted


def checked_weights(column: Column, place: Callable[[int], str]) -> Floats:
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


def scaling(largest: float, count: int) -> int:
    """The highest power of two that keeps the total of so many weights under 2**62."""
    return 62 - count.bit_length() - int(np.frexp(largest)[1])


def whole_weights(weights: Floats, power: int | None = None) -> Ints:
    """Positive weights, scaled by a power of two."""
    power = scaling(weights.max(initial=0.0), len(weights)) if power is None else power
    whole = np.empty(len(weights), np.int64)

    def scale(block: slice) -> None:
        # In two steps, since a float cannot hold every such power; np.ldexp is ten times slower.
        whole[block] = np.maximum(weights[block] * 2.0 ** (power // 2) * 2.0 ** (power - power // 2), 1)

    in_blocks(scale, len(weights))
    return whole


def effective_size(total: Floats, squares: Floats) -> Floats:
    """Kish's effective number of donors, rounded so that the order of addition cannot tip a comparison."""
    size: Floats = np.divide(total * total, squares, out=np.zeros(total.shape), where=squares > 0)
    return size.round(6)
