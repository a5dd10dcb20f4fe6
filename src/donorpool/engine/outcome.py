"""The sparse result of a job, from which the filled table, the audit and the standard errors derive."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, Keys, cross_classify, group_sum
from donorpool.classes.learned.selection import own_pools
from donorpool.classes.placement import Placement, replayed
from donorpool.classes.tally import FOLDS, fold_count
from donorpool.columns.column import Column
from donorpool.engine.extrapolation import LowResponseGroup
from donorpool.hotdeck.draws import NO_DONOR
from donorpool.hotdeck.matching import DonorMap
from donorpool.hotdeck.pools import CellPools
from donorpool.inference.optimism import Fold
from donorpool.sampling.mixer import stream_of, uniform
from donorpool.spec.plan import Stage
from donorpool.spec.saved_classes import Definition


@dataclass(frozen=True)
class ClassesUsed:
    """One set of classes, and the recipients that it served. A block has one for each pattern of gaps."""

    columns: tuple[str, ...]
    definition: Definition
    placement: Placement
    cell_pools: CellPools
    rank: Ints
    responds: Bools
    recipients: Ints
    unasked: list[LowResponseGroup]
    screened: bool
    refit: Callable[[Floats], Definition] | None

    @property
    def cells(self) -> Ints:
        return self.placement.cells.of_record[self.recipients]

    def pooled_with(self, labels: Ints) -> Ints:
        """By cell, a number for the donors among whom it would draw, before any widening."""
        cells, pooling = self.placement.cells, self.definition.pooling
        sizes = group_sum(cells.of_record[self.responds], None, cells.size)
        own = np.where(own_pools(sizes, pooling), np.arange(cells.size) + 1, 0)
        return cross_classify([cells.crossed(self.definition.within), labels * (own == 0), own], cells.size)[
            1
        ]

    def folds(self, keys: Keys) -> list[Fold]:
        """The respondents, who have these keys, held out a part at a time until enough have been."""
        assert self.refit is not None
        cells, respondents = self.placement.cells, np.flatnonzero(self.responds)
        fold, cell = (uniform(keys, stream_of("folds")) * FOLDS).astype(np.int8), cells.of_record[respondents]
        fitted, folds = self.pooled_with(self.placement.labels)[cell], []
        for number in range(fold_count(len(keys))):
            if 0 < (held := fold == number).sum() < len(held):
                times = np.ones(len(self.responds))
                times[respondents[held]] = 0
                labels = replayed(self.refit(times), cells).labels
                folds.append(Fold(held, fitted, self.pooled_with(labels)[cell]))
        return folds


@dataclass(frozen=True)
class Outcome:
    """For one target: its recipients in the table's order, and each one's class, pool and donor."""

    target: Column
    stage: Stage
    parts: list[ClassesUsed]
    recipients: Ints
    labels: Ints
    matches: DonorMap
    reported: Bools
    weights: Floats | None
    out_of_scope: int

    @property
    def donors(self) -> Ints:
        return self.matches.donors

    @property
    def filled(self) -> Bools:
        return np.not_equal(self.donors, NO_DONOR)

    def filled_by(self, part: ClassesUsed) -> Ints:
        """The records that one of its parts filled, in order."""
        filled = self.recipients[self.filled]
        return filled if len(self.parts) == 1 else filled[np.isin(filled, part.recipients, kind="table")]
