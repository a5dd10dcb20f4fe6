"""Removing values on purpose, by a known mechanism."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np

from donorpool._util.arrays import Bools, Floats
from donorpool.errors import SettingsError, check_choice, quoted

Mechanism = Literal["mcar", "mar", "mnar"]


@dataclass(frozen=True)
class Amputation:
    """How values are removed.

    Attributes:
        mechanism: "mcar" at random; "mar" where the sum of the other columns is high; "mnar" where the
            removed value itself is high.
        per: Whether the rate is a share of all the table's "cell"s, or the share of "row"s that get a gap.
        strength: Rows go in order of this times the standardised driver, plus logistic noise.
            Infinity removes exactly the highest, and a negative strength the lowest.
        together: Whether the columns lose the same rows.
    """

    mechanism: Mechanism = "mcar"
    per: Literal["cell", "row"] = "cell"
    strength: float = 2.0
    together: bool = False

    def __post_init__(self) -> None:
        check_choice("The mechanism", self.mechanism, get_args(Mechanism))
        check_choice("per", self.per, ("cell", "row"))
        if not isinstance(self.strength, Real) or np.isnan(float(self.strength)):
            raise SettingsError(f"The strength is {quoted(self.strength)}. Give a number.")


def removed(
    values: Floats, chosen: Bools, rate: float, how: Amputation, random: np.random.Generator
) -> Bools:
    """The cells to remove from the `chosen` columns. A cell that is already a gap is never counted."""
    (rows, width), count, seen = values.shape, int(chosen.sum()), ~np.isnan(values)
    if not isinstance(rate, Real) or not 0 <= float(rate) <= 1:
        raise SettingsError(f"The rate is {quoted(rate)}. Give a share between 0 and 1, such as 0.2.")
    if how.mechanism == "mar" and chosen.all():
        raise SettingsError(
            "Under MAR some column must stay, to drive the gaps. Name the columns that lose values."
        )
    by_row = how.together or how.per == "row"
    able = seen[:, chosen].all(axis=1, keepdims=True) if by_row else seen[:, chosen]
    share = 1 / rows if how.per == "row" else count / (rows * width)
    if rate > (ceiling := able.sum(axis=0).min() * share) + 1e-12:
        raise SettingsError(
            f"{rate:.0%} of the {how.per}s cannot be removed from {count} of {width} columns: the ceiling is "
            f"{ceiling:.0%}. Lower the rate, or name more columns."
        )
    drivers = (
        values[:, chosen]
        if how.mechanism == "mnar"
        else np.nansum(_standard(values[:, ~chosen]), axis=1, keepdims=True)
    )
    drivers = _standard(np.nansum(_standard(drivers), axis=1, keepdims=True) if by_row else drivers)
    strength = 0.0 if how.mechanism == "mcar" else float(np.clip(how.strength, -1e12, 1e12))
    priority = np.where(able, strength * drivers + random.logistic(size=able.shape), -np.inf)
    each = (round(rate / share * able.shape[1]) + np.arange(able.shape[1])) // able.shape[
        1
    ]  # shares out the rest
    gone = np.argsort(np.argsort(-priority, axis=0), axis=0) < each
    if how.per == "row" and not how.together:  # each such row loses one column, and each other at even odds
        some = random.random((rows, count)) < 0.5
        some[np.arange(rows), random.integers(count, size=rows)] = True
        gone = gone & some
    cells = np.zeros(values.shape, np.bool_)
    cells[:, chosen] = gone
    return cells


def _standard(values: Floats) -> Floats:
    spread = np.nanstd(values, axis=0)
    return (values - np.nanmean(values, axis=0)) / np.where(spread > 0, spread, 1)
