"""Sorting the donors by cell, a combination of auxiliary values, and within a cell by record key."""

from collections.abc import Callable
from functools import partial

import numpy as np

from donorpool._util.arrays import Bools, Ints, batches, group_counts, offsets
from donorpool._util.threads import BLOCK, LONG, in_background, in_parallel
from donorpool.classes.cells import CellTable
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.ordering import order_by_key


class DonorsByCell:
    """The donors' record numbers, sorted by cell and record key.

    The sort does not depend on the imputation classes, so it runs in the background while they are fitted.

    Attributes:
        counts: The number of donors in each cell.
    """

    def __init__(self, cells: CellTable, responds: Bools, keys: Callable[[], RecordKeys]) -> None:
        self._cell_of_record = cells.of_record
        self._responds = responds
        self.counts = group_counts(cells.of_record, cells.size, responds)
        sort = partial(_sort_donors, cells.of_record, keys, (responds, self.counts))
        self._records = in_background(sort, len(responds) > LONG)

    def was_built_from(self, cells: CellTable, responds: Bools) -> bool:
        """Return whether the sort was made from these same cells and respondents, and so can be reused."""
        same_cells = np.array_equal(cells.of_record, self._cell_of_record)
        return same_cells and np.array_equal(responds, self._responds)

    def in_order_of(self, cells: Ints) -> Ints:
        """Return the donors' record numbers, cell after cell, for a permutation of the cells."""
        records = self._records()
        sizes = self.counts[cells]
        starts = offsets(sizes)
        shifts = offsets(self.counts)[cells] - starts[:-1]
        reordered = np.empty_like(records)

        def copy_cells(batch: slice) -> None:
            sources = np.repeat(shifts[batch], sizes[batch])
            sources += np.arange(starts[batch.start], starts[batch.stop])
            # The indices are all in range; mode="wrap" only spares NumPy a copy of the output.
            records.take(sources, out=reordered[starts[batch.start] : starts[batch.stop]], mode="wrap")

        in_parallel(copy_cells, batches(sizes, BLOCK), len(records) > LONG)
        return reordered


def _sort_donors(cell_of_record: Ints, keys: Callable[[], RecordKeys], donors: tuple[Bools, Ints]) -> Ints:
    return order_by_key(cell_of_record, keys(), donors)
