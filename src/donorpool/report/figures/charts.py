"""The charts of reports, drawn from numbers that are already safe to publish.

Figures are made without pyplot, so they leave the user's backend and open figures alone. Text that comes from
the data is drawn with `parse_math=False`, since Matplotlib would otherwise read a dollar sign as a formula.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from donorpool._util.arrays import Floats, Ints
from donorpool.errors import printable
from donorpool.report.class_statistics import MapPoints
from donorpool.report.convergence import MeanTrace
from donorpool.report.figures.trees import COLOURS, INK
from donorpool.report.gap_patterns import GapPatterns

BLUE, ORANGE = COLOURS[:2]
GREY = "#9aa5af"
LIGHT_GREY = "#e6eaed"
DISTINCT_COLOURS = (*COLOURS, "#6A4C9C", "#8C6D31", "#44546A")
WIDTH = 4.8  # Sizes of figures are in inches.
HEIGHT = 3.1
FONT_SIZE = 9
LONGEST_LABEL = 26  # A label is cut to this many characters.
MOST_LABELLED = 60  # A heat map of more variables than this has no room for their names.


class ClassDots(NamedTuple):
    """The dots of a scatter plot, each sized by its records and coloured by its class among `class_count`."""

    x: Floats
    y: Floats
    sizes: Floats
    classes: Ints
    class_count: int


def class_colour(number: int, count: int) -> str:
    """The colour of one class out of `count`, numbered from 1.

    If there are too many classes for distinct colours, hue follows the class number, since classes with close
    numbers are alike. Neighbours then differ in brightness.
    """
    if count <= len(DISTINCT_COLOURS):
        return DISTINCT_COLOURS[number - 1]
    hue = np.array(colormaps["turbo"](0.04 + 0.92 * (number - 1) / (count - 1))[:3])
    red, green, blue = hue * (0.92, 0.62, 0.77)[number % 3]
    return to_hex((red, green, blue))


def paired_bars(labels: Sequence[str], shares: Mapping[str, Floats], measure: str) -> Figure:
    """A horizontal bar chart of the shares of the reported and the imputed values, side by side."""
    figure, axes = _figure_of_rows(labels, measure)
    thickness = 0.76 / len(shares)
    for index, (name, values) in enumerate(shares.items()):
        rows = np.arange(len(labels)) + (index - (len(shares) - 1) / 2) * thickness
        axes.barh(rows, values, thickness, color=ORANGE if name == "imputed" else GREY, label=name)
    axes.xaxis.set_major_formatter(_percent_tick)
    _add_legend(axes)
    return figure


def ranking(labels: Sequence[str], values: Floats, errors: Floats, measure: str) -> Figure:
    """A dot plot of values, with bars of two standard errors on either side and a line at zero."""
    figure, axes = _figure_of_rows(labels, measure)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.errorbar(values, np.arange(len(labels)), xerr=2 * errors, fmt="o", color=BLUE, markersize=5)
    return figure


def pattern_grid(patterns: GapPatterns) -> Figure:
    """A row of dots for each pattern of gaps, beside a bar for its number of records."""
    count, width = patterns.lacks.shape
    names = _short_labels(patterns.names, 16)
    figure = Figure((WIDTH, 0.5 + 0.05 * max(map(len, names)) + 0.2 * max(count, 5)), layout="constrained")
    grid, axes = figure.subplots(1, 2, sharey=True, width_ratios=(max(width, 3), 7))
    for lacks, colour in ((True, ORANGE), (False, LIGHT_GREY)):
        rows, columns = np.nonzero(patterns.lacks == lacks)
        grid.plot(columns, rows, "o", color=colour, markersize=7)
    grid.set(xlim=(-0.6, width - 0.4), ylim=(count - 0.4, -0.6), yticks=[])
    grid.set_xticks(range(width), names, rotation=90, fontsize=FONT_SIZE - 1, parse_math=False)
    grid.tick_params(length=0, labeltop=True, labelbottom=False)
    grid.spines[:].set_visible(False)
    bars = axes.barh(range(count), patterns.records, 0.6, color=GREY)
    axes.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=FONT_SIZE - 1)
    axes.set_xlim(0, 1.4 * patterns.records.max())
    axes.axis("off")
    return figure


def gaps_by_class(dots: ClassDots, x_label: str, dated: bool) -> Figure:
    """A scatter plot of each class's share of gaps, against its mean or its class number."""
    figure, axes = _new_figure(x_label, "Share missing")
    _scatter(axes, dots)
    top = min(1.15 * dots.y.max(), 1.03) if dots.y.any() else 1
    axes.set_ylim(-0.04 * top, top)
    axes.yaxis.set_major_formatter(_percent_tick)
    if dated:
        _use_date_ticks(axes.xaxis)
    elif (dots.x == dots.classes).all():
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


