"""Fitting the terms of an additive model by backfitting, with shrinkage.

Backfitting (Hastie and Tibshirani, 1990) fits one term at a time to its partial residuals, which are what
the other terms leave unexplained. Here each term is a factor with random effects. A level with n respondents
whose partial residuals sum to S has the effect

    S / (n + λ),  where λ = variance within levels / variance between levels.

This is the best linear unbiased predictor in a one-way model. It shrinks the effect of a rare level towards
zero. The two variances are estimated by a one-way analysis of variance when the term enters the model, and
each component of the target vector has its own λ.

The fit needs only each cell's number of respondents and sum of residuals, and never visits single records.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from donorpool._util.arrays import Floats, Ints, group_sum, group_sums
from donorpool.classes.learned.views import NO_EFFECT, Factor
from donorpool.classes.tally import Tally
from donorpool.classes.vectors import rounded_sums
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Term

# A factor enters the model if the sum of squares between its levels exceeds what chance would give by this
# many standard errors. The bar is low because shrinkage makes a weak factor harmless.
ENTRY_THRESHOLD = 1.0
# A factor's residual degrees of freedom must be at least this share of the respondents. That excludes ids.
LEAST_REPLICATION = 0.05
# This keeps a spline defined at a knot that has no respondent near it, as may happen in a resample.
SPLINE_PENALTY = 0.2


@dataclass
class FittedTerm:
    """One term of the additive model. Backfitting updates its effects.

    Attributes:
        factor: The term's factor, with a code for each cell.
        sizes: The number of respondents at each level, or 0 if the level may not have an effect.
        shrinkage: The constant λ for each component.
        effects: The effects, with a row for each component and a column for each level.
        correction: What to add to each level's sum in the first component, to offset nonresponse bias.
    """

    factor: Factor
    sizes: Floats
    shrinkage: Floats
    effects: Floats
    correction: Floats | float = 0.0

    def estimate(self, partial_sums: Floats, *, rounded: bool) -> Floats:
        """Returns the effects, given the sum of the partial residuals at each level."""
        if rounded:
            partial_sums = rounded_sums(partial_sums, self.sizes)
        # The correction comes from counts of nonrespondents, so it discloses no value and is not rounded.
        partial_sums[0] += self.correction
        effects = partial_sums / (self.sizes + self.shrinkage[:, None])
        return np.round(effects) if rounded else effects

    def saved(self, *, list_every_level: bool) -> Term:
        """Returns the term in its saved form, which omits effects of zero unless every level is listed."""
        levels = np.flatnonzero(self.sizes > 0 if list_every_level else self.effects.any(axis=0))
        keys = [self.factor.keys[level] for level in levels.tolist()]
        vectors = self.effects[:, levels].T.astype(np.int64).tolist()
        return Term(views=list(self.factor.views), effects=dict(zip(keys, vectors, strict=True)))


@dataclass
class SmoothTerm(FittedTerm):
    """The effect of an index: a linear spline, with a slight penalty on the differences between its knots."""

    @cached_property
    def _smoother(self) -> tuple[Floats, Floats]:
        """The spline's basis by knot and level, and the matrix that turns sums by level into its fit."""
        identity = np.eye(len(self.factor.keys))
        basis = self.factor.interpolated(identity)
        differences = np.diff(identity)
        normal = (basis * self.sizes) @ basis.T + SPLINE_PENALTY * differences @ differences.T
        return basis, np.linalg.solve(normal + 1e-9 * identity, basis).T

    def estimate(self, partial_sums: Floats, *, rounded: bool) -> Floats:
        basis, smoother = self._smoother
        at_knots = partial_sums @ smoother
        effects: Floats = np.round(at_knots) @ basis if rounded else at_knots @ basis
        return effects

    def saved(self, *, list_every_level: bool) -> Term:
        levels = self._smoother[0].argmax(axis=1)
        vectors = np.rint(self.effects[:, levels]).T.astype(np.int64).tolist()
        return Term(views=list(self.factor.views), effects=dict(zip(self.factor.keys, vectors, strict=True)))


