"""A column as SQL sees it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Ints, dense_ranks
from donorpool.columns.column import Column, as_text
from donorpool.columns.distinct import distinct_values
from donorpool.columns.spellings import moments_of
from donorpool.io.patch import scatter


@dataclass(frozen=True)
class Operand:
    """`values` are numbers, days since 1970 if `dated`, truths or text. `labels` spell `codes` as typed."""

    values: pl.Series
    dated: bool = False
    labels: pl.Series | None = None
    codes: Ints | None = None
    padded: bool = False
    """Whether these are numbers with leading zeros, and so codes."""
    odd: str | None = None
    """A value that keeps a column of mostly numbers from being numbers."""

    @classmethod
    def of(cls, column: Column) -> Operand:
        levels, words = pl.Series(column.numbers, nan_to_null=True), column.labels
        if not column.is_quantity and column.size > 1:
            words = words.str.to_lowercase()
            levels = words == "true" if words.drop_nulls().is_in(["true", "false"]).all() else column.labels
        elif levels.abs().gt(2**53).any():
            whole = words.cast(pl.Int64, strict=False)
            levels = whole if whole.count() == levels.count() else levels
        numeric = ~np.isnan(column.numbers)
        mostly = levels.dtype == pl.String and 2 * column.counts[numeric].sum() >= column.counts[1:].sum()
        odd = column.labels[int(numeric[1:].argmin()) + 1] if mostly else None
        padded = column.form == "code" and column.is_quantity and bool(words.str.contains(r"^0\d").any())
        return cls(
            levels.gather(column.codes), column.form == "date", column.labels, column.codes, padded, odd
        )

    @classmethod
    def of_result(cls, found: pl.Series) -> Operand:
        """What an expression gave; a gap where that is infinite."""
        if found.dtype in (pl.Date, pl.Datetime):
            return cls(found.dt.epoch("us") / 86_400e6, dated=True)
        if not found.dtype.is_numeric():
            return cls(found if found.dtype == pl.Boolean else found.cast(pl.String))
        if found.dtype.is_integer():
            return cls.of_numbers(found) or cls(found)
        found = found.cast(pl.String).cast(pl.Float64) if found.dtype.is_decimal() else found.cast(pl.Float64)
        return cls(found.set(~found.is_finite().fill_null(True), None))

    @classmethod
    def of_numbers(cls, stored: pl.Series) -> Operand | None:
        """A column that is stored as numbers needs no reading, however many values it has."""
        if stored.dtype == pl.Float64:
            return cls(stored.fill_nan(None))
        exact = stored.dtype.is_integer() and all(
            abs(cast(int, end or 0)) < 2**53 for end in (stored.min(), stored.max())
        )
        return cls(stored.cast(pl.Float64)) if exact else None

    def take(self, records: Ints | slice) -> Operand:
        codes = None if self.codes is None else self.codes[records]
        return replace(self, values=self.values[records], codes=codes)

    def filled(self, recipients: Ints, donors: Ints) -> Operand:
        codes = None if self.codes is None else self.codes.copy()
        if codes is not None:
            codes[recipients] = codes[donors]
        return replace(self, values=scatter(self.values, recipients, self.values[donors]), codes=codes)

    @property
    def gaps(self) -> Bools:
        return self.values.is_null().to_numpy()

    @property
    def levels(self) -> Ints:
        """Equal for records that no formula can tell apart, and in an order that the values alone decide."""
        if self.codes is not None:
            return self.codes
        if self.values.dtype == pl.Float64:
            whole = self.values.cast(pl.Int16, strict=False)
            if whole.equals(self.values):  # small whole numbers come in order without a sort
                return distinct_values(whole)[1]
        return dense_ranks(self.values)[1]

    def stored(self) -> pl.Series:
        """The values in the plainest type that holds them."""
        whole = (
            self.values.dtype == pl.Float64 and ((self.values % 1 == 0) & (self.values.abs() < 2**53)).all()
        )
        if self.dated:
            return moments_of(self.values).dt.date() if whole else moments_of(self.values)
        return self.values.cast(pl.Int64) if whole else self.values

    @property
    def text(self) -> pl.Series:
        """As typed; but dates, unless they are part of a formula, in ISO's form."""
        if self.dated and (self.labels is None or len(self.labels) > 1):
            return moments_of(self.values).cast(pl.String).str.strip_suffix(" 00:00:00.000000")
        if self.labels is None or self.codes is None:
            return as_text(self.values)
        return self.labels.gather(self.codes)


Reader = Callable[[str], Operand]
