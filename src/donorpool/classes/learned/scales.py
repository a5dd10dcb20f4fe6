"""The scale on which an index sees a column: knots for a quantity, or a list of categories.

Every function of a quantity in an index is linear between the same knots, so the function is saved as its
values at the knots. Each value of the column is given a position on a fine grid between the knots. A function
is then a small table by position, and evaluating it is one look-up, however many distinct values there are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import NormalDist

import numpy as np

from donorpool._util.arrays import Floats, Ints, gather
from donorpool.classes.bands import edges_at
from donorpool.columns.column import UNKNOWN, Column
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

# The grid has this many positions from one knot to the next.
SUBDIVISIONS = 32
# Basis functions are whole numbers, so that their sums of products are exact. This is their 1.
ONE = 64
# A column with more categories than this is left to the effects of codes.
MOST_CATEGORIES = 24
# A quantity with no more distinct values than this has a knot at each of them.
MOST_KNOTS = 14
# The cosines of the rank that serve as smooth terms, besides the normal score and the logarithm.
COSINES = 3
_KNOT_QUANTILES = np.array([0.005, 0.025, 0.07, 0.16, 0.28, 0.42, 0.58, 0.72, 0.84, 0.93, 0.975, 0.995])


@dataclass(frozen=True, eq=False)
class Scale:
    """A column's knots or categories, with the functions of it that an index may combine.

    Attributes:
        linear: A row for each linear term, with its value at each knot or category. A quantity has one, its
            standardised value. A category has an indicator for each level.
        smooth: The same for the terms that bend a quantity's effect. They are uncorrelated with `linear`.
    """

    knots: list[float] | None
    categories: list[str] | None
    linear: Floats
    smooth: Floats

    @cached_property
    def linear_table(self) -> Floats:
        return np.array([self.table_of(term) for term in self.linear])

    @cached_property
    def smooth_table(self) -> Floats:
        return np.array([self.table_of(term) for term in self.smooth])

    def table_of(self, values: Floats) -> Floats:
        """A function by position, given its values at the knots or categories."""
        return by_position(values, between=self.knots is not None)

    def positions(self, column: Column) -> Ints:
        return positions(column, self.knots, self.categories)


def scale_of(column: Column, level_counts: Callable[[Column], Ints]) -> Scale | None:
    """The scale for a column, from the records that report each level. None if no index can use it."""
    column = column.unfilled or column
    if "scale" not in column.memo:
        counts = level_counts(column).copy()
        counts[UNKNOWN] = 0
        if column.is_quantity and (column.form != "code" or column.size <= MOST_CATEGORIES):
            column.memo["scale"] = _quantity_scale(column.numbers, counts)
        else:
            column.memo["scale"] = _category_scale(column, counts)
    scale: Scale | None = column.memo["scale"]
    return scale


def positions(column: Column, knots: list[float] | None, categories: list[str] | None) -> Ints:
    """Each record's position from 1, or 0 if its value is unknown or is none of the categories."""
    key = tuple(knots or categories or ())
    if key not in column.memo:
        if knots is not None:
            grid = np.interp(column.numbers, knots, _grid(len(knots))[1])
            by_level = np.nan_to_num(np.rint(grid), copy=False).astype(np.int16)
        else:
            places = {category: place for place, category in enumerate(key, 1)}
            by_level = np.array([places.get(level, UNKNOWN) for level in column.keys], np.int16)
        column.memo[key] = gather(by_level, column.codes)
    found: Ints = column.memo[key]
    return found


def by_position(values: Floats | list[int], *, between: bool, unknown: float = 0.0) -> Floats:
    """A function by position, from its values at the categories or, if `between`, at the knots."""
    if not between:
        return np.array([unknown, *values], np.float64)
    table = np.rint(np.interp(*_grid(len(values)), values))
    table[UNKNOWN] = unknown
    return table


@cache
def _grid(knots: int) -> tuple[Floats, Floats]:
    """Every position, and those of the knots."""
    return np.arange(SUBDIVISIONS * (knots - 1) + 2.0), SUBDIVISIONS * np.arange(knots) + 1.0


def _category_scale(column: Column, counts: Ints) -> Scale | None:
    common = np.flatnonzero(counts >= FEWEST_TO_SHOW)
    if np.count_nonzero(counts) > MOST_CATEGORIES or len(common) < 2:
        return None
    # Two categories need one contrast. More get an indicator each, so that shrinkage treats them all alike.
    indicators = np.eye(len(common)) - counts[common, None] / counts[common].sum()
    linear = np.rint(2 * ONE * (indicators[1:] if len(common) == 2 else indicators))
    return Scale(None, column.keys.gather(common).to_list(), linear, np.zeros((0, len(common))))


def _quantity_scale(numbers: Floats, counts: Ints) -> Scale | None:
    present = np.flatnonzero(counts)
    values = numbers[present]
    counts = counts[present]
    knots = _knots(values, counts)
    if len(knots) < 2 or not 1e-290 < knots[-1] - knots[0] < np.inf:
        return None
    # Each value's weight is shared between the two knots around it, in proportion to their nearness.
    place = np.interp(values, knots, np.arange(len(knots)))
    below = np.minimum(place.astype(np.int64), len(knots) - 2)
    upper = np.rint((place - below) * SUBDIVISIONS) * counts
    mass = np.bincount(below, SUBDIVISIONS * counts - upper, len(knots))
    mass += np.bincount(below + 1, upper, len(knots))
    share = (mass + 1) / (mass + 1).sum()

    at_knots = np.array(knots)
    linear = _standardised((at_knots - knots[0]) / (knots[-1] - knots[0]), share)
    ranks = np.cumsum(share) - share / 2
    shapes = [_standardised(np.array([NormalDist().inv_cdf(rank) for rank in ranks.tolist()]), share)]
    if knots[0] > 0:
        shapes.append(_standardised(np.log(at_knots), share))
    # Faster cosines are scaled down, so that they are shrunk more.
    shapes += [np.cos(np.pi * order * ranks) * 2 / order**2 for order in range(2, COSINES + 2)]
    smooth = np.array(shapes[: len(knots) - 2]).reshape(-1, len(knots))
    smooth -= (smooth * share).sum(axis=1, keepdims=True)
    smooth -= (smooth * linear * share).sum(axis=1, keepdims=True) * linear
    return Scale(knots, None, np.rint(ONE * linear[None]), np.rint(ONE * smooth))


def _knots(values: Floats, counts: Ints) -> list[float]:
    """Knots at quantiles. None is a value that under five records share, which could identify them."""
    common = values[counts >= FEWEST_TO_SHOW]
    if len(values) <= MOST_KNOTS and len(common) >= max(len(values) - 2, 2):
        knots: list[float] = common.tolist()
        return knots
    knots = edges_at(values, counts, _KNOT_QUANTILES)
    if len(knots) < 2:
        return []
    # Outer knots let effects run on into the tails, and then stop them, so that an outlier has little pull.
    reach = (knots[-1] - knots[0]) / 2
    low = knots[0] - reach
    if values[0] >= 0:
        low = max(low, knots[0] / 2 if values[0] > 0 else 0.0)
    outer = [float(f"{knot:.12g}") for knot in (low, knots[-1] + reach)]
    return sorted({*knots, *outer})


def _standardised(values: Floats, share: Floats) -> Floats:
    centred = values - (values * share).sum()
    deviation = float(np.sqrt((centred * centred * share).sum()))
    return centred / (deviation or 1.0)
