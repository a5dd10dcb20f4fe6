"""The imputation classes from which a column was filled, kept for the report and for standard errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify, group_sum
from donorpool.classes.learned.selection import own_pools
from donorpool.classes.placement import Placement
from donorpool.hotdeck.pools import CellPools
from donorpool.spec.saved_classes import Definition


@dataclass(frozen=True)
class ClassesUsed:
    """One set of classes, and the recipients that it served. A block has one for each pattern of gaps.

    Attributes:
        columns: The targets that its donors gave.
        definition: The classes as fitted to all respondents, ready to be saved.
        placement: Each record's cell, and each cell's class.
        cell_pools: The pool that each cell's recipients tried first.
        cell_rank: Each cell's place in the order of donors to which the pools refer.
        donors: Which records could donate.
        filtered: Whether an edit rule or a block's pattern of gaps could turn donors away.
        refit: For learned classes, gives the placement under classes that are fitted to a resample.
    """

    columns: tuple[str, ...]
    definition: Definition
    placement: Placement
    cell_pools: CellPools
    cell_rank: Ints
    donors: Bools
    recipients: Ints
    filtered: bool
    refit: Callable[[Floats], Placement] | None

    @property
    def recipient_cells(self) -> Ints:
        return self.placement.cells.of_record[self.recipients]

    def pool_numbers(self, records: Ints) -> Ints:
        """A number for the pool that each of these records would draw from, before any widening."""
        cells = self.placement.cells
        sizes = group_sum(cells.of_record[self.donors], None, cells.size)
        has_own_pool = own_pools(sizes, self.definition.pooling)
        by_class = np.where(has_own_pool, 0, self.placement.labels)
        by_cell = np.where(has_own_pool, np.arange(cells.size) + 1, 0)
        _, pool = cross_classify([cells.crossed(self.definition.within), by_class, by_cell], cells.size)
        return pool[cells.of_record[records]]
