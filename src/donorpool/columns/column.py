"""A column as levels and codes. Its meaning comes from its values, never from how they are stored."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from donorpool._util.arrays import (
    Bools,
    Floats,
    Ints,
    dense_ranks,
    gather,
    group_counts,
    index_type,
    offsets,
    prepend_null,
)
from donorpool.columns.spellings import shortest
from donorpool.errors import quoted

# Digits with leading zeros are a "code": the spelling identifies the level, though it has a number too.
Form = Literal["number", "date", "code"]
UNKNOWN = 0
NEARLY_ALL = 0.98  # the share of numbers at which a few words no longer stop a column from having an order


@dataclass(frozen=True)
class Levels:
    """Level 0 stands for an unknown value. The others are in an order that depends on the values alone.

    Without `spelt` labels and keys they are plain numbers, which may be millions, and are spelt only on use.
    """

    numbers: Floats
    spelt: tuple[pl.Series, pl.Series] | None = None
    _prefixes: dict[int, tuple[Ints, list[str]]] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def named(cls, labels: pl.Series, numbers: Floats | None = None) -> Levels:
        return cls(np.full(len(labels), np.nan) if numbers is None else numbers, (labels, labels))

    @cached_property
    def texts(self) -> tuple[pl.Series, pl.Series]:
        return self.spelt or (shortest(pl.Series(self.numbers, nan_to_null=True)),) * 2

    def prefixes(self, length: int) -> tuple[Ints, list[str]]:
        """Each key's place, from 1, among the distinct prefixes; and those. Each fit asks again."""
        if length not in self._prefixes:
            each = [key[:length] for key in self.texts[1].to_list()[1:]]
            place = {prefix: number for number, prefix in enumerate(sorted(set(each)), 1)}
            self._prefixes[length] = np.array([0, *map(place.get, each)]), list(place)
        return self._prefixes[length]

    @cached_property
    def are_numbers(self) -> bool:
        return len(self.numbers) > 1 and not np.isnan(self.numbers[1:]).any()


@dataclass(frozen=True)
class Column:
    """`codes` has each record's level."""

    name: str
    form: Form
    codes: Ints
    levels: Levels

    @property
    def labels(self) -> pl.Series:
        """Each level as a person reads it."""
        return self.levels.texts[0]

    @property
    def keys(self) -> pl.Series:
        """Each level as it is matched between files, which may ignore letter case."""
        return self.levels.texts[1]

    @property
    def numbers(self) -> Floats:
        """Each level as a quantity, or NaN."""
        return self.levels.numbers

    def label(self, level: int) -> str:
        """One level's, without spelling the rest."""
        if self.levels.spelt:
            return str(self.labels[int(level)])
        return str(shortest(pl.Series([self.numbers[level]]))[0])

    @property
    def size(self) -> int:
        """The number of levels, the unknown one included."""
        return len(self.numbers)

    @cached_property
    def counts(self) -> Ints:
        return group_counts(self.codes, self.size)

    @property
    def known(self) -> Bools:
        return np.not_equal(self.codes, UNKNOWN)

    @property
    def is_quantity(self) -> bool:
        return self.levels.are_numbers

    @property
    def kind(self) -> Literal["number", "date", "category"]:
        return "category" if not self.is_quantity else "date" if self.form == "date" else "number"

    def with_codes(self, codes: Ints) -> Column:
        return replace(self, codes=codes)

    def take(self, records: Ints | Bools) -> Column:
        return self.with_codes(self.codes[records])

    def describe(self, level: int) -> str:
        """A level as a condition, such as `sex = 'F'`."""
        name = quoted(self.name)[1:-1]
        return f"{name} unknown" if level == UNKNOWN else f"{name} = {quoted(self.label(level))}"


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
    kept = {own.name: prepend_null(own) for own in ordered.filter(starts)}
    level = np.zeros(levels.height, index_type(len(kept["key"])))
    level[ordered["index"].to_numpy()] = np.cumsum(starts.to_numpy())
    return Column(
        name, form, gather(level, places), Levels(kept["number"].to_numpy(), (kept["label"], kept["key"]))
    )


def assemble_numbers(name: str, places: Ints, numbers: pl.Series) -> Column:
    """The same where each distinct value is a gap or a number that a float holds exactly."""
    rising = numbers.to_numpy() + 0.0
    if numbers.null_count() == 1 and np.isnan(rising[0]) and (rising[2:] > rising[1:-1]).all():
        return Column(name, "number", places.astype(index_type(len(rising)), copy=False), Levels(rising))
    values, level = dense_ranks(pl.Series(rising, nan_to_null=True))
    return Column(name, "number", gather(level, places), Levels(values.to_numpy()))


def concatenated(columns: list[Column], form: Form) -> Column:
    """One column's records after another's, on the levels of all."""
    firsts = offsets(np.array([column.size for column in columns]))
    places = np.concatenate([column.codes + firsts[index] for index, column in enumerate(columns)])
    numbers = pl.Series(np.concatenate([column.numbers for column in columns]), nan_to_null=True)
    if form == "number" and not any(column.levels.spelt for column in columns):
        return assemble_numbers(columns[0].name, places, numbers)
    labels, keys = (
        pl.concat(texts) for texts in zip(*(column.levels.texts for column in columns), strict=True)
    )
    return assemble(
        columns[0].name, form, places, pl.DataFrame({"label": labels, "key": keys, "number": numbers})
    )
