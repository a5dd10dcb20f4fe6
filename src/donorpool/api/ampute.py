"""Removing values from a table on purpose."""

from typing import Any

import numpy as np

from donorpool._util.arrays import Bools
from donorpool._util.names import Names, as_names, require
from donorpool.dataset.items import read_items
from donorpool.errors import check_count
from donorpool.evaluation.amputation import Amputation, removed
from donorpool.io.opening import Data
from donorpool.io.patch import Fill, Patch
from donorpool.io.reading import Reading


def ampute(
    data: Data,
    rate: float,
    columns: Names = None,
    *,
    how: str | Amputation = "mcar",
    variables: Names = None,
    seed: int = 0,
    reading: Reading | None = None,
) -> Any:
    """The same table with some values removed. A path gives a Polars frame.

    Args:
        rate: The share of all the variables' cells to remove, or with `Amputation(per="row")` of the rows.
        columns: The variables that lose values; by default all.
        how: "mcar", "mar" or "mnar", or `Amputation(...)`.
        variables: The columns that count, and that drive the gaps; by default those that hold numbers.

    >>> import polars as pl
    >>> ampute(pl.DataFrame({"x": [1, 2, 3, 4], "y": [5, 6, 7, 8]}), 0.25, "y")["y"].null_count()
    2
    """
    check_count("The seed", seed, least=0)
    items = read_items(data, variables, None, None, reading)
    cells = removed(
        items.values,
        chosen_among(items.names, columns),
        rate,
        as_amputation(how),
        np.random.default_rng(seed),
    )
    table, patch = items.records.table, Patch()
    for name, gone in zip(items.names, cells.T, strict=True):
        if gone.any():
            patch.fills[table.require(name)] = Fill(
                np.flatnonzero(gone), table.column(name).clear(int(gone.sum())), None
            )
    return table.patched(patch)


def chosen_among(names: tuple[str, ...], columns: Names) -> Bools:
    return np.isin(
        names, [require(name, names, "the numeric variables") for name in as_names(columns)] or names
    )


def as_amputation(how: Any) -> Amputation:
    return how if isinstance(how, Amputation) else Amputation(how)
