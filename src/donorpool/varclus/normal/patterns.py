"""The gaps of a table, arranged so that rows with equally many are conditioned all at once.

With P the precision matrix, a row's missing block has conditional covariance inverse(P[M, M]), so only
that small block is inverted, and only once for each pattern.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints

_BLOCK = 2**17  # numbers in the blocks that are inverted together
_MOST_FOR_SWEEP, _FEWEST_FOR_SWEEP = 24, 64


@dataclass(frozen=True)
class Batch:
    """Rows with k gaps each. `columns` is k by patterns; `places` is k by rows, into the flattened table."""

    columns: Ints
    rows: Ints
    pattern: Ints
    places: Ints

    def pairs(self, width: int) -> Ints:
        """Each pattern's block, as places in a flattened square matrix."""
        return self.columns[:, None] * width + self.columns

    def covariances(self, precision: Floats) -> Floats:
        """k by k by patterns."""
        return _inverses(precision.take(self.pairs(len(precision))))

    def applied(self, matrices: Floats, vectors: Floats) -> Floats:
        """Each row's vector, times its pattern's matrix."""
        by_row = matrices if len(self.rows) == matrices.shape[2] else matrices.take(self.pattern, axis=2)
        return np.einsum("ijr,jr->ir", by_row, vectors)


def batches(seen: Bools) -> Iterator[Batch]:
    gaps, width = ~seen, seen.shape[1]
    counts = gaps.sum(axis=1, dtype=np.int16 if width < 2**15 else np.int64)
    packed = np.zeros((len(seen), -(-width // 64) * 8), np.uint8)
    packed[:, : -(-width // 8)] = np.packbits(gaps, axis=1)
    words = packed.view(np.uint64)
    for count in np.flatnonzero(np.bincount(counts)[1:]) + 1:
        alike = np.flatnonzero(counts == count)
        alike = alike[np.argsort(words[alike, 0]) if width <= 64 else np.lexsort(words[alike].T)]
        step = max(_BLOCK // int(count) ** 2, 1)
        for start in range(0, len(alike), step):
            rows = alike[start : start + step]
            new = np.concatenate([[True], (words[rows[1:]] != words[rows[:-1]]).any(axis=1)])
            columns = np.ascontiguousarray((np.flatnonzero(gaps[rows[new]]) % width).reshape(-1, count).T)
            pattern = np.cumsum(new) - 1
            yield Batch(columns, rows, pattern, rows * width + columns.take(pattern, axis=1))


def _inverses(blocks: Floats) -> Floats:
    """Many small blocks are swept together, which beats a call to LAPACK for each."""
    size, _, count = blocks.shape
    if size > _MOST_FOR_SWEEP or count < _FEWEST_FOR_SWEEP:
        return np.asarray(np.linalg.inv(blocks.transpose(2, 0, 1)).transpose(1, 2, 0), np.float64)
    for last in range(size):  # the inverse of each leading block, from that of the one before
        solved = np.einsum("ijr,jr->ir", blocks[:last, :last], blocks[last, :last])
        pivot = 1 / (blocks[last, last] - np.einsum("ir,ir->r", solved, blocks[last, :last]))
        edge = -solved * pivot
        blocks[:last, :last] -= solved[:, None] * edge
        blocks[last, :last], blocks[:last, last], blocks[last, last] = edge, edge, pivot
    return blocks
