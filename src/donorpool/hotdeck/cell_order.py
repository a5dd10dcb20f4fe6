"""The two sides of a hot deck: the recipients, and the order of cells in which the donors are listed."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints, gather, index_type, offsets
from donorpool.hotdeck.by_cell import DonorsByCell
from donorpool.hotdeck.donor_list import DonorList
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.weights import effective_size, to_integer_weights


@dataclass(frozen=True)
class Recipients:
    """The records that need a donor, with each one's record number, cell, record key and survey weight."""

    records: Ints
    cells: Ints
    keys: RecordKeys
    weights: Floats | None = None

    def take(self, subset: Ints) -> Recipients:
        weights = None if self.weights is None else self.weights[subset]
        return Recipients(self.records[subset], self.cells[subset], self.keys.take(subset), weights)


class CellOrder:
    """The cells sorted by `within` group and imputation class, with the number of donors in each.

    When donors are listed in this order, those of any one cell, class or group are consecutive.

    Attributes:
        cells: The cell numbers, in sorted order.
        rank: Each cell's index in the sorted order.
        starts: By rank, the index in the donor list of the cell's first donor, and then the list's length.
        counts: The number of donors in each cell.
        sizes: Kish's effective number of donors in each cell, which is the count until `weigh` is called.
    """

    def __init__(self, groups: Ints, labels: Ints, counts: Ints) -> None:
        self.cells = np.lexsort((labels, groups))
        self.rank = np.empty(len(groups), index_type(len(groups) + 1))
        self.rank[self.cells] = np.arange(len(groups))
        self.starts = offsets(counts[self.cells])
        self.counts = counts.astype(np.float64)
        self.sizes: Floats = self.counts

    def weigh(self, totals: Ints, squares: Floats) -> None:
        """Set the effective sizes, from each cell's sum of integer weights and sum of their squares."""
        self.sizes = effective_size(totals.astype(np.float64), squares)

    def list_donors(self, by_cell: DonorsByCell, weights: Floats | None) -> DonorList:
        """Return the donor list, with one segment for each cell. Weights also set the effective sizes."""
        records = by_cell.in_order_of(self.cells)
        if weights is None:
            return DonorList(records, self.starts)
        integer_weights = to_integer_weights(gather(weights, records))
        cumulative = offsets(integer_weights)
        squares = np.zeros(len(self.rank))
        occupied = np.flatnonzero(np.diff(self.starts))
        squares[occupied] = np.add.reduceat(np.square(integer_weights, dtype=float), self.starts[occupied])
        self.weigh(np.diff(cumulative[self.starts])[self.rank], squares[self.rank])
        return DonorList(records, self.starts, cumulative)
