"""The sparse result of a job, from which the filled table, the audit and the standard errors derive."""

from dataclasses import dataclass

import numpy as np

from donorpool.arrays import Bools, Floats, Ints
from donorpool.classes.placement import Placement
from donorpool.classes.saved import Definition
from donorpool.hotdeck.draws import NO_DONOR
from donorpool.hotdeck.extrapolation import Unasked
from donorpool.hotdeck.matching import Matches
from donorpool.hotdeck.pools import Allotment
from donorpool.jobs.plan import Stage
from donorpool.tables.columns import Column


@dataclass(frozen=True)
class Part:
    """One set of classes, and the recipients that it served. A block has one for each pattern of gaps."""

    columns: tuple[str, ...]
    definition: Definition
    placement: Placement
    allotment: Allotment
    rank: Ints
    responds: Bools
    recipients: Ints
    unasked: list[Unasked]
    screened: bool

    @property
    def cells(self) -> Ints:
        return self.placement.cells.of_record[self.recipients]


@dataclass(frozen=True)
class Outcome:
    """For one target: its recipients in the table's order, and each one's class, pool and donor."""

    target: Column
    stage: Stage
    parts: list[Part]
    recipients: Ints
    labels: Ints
    matches: Matches
    reported: Bools
    weights: Floats | None
    out_of_scope: int

    @property
    def weight(self) -> str | None:
        return self.stage.task(self.stage.columns).roles.weight

    @property
    def donors(self) -> Ints:
        return self.matches.donors

    @property
    def filled(self) -> Bools:
        return np.not_equal(self.donors, NO_DONOR)