def cell_map(points: MapPoints, class_count: int, target: str, dated: bool) -> Figure:
    """A scatter plot of cells or classes by mean and standard deviation, or by shares of two categories.

    If there is only one category to show, the vertical axis is the number of respondents.
    """
    shares = [f"Share with {label}" for label in _short_labels(points.categories)]
    sd = "Standard deviation, in days" if dated else "Standard deviation"
    labels = [*shares, "Respondents"] if shares else [f"Mean of {_short_labels([target])[0]}", sd]
    figure, axes = _new_figure(labels[0], labels[1])
    y = points.sizes if len(shares) == 1 else points.coordinates[1]
    _scatter(axes, ClassDots(points.coordinates[0], y, points.sizes, points.classes, class_count))
    for axis in (axes.xaxis, axes.yaxis)[: len(shares)]:
        axis.set_major_formatter(_percent_tick)
    if len(shares) == 1:
        axes.set_yscale("log")
        _use_log_ticks(axes.yaxis)
    if dated:
        _use_date_ticks(axes.xaxis)
    return figure


def fit_curve(curve: Sequence[tuple[int, float]], chosen: int, unit: str, measure: str) -> Figure:
    """A line chart of R² by number of classes or clusters, with the `chosen` number marked."""
    figure, axes = _new_figure(f"Number of {unit}", measure)
    counts, fits = np.array(sorted(curve)).T
    axes.plot(counts, fits, "o-", color=BLUE, markersize=3, linewidth=1.4)
    axes.axvline(chosen, color=ORANGE, linewidth=1.2, label=f"{chosen:,} used")
    axes.set_xscale("log")
    _use_log_ticks(axes.xaxis)
    axes.yaxis.set_major_formatter(_percent_tick)
    _add_legend(axes)
    return figure


def trace_plots(traces: Sequence[MeanTrace]) -> Figure:
    """A small line chart for each target, with a line for each imputation across the sweeps."""
    columns = min(len(traces), 2)
    rows = math.ceil(len(traces) / columns)
    figure = Figure((WIDTH, 0.6 + 1.25 * rows), layout="constrained")
    figure.supxlabel("Sweep", fontsize=FONT_SIZE, color=INK)
    for place, trace in enumerate(traces, 1):
        axes = figure.add_subplot(rows, columns, place)
        _apply_style(axes)
        chains, sweeps = trace.means.shape
        for number, means in enumerate(trace.means, 1):
            colour = class_colour(number, chains)
            axes.plot(range(1, sweeps + 1), means, "o-", color=colour, markersize=2, linewidth=1)
        name, category = _short_labels([trace.name, trace.category or ""], 16)
        title = f"Mean of {name}" if trace.category is None else f"{name}: {category}"
        axes.set_title(title, fontsize=FONT_SIZE, color=INK, loc="left", parse_math=False)
        axes.set_xlim(0.7, sweeps + 0.3)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        if trace.category is not None:
            axes.yaxis.set_major_formatter(_percent_tick)
        elif trace.dated:
            _use_date_ticks(axes.yaxis)
    return figure


def donor_use(labels: Sequence[str], donors: Sequence[int]) -> Figure:
    """A bar chart of the number of donors by how often they were used."""
    figure, axes = _new_figure("Times used", "Donors", height=2.3)
    bars = axes.bar(range(len(labels)), donors, 0.7, color=BLUE)
    axes.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=FONT_SIZE - 1)
    axes.set_xticks(range(len(labels)), labels)
    axes.set(ylim=(0, 1.15 * max(donors)), xlim=(-0.6, len(labels) - 0.4), yticks=[])
    axes.grid(False)
    return figure


def lines(
    series: Mapping[str, tuple[Floats, Floats]], x_label: str, y_label: str, whole: bool = False
) -> Figure:
    """A line chart with shares on both axes. With `whole`, the vertical axis runs from 0% to 100%."""
    figure, axes = _new_figure(x_label, y_label, top=0.15 + 0.2 * math.ceil(len(series) / 3))
    for index, (x, y) in enumerate(series.values()):
        colour = class_colour(index + 1, len(series))
        axes.plot(x, y, marker="os^vD"[index % 5], color=colour, markersize=3.5, linewidth=1.3, label=".")
    axes.xaxis.set_major_formatter(_percent_tick)
    axes.yaxis.set_major_formatter(_percent_tick)
    if whole:
        axes.set_ylim(-0.03, 1.03)
    legend = axes.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=FONT_SIZE - 1
    )
    # The real labels are set last, because a legend leaves out any label that starts with an underscore.
    for text, name in zip(legend.get_texts(), _short_labels(list(series), 18), strict=True):
        text.set(text=name, parse_math=False)
    return figure


