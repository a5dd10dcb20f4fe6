"""Amputation: removing values on purpose, by a known missing-data mechanism."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, cast, get_args

import numpy as np

from donorpool._util.arrays import Bools, Floats
from donorpool._util.names import Names, as_names, require
from donorpool.dataset.items import Items
from donorpool.errors import SettingsError, check_choice, quoted
from donorpool.io.patch import ColumnPatch, Patch

type Mechanism = Literal["mcar", "mar", "mnar"]


@dataclass(frozen=True)
class Amputation:
    """How `ampute` and `study` choose the values to remove.

    Attributes:
        mechanism: "mcar" removes values completely at random. "mar" removes them where the sum of the other
            variables is high, and "mnar" where the value itself is high. That sum or value is the driver.
        per: With "cell", the rate is a share of all the variables' cells. With "row", it is the share of the
            rows that get a gap.
        strength: Rows lose values in order of this number times the standardised driver, plus logistic
            noise. Infinity removes exactly the highest, and a negative strength favours the lowest.
        together: Whether all the amputed columns lose their values in the same rows.

    Raises:
        SettingsError: If `mechanism` or `per` is unknown, or `strength` is not a number.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> table = pl.DataFrame({"x": [1, 2, 3, 4], "y": [8, 7, 6, 5]})
        >>> highest = dp.Amputation("mnar", per="row", strength=float("inf"))
        >>> dp.ampute(table, 0.5, "y", how=highest)["y"].to_list()
        [None, None, 6, 5]
    """

    mechanism: Mechanism = "mcar"
    per: Literal["cell", "row"] = "cell"
    strength: float = 2.0
    together: bool = False

    def __post_init__(self) -> None:
        check_choice("The mechanism", self.mechanism, get_args(Mechanism.__value__))
        check_choice("per", self.per, ("cell", "row"))
        if not isinstance(self.strength, Real) or np.isnan(float(self.strength)):
            raise SettingsError(f"The strength is {quoted(self.strength)}. Give a number.")


def as_amputation(how: str | Amputation) -> Amputation:
    """The settings themselves, or the default settings for a mechanism that is given by name."""
    return how if isinstance(how, Amputation) else Amputation(cast(Mechanism, how))


def amputed_columns(variables: tuple[str, ...], columns: Names) -> Bools:
    """Mark the variables that lose values, which are those named in `columns`, or all if none is named."""
    named = [require(name, variables, "the numeric variables") for name in as_names(columns)]
    return np.isin(variables, named or variables)


def amputation_patch(items: Items, columns: Names, rate: float, how: Amputation, seed: int) -> Patch:
    """The patch that blanks a share of the values in some columns of a table."""
    amputed = amputed_columns(items.names, columns)
    cells = cells_to_remove(items.values, amputed, rate, how, np.random.default_rng(seed))
    table = items.records.table
    patch = Patch()
    for name, is_removed in zip(items.names, cells.T, strict=True):
        if len(rows := np.flatnonzero(is_removed)):
            patch.fills[table.require(name)] = ColumnPatch(rows, table.column(name).clear(len(rows)))
    return patch


def cells_to_remove(
    values: Floats, amputed: Bools, rate: float, how: Amputation, random: np.random.Generator
) -> Bools:
    """Mark the cells to remove from the `amputed` columns. Existing gaps do not count toward the rate."""
    if not isinstance(rate, Real) or not 0 <= float(rate) <= 1:
        raise SettingsError(f"The rate is {quoted(rate)}. Give a share between 0 and 1, such as 0.2.")
    if how.mechanism == "mar" and amputed.all():
        raise SettingsError(
            "Under MAR some column must stay, to drive the gaps. Name the columns that lose values."
        )
    rows, width = values.shape
    count = int(amputed.sum())
    drivers = values[:, amputed] if how.mechanism == "mnar" else _sum_of_z_scores(values[:, ~amputed])
    eligible = ~np.isnan(values[:, amputed])
    if how.together or how.per == "row":
        # Whole rows are selected, so the amputed columns are treated as one.
        drivers = _sum_of_z_scores(drivers)
        eligible = eligible.all(axis=1, keepdims=True)
    rate_per_row = 1 / rows if how.per == "row" else count / (rows * width)
    ceiling = eligible.sum(axis=0).min() * rate_per_row
    if rate > ceiling + 1e-12:
        raise SettingsError(
            f"{rate:.0%} of the {how.per}s cannot be removed from {count} of {width} columns: the ceiling is "
            f"{ceiling:.0%}. Lower the rate, or name more columns."
        )
    strength = 0.0 if how.mechanism == "mcar" else float(np.clip(how.strength, -1e12, 1e12))
    priority = strength * _z_scores(drivers) + random.logistic(size=eligible.shape)
    priority = np.where(eligible, priority, -np.inf)
    # The removals are divided among the columns so that their quotas differ by at most one.
    parts = eligible.shape[1]
    quotas = (round(rate / rate_per_row * parts) + np.arange(parts)) // parts
    removed = np.argsort(np.argsort(-priority, axis=0), axis=0) < quotas
    if how.per == "row" and not how.together:
        # A selected row loses one random column for certain, and each other column with probability 1/2.
        loses_column = random.random((rows, count)) < 0.5
        loses_column[np.arange(rows), random.integers(count, size=rows)] = True
        removed = removed & loses_column
    cells = np.zeros(values.shape, np.bool_)
    cells[:, amputed] = removed
    return cells


def _z_scores(values: Floats) -> Floats:
    spread = np.nanstd(values, axis=0)
    return (values - np.nanmean(values, axis=0)) / np.where(spread > 0, spread, 1)


def _sum_of_z_scores(values: Floats) -> Floats:
    return np.nansum(_z_scores(values), axis=1, keepdims=True)
