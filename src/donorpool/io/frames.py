"""Polars frames and NumPy matrices as tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from donorpool.errors import SettingsError
from donorpool.io.patch import Patch, overlay
from donorpool.io.table import Cleaner, Frame, Table


class PolarsTable(Table):
    """A Polars `DataFrame`. It is cloned, so that the caller's later changes do not affect a result."""

    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__()
        self.names = frame.columns
        self._frame = frame.clone()

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        return pl.DataFrame([self._frame.get_column(name) for name in wanted])

    def to_polars(self, patch: Patch) -> pl.DataFrame:
        return overlay(self._frame, self.changes(patch), patch.dropped)


class LazyTable(PolarsTable):
    """The result of a Polars `LazyFrame`, which is run once because a rerun may order the rows otherwise."""

    def patched(self, patch: Patch) -> Frame:
        return self.scan(patch)

    def stacked(self, patches: Iterable[Patch], clean: Cleaner) -> Frame:
        return self._long_form(patches, clean).lazy()


class ArrayTable(PolarsTable):
    """A NumPy matrix, whose columns are named X1, X2 and so on. The filled matrix has no flags."""

    def __init__(self, array: Any) -> None:
        if array.ndim != 2 or array.dtype.kind not in "biuf":
            raise SettingsError(
                "An array must be a matrix of numbers, with NaN for a gap. Pass one, or a frame."
            )
        unmasked = np.ma.filled(array.astype(np.float64), np.nan)
        columns = np.asarray(unmasked).T
        super().__init__(pl.DataFrame({f"X{number}": column for number, column in enumerate(columns, 1)}))

    def patched(self, patch: Patch) -> Frame:
        return self.to_polars(patch)[:, : len(self.names)].to_numpy(writable=True)
