"""Fills by conditional means."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats
from donorpool._util.names import Names
from donorpool._util.progress import announce
from donorpool.api.classes import FilePath
from donorpool.api.normal import diagnosis
from donorpool.columns.column import as_text
from donorpool.dataset.conversion import decimal_mark
from donorpool.dataset.items import Items, read_items
from donorpool.errors import DataError, check_choice, counted, quoted
from donorpool.io.flags import check_flags_are_ours, flag_names
from donorpool.io.opening import Data
from donorpool.io.output import table_writer, write_all
from donorpool.io.patch import Fill, Patch, scatter
from donorpool.io.reading import Missing, Reading
from donorpool.report.text.wording import aligned, figure
from donorpool.varclus.normal.fills import em_fill, ols_fill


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
        filled, estimate = em_fill(values, items.weights)
        notes += diagnosis(estimate)[: not estimate.converged]
    else:
        filled = ols_fill(values, items.weights)
        complete = counted(int((~gaps.any(axis=0)).sum()), "complete column")
        notes.append(f"The regressions rest on {complete}; em would use all.")
    if blank := int(gaps.all(axis=1).sum()):
        notes.append(f"{counted(blank, 'row')} reported nothing, and got the columns' means.")
    if outside := int(((filled < np.fmin.reduce(values)) | (filled > np.fmax.reduce(values))).sum()):
        notes.append(f"Outside the range of their column's reported values: {counted(outside, 'fill')}.")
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
    name = records.table.require(name)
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
    elif not stored.dtype.is_numeric():
        raise DataError(
            f"{quoted(name)} is of type {stored.dtype}, which cannot hold a mean. Store it as numbers."
        )
    else:
        patch.flags[name] = scatter(stored.cast(pl.Float64), rows, values)
    patch.flags[flags.imputed] = pl.Series(gaps)
    if flags.donor in records.table.names:
        donors = records.stored(flags.donor)
        patch.flags[flags.donor] = scatter(donors, rows, donors.clear(len(rows)))
    return len(rows)
