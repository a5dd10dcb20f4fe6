"""Testing whether the target has the same distribution in every `within` group of a `by` combination."""

import numpy as np
lazy from scipy.special import chdtrc

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify
from donorpool.classes.distributions import Distributions

FALSE_DISCOVERY_RATE = 0.05  # Of the combinations that are found to differ, this share may do so by chance.
QUARTILES = 4  # A numeric target is cut into this many bands for the test.


def compare_groups(cells: Distributions, row: Ints, rows: int, fewest: int) -> tuple[Floats, Ints, Floats]:
    """Runs Pearson's chi-square test of homogeneity on the cells of each row. It ignores any survey design.

    Args:
        cells: The distribution of the target in each cell. A numeric one is cut at each row's quartiles.
        row: Each cell's `by` combination, or -1 to leave the cell out.
        rows: The number of combinations.
        fewest: Cells with fewer respondents are left out.

    Returns:
        Each row's statistic, degrees of freedom and p-value, which is NaN if there is nothing to compare.
    """
    row = np.where(cells.sizes >= fewest, row, -1)
    pooled = cells.merged(row, rows)
    used = row[cells.set_index] >= 0
    cell = cells.set_index[used]
    band = cells.level[used]
    if cells.column.is_quantity:
        mid_rank = (pooled.cumulative(pooled.count) - pooled.count / 2) / pooled.sizes[pooled.set_index]
        _, pooled_entry = cross_classify([row[cell], band], len(cell))
        band = (mid_rank * QUARTILES).astype(np.int64)[pooled_entry]
    (cell, band), entry = cross_classify([cell, band], len(cell))
    observed = np.bincount(entry, cells.count[used])
    (row_of_band, _), row_band = cross_classify([row[cell], band], len(cell))
    # The statistic equals n (Σ observed² / product of margins - 1), which needs no term for a count of zero.
    margins = cells.sizes[cell] * np.bincount(row_band, observed)[row_band]
    statistic = np.maximum(pooled.sizes * (np.bincount(row[cell], observed**2 / margins, rows) - 1), 0)
    groups = np.bincount(row[row >= 0], minlength=rows)
    bands = np.bincount(row_of_band, minlength=rows)
    df = np.maximum(groups - 1, 0) * np.maximum(bands - 1, 0)
    return statistic, df, np.where(df > 0, chdtrc(np.maximum(df, 1), statistic), np.nan)


def discoveries(p_values: Floats) -> Bools:
    """Returns which tests are significant by the Benjamini-Hochberg procedure, ignoring those that are NaN.

    >>> discoveries(np.array([0.001, 0.04, np.nan, 0.5])).tolist()
    [True, False, False, False]
    """
    ordered = np.sort(p_values[~np.isnan(p_values)])
    passing = ordered[ordered <= FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / max(len(ordered), 1)]
    return p_values <= passing.max(initial=-1)
