"""The donors in order of cell and key. That needs no classes, so it is worked out while they are formed."""

from collections.abc import Callable

import numpy as np

from donorpool._util.arrays import Bools, Ints, batches, group_counts, offsets
from donorpool._util.threads import BLOCK, LONG, in_background, in_parallel
from donorpool.classes.cells import CellTable
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.ordering import order_by_key


class DonorsByCell:
    def __init__(self, cells: CellTable, responds: Bools, keys: Callable[[], RecordKeys]) -> None:
        self._cells, self._responds = cells.of_record, responds
        self.counts = group_counts(cells.of_record, cells.size, responds)
        """Each cell's donors."""
        some = responds, self.counts
        self._records = in_background(
            lambda: order_by_key(cells.of_record, keys(), some), len(responds) > LONG
        )

    def is_of(self, cells: CellTable, responds: Bools) -> bool:
        return np.array_equal(cells.of_record, self._cells) and np.array_equal(responds, self._responds)

    def in_order_of(self, cells: Ints) -> Ints:
        """The donors of each cell in turn."""
        records, sizes = self._records(), self.counts[cells]
        starts, moved = offsets(sizes), np.empty_like(records)
        shifts = offsets(self.counts)[cells] - starts[:-1]

        def move(some: slice) -> None:
            first, last = starts[some.start], starts[some.stop]
            records.take(
                np.repeat(shifts[some], sizes[some]) + np.arange(first, last),
                out=moved[first:last],
                mode="wrap",
            )

        in_parallel(move, batches(sizes, BLOCK), len(records) > LONG)
        return moved
