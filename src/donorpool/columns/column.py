"""A column held as its distinct values (levels) and an integer code for each record, like a factor in R."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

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

# How a column's levels are identified. Digits with leading zeros are a "code": they have a numeric value,
# but "07" and "7" are different levels.
type Form = Literal["number", "date", "code"]
# The level that stands for a missing or unknown value, in every column.
UNKNOWN = 0
# If at least this share of a column's values are numbers, it is treated as ordered despite a few words.
NEARLY_ALL = 0.98


@dataclass(frozen=True)
class Levels:
    """The distinct values of a column. Level 0 is the unknown value, and the rest are sorted by value.

    Attributes:
        numbers: Each level as a number, or NaN if it is not one. Dates are days since 1970.
        spelt: Each level's label and key. It is None for plain numbers, of which there may be millions, so
            that they are turned into text only if that is needed.
    """

    numbers: Floats
    spelt: tuple[pl.Series, pl.Series] | None = None
    _prefixes: dict[int, tuple[Ints, list[str]]] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def named(cls, labels: pl.Series, numbers: Floats | None = None) -> Levels:
        """Return levels whose labels also serve as their keys."""
        return cls(np.full(len(labels), np.nan) if numbers is None else numbers, (labels, labels))

    @cached_property
    def texts(self) -> tuple[pl.Series, pl.Series]:
        """The levels' labels, for people to read, and their keys, for matching between files."""
        if self.spelt is not None:
            return self.spelt
        labels = shortest(pl.Series(self.numbers, nan_to_null=True))
        return labels, labels

    def prefixes(self, length: int) -> tuple[Ints, list[str]]:
        """Group the levels by the first `length` characters of their keys.

        Returns each level's prefix number, from 1, and the sorted distinct prefixes. The result is cached,
        because every fit of a model asks for it.
        """
        if length not in self._prefixes:
            prefixes = [key[:length] for key in self.texts[1].to_list()[1:]]
            numbers = {prefix: number for number, prefix in enumerate(sorted(set(prefixes)), 1)}
            self._prefixes[length] = np.array([UNKNOWN, *map(numbers.get, prefixes)]), list(numbers)
        return self._prefixes[length]

    @cached_property
    def are_numbers(self) -> bool:
        """Whether there is at least one known level, and all the known levels are numbers or dates."""
        return len(self.numbers) > 1 and not np.isnan(self.numbers[1:]).any()


@dataclass(frozen=True)
class Column:
    """A column whose meaning comes from its values, whatever type they were stored as.

    Attributes:
        name: The column's name.
        form: Whether levels are identified as numbers, as dates, or by their spelling.
        codes: Each record's level number, or `UNKNOWN`.
        levels: The distinct values.
        unfilled: If this column has imputed values in it, the column as it was reported.
    """

    name: str
    form: Form
    codes: Ints
    levels: Levels
    unfilled: Column | None = field(default=None, compare=False, repr=False)

    @property
    def labels(self) -> pl.Series:
        """The text that is shown to people for each level."""
        return self.levels.texts[0]

    @property
    def keys(self) -> pl.Series:
        """The text by which each level is matched between files, which may ignore letter case."""
        return self.levels.texts[1]

    @property
    def numbers(self) -> Floats:
        """Each level as a number, or NaN if it is not one. Dates are days since 1970."""
        return self.levels.numbers

    def label(self, level: int) -> str:
        """Return one level's label, without turning all the other levels into text."""
        if self.levels.spelt:
            return str(self.labels[int(level)])
        return str(shortest(pl.Series([self.numbers[level]]))[0])

    @property
    def size(self) -> int:
        """The number of levels, including the unknown one."""
        return len(self.numbers)

    @cached_property
    def counts(self) -> Ints:
        """The number of records at each level."""
        return group_counts(self.codes, self.size)

    @cached_property
    def memo(self) -> dict[object, Any]:
        """Results that depend on this column alone, kept for the many models in which it is a predictor."""
        return {}

    @property
    def known(self) -> Bools:
        """Whether each record has a value."""
        return np.not_equal(self.codes, UNKNOWN)

    @property
    def is_quantity(self) -> bool:
        """Whether all the column's known values are numbers or dates."""
        return self.levels.are_numbers

    @property
    def kind(self) -> Literal["number", "date", "category"]:
        if not self.is_quantity:
            return "category"
        return "date" if self.form == "date" else "number"

    def with_codes(self, codes: Ints) -> Column:
        return replace(self, codes=codes)

    def take(self, records: Ints | Bools) -> Column:
        return self.with_codes(self.codes[records])

    def describe(self, level: int) -> str:
        """Return a level as a condition for a message, such as `sex = 'F'`."""
        name = quoted(self.name)[1:-1]
        return f"{name} unknown" if level == UNKNOWN else f"{name} = {quoted(self.label(level))}"


def as_text(values: pl.Series) -> pl.Series:
    """Return values as a text file would hold them, without surrounding spaces, and null where blank."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype == pl.Duration:
        return as_text(values.dt.total_microseconds() / 86_400e6)
    texts = values.cast(pl.String)
    return texts.str.strip_chars().replace("", None) if values.dtype == pl.String else texts


def assemble(name: str, form: Form, value_indices: Ints, levels: pl.DataFrame) -> Column:
    """Build a column from a table with a `label`, `key` and `number` for each distinct stored value.

    `value_indices` has each record's row in that table. Values with equal keys merge into one level.
    """
    ordered = levels.with_row_index().drop_nulls("key").sort("number", "key", "label", nulls_last=True)
    is_new = ordered["key"].ne_missing(ordered["key"].shift())
    distinct = {series.name: prepend_null(series) for series in ordered.filter(is_new)}
    level = np.zeros(levels.height, index_type(len(distinct["key"])))
    level[ordered["index"].to_numpy()] = np.cumsum(is_new.to_numpy())
    merged = Levels(distinct["number"].to_numpy(), (distinct["label"], distinct["key"]))
    return Column(name, form, gather(level, value_indices), merged)


def assemble_numbers(name: str, value_indices: Ints, numbers: pl.Series) -> Column:
    """Build a column from its distinct numbers, null for a gap, and each record's index among them."""
    floats = numbers.to_numpy() + 0.0  # Adding zero turns -0.0 into 0.0.
    # Numbers that already ascend after a single null are the levels as they stand, and need no sort.
    if numbers.null_count() == 1 and np.isnan(floats[0]) and (floats[2:] > floats[1:-1]).all():
        return Column(
            name, "number", value_indices.astype(index_type(len(floats)), copy=False), Levels(floats)
        )
    values, level = dense_ranks(pl.Series(floats, nan_to_null=True))
    return Column(name, "number", gather(level, value_indices), Levels(values.to_numpy()))


def concatenated(columns: list[Column], form: Form) -> Column:
    """Return the records of several columns, one column after another, coded on the union of their levels."""
    first_levels = offsets(np.array([column.size for column in columns]))
    value_indices = np.concatenate(
        [column.codes + first_levels[index] for index, column in enumerate(columns)]
    )
    numbers = pl.Series(np.concatenate([column.numbers for column in columns]), nan_to_null=True)
    if form == "number" and not any(column.levels.spelt for column in columns):
        return assemble_numbers(columns[0].name, value_indices, numbers)
    labels = pl.concat(column.labels for column in columns)
    keys = pl.concat(column.keys for column in columns)
    levels = pl.DataFrame({"label": labels, "key": keys, "number": numbers})
    return assemble(columns[0].name, form, value_indices, levels)
