"""The donors, laid out so that every cell, class and group is one run of them."""

from dataclasses import dataclass

import numpy as np

from donorpool.arrays import Floats, Ints, index_type, offsets, totals
from donorpool.sampling.keys import RecordKeys, order_by_key
from donorpool.sampling.weights import effective_size, whole_weights


@dataclass(frozen=True)
class Side:
    """The donors, or the recipients: each one's record number, cell, key and weight."""

    records: Ints
    cells: Ints
    keys: RecordKeys
    weights: Floats | None = None


class Deck:
    """Donors in order of group, class, cell and key. A cell's `rank` is its place in that order."""

    def __init__(self, donors: Side, groups: Ints, labels: Ints) -> None:
        self.cells = np.lexsort((labels, groups))
        self.rank = np.empty(len(groups), index_type(len(groups)))
        self.rank[self.cells] = np.arange(len(groups))
        ranks = self.rank[donors.cells]
        self._donors, self._order = donors, order_by_key(ranks, donors.keys)
        self.starts = offsets(np.bincount(ranks, minlength=len(groups)))
        self.counts: Floats = np.diff(self.starts).astype(np.float64)[self.rank]
        self.sizes = self.counts
        """Each cell's effective number of donors."""
        self._cumulative: Ints | None = None
        if donors.weights is not None:
            whole = whole_weights(donors.weights)[self._order]
            self._cumulative = offsets(whole)
            total = np.diff(self._cumulative[self.starts]).astype(np.float64)[self.rank]
            squares = totals(donors.cells[self._order], np.square(whole[None], dtype=np.float64), len(groups))
            self.sizes = effective_size(total, squares[0])

    def weight_before(self, ranks: Ints) -> Ints:
        """The whole-number weight of all donors in earlier cells."""
        return self.starts[ranks] if self._cumulative is None else self._cumulative[self.starts[ranks]]

    def record_at(self, positions: Ints) -> Ints:
        """The donor who holds each position in the cumulative weight."""
        if self._cumulative is not None:
            ordered = np.argsort(positions)  # a search in order stays in the processor's cache
            found = np.empty_like(positions)
            found[ordered] = np.searchsorted(self._cumulative, positions[ordered], "right") - 1
            positions = found
        return self._donors.records[self._order[positions]]
