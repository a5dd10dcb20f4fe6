"""Shrunken effects of groupings, fitted one at a time to what the others leave."""

from dataclasses import dataclass, replace

import numpy as np

from donorpool._util.arrays import Floats, Ints, group_sum, group_sums
from donorpool.classes.learned.views import SILENT, Cut
from donorpool.classes.tally import Tally
from donorpool.classes.vectors import UNIT
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Term

# A level's residual sum is rounded before use, so that no effect gives away one respondent's value:
# to a whole standard deviation in a thin level, and elsewhere enough to defeat differencing.
THIN_GRAIN, GRAIN = UNIT, UNIT // 4
LEAST_REPLICATION = 0.05  # the share of respondents who must repeat a level


@dataclass
class Factor:
    """A level's effect is its residual sum over its size plus `shrinkage`, component by component."""

    cut: Cut
    sizes: Floats
    shrinkage: Floats
    effects: Floats
    correction: Floats | float = 0.0

    def term(self, list_every_level: bool) -> Term:
        shown = np.flatnonzero(self.sizes > 0 if list_every_level else self.effects.any(axis=0))
        vectors = self.effects[:, shown].T.astype(np.int64).tolist()
        effects = dict(zip(map(self.cut.keys.__getitem__, shown.tolist()), vectors, strict=True))
        return Term(views=list(self.cut.views), effects=effects)


class Backfit:
    """The residuals of a tally, under the groupings accepted so far."""

    def __init__(self, tally: Tally) -> None:
        self._used = np.flatnonzero(tally.sizes)
        self._sizes = tally.sizes[self._used]
        self._count = self._sizes.sum()
        sums = np.ascontiguousarray(tally.sums[:, self._used])
        mean = sums.sum(axis=1) / max(self._count, 1)  # a tiny file's resample can be empty
        self._residuals = sums - mean[:, None] * self._sizes
        self._squares = tally.squares - self._count * mean**2

    @property
    def variance(self) -> float:
        """Of the residuals' first component."""
        return max(float(self._squares[0] / self._count), 0.0)

    def offer(self, cut: Cut, evidence: float, caution: float, fewest: int) -> Factor | None:
        """Take a grouping in if its levels differ by `evidence` standard errors more than chance explains.

        Its shrinkage is `caution` times the ratio of within-level to between-level variance. Levels with
        under `fewest` respondents get no effect.
        """
        slots = cut.slots[self._used]
        sizes = group_sum(slots, self._sizes, cut.size)
        levels = np.count_nonzero(sizes)
        freedom = self._count - levels
        if levels < 2 or freedom < max(2, LEAST_REPLICATION * self._count):
            return None
        sums = group_sums(slots, self._residuals, cut.size)
        explained = (sums**2 / np.maximum(sizes, 1)).sum(axis=1)
        within = np.maximum(self._squares - explained, 1.0) / freedom
        excess = explained - sums.sum(axis=1) ** 2 / self._count - (levels - 1) * within
        noise = np.sqrt(2 * (levels - 1) * (1 + levels / freedom) * (within**2).sum())
        if excess.sum() <= evidence * noise:
            return None
        between = np.maximum(excess / (self._count - (sizes**2).sum() / self._count), 1e-9)
        sizes[SILENT] = 0
        sizes[sizes < fewest] = 0
        grouping = Factor(cut, sizes, caution * within / between, np.zeros_like(sums))
        self._move(grouping, slots, sums, rounded=False)
        return grouping

    def adopt(self, grouping: Factor) -> Factor:
        """A grouping of another fit, with its shrinkage and its levels, as yet without effects."""
        sizes = group_sum(grouping.cut.slots[self._used], self._sizes, grouping.cut.size) * (
            grouping.sizes > 0
        )
        return replace(grouping, sizes=sizes, effects=np.zeros_like(grouping.effects))

    def sweep(self, groupings: list[Factor], *, rounded: bool) -> None:
        """Refit each grouping in turn; the last sweep rounds the effects to what may be saved."""
        for grouping in groupings:
            slots = grouping.cut.slots[self._used]
            self._move(
                grouping, slots, group_sums(slots, self._residuals, grouping.cut.size), rounded=rounded
            )

    def _move(self, grouping: Factor, slots: Ints, sums: Floats, *, rounded: bool) -> None:
        sizes = grouping.sizes
        own = (sums + grouping.effects * sizes) * (sizes > 0)
        if rounded:
            grain = np.where(sizes < FEWEST_TO_SHOW, THIN_GRAIN, GRAIN)
            own = np.round(own / grain) * grain
        own[0] += grouping.correction  # which rests on counts alone, so needs no rounding
        effects = own / (sizes + grouping.shrinkage[:, None])
        effects = np.round(effects) if rounded else effects
        step, grouping.effects = effects - grouping.effects, effects
        self._squares -= (step * (2 * sums - step * sizes)).sum(axis=1)
        for residuals, component in zip(self._residuals, step, strict=True):
            residuals -= component[slots] * self._sizes
