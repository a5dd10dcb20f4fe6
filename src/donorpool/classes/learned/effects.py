"""The additive model that gives each cell a score, which is its predicted mean of the target vector.

    score(cell) = smooth effect of each index + sum of main effects + sum of two-way interactions

There is no intercept, since the target vectors are centred. One column can have several main effects, such
as those of its coarse bands, its fine bands and its single levels.

Terms enter by forward selection. The indices enter first. Main effects are tried next, from the fewest levels
to the most, so that a fine factor explains only what the coarser ones leave. They are then backfitted,
corrected for nonresponse and fixed. Interactions of the strongest columns are fitted last, to the residuals
of the main effects.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, combinations, permutations

import numpy as np

from donorpool._util.arrays import Floats, group_sum
from donorpool.classes.cells import CellTable
from donorpool.classes.learned.backfit import Backfitter, FittedTerm
from donorpool.classes.learned.nonresponse import nonresponse_corrections
from donorpool.classes.learned.views import Factor, apply_view, candidate_views, smooth_view
from donorpool.classes.tally import Tally
from donorpool.clustering.kmeans import systematic_sample
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Auxiliary, Term, View

# These multiply the shrinkage of a term. Interactions are shrunk harder because there are many of them, and
# each lets a donor's own value pull its cell's score a little.
MAIN_PENALTY = 1.0
INTERACTION_PENALTY = 2.0
# For interactions, a column's levels are merged into at most this many groups, first coarsely, then finely.
COARSE_GROUPS = 4
FINE_GROUPS = 12
MOST_INTERACTING_COLUMNS = 8  # The number of pairs of columns grows with the square of this limit.


@dataclass(frozen=True)
class FittedModel:
    """The terms that entered an additive model, a row of scores for each cell, and the residual variances."""

    main_effects: list[FittedTerm]
    interactions: list[FittedTerm]
    scores: Floats
    variances: Floats

    def refitted(self, tally: Tally, cells: CellTable | None = None) -> list[Term]:
        """Returns the saved form of the same terms, with their effects estimated from a resample.

        The terms and their shrinkage are not chosen again, because a resample's repeated respondents would
        look like signal. The tally is of the model's own cells, unless others are given.
        """
        fitter = Backfitter(tally)

        def adopted(term: FittedTerm) -> FittedTerm:
            return fitter.adopt(term, term.factor if cells is None else term.factor.for_cells(cells.columns))

        mains = list(map(adopted, self.main_effects))
        interactions = list(map(adopted, self.interactions))
        for rounded in (False, False, True) if len(mains) > 1 else (True,):
            fitter.sweep(mains, rounded=rounded)
        for rounded in (False, True):
            fitter.sweep(interactions, rounded=rounded)
        # A code that the resample lacks is still a known code, so it must stay listed.
        for new, old in zip(mains, self.main_effects, strict=True):
            new.sizes = old.sizes
        return replace(self, main_effects=mains, interactions=interactions).saved()

    @property
    def leverage(self) -> float:
        """The mean share of a respondent's own residual that the effects of its levels put into its score."""
        pull = 0.0
        respondents = 1.0
        for term in (*self.main_effects, *self.interactions):
            respondents = max(respondents, float(term.sizes.sum()))
            if term.factor.numbers is None:
                by_level = term.sizes / (term.sizes + term.shrinkage[:, None])
                pull += float(by_level.sum(axis=1) @ self.variances)
        return pull / max(respondents * self.noise, 1.0)

    @property
    def noise(self) -> float:
        """The residual variance, summed over the components."""
        return float(self.variances.sum())

    def _is_dominant(self, term: FittedTerm) -> bool:
        """Whether a term gives each number an effect of its own, and these exceed the residual variance.

        The numbers are then really codes, such as those of schools. Saved first, the term lists them all, so
        that a new one counts as unknown rather than as like its neighbours.
        """
        squares = (term.effects * term.effects * term.sizes).sum()
        return bool(
            term.factor.views[0] == View(term.factor.views[0].column)
            and squares > self.noise * term.sizes.sum()
        )

    def saved(self) -> list[Term]:
        """Returns the model in its saved form.

        A column's first term lists all of its levels, even those with no effect, unless it has bands. A code
        that the fit never saw can then be recognised by its absence.
        """
        columns: set[str] = set()
        terms = []
        for term in sorted(self.main_effects, key=lambda term: not self._is_dominant(term)):
            (view,) = term.factor.views
            terms.append(term.saved(list_every_level=view.edges is None and view.column not in columns))
            columns.add(view.column)
        interactions = [term.saved(list_every_level=False) for term in self.interactions]
        return terms + [term for term in interactions if term.effects]


