"""Polars and pandas frames as tables. pandas is imported only by callers who already use it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import polars as pl

from donorpool.errors import DataError, SettingsError, quoted
from donorpool.io.patch import Patch, overlay
from donorpool.io.table import Cleaner, Table

if TYPE_CHECKING:
    import pandas as pd


class PolarsTable(Table):
    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__()
        self.names, self._frame = frame.columns, frame.clone()

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        return pl.DataFrame([self._frame.get_column(name) for name in wanted])

    def patched(self, patch: Patch) -> pl.DataFrame:
        return overlay(self._frame.lazy(), self.names, self.changes(patch), patch.dropped).collect()


class LazyTable(PolarsTable):
    """The query runs once, since a second run need not give the rows in the same order."""

    def scan(self, patch: Patch) -> pl.LazyFrame:
        return super().patched(patch).lazy()

    def patched(self, patch: Patch) -> Any:
        return self.scan(patch)

    def stacked(self, patches: Iterable[Patch], cleaned: Cleaner) -> Any:
        return super().stacked(patches, cleaned).lazy()


class ArrayTable(PolarsTable):
    """A NumPy matrix, whose columns go by X1, X2 and so on. It has no place for flags."""

    def __init__(self, array: Any) -> None:
        if array.ndim != 2 or array.dtype.kind not in "biuf":
            raise SettingsError(
                "An array must be a matrix of numbers, with NaN for a gap. Pass one, or a frame."
            )
        values = np.ma.filled(array.astype(np.float64), np.nan)
        super().__init__(
            pl.DataFrame({f"X{place}": np.asarray(own) for place, own in enumerate(np.asarray(values).T, 1)})
        )

    def scan(self, patch: Patch) -> pl.LazyFrame:
        return super().patched(patch).lazy()

    def patched(self, patch: Patch) -> Any:
        return super().patched(patch)[:, : len(self.names)].to_numpy(writable=True)


class PandasTable(Table):
    """Only named columns are converted, and filled values are copied within pandas, so no type changes."""

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__()
        self.names = [str(name) for name in frame.columns]
        self._frame = frame.copy(deep=False)

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        places = {name: place for place, name in enumerate(self.names)}
        columns = self._frame.iloc[:, [places[name] for name in wanted]].items()
        return pl.DataFrame([_from_pandas(own, name) for name, (_, own) in zip(wanted, columns, strict=True)])

    def scan(self, patch: Patch) -> pl.LazyFrame:
        frame = self.patched(patch)
        frame = frame.reset_index() if any(name is not None for name in frame.index.names) else frame
        return pl.LazyFrame([_from_pandas(own, str(name)) for name, own in frame.items()])

    def write_text(self, patch: Patch, file: IO[bytes], separator: str | None) -> None:
        frame = self.patched(patch)
        frame.to_csv(file, sep=separator or ",", index=any(name is not None for name in frame.index.names))

    def write_parquet(self, patch: Patch, file: IO[bytes]) -> None:
        self.patched(patch).rename(columns=str).to_parquet(file)

    def patched(self, patch: Patch) -> pd.DataFrame:
        frame = self._frame.copy()
        for name, fill in patch.fills.items():
            position = self.names.index(name)
            original: Any = frame.iloc[:, position]
            if fill.values.null_count() == len(fill.values) > 0:  # pandas picks a type that can hold a gap
                frame.isetitem(position, original.mask(np.isin(np.arange(len(frame)), fill.rows)).array)
                continue
            sparse = hasattr(original, "sparse")
            values: Any = (original.sparse.to_dense() if sparse else original).array.copy()
            dtype = original.dtype
            if fill.sources is None and dtype == "category":
                values = values.add_categories(
                    [v for v in fill.values.unique(maintain_order=True) if v not in values.categories]
                )
                dtype = values.dtype
            try:
                values[fill.rows] = (
                    fill.values.to_list() if fill.sources is None else values.take(fill.sources)
                )
            except OverflowError, TypeError:
                raise DataError(
                    f"{quoted(name)} cannot hold its new values as {dtype}. Give it a wider type."
                ) from None
            frame.isetitem(position, type(original)(values, index=frame.index, dtype=dtype))
        for name, flag in patch.whole_flags(len(frame)).items():
            frame[frame.columns[self.names.index(name)] if name in self.names else name] = _to_pandas(flag)
        return (
            frame.drop(columns=[n for n in frame.columns if str(n) in patch.dropped])
            if patch.dropped
            else frame
        )

    def stacked(self, patches: Iterable[Patch], cleaned: Cleaner) -> pd.DataFrame:
        import pandas as pd

        parts = [self.patched(patch).set_axis(range(1, len(self._frame) + 1)) for patch in patches]
        long = pd.concat(parts, keys=range(len(parts)), names=[".imp", ".id"]).reset_index()
        for label, own in list(long.items())[2:]:
            with suppress(DataError):  # a column of lists has no codes
                if (new := cleaned(old := _from_pandas(own, str(label)))) is not old:
                    long[label] = _to_pandas(new)
        return long

    def like(self, frame: pl.DataFrame) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({column.name: _to_pandas(column) for column in frame})

    def series_like(self, column: pl.Series) -> Any:
        return self.like(column.to_frame())[column.name].set_axis(self._frame.index)


def _from_pandas(column: pd.Series[Any], name: str) -> pl.Series:
    """Through distinct values, which copes with columns of mixed objects."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy())
    if column.dtype.kind in "mM":
        return pl.from_pandas(column).alias(name)
    try:
        places, distinct = column.factorize()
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
    return series.extend_constant(None, 1).gather(places).alias(name)


def _to_pandas(column: pl.Series) -> Any:
    import pandas as pd

    if column.dtype.is_integer() and column.has_nulls():
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy().copy(), column.is_null().to_numpy())
    return column.to_pandas().array if column.dtype.is_temporal() else column.to_numpy(writable=True)
