"""Histograms of reported and imputed values, in which no bar rests on too few respondents to publish."""

import math
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints, group_sums
from donorpool.classes.bands import band_edges, band_labels, band_of
from donorpool.classes.vectors import FEW_VALUES
from donorpool.columns.column import Column
from donorpool.report.disclosure import is_small, safe_cuts
from donorpool.report.value_counts import ValueCounts, is_continuous
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

BANDS = 11  # A histogram of a continuous target has about this many bands at most.
TAIL_SHARE = 0.01  # This share of the values at each end is ignored when the bands' edges are chosen.
# If one band of equal width holds over this share, the target is skewed, and is cut at quantiles instead.
CROWDED_SHARE = 0.4


@dataclass(frozen=True)
class Histogram:
    """The label of each bar, and the bars' shares of the "reported" and perhaps the "imputed" values."""

    labels: list[str]
    shares: dict[str, Floats]


def histogram(target: Column, counts: dict[str, ValueCounts]) -> Histogram | None:
    """The histogram of a target, or None if its respondents are too few to make two bars."""
    series = [name for name in ("reported", "imputed") if counts[name].respondents.sum() >= FEWEST_TO_SHOW]
    make_bars = _bands if is_continuous(target) else _categories
    while series:
        labels, bar_of_level = make_bars(target, np.array([counts[n].respondents for n in series], float))
        if len(labels) > 1:
            weights = {name: np.bincount(bar_of_level, counts[name].weights, len(labels)) for name in series}
            return Histogram(labels, {name: bars / (bars.sum() or 1) for name, bars in weights.items()})
        # A few imputed values can force all bars to merge. The reported values are then shown alone.
        series.pop()
    return None


def _categories(target: Column, respondents: Floats) -> tuple[list[str], Ints]:
    """The bars' labels and each level's bar, with a bar for each common level and one for all the others.

    `respondents` has a row for each series and a column for each level. While the bar for the others has too
    few respondents to publish, the rarest level that has its own bar is added to it.
    """
    common = np.flatnonzero(respondents.any(axis=0) & ~is_small(respondents).any(axis=0))
    named = common[np.argsort(-respondents[0, common], kind="stable")][:FEW_VALUES]
    while is_small(others := respondents.sum(axis=1) - respondents[:, named].sum(axis=1)).any():
        named = named[:-1]
    named = np.sort(named)
    bar_of_level = np.full(target.size, len(named) if others.any() else 0)
    bar_of_level[named] = np.arange(len(named))
    labels = target.labels.gather(named).to_list()
    return [*labels, "(all others)"] if others.any() else labels, bar_of_level


def _bands(target: Column, respondents: Floats) -> tuple[list[str], Ints]:
    """The bars' labels and each level's bar, with a bar for each band of a continuous target.

    `respondents` has a row for each series and a column for each level. The outer bands are open-ended, so
    that no edge reveals the minimum or the maximum.
    """
    values = target.numbers
    dated = target.form == "date"
    cumulative = np.cumsum(respondents[0])
    tail = max(FEWEST_TO_SHOW, TAIL_SHARE * cumulative[-1])
    low, high = sorted(values[np.searchsorted(cumulative, [tail, cumulative[-1] - tail + 1])].tolist())
    edges = _calendar_edges(low, high) if dated else _even_edges(low, high)
    fullest = np.bincount(band_of(values, edges), respondents[0]).max()
    if not dated and fullest > CROWDED_SHARE * cumulative[-1]:
        edges = band_edges(values, respondents[0].astype(np.int64), BANDS - 1)
    # Band 0 is for the unknown value, and gets no bar.
    by_band = group_sums(band_of(values, edges), respondents, len(edges) + 2)[:, 1:]
    edges = [edges[cut - 1] for cut in safe_cuts(by_band)]
    return band_labels(edges, dated) if edges else [], np.maximum(band_of(values, edges) - 1, 0)


def _even_edges(low: float, high: float) -> list[float]:
    """Evenly spaced edges between two numbers, in steps of 1, 2 or 5 times a power of ten.

    >>> _even_edges(0.3, 4.1)
    [0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0]
    """
    least_step = high / BANDS - low / BANDS  # Dividing first keeps the difference from overflowing.
    if not least_step > 1e-300:
        return []
    power = math.floor(math.log10(least_step))
    step = next(size for multiple in (1, 2, 5, 10) if (size := multiple * 10.0**power) >= least_step)
    # Adding zero turns -0.0 into 0.0.
    return [round(n * step, -power) + 0.0 for n in range(int(low // step) + 1, int(high // step) + 1)]


def _calendar_edges(low: float, high: float) -> list[float]:
    """Edges at the starts of years, months or days between two dates. Dates are days since 1970."""
    unit = "Y" if high - low > 4 * 365 else "M" if high - low > 120 else "D"
    first, last = np.array([low, high]).astype("datetime64[D]").astype(f"datetime64[{unit}]").astype(np.int64)
    step = max(math.ceil((last - first) / BANDS), 1)
    starts = np.arange(first + 1, last + 1, step).astype(f"datetime64[{unit}]")
    return [float(day) for day in starts.astype("datetime64[D]").astype(np.int64)]
