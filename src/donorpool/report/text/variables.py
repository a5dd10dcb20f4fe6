"""Text summaries of the analyses of variables: trees, comparisons, the normal model and its fills."""

from collections.abc import Sequence

import numpy as np

from donorpool.errors import counted, printable
from donorpool.report.text.dendrogram import text_dendrogram
from donorpool.report.text.wording import aligned, format_value
lazy from donorpool.varclus.conditional_means import MeanFills
lazy from donorpool.varclus.model import FittedNormal
lazy from donorpool.varclus.tree import FittedTree, TreePair

# A summary draws a dendrogram of at most this many variables, since each takes a line.
MOST_DRAWN = 200


def with_notes(lines: list[str], notes: Sequence[str], *, spaced: bool = False) -> str:
    """Join a summary's lines and its notes into one text, with a blank line between them if `spaced`."""
    separator = [""] if spaced and notes else []
    return "\n".join([*lines, *separator, *(f"Note: {note}" for note in notes)])


def tree_summary(tree: FittedTree, clusters: int | None) -> str:
    size = len(tree.columns)
    counts = tree.counts[np.triu_indices(size, 1)]
    lines = [
        f"{counted(size, 'variable')}, {counted(tree.rows, 'row')}; {tree.title}",
        f"Rows to a pair: {counts.min():,} to {counts.max():,}",
        "",
    ]
    lines += (
        text_dendrogram(tree.hierarchy, tree.support) if size <= MOST_DRAWN else ["(Too many to draw here.)"]
    )
    if tree.support:
        lines.append("A percentage is the bootstrap support of the merge in which its line ends.")
    if clusters is not None:
        lines.append("")
        for number, leaves in enumerate(tree.hierarchy.cut(clusters), 1):
            lines.append(f"Cluster {number}: {printable(', '.join(tree.hierarchy.names_of(leaves)))}")
    return with_notes(lines, tree.notes, spaced=True)


def comparison_summary(pair: TreePair) -> str:
    verdict = "the same" if pair.verdict == "same" else pair.verdict
    figures = (
        "undefined" if pair.spearman is None else f"{pair.spearman:.3f}, permutation p = {pair.p_value:.3g}"
    )
    text = f"The trees are {verdict}: Spearman {figures}."
    if pair.first.chains:
        text += " The first chains."
    if pair.second.chains:
        text += " The second chains."
    return text


def normal_summary(model: FittedNormal) -> str:
    state = "converged" if model.converged else "did not converge"
    iterations = counted(model.iterations, "iteration")
    heading = f"EM {state} in {iterations}; log-likelihood {model.log_likelihood:,.3f}"
    moments = zip(model.columns, model.mean, np.sqrt(np.diag(model.covariance)), strict=True)
    rows = [[name, format_value(mean), format_value(sd)] for name, mean, sd in moments]
    return with_notes([heading, *aligned([["", "mean", "sd"], *rows])], model.notes)


def fill_summary(fills: MeanFills) -> str:
    height, width = fills.items.values.shape
    lines = [f"{counted(height, 'row')}, {counted(width, 'column')}; filled by {fills.method}"]
    if rows := [[name, *map(format_value, figures)] for name, *figures in fills.by_column]:
        lines += aligned([["", "filled", "reported mean", "filled mean"], *rows])
    else:
        lines.append("No gaps. If a code stands for one, declare it with --codes.")
    return with_notes(lines, fills.notes)
