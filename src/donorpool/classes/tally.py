"""All that fitting sees of the respondents: how many fall in each cell and bin of the target."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from donorpool._util.arrays import Floats, Ints, count_pairs, group_sums
from donorpool.sampling.mixer import stream_of, uniform

FOLDS = 5
ENOUGH_HELD_OUT = 15_000
MOST_HELD_OUT = 60_000


def fold_count(respondents: int) -> int:
    """How many of the folds it takes to hold out enough."""
    return min(FOLDS, -(-ENOUGH_HELD_OUT * FOLDS // respondents))


@dataclass(frozen=True)
class Tally:
    """Whole counts, which add across parts of a file, in an order that the rows' order cannot change."""

    cell: Ints
    bin: Ints
    count: Ints
    cells: int
    vectors: Floats

    @classmethod
    def of(cls, cell: Ints, bins: Ints, cells: int, vectors: Floats, times: Floats | None = None) -> Tally:
        """In a resample, each respondent counts so many whole `times`."""
        entry_cell, entry_bin, count = count_pairs(cell, bins, times)
        return cls(entry_cell, entry_bin, count.astype(np.int64), cells, vectors)

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.cell, self.count, self.cells).astype(np.float64)

    @cached_property
    def sums(self) -> Floats:
        """The sum of the respondents' vectors, by component and cell."""
        return group_sums(self.cell, self.vectors[:, self.bin] * self.count, self.cells)

    @property
    def squares(self) -> Floats:
        """The sum of squares of each component."""
        return (self.vectors**2 * np.bincount(self.bin, self.count, self.vectors.shape[1])).sum(axis=1)

    def spread(self, labels: Ints, count: int) -> Floats:
        """In each class of cells, the respondents' root mean square distance from their mean."""
        sizes = np.maximum(np.bincount(labels, self.sizes, count), 1)
        squares = np.bincount(labels[self.cell], (self.vectors**2).sum(axis=0)[self.bin] * self.count, count)
        between = (group_sums(labels, self.sums, count) ** 2).sum(axis=0) / sizes
        return np.sqrt(np.maximum(squares - between, 0) / np.maximum(sizes - 1, 1))

    def folds(self) -> Iterator[tuple[Tally, Tally]]:
        """Training and held-out parts, until enough respondents have been held out.

        Respondents in one cell and bin are alike to the fit, so they are dealt by their place in the tally.
        That needs no id, and gives the same folds for every order of the rows.
        """
        ends = np.cumsum(self.count)
        total, stream = int(ends[-1]), stream_of("folds")
        if total > FOLDS * MOST_HELD_OUT:
            parts = [np.unique((uniform(np.arange(MOST_HELD_OUT), stream) * total).astype(np.int64))]
        else:
            fold = (uniform(np.arange(total), stream) * FOLDS).astype(np.int8)
            parts = [np.flatnonzero(fold == k) for k in range(fold_count(total))]
        for places in parts:
            held = np.bincount(np.searchsorted(ends, places, "right"), minlength=len(ends))
            if 0 < len(places) < total:
                yield self._with(self.count - held), self._with(held)

    def _with(self, count: Ints) -> Tally:
        kept = count > 0
        return Tally(self.cell[kept], self.bin[kept], count[kept], self.cells, self.vectors)
