"""Dendrograms and tanglegrams."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from donorpool.errors import FileError, printable, quoted
from donorpool.io.output import Writer
from donorpool.varclus.hierarchy import Hierarchy

INK, FAINT = "#333333", "#999999"
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's
MOST_LABELS = 300


def dendrogram(tree: Hierarchy, title: str, support: Sequence[float] | None, clusters: int | None) -> Figure:
    figure = Figure((7.5, _height(tree)), layout="constrained")
    axes = figure.subplots()
    _draw(axes, tree, tree.members[-1], support, clusters)
    axes.set_title(title, loc="left", fontsize=10, parse_math=False)
    if support is not None:
        axes.set_xlabel("Similarity. Percentages are bootstrap support.")
    return figure


def tanglegram(first: Hierarchy, second: Hierarchy, titles: Sequence[str], heading: str) -> Figure:
    """Each tree's branches are turned to follow the other's order, so that few lines cross."""
    figure = Figure((10, _height(first) + 0.4), layout="constrained")
    left, middle, right = figure.subplots(1, 3, width_ratios=(3, 1, 3))
    own = first.members[-1]
    for _ in range(3):
        other = _following(second, [first.names[leaf] for leaf in own])
        own = _following(first, [second.names[leaf] for leaf in other])
    for axes, tree, order, title in ((left, first, own, titles[0]), (right, second, other, titles[1])):
        _draw(axes, tree, order, None, None)
        axes.set_title(title, fontsize=9, parse_math=False)
    left.invert_xaxis()
    left.yaxis.tick_right()
    place = {second.names[leaf]: row for row, leaf in enumerate(other)}
    links = [[(0, row), (1, place[first.names[leaf]])] for row, leaf in enumerate(own)]
    nearest = [_first_branches(tree) for tree in (first, second)]
    moved = [nearest[0][first.names[leaf]] != nearest[1][first.names[leaf]] for leaf in own]
    middle.add_collection(LineCollection(links, colors=[COLOURS[1] if has else FAINT for has in moved]))
    figure.supxlabel("Orange: the variable first joins different ones in the two trees.", fontsize=9)
    middle.set(xlim=(0, 1), ylim=left.get_ylim())
    middle.axis("off")
    figure.suptitle(heading, fontsize=10, parse_math=False)
    return figure


def figure_writer(figure: Figure, path: Path) -> Writer:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("svg", "png", "pdf"):
        raise FileError(f"The format of {quoted(path)} is unknown. End its name with .svg, .png or .pdf.")
    return lambda file: figure.savefig(file, format=kind, dpi=150)


def _height(tree: Hierarchy) -> float:
    return 1.4 + 0.2 * (len(tree.names) if len(tree.names) <= MOST_LABELS else 50)


def _first_branches(tree: Hierarchy) -> dict[str, set[str]]:
    """For each variable, the names in the first branch that it joins."""
    size = len(tree.names)
    joins = ((node, index) for index, pair in enumerate(tree.children) for node in pair if node < size)
    return {
        tree.names[leaf]: {tree.names[other] for other in tree.members[size + index]} for leaf, index in joins
    }


def _following(tree: Hierarchy, names: list[str]) -> list[int]:
    wanted = {name: row for row, name in enumerate(names)}
    orders = [[leaf] for leaf in range(len(tree.names))]
    for pair in tree.children:
        upper, lower = sorted(
            (orders[node] for node in pair), key=lambda o: np.mean([wanted[tree.names[leaf]] for leaf in o])
        )
        orders.append(upper + lower)
    return orders[-1]


def _draw(
    axes: Axes, tree: Hierarchy, order: list[int], support: Sequence[float] | None, clusters: int | None
) -> None:
    size, levels = len(order), 1 - tree.merges[:, 2]
    margin = 0.08 * ((levels[0] - levels[-1]) or 0.1)
    x, y = [levels[0] + margin] * size, np.argsort(order).astype(float).tolist()
    groups = sorted(tree.cut(clusters), key=lambda leaves: y[leaves[0]]) if clusters else []
    colour = {leaf: COLOURS[number % len(COLOURS)] for number, leaves in enumerate(groups) for leaf in leaves}
    lines, colours = [], []
    for index, (upper, lower) in enumerate(tree.children):
        x.append(levels[index])
        y.append((y[upper] + y[lower]) / 2)
        lines.append([(x[upper], y[upper]), (x[-1], y[upper]), (x[-1], y[lower]), (x[lower], y[lower])])
        colours.append(colour[tree.members[upper][0]] if clusters and index < size - clusters else INK)
        if support is not None and index < size - 2 and size <= MOST_LABELS:
            axes.annotate(
                f"{support[index]:.0%}",
                (x[-1], y[-1]),
                (-2, 0),
                textcoords="offset points",
                fontsize=7,
                ha="right",
                va="center",
            )
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=1.2 if size <= MOST_LABELS else 0.4))
    axes.set(xlim=(x[0], levels[-1] - margin), ylim=(size - 0.5, -0.7), xlabel="Similarity")
    named = order if size <= MOST_LABELS else []
    axes.set_yticks(
        range(len(named)), [printable(tree.names[leaf])[:40] for leaf in named], fontsize=9, parse_math=False
    )
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=6)
    axes.spines[["left", "top", "right"]].set_visible(False)
