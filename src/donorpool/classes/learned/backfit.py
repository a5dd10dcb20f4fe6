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

import numpy as np

from donorpool._util.arrays import Floats, Ints, group_sum, group_sums
from donorpool.classes.learned.views import NO_EFFECT, Factor
from donorpool.classes.tally import Tally
from donorpool.classes.vectors import rounded_sums
from donorpool.spec.saved_classes import Term

# A factor enters the model if the sum of squares between its levels exceeds what chance would give by this
# many standard errors. The bar is low because shrinkage makes a weak factor harmless.
ENTRY_THRESHOLD = 1.0
# A factor's residual degrees of freedom must be at least this share of the respondents. That excludes ids.
LEAST_REPLICATION = 0.05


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

    def saved(self, *, list_every_level: bool) -> Term:
        """Returns the term in its saved form, which omits effects of zero unless every level is listed."""
        levels = np.flatnonzero(self.sizes > 0 if list_every_level else self.effects.any(axis=0))
        keys = [self.factor.keys[level] for level in levels.tolist()]
        vectors = self.effects[:, levels].T.astype(np.int64).tolist()
        return Term(views=list(self.factor.views), effects=dict(zip(keys, vectors, strict=True)))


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
    def variance(self) -> float:
        """The residual variance of the first component of the target vector."""
        return max(float(self._residual_squares[0] / self._respondents), 0.0)

    def try_term(self, factor: Factor, penalty: float, min_respondents: int) -> FittedTerm | None:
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
        if excess.sum() <= ENTRY_THRESHOLD * standard_error:
            return None
        between = np.maximum(excess / (self._respondents - (sizes**2).sum() / self._respondents), 1e-9)

        sizes[NO_EFFECT] = 0
        sizes[sizes < min_respondents] = 0
        term = FittedTerm(factor, sizes, penalty * within / between, np.zeros_like(sums))
        self._update(term, codes, sums, rounded=False)
        return term

    def adopt(self, term: FittedTerm) -> FittedTerm:
        """Returns a copy of another fit's term, with this tally's respondents and with effects of zero."""
        sizes = group_sum(term.factor.codes[self._occupied], self._sizes, term.factor.size)
        return replace(term, sizes=np.where(term.sizes > 0, sizes, 0), effects=np.zeros_like(term.effects))

    def sweep(self, terms: list[FittedTerm], *, rounded: bool) -> None:
        """Refits each term in turn. The last sweep must be `rounded`, to make the effects safe to save."""
        for term in terms:
            codes = term.factor.codes[self._occupied]
            sums = group_sums(codes, self._residual_sums, term.factor.size)
            self._update(term, codes, sums, rounded=rounded)

    def _update(self, term: FittedTerm, codes: Ints, sums: Floats, *, rounded: bool) -> None:
        """Refits one term, given the sum of residuals at each of its levels, and updates the residuals."""
        partial_sums = np.where(term.sizes > 0, sums + term.effects * term.sizes, 0)
        if rounded:
            partial_sums = rounded_sums(partial_sums, term.sizes)
        # The correction comes from counts of nonrespondents, so it discloses no value and is not rounded.
        partial_sums[0] += term.correction
        effects = partial_sums / (term.sizes + term.shrinkage[:, None])
        if rounded:
            effects = np.round(effects)
        change = effects - term.effects
        term.effects = effects
        self._residual_squares -= (change * (2 * sums - change * term.sizes)).sum(axis=1)
        for residual_sums, component in zip(self._residual_sums, change, strict=True):
            residual_sums -= component[codes] * self._sizes
