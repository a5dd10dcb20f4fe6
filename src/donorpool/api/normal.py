"""The multivariate normal model of a table, and fills by conditional means."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from donorpool.api.classes import FilePath
from donorpool.api.items import Items, read_items
from donorpool.api.wording import aligned, figure
from donorpool.arrays import Bools, Floats
from donorpool.errors import SettingsError, check_choice, check_count, counted, quoted
from donorpool.normal.em import Estimate, Incomplete
from donorpool.normal.fills import em_fill, ols_fill, ridge_for
from donorpool.progress import LOGGER, announce
from donorpool.tables.columns import as_text
from donorpool.tables.conversion import decimal_mark
from donorpool.tables.flags import check_flags_are_ours, flag_names
from donorpool.tables.opening import Data
from donorpool.tables.output import table_writer, write_all
from donorpool.tables.reading import Missing, Names, Reading
from donorpool.tables.table import Fill, Patch, scattered

SINGULAR = 1e-6  # the least eigenvalue of the correlations, below which a column is a sum of others


@dataclass(frozen=True, eq=False, repr=False)
class NormalModel:
    """A mean and covariance, with divisor n, in the order of `columns`."""

    columns: tuple[str, ...]
    mean: Floats
    covariance: Floats
    iterations: int
    converged: bool
    notes: list[str]
    _likelihood: Callable[[], float] = field(repr=False)

    @cached_property
    def log_likelihood(self) -> float:
        """Of the observed values."""
        return self._likelihood()

    def summary(self) -> str:
        state = "converged" if self.converged else "did not converge"
        figures = zip(
            self.columns, self.mean.tolist(), np.sqrt(np.diag(self.covariance)).tolist(), strict=True
        )
        rows = [["", "mean", "sd"], *([name, figure(mean), figure(sd)] for name, mean, sd in figures)]
        head = f"EM {state} in {counted(self.iterations, 'iteration')}"
        head += f"; log-likelihood {self.log_likelihood:,.3f}"
        return "\n".join([head, *aligned(rows), *(f"Note: {note}" for note in self.notes)])

    def __repr__(self) -> str:
        return self.summary()


def fit_normal(
    data: Data,
    columns: Names = None,
    *,
    weight: str | None = None,
    ridge: float = 0.0,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    codes: Missing = None,
    reading: Reading | None = None,
) -> NormalModel:
    """The maximum-likelihood mean and covariance, by EM, under any pattern of gaps.

    Args:
        ridge: Rows' worth of independence added to the E step. A quarter of the columns suits a wide table.
        tolerance: The largest change, in standardised units, that counts as converged.
        max_iterations: By default 1,000, or fewer for a very large table.

    The other arguments mean the same as in `cluster_variables`. If EM does not converge, that is logged
    as a warning, and `converged` and `notes` say so.

    >>> import polars as pl
    >>> fit_normal(pl.DataFrame({"x": [1, 2, 3, 6], "y": [2, 5, 5, None]})).mean.round(2)
    array([3. , 5.5])
    """
    for option, value in (("ridge", ridge), ("tolerance", tolerance or 0)):
        if not isinstance(value, int | float) or not 0 <= value < np.inf:
            raise SettingsError(f"{option} is {quoted(value)}. Give a number of at least 0.")
    if max_iterations is not None:
        check_count("max_iterations", max_iterations)
    items = read_items(data, columns, weight, codes, reading)
    items.checked_counts(constants=True)
    table = Incomplete(*items.counted())
    found = table.fit(ridge, tolerance, max_iterations)
    notes = items.notes + _diagnosis(found)
    return NormalModel(
        items.names,
        found.mean,
        found.covariance,
        found.iterations,
        found.converged,
        notes,
        lambda: table.log_likelihood(found),
    )


def _diagnosis(estimate: Estimate) -> list[str]:
    notes, spread = [], np.sqrt(np.maximum(np.diag(estimate.covariance), 1e-300))
    if not estimate.converged:
        notes.append(
            f"EM did not converge in {counted(estimate.iterations, 'iteration')}: the data say little about "
            "some parameters. Use fewer columns, or a ridge."
        )
        LOGGER.warning(notes[-1])
    if np.linalg.eigvalsh(estimate.covariance / np.outer(spread, spread))[0] < SINGULAR:
        notes.append(
            "The covariance is singular: a column is constant or a sum of others, or the rows are too few. "
            "The likelihood then has no maximum, and its value means nothing."
        )
    return notes


class Filled:
    """A table whose gaps hold conditional means. Those are no one's values, and vary too little."""

    def __init__(self, items: Items, patch: Patch, account: list[str]) -> None:
        self._items, self._patch, self._account = items, patch, account

    @cached_property
    def data(self) -> Any:
        """The caller's table, filled, with a flag for each column that had gaps."""
        self._items.records.table.check_unchanged()
        return self._items.records.table.patched(self._patch)

    def save(self, path: FilePath) -> None:
        table = self._items.records.table
        table.check_unchanged()
        write_all([(Path(path), table_writer(table, Path(path), self._patch))], self._items.paths)

    def summary(self) -> str:
        return "\n".join(self._account)

    def __repr__(self) -> str:
        return self.summary()