def similarities(names: Sequence[str], matrix: Floats) -> Figure:
    """A heat map of the similarities between variables."""
    figure = Figure((7.5, 6.2) if len(names) > 12 else (WIDTH, 4), layout="constrained")
    axes = figure.subplots()
    signed = bool((matrix < 0).any())
    colours = "RdBu" if signed else "Blues"
    image = axes.imshow(matrix, cmap=colours, vmin=-1 if signed else None, vmax=1, interpolation="none")
    labels = _short_labels(names) if len(names) <= MOST_LABELLED else []
    size = FONT_SIZE if len(names) <= 30 else 6
    axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=size, parse_math=False)
    axes.set_yticks(range(len(labels)), labels, fontsize=size, parse_math=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, shrink=0.6).ax.tick_params(labelsize=FONT_SIZE)
    return figure


def _new_figure(
    x_label: str, y_label: str, left: float = 0.75, height: float = HEIGHT, top: float = 0.28
) -> tuple[Figure, Axes]:
    """A figure with one pair of axes in the report's style.

    The `left` and `top` margins are given in inches, since automatic layout would double the time for a page.
    """
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((left / WIDTH, 0.48 / height, 1 - (left + 0.2) / WIDTH, 1 - (0.48 + top) / height))
    axes.set_xlabel(x_label, fontsize=FONT_SIZE, color=INK, parse_math=False)
    axes.set_ylabel(y_label, fontsize=FONT_SIZE, color=INK, parse_math=False)
    _apply_style(axes)
    return figure, axes


def _apply_style(axes: Axes) -> None:
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=FONT_SIZE, labelcolor=INK)
    axes.grid(color=LIGHT_GREY, linewidth=0.8)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(_number_tick)


def _figure_of_rows(labels: Sequence[str], x_label: str) -> tuple[Figure, Axes]:
    """A figure with a row for each label, from the top down, sized to fit them."""
    texts = _short_labels(labels)
    height = max(0.9 + 0.2 * len(texts), min(1 + 0.45 * len(texts), HEIGHT))
    figure, axes = _new_figure(x_label, "", left=0.25 + 0.07 * max(map(len, texts)), height=height)
    axes.set_yticks(range(len(texts)), texts, parse_math=False)
    axes.set_ylim(len(texts) - 0.5, -0.5)
    axes.grid(False, axis="y")
    return figure, axes


def _scatter(axes: Axes, dots: ClassDots) -> None:
    """Draws dots in a few whole diameters, largest first, so that an SVG stores each shape only once."""
    largest = 13 if len(dots.x) < 300 else 10
    diameters = np.round(2.8 + (largest - 2.8) * np.sqrt(dots.sizes / dots.sizes.max()))
    palette = {number: class_colour(number, dots.class_count) for number in set(dots.classes.tolist())}
    for diameter in np.unique(diameters)[::-1]:
        chosen = diameters == diameter
        colours = [palette[number] for number in dots.classes[chosen].tolist()]
        axes.scatter(dots.x[chosen], dots.y[chosen], diameter**2, colours, linewidths=0, alpha=0.75)


def _add_legend(axes: Axes) -> None:
    axes.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=2,
        frameon=False,
        fontsize=FONT_SIZE,
        borderpad=0,
        handlelength=1,
    )


def _use_log_ticks(axis: Axis) -> None:
    """Ticks a logarithmic axis at 1, 2, 5, 10 and so on, or only at powers of ten if its range is wide."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(_number_tick)


def _use_date_ticks(axis: Axis) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _percent_tick(value: float, _: float) -> str:
    return f"{round(100 * value, 8) + 0.0:g}%"  # Adding zero turns -0.0 into 0.0.


def _number_tick(value: float, _: float) -> str:
    """Formats a tick, abbreviating large numbers as in "20k", "1.5m" and "3bn"."""
    for least, unit, suffix in ((1e9, 1e9, "bn"), (1e6, 1e6, "m"), (1e4, 1e3, "k")):
        if least <= abs(value) < 1e13:
            return f"{value / unit:,.6g}{suffix}"
    return f"{round(value, 12) + 0.0:,.6g}"


def _short_labels(labels: Sequence[str], most: int = LONGEST_LABEL) -> list[str]:
    return [text if len(text) <= most else text[: most - 1] + "…" for text in map(printable, labels)]
