"""Indices: linear predictors that each reduce many columns to one number.

An index is a sum of smooth functions of single columns and of products of two such functions. It is rounded
to a whole number, and then serves the additive model as one more column, with a smooth effect of its own. So
the model is a single-index model with effects of codes added, and a table with dozens of
continuous columns has only as many cells as its index has values.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool._util.threads import in_blocks
from donorpool.classes.learned.scales import ONE, by_position, positions
from donorpool.columns.column import UNKNOWN, Column, Levels
from donorpool.spec.saved_classes import Curve, Index, index_name

# An index is a whole number between minus this and this.
LARGEST = 384
# The saved effects count in this fraction of a step of the index.
PRECISION = 64
# An index is unknown if the columns that a record lacks have more than this percentage of its variance.
MOST_UNKNOWN = 50
_LEVELS = Levels(np.concatenate([[np.nan], np.arange(-LARGEST, LARGEST + 1)]))


def index_columns(
    indices: Sequence[Index], columns: Mapping[str, Column], records: Ints | slice = slice(None)
) -> list[Column]:
    """Each index as a column, for some records or all."""
    return [_index_column(number, index, columns, records) for number, index in enumerate(indices)]


def _index_column(number: int, index: Index, columns: Mapping[str, Column], records: Ints | slice) -> Column:
    places = {
        curve.column: positions(columns[curve.column], curve.knots, curve.categories)[records]
        for curve in index.effects
    }
    effects = [(_table(curve), places[curve.column]) for curve in index.effects]
    products = [[(_table(curve), places[curve.column]) for curve in pair] for pair in index.products]
    shares = [
        (curve.share, places[curve.column] == UNKNOWN)
        for curve in index.effects
        if curve.share and not places[curve.column].all()
    ]
    codes = np.empty(len(effects[0][1]), np.int16)

    def evaluate(block: slice) -> None:
        total = np.full(block.stop - block.start, float(index.intercept))
        for table, place in effects:
            total += table.take(place[block], mode="clip")
        for (table, place), (other_table, other_place) in products:
            total += table.take(place[block], mode="clip") * other_table.take(other_place[block]) / ONE
        codes[block] = _codes(total / PRECISION)
        if shares:
            unknown_share = sum(share * is_unknown[block] for share, is_unknown in shares)
            codes[block][unknown_share > MOST_UNKNOWN] = UNKNOWN

    in_blocks(evaluate, len(codes))
    return Column(index_name(number), "number", codes, _LEVELS)


def as_column(number: int, steps: Floats) -> Column:
    """An index as a column, given its unrounded values."""
    return Column(index_name(number), "number", _codes(steps).astype(np.int16), _LEVELS)


def _codes(steps: Floats) -> Floats:
    return np.rint(steps).clip(-LARGEST, LARGEST) + (LARGEST + 1)


def _table(curve: Curve) -> Floats:
    return by_position(curve.values, between=curve.knots is not None, unknown=curve.unknown)