def fill(
    data: Data,
    columns: Names = None,
    *,
    method: str = "em",
    weight: str | None = None,
    codes: Missing = None,
    reading: Reading | None = None,
) -> Filled:
    """Fill gaps with conditional means: by "em", or by "ols" on the columns that are complete.

    The other arguments mean the same as in `cluster_variables`. A filled column of integers becomes floats.

    >>> import polars as pl
    >>> fill(pl.DataFrame({"x": [1, 2, 3, 6], "y": [2, 5, 5, None]}), method="ols").data["y"].round(2)[3]
    10.0
    """
    check_choice("The method", method, ("em", "ols"))
    announce("Reading")
    items = read_items(data, columns, weight, codes, reading)
    items.checked_counts(constants=True)
    values, gaps, notes = items.values, np.isnan(items.values), items.notes
    if method == "em":
        wide = values.shape[1] > max(len(values) / 3, 5)
        filled, estimate = em_fill(values, items.weights, ridge_for(values) * wide)
        notes += _diagnosis(estimate)[: not estimate.converged]
    else:
        filled = ols_fill(values, items.weights)
        complete = counted(int((~gaps.any(axis=0)).sum()), "complete column")
        notes.append(f"The regressions rest on {complete}; em would use all.")
    if blank := int(gaps.all(axis=1).sum()):
        notes.append(f"{counted(blank, 'row')} reported nothing, and got the columns' means.")
    patch, rows = Patch(), [["", "filled", "reported mean", "filled mean"]]
    for index, name in enumerate(items.names):
        if count := _patch_column(items, name, gaps[:, index], filled[:, index], patch):
            means = (float(filled[among, index].mean()) for among in (~gaps[:, index], gaps[:, index]))
            rows.append([name, figure(count), *map(figure, means)])
    head = f"{counted(len(values), 'row')}, {counted(len(items.names), 'column')}; filled by {method}"
    body = aligned(rows) if rows[1:] else ["No gaps. If a code stands for one, declare it with --codes."]
    return Filled(items, patch, [head, *body, *(f"Note: {note}" for note in notes)])


def _patch_column(items: Items, name: str, gaps: Bools, filled: Floats, patch: Patch) -> int:
    """An earlier run's imputations stay as they are."""
    records, stored = items.records, items.records.stored(name)
    earlier = records.imputed(name)
    rows = np.flatnonzero(gaps if earlier is None else ~records.column(name, "target").known)
    if not len(rows):
        return 0
    check_flags_are_ours(records.table, name)
    values, flags = pl.Series(filled[rows]), flag_names(records.table, name)
    if stored.dtype == pl.String:
        mark = decimal_mark(stored, records.column(name, "target")) or records.reading.decimal or "."
        patch.fills[name] = Fill(
            rows, as_text(values.round_sig_figs(10)).str.replace(".", mark, literal=True), None
        )
    elif stored.dtype.is_float():
        patch.fills[name] = Fill(rows, values.cast(stored.dtype), None)
    else:
        patch.flags[name] = scattered(stored.cast(pl.Float64), rows, values)
    patch.flags[flags.imputed] = pl.Series(gaps)
    if flags.donor in records.table.names:
        donors = records.stored(flags.donor)
        patch.flags[flags.donor] = scattered(donors, rows, donors.clear(len(rows)))
    return len(rows)
