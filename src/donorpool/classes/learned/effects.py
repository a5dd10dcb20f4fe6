"""The model that lets thin cells borrow: a cell's score is a sum of effects, of columns and of pairs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, permutations

import numpy as np

from donorpool._util.arrays import Floats, group_sum
from donorpool.classes.cells import CellTable
from donorpool.classes.learned.backfit import Backfit, Factor
from donorpool.classes.learned.nonresponse import corrections
from donorpool.classes.learned.views import Cut, cut, offered_views
from donorpool.classes.tally import Tally
from donorpool.clustering.kmeans import thinned
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Auxiliary, Scored, View

EVIDENCE = 1.0
# Pairs are many, and each lets a donor's own value pull its cell a little, so they are shrunk harder.
MAIN_CAUTION, PAIR_CAUTION = 1.0, 2.0
KINDS = (4, 12)  # a column with many levels enters a pair as this many kinds of level
MOST_PAIRED_COLUMNS = 8


@dataclass(frozen=True)
class Fit:
    mains: list[Factor]
    pairs: list[Factor]
    scores: Floats

    def refitted(self, tally: Tally) -> Scored:
        """With effects from a resample, whose repeats would pass for signal in a new choice of groupings."""
        backfit = Backfit(tally)
        mains, pairs = ([backfit.adopt(grouping) for grouping in kind] for kind in (self.mains, self.pairs))
        for groupings, sweeps in ((mains, 3), (pairs, 2)):
            for sweep in range(1, sweeps + 1):
                backfit.sweep(groupings, rounded=sweep == sweeps)
        listed = [replace(new, sizes=old.sizes) for new, old in zip(mains, self.mains, strict=True)]
        return replace(self, mains=listed, pairs=pairs).rule()

    def rule(self) -> Scored:
        """Each column's coarsest grouping by code lists every level, so that a new code can be told."""
        listed: set[str] = set()
        terms = []
        for grouping in self.mains:
            view = grouping.cut.views[0]
            terms.append(grouping.term(list_every_level=view.edges is None and view.column not in listed))
            listed.add(view.column)
        return Scored(terms=terms + [term for pair in self.pairs if (term := pair.term(False)).effects])


class EffectModel:
    """The groupings that some cells offer, ready to be fitted to any tally of their respondents."""

    def __init__(
        self, cells: CellTable, auxiliaries: list[Auxiliary], sizes: Floats, gaps: Floats, fewest: int
    ) -> None:
        self._gaps, self._fewest = gaps, fewest
        self._cells, self._auxiliaries = cells, {auxiliary.name: auxiliary for auxiliary in auxiliaries}
        self._cuts: dict[str, list[Cut]] = {}
        for name, column in cells.columns.items():
            counts = np.bincount(column.codes, sizes, column.size).astype(np.int64)
            views = offered_views(column, counts, self._auxiliaries[name])
            self._cuts[name] = [cut(view, column, self._auxiliaries[name]) for view in views]
        self._by_cell = {
            name: [by_level.at(cells.columns[name].codes) for by_level in cuts]
            for name, cuts in self._cuts.items()
        }

    @property
    def is_wide(self) -> bool:
        return len(self._cuts) > MOST_PAIRED_COLUMNS + 1

    def fit(self, tally: Tally) -> Fit:
        backfit = Backfit(tally)
        coarse_first = sorted((c for cuts in self._by_cell.values() for c in cuts), key=lambda c: c.size)
        mains = [g for c in coarse_first if (g := backfit.offer(c, EVIDENCE, MAIN_CAUTION, self._fewest))]
        backfit.sweep(mains, rounded=False)
        if mains and self._gaps.any():
            found = corrections(mains, tally.sizes, self._gaps, backfit.variance)
            for grouping, correction in zip(mains, found, strict=True):
                grouping.correction = correction
        backfit.sweep(mains, rounded=True)
        offers = self._pairs(mains, tally)
        pairs = [g for c in offers if (g := backfit.offer(c, EVIDENCE, PAIR_CAUTION, FEWEST_TO_SHOW))]
        backfit.sweep(pairs, rounded=True)
        scores = np.zeros((len(tally.vectors), self._cells.size))
        for grouping in mains + pairs:
            scores += np.take(grouping.effects, grouping.cut.slots, axis=1)
        return Fit(mains, pairs, np.ascontiguousarray(scores.T))

    def _pairs(self, mains: list[Factor], tally: Tally) -> Iterator[Cut]:
        """Coarse pairs of the strongest columns, then a detailed column's groupings by each short one."""
        effects = {name: self._level_effects(name, mains, len(tally.vectors)) for name in self._cuts}
        counts = {n: group_sum(c.codes, tally.sizes, c.size) for n, c in self._cells.columns.items()}
        strength = {name: (effects[name] ** 2 * counts[name]).sum() for name in effects}
        varying = [name for name in effects if np.count_nonzero(counts[name]) > 1]
        strongest = sorted(varying, key=lambda name: -strength[name])[:MOST_PAIRED_COLUMNS]
        names = [name for name in effects if name in strongest]
        if len(names) < 2:
            return
        levels = {name: np.count_nonzero(counts[name]) for name in names}
        for most in KINDS:
            coarse = {
                name: self._by_cell[name][-1]
                if levels[name] <= most
                else self._kinds(name, effects[name], counts[name], most)
                for name in names
            }
            for first, second in combinations(names, 2):
                if most == KINDS[0] or max(levels[first], levels[second]) > KINDS[0]:
                    yield coarse[first].crossed(coarse[second])
        for detailed, short in permutations(names, 2):
            if levels[short] <= KINDS[-1] < levels[detailed]:
                for grouping in self._by_cell[detailed][::-2][::-1]:
                    yield grouping.crossed(self._by_cell[short][-1])

    def _level_effects(self, name: str, mains: list[Factor], components: int) -> Floats:
        effects = np.zeros((components, self._cells.columns[name].size))
        for by_level in self._cuts[name]:
            for grouping in mains:
                if grouping.cut.views == by_level.views:
                    effects += grouping.effects[:, by_level.slots]
        return effects

    def _kinds(self, name: str, effects: Floats, counts: Floats, most: int) -> Cut:
        *_, centres = thinned(effects.T, counts, 50 * KINDS[-1]).grow(most)
        column, view = self._cells.columns[name], View(column=name, kinds=centres.astype(np.int64).tolist())
        return cut(view, column, self._auxiliaries[name], effects).at(column.codes)
