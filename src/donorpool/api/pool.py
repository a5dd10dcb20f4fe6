"""Rubin's rules for a caller's own analyses."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtr

from donorpool._util.arrays import Floats
from donorpool.api.estimate import check_level
from donorpool.errors import SettingsError, quoted
from donorpool.inference.rubin import combined


def pool(
    estimates: Iterable[Any],
    variances: Iterable[Any] | None = None,
    *,
    df: float | None = None,
    level: float = 0.95,
) -> pl.DataFrame:
    """Combine the results of one analysis of each completed table.

    Args:
        estimates: For each imputation a number, a vector or a mapping by term; or a fitted model with
            `params` and `bse`, as statsmodels gives. A frame has a row for each imputation.
        variances: In the same shape, or covariance matrices. Not for fitted models.
        df: The degrees of freedom of the analysis with complete data. By default a fitted model's
            `df_resid`, or else infinite.

    >>> pool([1.0, 2.0, 3.0], [0.5, 0.5, 0.5]).select("estimate", "nonresponse_share").row(0)
    (2.0, 0.7272727272727273)
    """
    check_level(level)
    if hasattr(estimates, "columns") and hasattr(variances, "columns"):
        estimates, variances = (_rows(frame) for frame in (estimates, variances))
    elif hasattr(estimates, "columns") or hasattr(variances, "columns"):
        raise SettingsError("Give the estimates and variances both as frames, or both as lists.")
    given = list(estimates) if isinstance(estimates, Iterable) else []
    if len(given) < 2:
        raise SettingsError("Pooling takes the results of at least two imputations. Give a list of them.")
    if variances is None:
        if not all(hasattr(model, "params") and hasattr(model, "bse") for model in given):
            raise SettingsError("The estimates have no variances. Give those too, or give fitted models.")
        df = getattr(given[0], "df_resid", None) if df is None else df
        given, variances = [model.params for model in given], [model.bse**2 for model in given]
    if df is not None and not (isinstance(df, int | float | np.number) and df > 0):
        raise SettingsError(f"df is {quoted(df)}. Give a positive number.")
    terms = list(given[0].keys()) if hasattr(given[0], "keys") else None
    try:
        values, spreads = (np.array([_vector(item, terms) for item in side]) for side in (given, variances))
        usable = values.shape == spreads.shape and np.isfinite(values + spreads).all() and spreads.min() >= 0
    except KeyError, TypeError, ValueError:
        usable = False
    if not usable:
        raise SettingsError(
            "The results do not match. Give every imputation the same terms, each with a finite estimate "
            "and a variance that is not negative."
        )
    found = combined(values, spreads, np.full(values.shape[1], np.inf if df is None else df))
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = 2 * stdtr(found.freedom, -abs(found.value) / np.sqrt(found.variance))
    names = list(map(str, terms or range(1, values.shape[1] + 1)))
    return pl.DataFrame({"term": names, **found.columns(level), "p_value": p_value}).fill_nan(None)


def _rows(frame: Any) -> list[dict[Any, Any]]:
    return [dict(zip(frame.columns, row, strict=True)) for row in frame.to_numpy()]


def _vector(item: Any, terms: list[Any] | None) -> Floats:
    if terms is not None and hasattr(item, "keys"):
        if len(item) != len(terms):
            raise KeyError
        item = [item[term][term] if np.ndim(item) == 2 else item[term] for term in terms]
    numbers = np.atleast_1d(np.asarray(item, np.float64))
    if numbers.ndim == 2 and len(numbers) == numbers.shape[1]:
        return np.diag(numbers)
    return numbers.reshape(len(numbers))
