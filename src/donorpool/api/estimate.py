"""The public function `estimate`, whose standard errors include the variance due to imputation."""

from donorpool._util.names import Names, as_names
from donorpool.api.result import Imputation
from donorpool.edits.formulas import Formula
from donorpool.inference.estimation import Estimand, estimate_from_fills, estimate_from_table
from donorpool.inference.estimators import Statistic
from donorpool.io.opening import Data
from donorpool.io.reading import Reading
from donorpool.io.table import Frame
from donorpool.sampling.design import Design


def estimate(
    result: Imputation | Data,
    statistic: Statistic,
    columns: Names,
    *,
    domain: Names = None,
    among: str | None = None,
    design: Design | str | None = None,
    weight: str | None = None,
    level: float = 0.95,
    reading: Reading | None = None,
) -> Frame:
    """Estimate a statistic, with a standard error and an interval that allow for the imputation.

    After one imputation, the variance comes from Rao and Shao's (1992) adjusted jackknife. After several, it
    comes from Rubin's (1987) rules. With nothing imputed, the results are those of R's package `survey`.

    Args:
        result: The result of `impute`, or a table that has no gaps in the columns to be estimated.
        statistic: "mean", "total", "proportion" or "ratio". With several imputations, or with nothing
            imputed, it may also be "median", a percentile such as "p90", "gini", or a function that takes an
            array of values and an array of weights and returns one number.
        columns: The columns to estimate, each on its own. A ratio takes exactly two, the numerator and then
            the denominator. A function gets all of them at once, as the columns of a matrix.
        domain: Columns whose combinations of levels each get their own estimate.
        among: An SQL condition on the completed record, which limits the estimate to a subpopulation.
        design: The sample design, or "complete" for a whole population, where nonresponse is the only source
            of variance. The default is the design that was given to `impute`.
        weight: The column of survey weights. The default is the one that was given to `impute`, and an
            imputed result allows no other.
        level: The confidence level of the intervals.
        reading: How to read `result` if it is a table, as in `impute`.

    Returns:
        A frame from the same library as the input, with a row for each column, category and domain. It has
        the `estimate`, its standard error (`se`), interval (`low`, `high`) and degrees of freedom (`df`), and
        the `method` that gave them. `naive_se` treats imputed values as reported, and `nonresponse_share` is
        the share of the variance that it misses. `imputed_share` is the share of the weight that was imputed.
        With `domain` or `among`, `bias` is the likely bias from imputation classes that ignored the domain.
        `note` points out a bias that matters, or says why there is no standard error.

    Raises:
        SettingsError: If an argument is invalid, the weight or design conflicts with that of the imputation,
            or the standard error needs several imputations and there is only one.
        DataError: If a column has unfilled gaps, holds values that an earlier run imputed, or does not suit
            the statistic, or if no record is left to estimate from.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> result = dp.impute(pl.DataFrame({"y": [2, 4, 6, 8, None, None]}), "y")
        >>> row = dp.estimate(result, "mean", "y").row(0, named=True)
        >>> row["method"], row["se"] > row["naive_se"]
        ('Rao-Shao', True)
    """
    condition = None if among is None else Formula.parse(among)
    estimand = Estimand(statistic, as_names(columns), as_names(domain), condition, level)
    if isinstance(result, Imputation):
        return estimate_from_fills(estimand, result.dataset, result.fills, design, weight)
    return estimate_from_table(estimand, result, design, weight, reading)
