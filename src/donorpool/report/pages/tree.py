"""The page of a tree of variables."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from donorpool.errors import counted
from donorpool.report.figures import charts
from donorpool.report.pages.page import Block, Chart, Page, Section, Table
from donorpool.report.pages.phrases import joined
from donorpool.report.pages.safe_notes import safe_notes
from donorpool.report.text.wording import figure, shortened
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

if TYPE_CHECKING:
    from donorpool.api.tree import Comparison, Tree

MOST_BRANCHES = 500
MOST_IN_MATRIX = 400
_TREATMENTS = {
    "em": "Similarities were estimated from all rows, by EM under a multivariate normal model.",
    "listwise": "Only the complete rows were used.",
    "pairwise": "Each similarity used the rows that have both variables.",
    "ols-fill": "Gaps were first filled by regression on the complete variables.",
    "em-fill": "Gaps were first filled with their conditional means under a normal model fitted by EM.",
    "multiple": "Similarities were averaged over several imputations.",
    "clustered": "The patterns of gaps were clustered, not the values.",
}


def tree_page(tree: Tree, clusters: int | None = None, comparison: Comparison | None = None) -> Page:
    size = len(tree.columns)
    shared = tree.counts[np.triu_indices(size, 1)]
    notes = (
        safe_notes(tree.notes) + ["The tree chains: one cluster takes in a variable at a time."] * tree.chains
    )
    method = (
        f"The variables were clustered by {tree.linkage} linkage on one less their {tree.coefficient} "
        f"similarity. {_TREATMENTS[tree.treatment]}"
    ) + " A branch's support is the share of bootstrap resamples whose tree has it." * bool(tree.support)
    sections = []
    if _is_safe(tree):
        sections += [Section("The tree", _tree_blocks(tree, clusters)), Section("In detail", _details(tree))]
    else:
        notes.insert(0, "The tree is withheld, since it would show a similarity of under five rows.")
    if comparison and _is_safe(tree) and _is_safe(comparison.second):
        chart = Chart("tanglegram", "The two trees", comparison.summary(), comparison.plot, wide=True)
        sections.insert(1, Section("Comparison", [chart]))
    return Page(
        "Tree of variables",
        counted(size, "variable") + "".join(f" in {path.name}" for path in tree.sources[:1]),
        f"The variables were clustered by how alike they are: {tree.title}.",
        [
            ("variables", figure(size)),
            ("rows", figure(tree.rows)),
            ("fewest rows to a pair", figure(int(shared.min()))),
        ],
        [("", note) for note in notes],
        [*sections, Section("Method", [method])],
    )


def _is_safe(tree: Tree) -> bool:
    """Under deletion, a merge can stand at exactly the similarity of a pair with few rows."""
    thin = np.triu(tree.counts < FEWEST_TO_SHOW, 1) & (tree.treatment in ("listwise", "pairwise"))
    shown = np.isin(tree.similarity[thin].round(9), (1 - tree.hierarchy.merges[:, 2]).round(9))
    return tree.rows >= FEWEST_TO_SHOW and not shown.any()


def _tree_blocks(tree: Tree, clusters: int | None) -> list[Block]:
    caption = "Variables that join further left are more alike."
    blocks: list[Block] = [
        Chart("tree", "Dendrogram", caption, partial(tree.plot, clusters=clusters), wide=True)
    ]
    if clusters:
        cut = tree.cut(clusters)
        rows = [
            [str(n), joined((name for name in cut if cut[name] == n), 200)] for n in range(1, clusters + 1)
        ]
        blocks.append(Table("Clusters", ["Cluster", "Variables"], rows, left=(0, 1), wide=True))
    return blocks


def _details(tree: Tree) -> list[Block]:
    blocks: list[Block] = []
    if len(order := tree.hierarchy.members[-1]) <= MOST_IN_MATRIX:
        matrix = np.where(tree.counts < FEWEST_TO_SHOW, np.nan, tree.similarity)[np.ix_(order, order)]
        draw = partial(charts.similarities, [tree.columns[leaf] for leaf in order], matrix)
        caption = "In the order of the tree. A pair with under five rows is left blank."
        blocks.append(Chart("similarities", "Similarities", caption, draw, wide=len(order) > 12))
    supported = bool(tree.support)
    rows = [
        [f"{similarity:.3f}", figure(size), *([f"{support:.0%}"] if supported else []), shortened(names, 300)]
        for similarity, size, support, names in tree.branches.head(MOST_BRANCHES).rows()
    ]
    heads = ["Similarity", "Size", *["Support"] * supported, "Variables"]
    caption = f"The first {MOST_BRANCHES} merges." * (len(order) > MOST_BRANCHES + 1)
    return [
        *blocks,
        Table("Branches", heads, rows, caption, [len(heads) - 1], searchable=len(rows) > 12, wide=True),
    ]
