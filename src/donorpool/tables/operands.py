"""A column as SQL sees it."""

from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from donorpool.arrays import Bools, Ints
from donorpool.tables.columns import Column, as_text
from donorpool.tables.spellings import moments_of

Typing = Literal["plain", "moment", "text"]


@dataclass(frozen=True)
class Operand:
    """`values` are numbers, days since 1970 if `dated`, truths or text. `labels` spell `codes` as typed."""

    values: pl.Series
    dated: bool = False
    labels: pl.Series | None = None
    codes: Ints | None = None

    @classmethod
    def of(cls, column: Column) -> "Operand":
        levels, words = pl.Series(column.numbers, nan_to_null=True), column.labels
        if not column.is_quantity and column.size > 1:
            words = words.str.to_lowercase()
            levels = words == "true" if words.drop_nulls().is_in(["true", "false"]).all() else column.labels
        elif levels.abs().gt(2**53).any():
            whole = words.cast(pl.Int64, strict=False)
            levels = whole if whole.count() == levels.count() else levels
        return cls(levels.gather(column.codes), column.form == "date", column.labels, column.codes)

    @classmethod
    def of_numbers(cls, stored: pl.Series) -> "Operand | None":
        """A column that is stored as numbers needs no reading, however many values it has."""
        if stored.dtype == pl.Float64:
            return cls(stored.fill_nan(None))
        exact = stored.dtype.is_integer() and not stored.cast(pl.Float64).abs().ge(2**53).any()
        return cls(stored.cast(pl.Float64)) if exact else None

    def take(self, records: Ints | slice) -> "Operand":
        codes = None if self.codes is None else self.codes[records]
        return replace(self, values=self.values[records], codes=codes)

    @property
    def gaps(self) -> Bools:
        return self.values.is_null().to_numpy()

    @property
    def levels(self) -> Ints:
        """Equal for records that no formula can tell apart, and in an order that the values alone decide."""
        return self.values.rank("dense").fill_null(0).to_numpy() if self.codes is None else self.codes

    @property
    def typings(self) -> tuple[Typing, ...]:
        if self.dated:
            return "plain", "moment", "text"
        return ("plain",) if self.values.dtype == pl.String else ("plain", "text")

    def stored(self) -> pl.Series:
        """The values in the plainest type that holds them."""
        whole = (
            self.values.dtype == pl.Float64 and ((self.values % 1 == 0) & (self.values.abs() < 2**53)).all()
        )
        if self.dated:
            return moments_of(self.values).dt.date() if whole else moments_of(self.values)
        return self.values.cast(pl.Int64) if whole else self.values

    def typed(self, typing: Typing) -> pl.Series:
        if typing == "plain":
            return self.values
        if self.dated:
            moments = moments_of(self.values)
            if typing == "moment":
                return moments
            return moments.cast(pl.String).str.strip_suffix(" 00:00:00.000000")
        if self.labels is None or self.codes is None:
            return as_text(self.values)
        return self.labels.gather(self.codes)
