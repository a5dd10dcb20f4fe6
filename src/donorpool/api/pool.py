"""The public function `pool`, which applies Rubin's rules to a caller's own analyses."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from donorpool.inference.pooling import pool_analyses


def pool(
    estimates: Iterable[Any],
    variances: Iterable[Any] | None = None,
    *,
    df: float | None = None,
    level: float = 0.95,
) -> pl.DataFrame:
    """Combine the results of the same analysis of each completed table, by Rubin's rules.

    With `m` imputations, the pooled estimate is the mean of the `m` estimates. Its variance is
    `W + (1 + 1/m) B`, where `W` is the mean of their variances and `B` is the variance between them
    (Rubin 1987). The degrees of freedom are those of Barnard and Rubin (1999), as in R's `mice::pool`.

    Args:
        estimates: One result for each imputation: a number, a vector, a mapping from term to number, or a
            fitted model with `params` and `bse`, such as statsmodels returns. Alternatively, a frame with a
            row for each imputation and a column for each term.
        variances: The variances of the estimates, in the same shape or as covariance matrices. Leave this out
            for fitted models.
        df: The degrees of freedom that the analysis would have with complete data. The default is a fitted
            model's `df_resid`, and otherwise infinity.
        level: The confidence level of the intervals.

    Returns:
        A row for each `term`, with its `estimate`, standard error (`se`), interval (`low`, `high`), degrees
        of freedom (`df`), and two-sided `p_value` against zero. `naive_se` is the square root of `W`, and
        `nonresponse_share` is the share of the variance that `W` leaves out.

    Raises:
        SettingsError: If there are fewer than two results, their terms differ, an estimate is not finite, a
            variance is missing or negative, or `df` or `level` is out of range.

    Example:
        >>> import donorpool as dp
        >>> pooled = dp.pool([1.0, 2.0, 3.0], [0.5, 0.5, 0.5])
        >>> pooled["estimate"].item(), round(pooled["se"].item(), 3)
        (2.0, 1.354)
    """
    return pool_analyses(estimates, variances, df, level)
