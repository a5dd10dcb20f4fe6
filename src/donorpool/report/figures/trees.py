"""Matplotlib figures of trees of variables: the dendrogram of one tree, and the tanglegram of two."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from donorpool.errors import FileError, printable, quoted
from donorpool.io.output import Writer
lazy from donorpool.report.text.variables import comparison_summary
lazy from donorpool.varclus.hierarchy import Hierarchy
lazy from donorpool.varclus.tree import FittedTree, TreePair

INK = "#333333"
FAINT = "#999999"
# This palette, by Okabe and Ito, can be told apart by readers who are colour-blind.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
# A tree with more variables than this is drawn at a fixed height and without labels.
MOST_LABELS = 300


def dendrogram(tree: FittedTree, clusters: int | None) -> Figure:
    """Draw a tree, with a colour for each cluster if a number of `clusters` is given."""
    figure = Figure((7.5, _height_in_inches(tree)), layout="constrained")
    axes = figure.subplots()
    _draw_tree(axes, tree.hierarchy, tree.hierarchy.members[-1], tree.support, clusters)
    axes.set_title(tree.title, loc="left", fontsize=10, parse_math=False)
    if tree.support is not None:
        axes.set_xlabel("Similarity. Percentages are bootstrap support.")
    return figure


def tanglegram(pair: TreePair) -> Figure:
    """Draw two trees face to face, with a line that joins each variable's leaves."""
    first = pair.first.hierarchy
    second = pair.second.hierarchy
    figure = Figure((10, _height_in_inches(pair.first) + 0.4), layout="constrained")
    left, middle, right = figure.subplots(1, 3, width_ratios=(3, 1, 3))
    # Each tree in turn is rotated to follow the other's order, so that few of the joining lines cross.
    left_order = first.members[-1]
    for _ in range(3):
        right_order = _order_following(second, first.names_of(left_order))
        left_order = _order_following(first, second.names_of(right_order))
    for axes, tree, order in ((left, pair.first, left_order), (right, pair.second, right_order)):
        _draw_tree(axes, tree.hierarchy, order, None, None)
        axes.set_title(tree.title, fontsize=9, parse_math=False)
    left.invert_xaxis()
    left.yaxis.tick_right()
    names = first.names_of(left_order)
    right_row = {name: row for row, name in enumerate(second.names_of(right_order))}
    links = [[(0, row), (1, right_row[name])] for row, name in enumerate(names)]
    left_branch, right_branch = map(_first_branches, (first, second))
    colours = [FAINT if left_branch[name] == right_branch[name] else COLOURS[1] for name in names]
    middle.add_collection(LineCollection(links, colors=colours))
    figure.supxlabel("Orange: the variable first joins different ones in the two trees.", fontsize=9)
    middle.set(xlim=(0, 1), ylim=left.get_ylim())
    middle.axis("off")
    figure.suptitle(comparison_summary(pair), fontsize=10, parse_math=False)
    return figure


def figure_writer(figure: Figure, path: Path) -> Writer:
    """A writer of the figure, in the format that the ending of `path` names."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("svg", "png", "pdf"):
        raise FileError(f"The format of {quoted(path)} is unknown. End its name with .svg, .png or .pdf.")
    return partial(figure.savefig, format=kind, dpi=150)


def _height_in_inches(tree: FittedTree) -> float:
    return 1.4 + 0.2 * (len(tree.columns) if len(tree.columns) <= MOST_LABELS else 50)


def _first_branches(tree: Hierarchy) -> dict[str, set[str]]:
    """For each variable, the names in the first branch that it joins."""
    size = len(tree.names)
    parents = {child: node for node, pair in enumerate(tree.children, size) for child in pair}
    return {name: set(tree.names_of(tree.members[parents[leaf]])) for leaf, name in enumerate(tree.names)}


def _order_following(tree: Hierarchy, names: list[str]) -> list[int]:
    """Order a tree's leaves by putting first, at each merge, the child that comes earlier in `names`."""
    row_of = {name: row for row, name in enumerate(names)}
    rows = np.array([row_of[name] for name in tree.names])
    orders = [[leaf] for leaf in range(len(tree.names))]
    for pair in tree.children:
        upper, lower = sorted(pair, key=lambda node: np.mean(rows[orders[node]]))
        orders.append(orders[upper] + orders[lower])
    return orders[-1]


def _draw_tree(
    axes: Axes, tree: Hierarchy, order: list[int], support: Sequence[float] | None, clusters: int | None
) -> None:
    """Draw a dendrogram on its side, with the leaves from top to bottom in the given order."""
    size = len(order)
    labelled = size <= MOST_LABELS
    similarities = 1 - tree.heights
    margin = 0.08 * ((similarities[0] - similarities[-1]) or 0.1)
    # These lists hold the position of every node: first the leaves, and then each merge as it is drawn.
    x = [similarities[0] + margin] * size
    y = np.argsort(order).astype(float).tolist()
    groups = sorted(tree.cut(clusters), key=lambda leaves: y[leaves[0]]) if clusters else []
    colour_of = {leaf: COLOURS[n % len(COLOURS)] for n, leaves in enumerate(groups) for leaf in leaves}
    lines = []
    colours = []
    for index, (upper, lower) in enumerate(tree.children):
        x.append(similarities[index])
        y.append((y[upper] + y[lower]) / 2)
        lines.append([(x[upper], y[upper]), (x[-1], y[upper]), (x[-1], y[lower]), (x[lower], y[lower])])
        colours.append(colour_of[tree.members[upper][0]] if clusters and index < size - clusters else INK)
        if support is not None and index < size - 2 and labelled:
            text = f"{support[index]:.0%}"
            label = axes.annotate(text, (x[-1], y[-1]), (-2, 0), textcoords="offset points")
            label.set(fontsize=7, ha="right", va="center")
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=1.2 if labelled else 0.4))
    axes.set(xlim=(x[0], similarities[-1] - margin), ylim=(size - 0.5, -0.7), xlabel="Similarity")
    labels = [printable(name)[:40] for name in tree.names_of(order)] if labelled else []
    axes.set_yticks(range(len(labels)), labels, fontsize=9, parse_math=False)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=6)
    axes.spines[["left", "top", "right"]].set_visible(False)
