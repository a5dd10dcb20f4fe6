"""Missing-data patterns, grouped so that EM can process all rows with equally many gaps at once.

A row's pattern is the set M of columns that it lacks. If P is the precision matrix (the inverse covariance),
the conditional covariance of the row's missing values is the inverse of P[M, M]. So only that small block
needs inverting, and only once for each pattern.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints

# The matrices of one batch hold at most about this many numbers, so that they stay in the processor's cache.
_BATCH_VALUES = 2**17
# Inverting matrices together by bordering beats LAPACK only if they are this small and this many.
_LARGEST_FOR_BORDERING = 24
_FEWEST_FOR_BORDERING = 64


@dataclass(frozen=True)
class PatternBatch:
    """Some rows of a table that have the same number of gaps, k, and their missing-data patterns.

    Attributes:
        columns: The columns that each pattern lacks, as k by patterns.
        rows: The rows' positions in the table.
        pattern: The number of each row's pattern.
        cells: The position of each gap in the flattened table, as k by rows.
    """

    columns: Ints
    rows: Ints
    pattern: Ints
    cells: Ints

    def block_positions(self, width: int) -> Ints:
        """Where each pattern's block of missing columns lies in a flattened `width` by `width` matrix."""
        return self.columns[:, None] * width + self.columns

    def blocks(self, matrix: Floats) -> Floats:
        """Each pattern's block of a square matrix, as k by k by patterns."""
        return matrix.take(self.block_positions(len(matrix)))

    def conditional_covariances(self, precision: Floats) -> Floats:
        """The covariance of each pattern's missing values given its observed ones, as k by k by patterns."""
        return _invert(self.blocks(precision))

    def multiply(self, matrices: Floats, vectors: Floats) -> Floats:
        """Multiply each row's vector by the matrix of the row's pattern."""
        by_row = matrices if len(self.rows) == matrices.shape[2] else matrices.take(self.pattern, axis=2)
        products: Floats = np.einsum("ijr,jr->ir", by_row, vectors)
        return products


def pattern_batches(gaps: Bools) -> Iterator[PatternBatch]:
    """Divide the incomplete rows into batches, within which rows of the same pattern are adjacent."""
    width = gaps.shape[1]
    gap_counts: Ints = gaps.sum(axis=1, dtype=np.int16 if width < 2**15 else np.int64)
    # Each pattern is packed into 64-bit words, which sort and compare much faster than rows of booleans.
    packed = np.zeros((len(gaps), (width + 63) // 64 * 8), np.uint8)
    packed[:, : (width + 7) // 8] = np.packbits(gaps, axis=1)
    words = packed.view(np.uint64)
    for count in np.flatnonzero(np.bincount(gap_counts)[1:]) + 1:
        members = np.flatnonzero(gap_counts == count)
        members = members[np.argsort(words[members, 0]) if width <= 64 else np.lexsort(words[members].T)]
        batch_rows = max(_BATCH_VALUES // int(count) ** 2, 1)
        for start in range(0, len(members), batch_rows):
            rows = members[start : start + batch_rows]
            starts_pattern = np.concatenate([[True], (words[rows[1:]] != words[rows[:-1]]).any(axis=1)])
            missing_columns = np.flatnonzero(gaps[rows[starts_pattern]]) % width
            columns = np.ascontiguousarray(missing_columns.reshape(-1, count).T)
            pattern = np.cumsum(starts_pattern) - 1
            yield PatternBatch(columns, rows, pattern, rows * width + columns.take(pattern, axis=1))


def _invert(blocks: Floats) -> Floats:
    """Invert symmetric matrices that are stacked along the last axis. The input may be overwritten."""
    size, _, count = blocks.shape
    if size > _LARGEST_FOR_BORDERING or count < _FEWEST_FOR_BORDERING:
        return np.asarray(np.linalg.inv(blocks.transpose(2, 0, 1)).transpose(1, 2, 0), np.float64)
    # The bordering method extends the inverse of each leading submatrix by one row and one column.
    for last in range(size):
        solved = np.einsum("ijr,jr->ir", blocks[:last, :last], blocks[last, :last])
        pivot = 1 / (blocks[last, last] - np.einsum("ir,ir->r", solved, blocks[last, :last]))
        border = -solved * pivot
        blocks[:last, :last] -= solved[:, None] * border
        blocks[last, :last] = blocks[:last, last] = border
        blocks[last, last] = pivot
    return blocks
