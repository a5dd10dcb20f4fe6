"""Predicting from a saved additive model: the scores of the cells of any file."""

from itertools import chain

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints
from donorpool.classes.learned.views import NO_EFFECT, Factor, apply_view
from donorpool.columns.column import UNKNOWN, Column
from donorpool.spec.saved_classes import Auxiliary, ScoreRule, Term


class Scorer:
    """A saved additive model, matched to the levels that its columns have in one file.

    Attributes:
        recognised: For each column in the model, whether the model has information on each of its levels.
    """

    def __init__(
        self, rule: ScoreRule, auxiliaries: list[Auxiliary], columns: dict[str, Column], components: int
    ) -> None:
        by_name = {auxiliary.name: auxiliary for auxiliary in auxiliaries}
        self._components = components
        self._main_effects = {name: np.zeros((components, column.size)) for name, column in columns.items()}
        self.recognised: dict[str, Bools] = {}
        fully_listed: set[str] = set()
        for term in (term for term in rule.terms if len(term.views) == 1):
            (view,) = term.views
            factor = apply_view(view, columns[view.column], by_name.get(view.column))
            self._main_effects[view.column] += self._effects_by_level(term, factor)[:, factor.codes]
            if view.knots is not None:
                continue
            # If a column's first term has no bands, it lists every level that had respondents. Later terms
            # are then no guide, since the correction for nonresponse can give other levels an effect too.
            if view.column not in fully_listed:
                if view.edges is None and view.column not in self.recognised:
                    fully_listed.add(view.column)
                known = np.array([view.edges is not None or key in term.effects for key in factor.keys])
                known[NO_EFFECT] = False
                self.recognised[view.column] = self.recognised.get(view.column, False) | known[factor.codes]

        self._interactions: list[tuple[Term, list[Factor]]] = []
        for term in (term for term in rule.terms if len(term.views) == 2):
            factors = [
                apply_view(
                    view, columns[view.column], by_name.get(view.column), self._main_effects[view.column]
                )
                for view in term.views
            ]
            self._interactions.append((term, factors))
        for name in {view.column for term in rule.terms for view in term.views}:
            known = self.recognised.setdefault(name, np.ones(columns[name].size, np.bool_))
            known[UNKNOWN] = name in by_name and by_name[name].unknown_is_level

    def scores(self, codes: dict[str, Ints], size: int) -> Floats:
        """Returns a row of scores for each of `size` cells, given their level in each column.

        The terms of any column that is left out of `codes` add nothing.
        """
        scores = np.zeros((self._components, size))
        for name, levels in codes.items():
            scores += np.take(self._main_effects[name], levels, axis=1)
        for term, (first, second) in self._interactions:
            names = [view.column for view in term.views]
            if all(name in codes for name in names):
                pair = first.at(codes[names[0]]).crossed(second.at(codes[names[1]]))
                scores += np.take(self._effects_by_level(term, pair), pair.codes, axis=1)
        return np.ascontiguousarray(scores.T)

    def strength(self, column: Column) -> float:
        """Returns the sum of squares of a column's main effects over its cells."""
        return float((self._main_effects[column.name] ** 2 * column.counts).sum())

    def _effects_by_level(self, term: Term, factor: Factor) -> Floats:
        """Returns a term's saved effects by component and level of its factor, with 0 where none is saved."""
        if factor.numbers is not None:
            return np.rint(factor.interpolated(np.array(list(term.effects.values()), np.float64).T))
        table = np.zeros((factor.size, self._components))
        effects = list(map(term.effects.get, factor.keys))
        levels = [level for level, effect in enumerate(effects) if effect]
        # NumPy reads one flat iterator faster than it converts many short lists.
        flat = np.fromiter(chain.from_iterable(filter(None, effects)), np.float64)
        table[levels] = flat.reshape(len(levels), self._components)
        return table.T