class Backfitter:
    """The residuals of an additive model while it is being fitted. The model starts as the overall mean."""

    def __init__(self, tally: Tally) -> None:
        self._occupied = np.flatnonzero(tally.sizes)
        self._sizes = tally.sizes[self._occupied]
        self._respondents = self._sizes.sum()
        sums = np.ascontiguousarray(tally.sums[:, self._occupied])
        mean = sums.sum(axis=1) / max(self._respondents, 1)  # A resample of a tiny file can be empty.
        self._residual_sums = sums - mean[:, None] * self._sizes
        self._residual_squares = tally.squares - self._respondents * mean**2

    @property
    def variances(self) -> Floats:
        """The residual variance of each component of the target vector."""
        return np.maximum(self._residual_squares / self._respondents, 0.0)

    def try_term(
        self, factor: Factor, penalty: float, min_respondents: int, threshold: float = ENTRY_THRESHOLD
    ) -> FittedTerm | None:
        """Adds a factor to the model and returns its term, if it explains more than chance would.

        The term's λ is `penalty` times the ratio of the variances within and between levels. A level with
        fewer than `min_respondents` gets no effect.
        """
        codes = factor.codes[self._occupied]
        sizes = group_sum(codes, self._sizes, factor.size)
        levels = np.count_nonzero(sizes)
        residual_df = self._respondents - levels
        if levels < 2 or residual_df < max(2, LEAST_REPLICATION * self._respondents):
            return None

        # This is a one-way analysis of variance of the residuals, for each component.
        sums = group_sums(codes, self._residual_sums, factor.size)
        explained = (sums**2 / np.maximum(sizes, 1)).sum(axis=1)
        within = np.maximum(self._residual_squares - explained, 1.0) / residual_df
        excess = explained - sums.sum(axis=1) ** 2 / self._respondents - (levels - 1) * within
        standard_error = np.sqrt(2 * (levels - 1) * (1 + levels / residual_df) * (within**2).sum())
        if excess.sum() <= threshold * standard_error:
            return None
        between = np.maximum(excess / (self._respondents - (sizes**2).sum() / self._respondents), 1e-9)

        sizes[NO_EFFECT] = 0
        sizes[sizes < min_respondents] = 0
        term = FittedTerm(factor, sizes, penalty * within / between, np.zeros_like(sums))
        self._update(term, codes, sums, rounded=False)
        return term

    def add_smooth(self, factor: Factor) -> SmoothTerm:
        """Adds the smooth effect of an index to the model, and returns its term."""
        sizes = self._level_sizes(factor)
        components = len(self._residual_sums)
        term = SmoothTerm(factor, sizes, np.zeros(components), np.zeros((components, factor.size)))
        self.sweep([term], rounded=False)
        return term

    def adopt(self, term: FittedTerm, factor: Factor) -> FittedTerm:
        """Returns a copy of another fit's term for this tally, with its `factor` and with effects of zero."""
        sizes = self._level_sizes(factor)
        if len(factor.views) > 1:
            sizes[sizes < FEWEST_TO_SHOW] = 0
        elif not isinstance(term, SmoothTerm):
            sizes[term.sizes == 0] = 0
        return replace(term, factor=factor, sizes=sizes, effects=np.zeros((len(term.effects), factor.size)))

    def _level_sizes(self, factor: Factor) -> Floats:
        sizes = group_sum(factor.codes[self._occupied], self._sizes, factor.size)
        sizes[NO_EFFECT] = 0
        return sizes

    def sweep(self, terms: list[FittedTerm], *, rounded: bool) -> None:
        """Refits each term in turn. The last sweep must be `rounded`, to make the effects safe to save."""
        for term in terms:
            codes = term.factor.codes[self._occupied]
            sums = group_sums(codes, self._residual_sums, term.factor.size)
            self._update(term, codes, sums, rounded=rounded)

    def _update(self, term: FittedTerm, codes: Ints, sums: Floats, *, rounded: bool) -> None:
        """Refits one term, given the sum of residuals at each of its levels, and updates the residuals."""
        partial_sums = np.where(term.sizes > 0, sums + term.effects * term.sizes, 0)
        effects = term.estimate(partial_sums, rounded=rounded)
        change = effects - term.effects
        term.effects = effects
        self._residual_squares -= (change * (2 * sums - change * term.sizes)).sum(axis=1)
        for residual_sums, component in zip(self._residual_sums, change, strict=True):
            residual_sums -= component[codes] * self._sizes
