"""Reading the results of a caller's own analyses, in any usual shape, and pooling them by Rubin's rules."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtr

from donorpool._util.arrays import Floats
from donorpool.errors import SettingsError, quoted
from donorpool.inference.rubin import check_level, rubins_rules


def pool_analyses(
    estimates: Iterable[Any], variances: Iterable[Any] | None, df: float | None, level: float
) -> pl.DataFrame:
    """The table of pooled estimates that `donorpool.pool` returns. That function describes the arguments."""
    check_level(level)
    if hasattr(estimates, "columns") != hasattr(variances, "columns"):
        raise SettingsError("Give the estimates and variances both as frames, or both as lists.")
    results = _by_imputation(estimates)
    if len(results) < 2:
        raise SettingsError("Pooling takes the results of at least two imputations. Give a list of them.")
    if variances is None:
        if not all(hasattr(model, "params") and hasattr(model, "bse") for model in results):
            raise SettingsError("The estimates have no variances. Give those too, or give fitted models.")
        df = getattr(results[0], "df_resid", None) if df is None else df
        variances = [model.bse**2 for model in results]
        results = [model.params for model in results]
    if df is not None and not (isinstance(df, int | float | np.number) and df > 0):
        raise SettingsError(f"df is {quoted(df)}. Give a positive number.")
    terms = list(results[0].keys()) if hasattr(results[0], "keys") else None
    try:
        values = np.array([_vector(result, terms) for result in results])
        within = np.array([_vector(result, terms) for result in _by_imputation(variances)])
        usable = values.shape == within.shape and np.isfinite(values + within).all() and within.min() >= 0
    except KeyError, TypeError, ValueError:
        usable = False
    if not usable:
        raise SettingsError(
            "The results do not match. Give every imputation the same terms, each with a finite estimate "
            "and a variance that is not negative."
        )
    pooled = rubins_rules(values, within, np.full(values.shape[1], np.inf if df is None else df))
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = 2 * stdtr(pooled.freedom, -abs(pooled.value) / np.sqrt(pooled.variance))
    names = [str(term) for term in terms or range(1, values.shape[1] + 1)]
    return pl.DataFrame({"term": names, **pooled.columns(level), "p_value": p_value}).fill_nan(None)


def _by_imputation(results: Any) -> list[Any]:
    """A list with each imputation's result. The rows of a frame become mappings from column name to value."""
    if hasattr(results, "columns"):
        return [dict(zip(results.columns, row, strict=True)) for row in results.to_numpy()]
    return list(results) if isinstance(results, Iterable) else []


def _vector(result: Any, terms: list[Any] | None) -> Floats:
    """One imputation's numbers in the order of `terms`. A covariance matrix gives its diagonal.

    Any other shape, or another set of terms, raises KeyError, TypeError or ValueError.
    """
    if terms is not None and hasattr(result, "keys"):
        if len(result) != len(terms):
            raise KeyError
        result = [result[term][term] if np.ndim(result) == 2 else result[term] for term in terms]
    numbers = np.atleast_1d(np.asarray(result, np.float64))
    if numbers.ndim == 2 and len(numbers) == numbers.shape[1]:
        return np.diag(numbers)
    return numbers.reshape(len(numbers))
