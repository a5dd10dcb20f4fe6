"""A column as levels and codes. Its meaning comes from its values, never from how they are stored."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from donorpool.arrays import Bools, Floats, Ints, counts_of, index_type, looked_up, offsets
from donorpool.errors import quoted

# Digits with leading zeros are a "code": the spelling identifies the level, though it has a number too.
Form = Literal["number", "date", "code"]
UNKNOWN = 0
NEARLY_ALL = 0.98  # the share of numbers at which a few words no longer stop a column from having an order


@dataclass(frozen=True)
class Column:
    """Level 0 stands for an unknown value. The others are in an order that depends on the values alone.

    Attributes:
        codes: Each record's level.
        labels: Each level as a person reads it.
        keys: Each level as it is matched between files, which may ignore letter case.
        numbers: Each level as a quantity, or NaN.
    """

    name: str
    form: Form
    codes: Ints
    labels: pl.Series
    keys: pl.Series
    numbers: Floats

    @property
    def size(self) -> int:
        """The number of levels, the unknown one included."""
        return len(self.numbers)

    @cached_property
    def counts(self) -> Ints:
        return counts_of(self.codes, self.size)

    @property
    def known(self) -> Bools:
        return np.not_equal(self.codes, UNKNOWN)

    @property
    def is_quantity(self) -> bool:
        return self.size > 1 and not np.isnan(self.numbers[1:]).any()

    @property
    def kind(self) -> Literal["number", "date", "category"]:
        return "category" if not self.is_quantity else "date" if self.form == "date" else "number"

    def with_codes(self, codes: Ints) -> "Column":
        return replace(self, codes=codes)

    def take(self, records: Ints | Bools) -> "Column":
        return self.with_codes(self.codes[records])

    def describe(self, level: int) -> str:
        """A level as a condition, such as `sex = 'F'`."""
        name = quoted(self.name)[1:-1]
        return f"{name} unknown" if level == UNKNOWN else f"{name} = {quoted(self.labels[int(level)])}"


def as_text(values: pl.Series) -> pl.Series:
    """Values as a text file would hold them, without surrounding spaces; null where blank."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype == pl.Duration:
        return as_text(values.dt.total_microseconds() / 86_400e6)
    texts = values.cast(pl.String)
    return texts.str.strip_chars().replace("", None) if values.dtype == pl.String else texts


def assemble(name: str, form: Form, places: Ints, levels: pl.DataFrame) -> Column:
    """A column from a `label`, `key` and `number` for each distinct value. Equal keys make one level."""
    ordered = levels.with_row_index().drop_nulls("key").sort("number", "key", "label", nulls_last=True)
    starts = ordered["key"].ne_missing(ordered["key"].shift())
    kept = pl.concat([ordered.clear(1), ordered.filter(starts)])
    level = np.zeros(levels.height, index_type(kept.height))
    level[ordered["index"].to_numpy()] = starts.cum_sum().to_numpy()
    return Column(name, form, looked_up(level, places), kept["label"], kept["key"], kept["number"].to_numpy())


def concatenated(columns: list[Column], form: Form) -> Column:
    """One column's records after another's, on the levels of all."""
    levels = pl.concat(
        pl.DataFrame({"label": c.labels, "key": c.keys, "number": pl.Series(c.numbers, nan_to_null=True)})
        for c in columns
    )
    firsts = offsets(np.array([column.size for column in columns]))
    places = np.concatenate([column.codes + firsts[index] for index, column in enumerate(columns)])
    return assemble(columns[0].name, form, places, levels)
