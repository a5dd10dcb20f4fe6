"""Cutting a numeric column into quantile bands, with edges at round numbers."""

import math
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, gather, index_type, offsets
from donorpool.columns.column import Column, Levels
from donorpool.spec.saved_classes import FEWEST_TO_SHOW


def quantile_cuts(counts: Ints, shares: Floats, fewest: int = FEWEST_TO_SHOW) -> list[int]:
    """Returns the levels at which new bands start, given the number of records at each level in order.

    Each cut is as near as possible to one of the quantiles `shares`, but no band has under `fewest` records.
    A level that contains two or more of the quantiles gets a band to itself.

    >>> quantile_cuts(np.array([5, 50, 5, 5]), np.array([0.25, 0.5, 0.75]))
    [1, 2]
    """
    below = offsets(counts)
    ranks = np.sort(shares) * below[-1]
    level = np.searchsorted(below, ranks, "right") - 1
    nearest_cut = np.where(ranks - below[level] > counts[level] / 2, level + 1, level)
    repeated = level[1:][level[1:] == level[:-1]]
    cuts = [0]
    for cut in np.unique(np.concatenate([nearest_cut, repeated, repeated + 1])).tolist():
        if min(below[cut] - below[cuts[-1]], below[-1] - below[cut]) >= fewest:
            cuts.append(cut)
    return cuts[1:]


def band_edges(numbers: Floats, counts: Ints, bands: int) -> list[float]:
    """Returns the edges of at most `bands` bands of about equal size, given how often each number occurs."""
    usable = (counts > 0) & ~np.isnan(numbers)
    values = numbers[usable]
    counts = counts[usable]
    # Levels are in order of value, but codes such as 07 and 7 are two levels with one value.
    if not (values[1:] > values[:-1]).all():
        values, place = np.unique(values, return_inverse=True)
        counts = np.bincount(place, counts).astype(np.int64)
    return edges_at(values, counts, np.arange(1, bands) / bands) if len(values) > 1 else []


def edges_at(values: Floats, counts: Ints, shares: Floats) -> list[float]:
    """Returns round numbers near some quantiles, given the distinct values in order and their counts."""
    return [_roundest(float(values[cut - 1]), float(values[cut])) for cut in quantile_cuts(counts, shares)]


def _roundest(low: float, high: float) -> float:
    """Returns the number with the fewest significant digits that is above `low` and at most `high`."""
    first = -math.ceil(math.log10(max(abs(low), abs(high)))) - 1
    for digits in range(max(first, -300), first + 18):
        for edge in (round(low / 2 + high / 2, digits), round(high, digits)):
            if low < edge <= high:
                return edge + 0.0  # Adding zero turns -0.0 into 0.0.
    return high


def number_label(number: float, dated: bool = False) -> str:
    """Returns a number as the text of a label. If `dated`, the number counts days since 1970.

    >>> number_label(1500.0), number_label(0.25), number_label(365.0, dated=True)
    ('1500', '0.25', '1971-01-01')
    """
    # Python's dates run from the year 1 to the year 9999.
    if dated and float(number).is_integer() and -719_162 <= number <= 2_932_896:
        return (date(1970, 1, 1) + timedelta(days=number)).isoformat()
    return repr(float(number)).removesuffix(".0")


def band_labels(edges: list[float], dated: bool) -> list[str]:
    """Returns a label for each band.

    >>> band_labels([15, 65], dated=False)
    ['<15', '15 to <65', '65+']
    """
    texts = [number_label(edge, dated) for edge in edges]
    inner = [f"{low} to <{high}" for low, high in pairwise(texts)]
    return [f"<{texts[0]}", *inner, f"{texts[-1]}+"]


def band_of(numbers: Floats, edges: list[float]) -> Ints:
    """Returns each number's band, counted from 1, or 0 for NaN. A band includes its lower edge."""
    bands = np.where(np.isnan(numbers), 0, np.searchsorted(edges, numbers, "right") + 1)
    return bands.astype(index_type(len(edges) + 2))


def banded(column: Column, edges: list[float]) -> Column:
    """Returns the column with one level for each band. A level's number is its band's lower edge."""
    labels = pl.Series([None, *band_labels(edges, column.form == "date")])
    numbers = np.array([np.nan, np.nextafter(edges[0], -np.inf), *edges])
    codes = gather(band_of(column.numbers, edges), column.codes)
    return Column(column.name, column.form, codes, Levels.named(labels, numbers))
