"""The donors, laid out so that every cell, class and group is one run of them."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints, gather, index_type, offsets
from donorpool.hotdeck.by_cell import DonorsByCell
from donorpool.hotdeck.donor_list import DonorList
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.weights import effective_size, whole_weights


@dataclass(frozen=True)
class Recipients:
    """The recipients: each one's record number, cell, key and weight."""

    records: Ints
    cells: Ints
    keys: RecordKeys
    weights: Floats | None = None

    def take(self, some: Ints) -> Recipients:
        weights = None if self.weights is None else self.weights[some]
        return Recipients(self.records[some], self.cells[some], self.keys.take(some), weights)


class CellOrder:
    """Cells in order of group and class, with their donors' totals. A cell's `rank` is its place there."""

    def __init__(self, groups: Ints, labels: Ints, counts: Ints) -> None:
        self.cells = np.lexsort((labels, groups))
        self.rank = np.empty(len(groups), index_type(len(groups) + 1))
        self.rank[self.cells] = np.arange(len(groups))
        self.starts, self.counts = offsets(counts[self.cells]), counts.astype(np.float64)
        self.sizes: Floats = self.counts
        """Each cell's effective number of donors."""

    def weigh(self, whole: Ints, squares: Floats) -> None:
        """From each cell's total of whole weights, and of their squares."""
        self.sizes = effective_size(whole.astype(np.float64), squares)

    def list_donors(self, by_cell: DonorsByCell, weights: Floats | None) -> DonorList:
        """The donors, by rank and key. This also weighs the cells."""
        records = by_cell.in_order_of(self.cells)
        if weights is None:
            return DonorList(records, self.starts)
        whole = whole_weights(gather(weights, records))
        cumulative, squares = offsets(whole), np.zeros(len(self.rank))
        stocked = np.flatnonzero(np.diff(self.starts))
        squares[stocked] = np.add.reduceat(np.square(whole, dtype=np.float64), self.starts[stocked])
        self.weigh(np.diff(cumulative[self.starts])[self.rank], squares[self.rank])
        return DonorList(records, self.starts, cumulative)
