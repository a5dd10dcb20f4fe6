"""The contingency table of respondents by cell and bin of the target.

The table is a sufficient statistic for the additive model and for the centres of classes. Its counts are
whole numbers, so they do not depend on the order of the rows, and they can be added across parts of a file.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from donorpool._util.arrays import Floats, Ints, count_pairs, group_sums


@dataclass(frozen=True)
class Tally:
    """A sparse table with an entry for each cell and bin of the target that occur together, in that order.

    Attributes:
        cell: Each entry's cell.
        bin: Each entry's bin of the target.
        count: Each entry's number of respondents.
        cells: The number of cells, including those without respondents.
        vectors: The target vectors, with a row for each component and a column for each bin.
    """

    cell: Ints
    bin: Ints
    count: Ints
    cells: int
    vectors: Floats

    @classmethod
    def of(cls, cell: Ints, bins: Ints, cells: int, vectors: Floats, times: Floats | None = None) -> Tally:
        """Counts respondents, given each one's cell and bin. Each counts once, or so many whole `times`."""
        entry_cell, entry_bin, count = count_pairs(cell, bins, times)
        return cls(entry_cell, entry_bin, count.astype(np.int64), cells, vectors)

    @cached_property
    def sizes(self) -> Floats:
        """The number of respondents in each cell."""
        return np.bincount(self.cell, self.count, self.cells).astype(np.float64)

    @cached_property
    def sums(self) -> Floats:
        """The sum of the respondents' vectors, by component and cell."""
        return group_sums(self.cell, self.vectors[:, self.bin] * self.count, self.cells)

    @property
    def squares(self) -> Floats:
        """The sum of squares of each component over all respondents."""
        return (self.vectors**2 * np.bincount(self.bin, self.count, self.vectors.shape[1])).sum(axis=1)

    def standard_deviations(self, labels: Ints, count: int) -> Floats:
        """Returns the root of the vectors' total variance in each class, given each cell's class."""
        sizes = np.maximum(np.bincount(labels, self.sizes, count), 1)
        squares = np.bincount(labels[self.cell], (self.vectors**2).sum(axis=0)[self.bin] * self.count, count)
        between = (group_sums(labels, self.sums, count) ** 2).sum(axis=0) / sizes
        variances: Floats = np.maximum(squares - between, 0) / np.maximum(sizes - 1, 1)
        return np.sqrt(variances)
