"""Cutting a quantity into bands of about equal count, at round numbers."""

import math
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, gather, index_type
from donorpool.columns.column import Column, Levels
from donorpool.spec.saved_classes import FEWEST_TO_SHOW


def quantile_cuts(counts: Ints, shares: Floats, fewest: int = FEWEST_TO_SHOW) -> list[int]:
    """The levels that start a new band, near each share of the total, leaving no band under `fewest`.

    A level that spans a whole quantile gets a band to itself.

    >>> quantile_cuts(np.array([5, 50, 5, 5]), np.array([0.25, 0.5, 0.75]))
    [1, 2]
    """
    below = np.concatenate([[0], np.cumsum(counts)])
    wanted = np.sort(shares) * below[-1]
    holder = np.searchsorted(below, wanted, "right") - 1
    nearer = holder + (wanted - below[holder] > counts[holder] / 2)
    spanning = holder[1:][holder[1:] == holder[:-1]]
    cuts: list[int] = []
    for cut in np.unique(np.concatenate([nearer, spanning, spanning + 1])).tolist():
        if min(below[cut] - below[cuts[-1] if cuts else 0], below[-1] - below[cut]) >= fewest:
            cuts.append(cut)
    return cuts


def band_edges(numbers: Floats, counts: Ints, bands: int) -> list[float]:
    """Edges for rising numbers with these counts. A band holds its lower edge."""
    usable = (counts > 0) & ~np.isnan(numbers)
    values, place = np.unique(numbers[usable], return_inverse=True)
    if len(values) < 2:
        return []
    cuts = quantile_cuts(np.bincount(place, counts[usable]).astype(np.int64), np.arange(1, bands) / bands)
    return [_roundest(float(values[cut - 1]), float(values[cut])) for cut in cuts]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits in (low, high]."""
    first = -math.ceil(math.log10(max(abs(low), abs(high)))) - 1
    for digits in range(max(first, -300), first + 18):
        candidate = round(low / 2 + high / 2, digits) + 0.0
        for edge in (candidate, round(high, digits) + 0.0):
            if low < edge <= high:
                return edge
    return high


def spelt(number: float, dated: bool = False) -> str:
    """A quantity for a label.

    >>> spelt(1500.0), spelt(0.25), spelt(365.0, dated=True)
    ('1500', '0.25', '1971-01-01')
    """
    if dated and float(number).is_integer() and -719_162 <= number <= 2_932_896:  # the years 1 to 9999
        return (date(1970, 1, 1) + timedelta(days=number)).isoformat()
    return repr(float(number)).removesuffix(".0")


def band_labels(edges: list[float], dated: bool) -> list[str]:
    texts = [spelt(edge, dated) for edge in edges]
    inner = [f"{low} to <{high}" for low, high in pairwise(texts)]
    return [f"<{texts[0]}", *inner, f"{texts[-1]}+"]


def band_of(numbers: Floats, edges: list[float]) -> Ints:
    """Each number's band from 1, and 0 where there is no number."""
    bands = np.where(np.isnan(numbers), 0, np.searchsorted(edges, numbers, "right") + 1)
    return bands.astype(index_type(len(edges) + 2))


def banded(column: Column, edges: list[float]) -> Column:
    """The column with a level for each band, whose number is the band's lower edge."""
    labels = pl.Series([None, *band_labels(edges, column.form == "date")])
    numbers = np.array([np.nan, np.nextafter(edges[0], -np.inf), *edges])
    return Column(
        column.name,
        column.form,
        gather(band_of(column.numbers, edges), column.codes),
        Levels.named(labels, numbers),
    )
