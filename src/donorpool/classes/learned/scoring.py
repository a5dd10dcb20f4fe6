"""Scores from saved effects, for any file's cells."""

from itertools import chain

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints
from donorpool.classes.learned.views import Cut, cut
from donorpool.columns.column import UNKNOWN, Column
from donorpool.spec.saved_classes import Auxiliary, Scored, Term


class Scorer:
    def __init__(
        self, rule: Scored, auxiliaries: list[Auxiliary], columns: dict[str, Column], width: int
    ) -> None:
        by_name = {auxiliary.name: auxiliary for auxiliary in auxiliaries}
        self._width = width
        self._effects = {name: np.zeros((width, column.size)) for name, column in columns.items()}
        self.recognised: dict[str, Bools] = {}
        """For each column in the model, the levels about which it says something."""
        listed: set[str] = set()
        for term in (term for term in rule.terms if len(term.views) == 1):
            view = term.views[0]
            by_level = cut(view, columns[view.column], by_name[view.column])
            self._effects[view.column] += self._table(term, by_level)[:, by_level.slots]
            known = np.array([view.edges is not None or key in term.effects for key in by_level.keys])
            known[0] = False
            # A first term by code lists every level. A finer one may have an effect from a new code's gaps.
            if view.column not in listed:
                if view.edges is None and view.column not in self.recognised:
                    listed.add(view.column)
                self.recognised[view.column] = self.recognised.get(view.column, False) | known[by_level.slots]
        self._pairs = [
            (
                term,
                [cut(v, columns[v.column], by_name[v.column], self._effects[v.column]) for v in term.views],
            )
            for term in rule.terms
            if len(term.views) == 2
        ]
        for name in {view.column for term in rule.terms for view in term.views}:
            known = self.recognised.setdefault(name, np.ones(columns[name].size, np.bool_))
            known[UNKNOWN] = by_name[name].unknown_is_level

    def scores(self, codes: dict[str, Ints], size: int) -> Floats:
        """A row for each of `size` cells. Columns left out of `codes` add nothing."""
        scores = np.zeros((self._width, size))
        for name, levels in codes.items():
            scores += np.take(self._effects[name], levels, axis=1)
        for term, (first, second) in self._pairs:
            names = [view.column for view in term.views]
            if all(name in codes for name in names):
                pair = first.at(codes[names[0]]).crossed(second.at(codes[names[1]]))
                scores += np.take(self._table(term, pair), pair.slots, axis=1)
        return np.ascontiguousarray(scores.T)

    def strength(self, column: Column) -> float:
        """How much a column's own effects vary over its cells."""
        return float((self._effects[column.name] ** 2 * column.counts).sum())

    def _table(self, term: Term, grouping: Cut) -> Floats:
        table = np.zeros((grouping.size, self._width))
        effects = list(map(term.effects.get, grouping.keys))
        slots = [slot for slot, effect in enumerate(effects) if effect]
        table[slots] = np.fromiter(chain.from_iterable(filter(None, effects)), np.float64).reshape(
            -1, self._width or 1
        )
        return table.T
