"""Filling a table's numeric gaps with conditional means, and flagging them as imputed."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats
from donorpool.columns.column import as_text
from donorpool.dataset.conversion import decimal_mark
from donorpool.dataset.items import Items
from donorpool.dataset.records import Records
from donorpool.errors import DataError, counted, quoted
from donorpool.io.flags import check_flags_are_ours, flag_names
from donorpool.io.patch import ColumnPatch, Patch, scatter
from donorpool.notes import Note
from donorpool.varclus.coverage import checked_pair_counts
from donorpool.varclus.model import convergence_notes
from donorpool.varclus.normal.fills import em_fill, ols_fill


@dataclass(frozen=True)
class MeanFills:
    """The conditional means for a table's gaps, as a patch to lay over the table.

    Attributes:
        by_column: For each filled column, its name, its number of fills, the mean of its reported values
            and the mean of its fills.
    """

    items: Items
    method: str
    patch: Patch
    by_column: list[tuple[str, int, float, float]]
    notes: list[Note]


def fill_with_means(items: Items, method: str) -> MeanFills:
    """Predict each gap from the rest of its row, by the method "em" or "ols"."""
    checked_pair_counts(items, allow_constant=True)
    values = items.values
    gaps = np.isnan(values)
    notes = items.notes
    if method == "em":
        filled, estimate = em_fill(values, items.weights)
        notes += convergence_notes(estimate)
    else:
        filled = ols_fill(values, items.weights)
        predictors = counted(int((~gaps.any(axis=0)).sum()), "complete column")
        notes.append(Note(f"The regressions rest on {predictors}; em would use all."))
    if blank_rows := int(gaps.all(axis=1).sum()):
        notes.append(Note(f"{counted(blank_rows, 'row')} reported nothing, and got the columns' means."))
    if outside := int(((filled < np.fmin.reduce(values)) | (filled > np.fmax.reduce(values))).sum()):
        fills = counted(outside, "fill")
        notes.append(Note(f"Outside the range of their column's reported values: {fills}."))
    patch = Patch()
    by_column = []
    for index, name in enumerate(items.names):
        is_gap = gaps[:, index]
        column = filled[:, index]
        if count := _add_to_patch(patch, items.records, name, is_gap, column):
            by_column.append((name, count, float(column[~is_gap].mean()), float(column[is_gap].mean())))
    return MeanFills(items, method, patch, by_column, notes)


def _add_to_patch(patch: Patch, records: Records, name: str, gaps: Bools, filled: Floats) -> int:
    """Add one column's fills and flags to a patch, and return the number of fills.

    A value that an earlier run imputed is among the `gaps`, so it stays flagged, but it is not replaced.
    """
    stored = records.stored(name)
    name = records.table.require(name)
    rows = np.flatnonzero(gaps if records.imputed(name) is None else ~records.column(name, "target").known)
    if not len(rows):
        return 0
    check_flags_are_ours(records.table, name)
    means = pl.Series(filled[rows])
    if stored.dtype == pl.String:
        mark = decimal_mark(stored, records.column(name, "target")) or records.reading.decimal or "."
        patch.fills[name] = ColumnPatch(
            rows, as_text(means.round_sig_figs(10)).str.replace(".", mark, literal=True)
        )
    elif stored.dtype.is_float():
        patch.fills[name] = ColumnPatch(rows, means.cast(stored.dtype))
    elif stored.dtype.is_numeric():
        # A fill must have its column's type, so a column of integers is replaced whole by one of floats.
        patch.flags[name] = scatter(stored.cast(pl.Float64), rows, means)
    else:
        raise DataError(
            f"{quoted(name)} is of type {stored.dtype}, which cannot hold a mean. Store it as numbers."
        )
    flags = flag_names(records.table, name)
    patch.flags[flags.imputed] = pl.Series(gaps)
    if flags.donor in records.table.names:
        donors = records.stored(flags.donor)
        patch.flags[flags.donor] = scatter(donors, rows, donors.clear(len(rows)))
    return len(rows)