class AdditiveModel:
    """The candidate terms for a table of cells, which can be fitted to any tally of its respondents.

    Args:
        cells: The cells to score.
        auxiliaries: How each of their columns was read. Any other column of the cells is an index.
        sizes: The number of respondents in each cell.
        gaps: The number of nonrespondents in each cell.
        min_respondents: The fewest respondents with which a level can have a main effect.
    """

    def __init__(
        self,
        cells: CellTable,
        auxiliaries: list[Auxiliary],
        sizes: Floats,
        gaps: Floats,
        min_respondents: int,
    ) -> None:
        self._cells = cells
        self._auxiliaries = {auxiliary.name: auxiliary for auxiliary in auxiliaries}
        self._gaps = gaps
        self._min_respondents = min_respondents
        # Each column's candidate factors are held twice: coded by the column's level, and coded by cell.
        self._by_level: dict[str, list[Factor]] = {}
        self._by_cell: dict[str, list[Factor]] = {}
        for name, column in cells.columns.items():
            counts = np.bincount(column.codes, sizes, column.size).astype(np.int64)
            auxiliary = self._auxiliaries.get(name)
            views = (
                [smooth_view(column, counts)]
                if auxiliary is None
                else candidate_views(column, counts, auxiliary)
            )
            self._by_level[name] = [apply_view(view, column, auxiliary) for view in views]
            self._by_cell[name] = [factor.at(column.codes) for factor in self._by_level[name]]

    def fit(self, tally: Tally) -> FittedModel:
        """Selects terms, estimates their effects from a tally, and scores every cell."""
        fitter = Backfitter(tally)
        factors = sorted(chain.from_iterable(self._by_cell.values()), key=lambda factor: factor.size)
        smooth = [fitter.add_smooth(factor) for factor in factors if factor.numbers is not None]
        tried = [
            fitter.try_term(factor, MAIN_PENALTY, self._min_respondents)
            for factor in factors
            if factor.numbers is None
        ]
        mains = [*smooth, *filter(None, tried)]
        fitter.sweep(mains, rounded=False)
        if len(mains) > len(smooth) and self._gaps.any():
            corrections = nonresponse_corrections(mains, tally.sizes, self._gaps, float(fitter.variances[0]))
            for term, correction in zip(mains, corrections, strict=True):
                term.correction = correction
        fitter.sweep(mains, rounded=True)

        pairs = self._candidate_interactions(mains, tally)
        tried = [fitter.try_term(pair, INTERACTION_PENALTY, FEWEST_TO_SHOW) for pair in pairs]
        interactions = [term for term in tried if term is not None]
        fitter.sweep(interactions, rounded=True)

        scores = np.zeros((len(tally.vectors), self._cells.size))
        for term in mains + interactions:
            scores += np.take(term.effects, term.factor.codes, axis=1)
        return FittedModel(mains, interactions, np.ascontiguousarray(np.rint(scores).T), fitter.variances)

    def _candidate_interactions(self, mains: list[FittedTerm], tally: Tally) -> Iterator[Factor]:
        """Yields interactions between the columns with the strongest main effects, from coarse to fine."""
        columns = self._cells.columns
        if len(columns) < 2:
            return
        effects = {name: self._level_effects(name, mains, len(tally.vectors)) for name in columns}
        counts = {name: group_sum(column.codes, tally.sizes, column.size) for name, column in columns.items()}
        levels = {name: np.count_nonzero(counts[name]) for name in columns}
        strength = {name: (effects[name] ** 2 * counts[name]).sum() for name in columns if levels[name] > 1}
        strongest = sorted(strength, key=lambda name: -strength[name])[:MOST_INTERACTING_COLUMNS]
        names = [name for name in columns if name in strongest]
        if len(names) < 2:
            return
        for most in (COARSE_GROUPS, FINE_GROUPS):
            merged = {name: self._merged_levels(name, effects[name], counts[name], most) for name in names}
            for first, second in combinations(names, 2):
                # Two columns with very few levels would give the same interaction in both rounds.
                if most == COARSE_GROUPS or max(levels[first], levels[second]) > COARSE_GROUPS:
                    yield merged[first].crossed(merged[second])
        for detailed, short in permutations(names, 2):
            if levels[short] <= FINE_GROUPS < levels[detailed] and {short, detailed} <= set(
                self._auxiliaries
            ):
                # To save time, only every second view is tried, counting back from the finest.
                for factor in reversed(self._by_cell[detailed][::-2]):
                    yield factor.crossed(self._by_cell[short][-1])

    def _level_effects(self, name: str, mains: list[FittedTerm], components: int) -> Floats:
        """Returns the sum of a column's main effects, by component and level of the column."""
        effects = np.zeros((components, self._cells.columns[name].size))
        for factor in self._by_level[name]:
            for term in mains:
                if term.factor.views == factor.views:
                    effects += term.effects[:, factor.codes]
        return np.rint(effects)

    def _merged_levels(self, name: str, effects: Floats, counts: Floats, most: int) -> Factor:
        """Returns a column as a factor of at most `most` levels, by k-means on its levels' main effects."""
        if np.count_nonzero(counts) <= most and name in self._auxiliaries:
            return self._by_cell[name][-1]
        factors = self._by_cell[name]
        has_index = len(self._by_cell) > len(self._auxiliaries)
        if has_index and not any(factor.views[0].prefix for factor in factors):
            # The index has taken this quantity's main effect, so its levels can only be merged by value.
            bands = [factor for factor in factors if 0 < len(factor.views[0].edges or ()) < most]
            if bands:
                return bands[-1]
        *_, centres = systematic_sample(effects.T, counts, 50 * FINE_GROUPS).grow(most)
        view = View(name, kinds=centres.astype(np.int64).tolist())
        column = self._cells.columns[name]
        return apply_view(view, column, self._auxiliaries.get(name), effects).at(column.codes)
