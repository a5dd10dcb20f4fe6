"""The donors, laid out so that every cell, class and group is one run of them."""

from dataclasses import dataclass

import numpy as np

from donorpool.arrays import Floats, Ints, index_type, offsets, totals
from donorpool.hotdeck.lineup import Lineup
from donorpool.sampling.keys import RecordKeys, order_by_key
from donorpool.sampling.weights import effective_size, whole_weights


@dataclass(frozen=True)
class Side:
    """The donors, or the recipients: each one's record number, cell, key and weight."""

    records: Ints
    cells: Ints
    keys: RecordKeys
    weights: Floats | None = None

    def take(self, some: Ints) -> "Side":
        weights = None if self.weights is None else self.weights[some]
        return Side(self.records[some], self.cells[some], self.keys.take(some), weights)


class Deck:
    """Donors in order of group, class, cell and key. A cell's `rank` is its place in that order."""

    def __init__(self, donors: Side, groups: Ints, labels: Ints) -> None:
        self.cells = np.lexsort((labels, groups))
        self.rank = np.empty(len(groups), index_type(len(groups)))
        self.rank[self.cells] = np.arange(len(groups))
        ranks = self.rank[donors.cells]
        order, starts = order_by_key(ranks, donors.keys), offsets(np.bincount(ranks, minlength=len(groups)))
        self.counts: Floats = np.diff(starts).astype(np.float64)[self.rank]
        self.sizes = self.counts
        """Each cell's effective number of donors."""
        cumulative = None
        if donors.weights is not None:
            whole = whole_weights(donors.weights)[order]
            cumulative = offsets(whole)
            total = np.diff(cumulative[starts]).astype(np.float64)[self.rank]
            squares = totals(donors.cells[order], np.square(whole[None], dtype=np.float64), len(groups))
            self.sizes = effective_size(total, squares[0])
        self.lineup = Lineup(donors.records, order, starts, cumulative)
