"""The donors, laid out so that every cell, class and group is one run of them."""

from dataclasses import dataclass

import numpy as np

from donorpool.arrays import Bools, Floats, Ints, index_type, looked_up, offsets
from donorpool.hotdeck.lineup import Lineup
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.ordering import order_by_key
from donorpool.sampling.weights import effective_size, whole_weights


@dataclass(frozen=True)
class Side:
    """The recipients: each one's record number, cell, key and weight."""

    records: Ints
    cells: Ints
    keys: RecordKeys
    weights: Floats | None = None

    def take(self, some: Ints) -> "Side":
        weights = None if self.weights is None else self.weights[some]
        return Side(self.records[some], self.cells[some], self.keys.take(some), weights)


class Deck:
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

    def line_up(self, cells: Ints, responds: Bools, keys: RecordKeys, weights: Floats | None) -> Lineup:
        """The records that respond, by cell and key. This also weighs the cells."""
        records = order_by_key(looked_up(self.rank, cells), keys, responds)
        if weights is None:
            return Lineup(records, self.starts)
        whole = whole_weights(looked_up(weights, records))
        cumulative, squares, stocked = (
            offsets(whole),
            np.zeros(len(self.rank)),
            np.flatnonzero(np.diff(self.starts)),
        )
        squares[stocked] = np.add.reduceat(np.square(whole, dtype=np.float64), self.starts[stocked])
        self.weigh(np.diff(cumulative[self.starts])[self.rank], squares[self.rank])
        return Lineup(records, self.starts, cumulative)
