"""Columns in the form in which SQL formulas read them and return them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Ints, dense_ranks
from donorpool.columns.column import Column, as_text
from donorpool.columns.distinct import distinct_values
from donorpool.columns.spellings import days_to_datetimes
from donorpool.io.patch import scatter


@dataclass(frozen=True)
class Operand:
    """A column as an input to a SQL formula, or the result of one.

    Attributes:
        values: Each record's number, boolean or text.
        dated: Whether the numbers are dates, as days since 1970.
        labels: The original spelling of each level, if the values came from a `Column`.
        codes: Each record's index in `labels`.
        padded: Whether some numbers have leading zeros, which suggests that they are codes.
        non_number: In a column that is mostly numbers, an example of a value that is not one.
    """

    values: pl.Series
    dated: bool = False
    labels: pl.Series | None = None
    codes: Ints | None = None
    padded: bool = False
    non_number: str | None = None

    @classmethod
    def of(cls, column: Column) -> Operand:
        """Return a column as numbers if all its values are, as booleans if all are, and otherwise as text."""
        values = pl.Series(column.numbers, nan_to_null=True)
        texts = column.labels
        if not column.is_quantity and column.size > 1:
            texts = texts.str.to_lowercase()
            values = texts == "true" if texts.drop_nulls().is_in(["true", "false"]).all() else column.labels
        elif values.abs().gt(2**53).any():
            integers = texts.cast(pl.Int64, strict=False)
            values = integers if integers.count() == values.count() else values
        numeric = ~np.isnan(column.numbers)
        mostly_numbers = (
            values.dtype == pl.String and 2 * column.counts[numeric].sum() >= column.counts[1:].sum()
        )
        non_number = column.labels[int(numeric[1:].argmin()) + 1] if mostly_numbers else None
        padded = column.form == "code" and column.is_quantity and bool(texts.str.contains(r"^0\d").any())
        dated = column.form == "date"
        return cls(values.gather(column.codes), dated, column.labels, column.codes, padded, non_number)

    @classmethod
    def of_result(cls, result: pl.Series) -> Operand:
        """Wrap the result of a Polars expression. An infinite or undefined number becomes a gap."""
        if result.dtype in (pl.Date, pl.Datetime):
            return cls(result.dt.epoch("us") / 86_400e6, dated=True)
        if not result.dtype.is_numeric():
            return cls(result if result.dtype == pl.Boolean else result.cast(pl.String))
        if result.dtype.is_integer():
            return cls.of_numbers(result) or cls(result)
        result = (
            result.cast(pl.String).cast(pl.Float64) if result.dtype.is_decimal() else result.cast(pl.Float64)
        )
        return cls(result.set(~result.is_finite().fill_null(True), None))

    @classmethod
    def of_numbers(cls, stored: pl.Series) -> Operand | None:
        """Wrap stored numbers without parsing them, or return None unless floats can hold them exactly."""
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
        """Return a copy in which each recipient has its donor's value."""
        codes = None if self.codes is None else self.codes.copy()
        if codes is not None:
            codes[recipients] = codes[donors]
        return replace(self, values=scatter(self.values, recipients, self.values[donors]), codes=codes)

    @property
    def gaps(self) -> Bools:
        return self.values.is_null().to_numpy()

    @property
    def levels(self) -> Ints:
        """A code for each record, equal where no formula can tell values apart, whatever the row order."""
        if self.codes is not None:
            return self.codes
        if self.values.dtype == pl.Float64:
            whole = self.values.cast(pl.Int16, strict=False)
            if whole.equals(self.values):  # Small integers can be ranked without a sort.
                return distinct_values(whole)[1]
        return dense_ranks(self.values)[1]

    def stored(self) -> pl.Series:
        """Return the values in the simplest type that holds them, such as integers or dates."""
        whole = (
            self.values.dtype == pl.Float64 and ((self.values % 1 == 0) & (self.values.abs() < 2**53)).all()
        )
        if self.dated:
            return days_to_datetimes(self.values).dt.date() if whole else days_to_datetimes(self.values)
        return self.values.cast(pl.Int64) if whole else self.values

    @property
    def text(self) -> pl.Series:
        """The values as they were typed, except that dates are in ISO 8601 form unless they are literals."""
        if self.dated and (self.labels is None or len(self.labels) > 1):
            return days_to_datetimes(self.values).cast(pl.String).str.strip_suffix(" 00:00:00.000000")
        if self.labels is None or self.codes is None:
            return as_text(self.values)
        return self.labels.gather(self.codes)


type Reader = Callable[[str], Operand]
"""A function that returns the column with a given name."""
type DateColumn = Callable[[Reader, int], Operand]
"""A function that computes an extra column, given a column reader and the number of records."""
