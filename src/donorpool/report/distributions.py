"""Reported against imputed values, in bands or categories that each hide their members."""

import math
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints, group_sums
from donorpool.classes.bands import band_edges, band_labels, band_of
from donorpool.classes.vectors import FEW_VALUES
from donorpool.columns.column import Column
from donorpool.report.disclosure import is_thin, safe_cuts
from donorpool.report.sides import Side, is_spread_out
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

BANDS = 11
TAIL = 0.01
CROWDED = 0.4  # a band of even width with this share means a skewed target, which quantiles show better
OTHERS = "(all others)"


@dataclass(frozen=True)
class Distribution:
    labels: list[str]
    shares: dict[str, Floats]


def distribution(target: Column, sides: dict[str, Side]) -> Distribution | None:
    """Of the sides that rest on five people. None if they cannot be split in two."""
    names = [name for name in ("reported", "imputed") if sides[name].people.sum() >= FEWEST_TO_SHOW]
    # A few imputed values can force everything into one band, and then the reported ones stand alone.
    for shown in filter(None, (names, names[:-1])):
        people = np.array([sides[name].people for name in shown], np.float64)
        labels, group = (_bands if is_spread_out(target) else _categories)(target, people)
        if len(labels) > 1:
            masses = {name: np.bincount(group, sides[name].mass, len(labels)) for name in shown}
            return Distribution(labels, {name: mass / (mass.sum() or 1) for name, mass in masses.items()})
    return None


def _categories(target: Column, people: Floats) -> tuple[list[str], Ints]:
    """The commonest, and the rest together. The rarest named join the rest until that hides its members."""
    common = np.flatnonzero(people.any(axis=0) & ~is_thin(people).any(axis=0))
    named = common[np.argsort(-people[0, common], kind="stable")][:FEW_VALUES]
    while is_thin(rest := people.sum(axis=1) - people[:, named].sum(axis=1)).any():
        named = named[:-1]
    named = np.sort(named)
    group = np.full(target.size, len(named) if rest.any() else 0)
    group[named] = np.arange(len(named))
    return target.labels.gather(named).to_list() + [OTHERS] * bool(rest.any()), group


def _bands(target: Column, people: Floats) -> tuple[list[str], Ints]:
    """The outer bands are open, so that no edge is a least or greatest value."""
    running, dated = np.cumsum(people[0]), target.form == "date"
    tail = max(FEWEST_TO_SHOW, TAIL * running[-1])
    low, high = target.numbers[np.searchsorted(running, [tail, running[-1] - tail + 1])].tolist()
    low, high = min(low, high), max(low, high)
    edges = _calendar_edges(low, high) if dated else _even_edges(low, high)
    if not dated and np.bincount(band_of(target.numbers, edges), people[0]).max() > CROWDED * running[-1]:
        edges = band_edges(target.numbers, people[0].astype(np.int64), BANDS - 1)
    by_band = group_sums(band_of(target.numbers, edges), people, len(edges) + 2)[:, 1:]
    edges = [edges[cut - 1] for cut in safe_cuts(by_band)]
    return band_labels(edges, dated) if edges else [], np.maximum(band_of(target.numbers, edges) - 1, 0)


def _even_edges(low: float, high: float) -> list[float]:
    """Round numbers in even steps.

    >>> _even_edges(0.3, 4.1)
    [0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0]
    """
    if not (least := high / BANDS - low / BANDS) > 1e-300:
        return []
    power = math.floor(math.log10(least))
    step = next(size for multiple in (1, 2, 5, 10) if (size := multiple * 10.0**power) >= least)
    return [round(n * step, -power) + 0.0 for n in range(int(low // step) + 1, int(high // step) + 1)]


def _calendar_edges(low: float, high: float) -> list[float]:
    """The starts of years, months or days."""
    unit = "Y" if high - low > 4 * 365 else "M" if high - low > 120 else "D"
    first, last = np.array([low, high]).astype("datetime64[D]").astype(f"datetime64[{unit}]").astype(np.int64)
    starts = np.arange(first + 1, last + 1, max(-(-(last - first) // BANDS), 1)).astype(f"datetime64[{unit}]")
    return [float(day) for day in starts.astype("datetime64[D]").astype(np.int64)]
