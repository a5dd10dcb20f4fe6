"""pandas frames as tables."""

from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pandas as pd
import polars as pl

from donorpool._util.arrays import Ints
from donorpool.errors import DataError, quoted
from donorpool.io.patch import ColumnPatch, Patch
from donorpool.io.table import Cleaner, Table


class PandasTable(Table):
    """A pandas frame. Donated values are copied within pandas, so that every column keeps its type."""

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__()
        self.names = [str(name) for name in frame.columns]
        self._frame = frame.copy(deep=False)

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        positions = {name: position for position, name in enumerate(self.names)}
        return pl.DataFrame([_from_pandas(self._frame.iloc[:, positions[name]], name) for name in wanted])

    def _read_rows(self, wanted: list[str], rows: Ints) -> pl.DataFrame:
        columns = {name: self._frame.iloc[:, self.names.index(name)] for name in wanted}
        return pl.DataFrame([_from_pandas(column.iloc[rows], name) for name, column in columns.items()])

    def to_polars(self, patch: Patch) -> pl.DataFrame:
        frame = self.patched(patch)
        if _has_named_index(frame):
            frame = frame.reset_index()
        return pl.DataFrame([_from_pandas(column, str(name)) for name, column in frame.items()])

    def write_text(self, patch: Patch, file: IO[bytes], separator: str | None) -> None:
        """Leave the writing to pandas, which alone can spell every value that its frames may hold."""
        frame = self.patched(patch)
        frame.to_csv(file, sep=separator or ",", index=_has_named_index(frame))

    def write_parquet(self, patch: Patch, file: IO[bytes]) -> None:
        self.patched(patch).rename(columns=str).to_parquet(file)

    def patched(self, patch: Patch) -> pd.DataFrame:
        frame = self._frame.copy()
        for name, fill in patch.fills.items():
            position = self.names.index(name)
            frame.isetitem(position, _filled(frame.iloc[:, position], name, fill))
        for name, flag in patch.whole_flags(len(frame)).items():
            label = frame.columns[self.names.index(name)] if name in self.names else name
            frame[label] = _to_pandas(flag)
        dropped = [label for label in frame.columns if str(label) in patch.dropped]
        return frame.drop(columns=dropped) if dropped else frame

    def stacked(self, patches: Iterable[Patch], clean: Cleaner) -> pd.DataFrame:
        copies = [self.patched(patch).set_axis(range(1, len(self._frame) + 1)) for patch in patches]
        long = pd.concat(copies, keys=range(len(copies)), names=[".imp", ".id"]).reset_index()
        for label, column in long.iloc[:, 2:].items():
            # A column of lists cannot be converted to Polars, but it has no missing-value codes either.
            with suppress(DataError):
                original = _from_pandas(column, str(label))
                if (cleaned := clean(original)) is not original:
                    long[label] = _to_pandas(cleaned)
        return long

    def to_native(self, frame: pl.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({column.name: _to_pandas(column) for column in frame})

    def series_to_native(self, column: pl.Series) -> pd.Series[Any]:
        return self.to_native(column.to_frame())[column.name].set_axis(self._frame.index)


def _has_named_index(frame: pd.DataFrame) -> bool:
    return any(name is not None for name in frame.index.names)


def _filled(column: Any, name: str, fill: ColumnPatch) -> Any:
    """Return a copy of a pandas column with the new values in their rows."""
    if fill.values.null_count() == len(fill.values) > 0:
        # When values are only removed, masking lets pandas choose a type that can hold a gap.
        all_rows = np.arange(len(column))
        return column.mask(np.isin(all_rows, fill.rows)).array
    values = (column.sparse.to_dense() if hasattr(column, "sparse") else column).array.copy()
    dtype = column.dtype
    if fill.donor_rows is None and dtype == "category":
        distinct = fill.values.unique(maintain_order=True)
        values = values.add_categories([value for value in distinct if value not in values.categories])
        dtype = values.dtype
    try:
        values[fill.rows] = fill.values.to_list() if fill.donor_rows is None else values.take(fill.donor_rows)
    except OverflowError, TypeError:
        raise DataError(
            f"{quoted(name)} cannot hold its new values as {dtype}. Give it a wider type."
        ) from None
    return type(column)(values, index=column.index, dtype=dtype)


def _from_pandas(column: pd.Series[Any], name: str) -> pl.Series:
    """Convert a column to Polars. One that holds objects of several types becomes text."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy())
    if column.dtype.kind in "mM":
        return pl.from_pandas(column).alias(name)
    try:
        indices, distinct = column.factorize()
    except TypeError:
        raise DataError(
            f"The column {quoted(column.name)} holds lists or the like. Use numbers, text or dates."
        ) from None
    values = distinct.tolist()
    if len({type(value) for value in values}) > 1:
        values = [str(value) for value in values]
    series = pl.Series(values, strict=False)
    if series.dtype == pl.Object or series.null_count():
        series = pl.Series([str(value) for value in values])
    # pandas gives a missing value the index -1, which selects the null that is appended here.
    return series.extend_constant(None, 1).gather(indices).alias(name)


def _to_pandas(column: pl.Series) -> Any:
    """Convert a column to an array for pandas, in which integers with gaps stay integers."""
    if column.dtype.is_integer() and column.has_nulls():
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy().copy(), column.is_null().to_numpy())
    return column.to_pandas().array if column.dtype.is_temporal() else column.to_numpy(writable=True)
