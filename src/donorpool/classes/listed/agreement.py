"""Whether a target has the same distribution in each `within` group of a cell."""

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify
from donorpool.classes.distributions import Distributions

FALSE_DISCOVERY_RATE = 0.05
QUARTILES = 4


def compare_groups(cells: Distributions, row: Ints, rows: int, fewest: int) -> tuple[Floats, Ints, Floats]:
    """For each row of cells, Pearson's chi-square, its degrees of freedom, and its p-value or NaN.

    A quantity is cut at the row's own quartiles. Cells with under `fewest` respondents, or whose `row` is
    negative, take no part. The test ignores any survey design.
    """
    from scipy.special import chdtrc

    row = np.where(cells.sizes >= fewest, row, -1)
    pooled, used = cells.merged(row, rows), row[cells.owner] >= 0
    cell, level, count = cells.owner[used], cells.level[used], cells.count[used]
    band = level
    if cells.column.is_quantity:
        middle = (pooled.running(pooled.count) - pooled.count / 2) / pooled.sizes[pooled.owner]
        band = (middle * QUARTILES).astype(np.int64)[cross_classify([row[cell], level], len(cell))[1]]
    (cell, band), entry = cross_classify([cell, band], len(cell))
    observed = np.bincount(entry, count)
    (band_row, _), column = cross_classify([row[cell], band], len(cell))
    margins = cells.sizes[cell] * np.bincount(column, observed)[column]
    statistic = np.maximum(pooled.sizes * (np.bincount(row[cell], observed**2 / margins, rows) - 1), 0)
    groups, bands = (np.bincount(owners, minlength=rows) for owners in (row[row >= 0], band_row))
    freedom = np.maximum(groups - 1, 0) * np.maximum(bands - 1, 0)
    return statistic, freedom, np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), statistic), np.nan)


def discoveries(p_values: Floats) -> Bools:
    """Benjamini and Hochberg's rule, among the tests that could be made.

    >>> discoveries(np.array([0.001, 0.04, np.nan, 0.5])).tolist()
    [True, False, False, False]
    """
    ordered = np.sort(p_values[~np.isnan(p_values)])
    passing = ordered[ordered <= FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / max(len(ordered), 1)]
    return p_values <= passing.max(initial=-1)
