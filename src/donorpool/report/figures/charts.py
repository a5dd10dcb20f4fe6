"""The page's figures, from numbers that are already safe to show. None touches pyplot."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from donorpool._util.arrays import Floats, Ints
from donorpool.errors import printable
from donorpool.report.atlas import Points
from donorpool.report.figures.trees import COLOURS, INK
from donorpool.report.gaps import Patterns

BLUE, ORANGE = COLOURS[:2]
GREY, GRID = "#9aa5af", "#e6eaed"
DISTINCT_COLOURS = (*COLOURS, "#6A4C9C", "#8C6D31", "#44546A")
WIDTH, HEIGHT, TYPE = 4.8, 3.1, 9
LONGEST_LABEL = 26
MOST_NAMED = 60


def class_colour(number: int, count: int) -> str:
    """Classes with close numbers are alike. Many take a ramp, with neighbours told apart by their shade."""
    if count <= len(DISTINCT_COLOURS):
        return DISTINCT_COLOURS[number - 1]
    hue = np.array(colormaps["turbo"](0.04 + 0.92 * (number - 1) / (count - 1))[:3])
    red, green, blue = hue * (0.92, 0.62, 0.77)[number % 3]
    return to_hex((red, green, blue))


def paired_bars(labels: Sequence[str], shares: Mapping[str, Floats], measure: str) -> Figure:
    figure, axes = _rows(labels, measure)
    thickness = 0.76 / len(shares)
    for place, (name, values) in enumerate(shares.items()):
        rows = np.arange(len(labels)) + (place - (len(shares) - 1) / 2) * thickness
        axes.barh(rows, values, thickness, color=ORANGE if name == "imputed" else GREY, label=name)
    axes.xaxis.set_major_formatter(FuncFormatter(_percent))
    _legend(axes)
    return figure


def ranking(labels: Sequence[str], values: Floats, errors: Floats, measure: str) -> Figure:
    """With two standard errors either side, and a line at zero."""
    figure, axes = _rows(labels, measure)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.errorbar(values, np.arange(len(labels)), xerr=2 * errors, fmt="o", color=BLUE, markersize=5)
    return figure


def gap_patterns(patterns: Patterns) -> Figure:
    count, width = patterns.lacks.shape
    names = _short(patterns.names, 16)
    figure = Figure((WIDTH, 0.5 + 0.05 * max(map(len, names)) + 0.2 * max(count, 5)), layout="constrained")
    grid, bars = figure.subplots(1, 2, sharey=True, width_ratios=(max(width, 3), 7))
    for lacks, colour in ((True, ORANGE), (False, GRID)):
        rows, columns = np.nonzero(patterns.lacks == lacks)
        grid.plot(columns, rows, "o", color=colour, markersize=7)
    grid.set(xlim=(-0.6, width - 0.4), ylim=(count - 0.4, -0.6), yticks=[])
    grid.set_xticks(range(width), names, rotation=90, fontsize=TYPE - 1, parse_math=False)
    grid.tick_params(length=0, labeltop=True, labelbottom=False)
    drawn = bars.barh(range(count), patterns.records, 0.6, color=GREY)
    bars.bar_label(drawn, [f"{records:,}" for records in patterns.records], padding=3, fontsize=TYPE - 1)
    bars.set_xlim(0, 1.4 * patterns.records.max())
    bars.axis("off")
    grid.spines[:].set_visible(False)
    return figure


def gaps_by_class(
    places: Floats, shares: Floats, classes: Ints, count: int, sizes: Floats, measure: str, dated: bool
) -> Figure:
    figure, axes = _plane(measure, "Share missing")
    _dots(axes, places, shares, classes, count, sizes)
    top = min(1.15 * shares.max() or 1, 1.03)
    axes.set_ylim(-0.04 * top, top)
    axes.yaxis.set_major_formatter(FuncFormatter(_percent))
    if dated:
        _dates(axes.xaxis)
    elif (places == classes).all():
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


def cell_map(points: Points, most: int, count: int, target: str, dated: bool) -> Figure:
    places, sizes = points.places[:, :most], points.sizes[:most]
    shares = [f"Share with {label}" for label in _short(points.categories, LONGEST_LABEL)]
    moments = [f"Mean of {_short([target])[0]}", "Standard deviation" + ", in days" * dated]
    across, up, *_ = [*shares, "Respondents"] if shares else moments
    figure, axes = _plane(across, up)
    _dots(axes, places[0], places[1] if len(places) > 1 else sizes, points.classes[:most], count, sizes)
    for axis in (axes.xaxis, axes.yaxis)[: len(shares)]:
        axis.set_major_formatter(FuncFormatter(_percent))
    if len(shares) == 1:
        axes.set_yscale("log")
        _counts_by_ratio(axes.yaxis)
    if dated:
        _dates(axes.xaxis)
    return figure


def fit_curve(curve: Sequence[tuple[int, float]], chosen: int, unit: str, measure: str) -> Figure:
    figure, axes = _plane(f"Number of {unit}", measure)
    counts, fits = np.array(sorted(curve)).T
    axes.plot(counts, fits, "o-", color=BLUE, markersize=3, linewidth=1.4)
    axes.axvline(chosen, color=ORANGE, linewidth=1.2, label=f"{chosen:,} used")
    axes.set_xscale("log")
    _counts_by_ratio(axes.xaxis)
    axes.yaxis.set_major_formatter(FuncFormatter(_percent))
    _legend(axes)
    return figure


def donor_use(labels: Sequence[str], donors: Sequence[int]) -> Figure:
    figure, axes = _plane("Times used", "Donors", height=2.3)
    bars = axes.bar(range(len(labels)), donors, 0.7, color=BLUE)
    axes.bar_label(bars, [f"{count:,}" for count in donors], padding=2, fontsize=TYPE - 1)
    axes.set_xticks(range(len(labels)), labels)
    axes.set(ylim=(0, 1.15 * max(donors)), xlim=(-0.6, len(labels) - 0.4), yticks=[])
    axes.grid(False)
    return figure


def lines(series: Mapping[str, tuple[Floats, Floats]], across: str, up: str, whole: bool = False) -> Figure:
    """Shares against shares, if asked on the `whole` scale, so that figures can be compared."""
    figure, axes = _plane(across, up, top=0.15 + 0.2 * -(-len(series) // 3))
    drawn = [
        axes.plot(
            x,
            y,
            marker="os^vD"[index % 5],
            color=class_colour(index + 1, len(series)),
            markersize=3.5,
            linewidth=1.3,
        )[0]
        for index, (x, y) in enumerate(series.values())
    ]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(_percent))
    if whole:
        axes.set_ylim(-0.03, 1.03)
    legend = axes.legend(
        drawn,
        ["."] * len(drawn),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        frameon=False,
        fontsize=TYPE - 1,
    )
    # Set afterwards, since a legend drops a label that starts with an underscore.
    for text, name in zip(legend.get_texts(), _short(list(series), 18), strict=True):
        text.set(text=name, parse_math=False)
    return figure


def similarities(names: Sequence[str], matrix: Floats) -> Figure:
    figure = Figure((7.5, 6.2) if len(names) > 12 else (WIDTH, 4), layout="constrained")
    axes = figure.subplots()
    signed = bool((matrix < 0).any())
    image = axes.imshow(
        matrix, cmap="RdBu" if signed else "Blues", vmin=-1 if signed else None, vmax=1, interpolation="none"
    )
    labels = _short(names) if len(names) <= MOST_NAMED else []
    size = TYPE if len(names) <= 30 else 6
    axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=size, parse_math=False)
    axes.set_yticks(range(len(labels)), labels, fontsize=size, parse_math=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, shrink=0.6).ax.tick_params(labelsize=TYPE)
    return figure


def _plane(
    across: str, up: str, left: float = 0.75, height: float = HEIGHT, top: float = 0.28
) -> tuple[Figure, Axes]:
    """Margins are fixed, in inches, since a layout engine would double the cost of a page."""
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((left / WIDTH, 0.48 / height, 1 - (left + 0.2) / WIDTH, 1 - (0.48 + top) / height))
    axes.set_xlabel(across, fontsize=TYPE, color=INK, parse_math=False)
    axes.set_ylabel(up, fontsize=TYPE, color=INK, parse_math=False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=TYPE, labelcolor=INK)
    axes.grid(color=GRID, linewidth=0.8)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(_tick))
    return figure, axes


def _rows(labels: Sequence[str], measure: str) -> tuple[Figure, Axes]:
    texts = _short(labels)
    figure, axes = _plane(
        measure,
        "",
        0.25 + 0.07 * max(map(len, texts)),
        max(0.9 + 0.2 * len(texts), min(1 + 0.45 * len(texts), HEIGHT)),
    )
    axes.set_yticks(range(len(texts)), texts, parse_math=False)
    axes.set_ylim(len(texts) - 0.5, -0.5)
    axes.grid(False, axis="y")
    return figure, axes


def _dots(axes: Axes, x: Floats, y: Floats, classes: Ints, count: int, sizes: Floats) -> None:
    """Each shape is stored once in an SVG, so dots come in a few sizes, each drawn by itself."""
    largest = 13 if len(x) < 300 else 10
    diameters = np.round(2.8 + (largest - 2.8) * np.sqrt(sizes / sizes.max()))
    palette = {number: class_colour(number, count) for number in set(classes.tolist())}
    colours = np.array([palette[number] for number in classes.tolist()])
    for diameter in np.unique(diameters)[::-1]:
        own = diameters == diameter
        axes.scatter(x[own], y[own], diameter**2, colours[own].tolist(), linewidths=0, alpha=0.75)


def _legend(axes: Axes) -> None:
    axes.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=2,
        frameon=False,
        fontsize=TYPE,
        borderpad=0,
        handlelength=1,
    )


def _counts_by_ratio(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(_tick))


def _dates(axis: Axis) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _percent(value: float, _: int) -> str:
    return f"{round(100 * value, 8) + 0.0:g}%"


def _tick(value: float, _: int) -> str:
    for size, letter in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if 10 * size <= abs(value) < 1e13 or 1e6 <= size <= abs(value) < 1e13:
            return f"{value / size:,.6g}{letter}"
    return f"{round(value, 12) + 0.0:,.6g}"


def _short(labels: Sequence[str], most: int = LONGEST_LABEL) -> list[str]:
    return [text if len(text) <= most else text[: most - 1] + "…" for text in map(printable, labels)]
