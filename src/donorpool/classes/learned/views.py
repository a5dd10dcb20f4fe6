"""The factors that the additive model can derive from an auxiliary column.

A view is a rule for grouping a column's levels: into quantile bands, by a prefix of their codes, by similar
effects, or not at all. Applied to a column, it gives a factor. Each column offers views from coarse to fine,
so a rare code such as 4107 borrows from 410, 41 and 4 without the user declaring a hierarchy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, factorize
from donorpool.classes.bands import band_edges, band_labels, band_of, quantile_cuts
from donorpool.clustering.kmeans import nearest
from donorpool.columns.column import NEARLY_ALL, UNKNOWN, Column
from donorpool.spec.saved_classes import Auxiliary, View

NO_EFFECT = 0  # Every factor keeps this level for values that it cannot place. Its effect is always zero.
BAND_COUNTS = (3, 9, 27)  # A numeric column offers a view with each of these numbers of quantile bands.
MOST_PREFIX_VIEWS = 8  # A column of codes offers at most this many lengths of prefix.
MOST_UNGROUPED_LEVELS = 8  # A column with no more levels than this offers neither bands nor prefixes.
MOST_SEGMENTS = 14  # The smooth effect of an index is linear on at most this many segments.
UNKNOWN_KEY = ""  # The effect of an unknown value is saved under this key, which no real value has.


@dataclass(frozen=True)
class Factor:
    """A categorical predictor in the additive model.

    Attributes:
        views: The view that defines it, or the two views of an interaction.
        codes: The factor's level for each level of the column or, after `at`, for each cell.
        keys: For each of the factor's levels, the key under which its effect is saved.
        numbers: For a smooth term, the value of the index at each level.
        by_level: After `at`, the factor by level of the column, or the two of an interaction.
    """

    views: tuple[View, ...]
    codes: Ints
    keys: Sequence[str]
    numbers: Floats | None = None
    by_level: tuple[Factor, ...] = ()

    @property
    def size(self) -> int:
        return len(self.keys if self.numbers is None else self.numbers)

    def at(self, column_codes: Ints) -> Factor:
        """Returns the factor with a code for each cell, given each cell's level of the column."""
        return Factor(self.views, self.codes[column_codes], self.keys, self.numbers, (self,))

    def for_cells(self, columns: Mapping[str, Column]) -> Factor:
        """Returns the same factor for other cells, given their columns."""
        factors = [factor.at(columns[factor.views[0].column].codes) for factor in self.by_level]
        return reduce(Factor.crossed, factors)

    def interpolated(self, at_knots: Floats) -> Floats:
        """Returns a smooth term by level, given a row of its values at the knots for each component."""
        assert self.numbers is not None
        knots = self.views[0].knots or []
        by_level = np.array([np.interp(self.numbers, knots, row) for row in at_knots])
        by_level[:, NO_EFFECT] = 0
        return by_level

    def crossed(self, other: Factor) -> Factor:
        """Returns the interaction of two factors on the same cells, with a level for each pair present."""
        pair = np.multiply(self.codes, other.size, dtype=np.int64) + other.codes
        pair[(self.codes == NO_EFFECT) | (other.codes == NO_EFFECT)] = NO_EFFECT
        # The appended entry reserves the level NO_EFFECT, even if no cell has it.
        distinct, codes = factorize(np.append(pair, NO_EFFECT), self.size * other.size)
        pairs = (divmod(number, other.size) for number in distinct.tolist())
        keys = [f"{self.keys[left]} & {other.keys[right]}" for left, right in pairs]
        return Factor(
            self.views + other.views, codes[:-1].astype(np.int64), keys, None, self.by_level + other.by_level
        )


def apply_view(
    view: View, column: Column, auxiliary: Auxiliary | None = None, effects: Floats | None = None
) -> Factor:
    """Returns the factor that a view makes of a column, with a code for each of the column's levels.

    A view that groups levels by similar effects needs `effects`, the main effects of the column's levels.
    An index has no `auxiliary`.
    """
    if view.knots is not None:
        return Factor((view,), np.arange(column.size), list(map(str, view.knots)), column.numbers)
    if view.kinds is not None:
        assert effects is not None
        codes = nearest(effects.T, np.array(view.kinds, np.float64)) + 1
        keys = [f"kind {number + 1}" for number in range(len(view.kinds))]
    elif view.edges is not None:
        codes = band_of(column.numbers, view.edges)
        keys = band_labels(view.edges, column.form == "date")
    elif view.prefix is not None:
        codes, keys = column.levels.prefixes(view.prefix)
    else:
        codes = np.arange(column.size)
        keys = column.keys[1:].to_list()
    codes = codes.astype(np.int64)
    codes[UNKNOWN] = len(keys) + 1 if auxiliary and auxiliary.unknown_is_level else NO_EFFECT
    return Factor((view,), codes, ["\0", *keys, UNKNOWN_KEY])


def smooth_view(index: Column, counts: Ints) -> View:
    """Returns the view that gives an index a smooth effect, given the respondents at each of its levels."""
    levels = np.flatnonzero(counts[1:]) + 1
    if not len(levels):
        return View(index.name, knots=[0])
    segments = int(np.clip(np.sqrt(counts.sum()) / 4, 2, MOST_SEGMENTS))
    # The knots are closer together in the tails, where the target's outer bins fill up.
    shares = (1 - np.cos(np.pi * np.arange(1, segments) / segments)) / 2
    knots = index.numbers[levels[[0, *quantile_cuts(counts[levels], shares), -1]]]
    return View(index.name, knots=np.unique(knots).astype(np.int64).tolist())


def candidate_views(column: Column, counts: Ints, auxiliary: Auxiliary) -> list[View]:
    """Returns the views of a column that the model may use, given the respondents at each of its levels.

    Whole numbers may be a quantity or a code, so they can offer both bands and prefixes. The last view is
    always the column's levels, ungrouped.
    """
    observed = counts[1:] > 0
    levels = int(observed.sum())
    views: list[View] = []
    if levels > MOST_UNGROUPED_LEVELS:
        if counts[~np.isnan(column.numbers)].sum() >= NEARLY_ALL * counts[1:].sum():
            for bands in BAND_COUNTS:
                edges = band_edges(column.numbers, counts, bands)
                # Bands that are nearly as many as the levels would only repeat the ungrouped view.
                if 0 < len(edges) < 0.7 * levels and View(column.name, edges=edges) not in views:
                    views.append(View(column.name, edges=edges))
        whole_numbers = column.form == "number" and not (column.numbers[1:][observed] % 1).any()
        if auxiliary.edges is None and (column.form == "code" or (whole_numbers and levels > 100)):
            views += _prefix_views(column.name, column.keys[1:].filter(pl.Series(observed)))
    return [*views, View(column.name)]


def _prefix_views(name: str, keys: pl.Series) -> list[View]:
    """Returns a view for each length of prefix that makes over 20% more groups than the view before it."""
    views: list[View] = []
    groups = 1
    for length in range(1, min(int(keys.str.len_chars().to_numpy().max()), 64)):
        distinct = keys.str.slice(0, length).n_unique()
        if distinct == len(keys) or len(views) == MOST_PREFIX_VIEWS:
            break
        if distinct > 1.2 * groups:
            views.append(View(name, prefix=length))
            groups = distinct
    return views
