"""The groupings that a column offers, coarse to fine, so that the user declares no hierarchy."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, factorize
from donorpool.classes.bands import band_edges, band_labels, band_of
from donorpool.clustering.kmeans import nearest
from donorpool.columns.column import NEARLY_ALL, UNKNOWN, Column
from donorpool.spec.saved_classes import Auxiliary, View

SILENT = 0  # the slot of levels about which a view says nothing
BANDS = (3, 9, 27)
LONGEST_PREFIX = 8
FEWEST_LEVELS_TO_GROUP = 8
UNKNOWN_KEY = ""  # no level is blank


@dataclass(frozen=True)
class Cut:
    """A view applied to a column: the slot of each level or cell, and each slot's key in saved effects."""

    views: tuple[View, ...]
    slots: Ints
    keys: list[str]

    @property
    def size(self) -> int:
        return len(self.keys)

    def at(self, codes: Ints) -> Cut:
        return Cut(self.views, self.slots[codes], self.keys)

    def crossed(self, other: Cut) -> Cut:
        """Both cuts must be by cell."""
        pair = np.multiply(self.slots, other.size, dtype=np.int64) + other.slots
        pair[(self.slots == SILENT) | (other.slots == SILENT)] = SILENT
        distinct, slots = factorize(np.append(pair, SILENT), self.size * other.size)
        left, right = np.divmod(distinct, other.size)
        keys = [
            f"{self.keys[a]} & {other.keys[b]}" for a, b in zip(left.tolist(), right.tolist(), strict=True)
        ]
        return Cut(self.views + other.views, slots[:-1].astype(np.int64), keys)


def cut(view: View, column: Column, auxiliary: Auxiliary, effects: Floats | None = None) -> Cut:
    """The slot of each level. A view by kinds needs the levels' own `effects`."""
    if view.kinds is not None:
        assert effects is not None
        slots = nearest(effects.T, np.array(view.kinds, np.float64)) + 1
        keys = [f"kind {number + 1}" for number in range(len(view.kinds))]
    elif view.edges is not None:
        slots, keys = band_of(column.numbers, view.edges), band_labels(view.edges, column.form == "date")
    elif view.prefix is not None:
        slots, keys = column.levels.prefixes(view.prefix)
    else:
        slots, keys = np.arange(column.size), column.keys[1:].to_list()
    slots = slots.astype(np.int64)
    slots[UNKNOWN] = len(keys) + 1 if auxiliary.unknown_is_level else SILENT
    return Cut((view,), slots, ["\0", *keys, UNKNOWN_KEY])


def offered_views(column: Column, counts: Ints, auxiliary: Auxiliary) -> list[View]:
    """`counts` are the respondents at each level. Digits are offered both as a quantity and as a code."""
    name, seen = column.name, counts[1:] > 0
    levels = int(seen.sum())
    views: list[View] = []
    if levels > FEWEST_LEVELS_TO_GROUP:
        if counts[~np.isnan(column.numbers)].sum() >= NEARLY_ALL * counts[1:].sum():
            for bands in BANDS:
                edges = band_edges(column.numbers, counts, bands)
                if 0 < len(edges) < 0.7 * levels and View(column=name, edges=edges) not in views:
                    views.append(View(column=name, edges=edges))
        whole = column.form == "number" and not (column.numbers[1:][seen] % 1).any()
        if auxiliary.edges is None and (column.form == "code" or (whole and levels > 100)):
            views += _prefix_views(name, column.keys[1:].filter(pl.Series(seen)))
    return [*views, View(column=name)]


def _prefix_views(name: str, keys: pl.Series) -> list[View]:
    views: list[View] = []
    groups = 1
    for length in range(1, min(int(keys.str.len_chars().to_numpy().max()), 64)):
        distinct = keys.str.slice(0, length).n_unique()
        if distinct == len(keys) or len(views) == LONGEST_PREFIX:
            break
        if distinct > 1.2 * groups:
            views.append(View(column=name, prefix=length))
            groups = distinct
    return views
