"""The report page of a tree of variables."""

from functools import partial

import numpy as np

from donorpool.errors import counted
from donorpool.notes import Note, for_publication
from donorpool.report.figures import charts
from donorpool.report.figures.trees import dendrogram, tanglegram
from donorpool.report.pages.page import Block, Chart, Page, PageTable, Section
from donorpool.report.pages.phrases import joined
from donorpool.report.text.variables import comparison_summary
from donorpool.report.text.wording import format_value, shortened
from donorpool.spec.saved_classes import FEWEST_TO_SHOW
from donorpool.varclus.similarity import DELETIONS
from donorpool.varclus.tree import FittedTree, TreePair

# To keep the page small, these limit the merges in its table and the variables in its heat map.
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


def tree_page(tree: FittedTree, clusters: int | None = None, comparison: TreePair | None = None) -> Page:
    """The page of a tree, showing its cut into `clusters` and its comparison with another, if given."""
    notes = for_publication(tree.notes)
    if tree.chains:
        notes.append(Note.safe("The tree chains: one cluster takes in a variable at a time."))
    sections = []
    if _is_publishable(tree):
        sections.append(Section("The tree", _tree_blocks(tree, clusters)))
        if comparison and _is_publishable(comparison.second):
            draw = partial(tanglegram, comparison)
            chart = Chart("tanglegram", "The two trees", comparison_summary(comparison), draw, wide=True)
            sections.append(Section("Comparison", [chart]))
        sections.append(Section("In detail", [*_similarity_charts(tree), _branch_table(tree)]))
    else:
        withheld = Note.safe("The tree is withheld, since it would show a similarity of under five rows.")
        notes.insert(0, withheld)
    method = (
        f"The variables were clustered by {tree.linkage} linkage on one less their {tree.coefficient} "
        f"similarity. {_TREATMENTS[tree.treatment]}"
    )
    if tree.support:
        method += " A branch's support is the share of bootstrap resamples whose tree has it."
    size = len(tree.columns)
    fewest = int(tree.counts[np.triu_indices(size, 1)].min())
    facts = {"variables": size, "rows": tree.rows, "fewest rows to a pair": fewest}
    return Page(
        "Tree of variables",
        counted(size, "variable") + (f" in {tree.sources[0].name}" if tree.sources else ""),
        f"The variables were clustered by how alike they are: {tree.title}.",
        [(label, format_value(count)) for label, count in facts.items()],
        [("", note) for note in notes],
        [*sections, Section("Method", [method])],
    )


def _is_publishable(tree: FittedTree) -> bool:
    """Whether a tree can be drawn without disclosing a similarity that rests on very few rows.

    Under listwise or pairwise deletion, the height of a merge can be exactly the similarity of such a pair.
    """
    if tree.rows < FEWEST_TO_SHOW:
        return False
    if tree.treatment not in DELETIONS:
        return True
    sensitive = tree.similarity[np.triu(tree.counts < FEWEST_TO_SHOW, 1)]
    return not np.isin(sensitive.round(9), (1 - tree.hierarchy.heights).round(9)).any()


def _tree_blocks(tree: FittedTree, clusters: int | None) -> list[Block]:
    caption = "Variables that join further left are more alike."
    chart = Chart("tree", "Dendrogram", caption, partial(dendrogram, tree, clusters), wide=True)
    if not clusters:
        return [chart]
    members = map(tree.hierarchy.names_of, tree.hierarchy.cut(clusters))
    rows = [[str(number), joined(names, 200)] for number, names in enumerate(members, 1)]
    return [chart, PageTable("Clusters", ["Cluster", "Variables"], rows, left=(0, 1), wide=True)]


def _similarity_charts(tree: FittedTree) -> list[Chart]:
    """A heat map of the similarities, unless there are too many variables."""
    order = tree.hierarchy.members[-1]
    if len(order) > MOST_IN_MATRIX:
        return []
    matrix = np.where(tree.counts < FEWEST_TO_SHOW, np.nan, tree.similarity)[np.ix_(order, order)]
    draw = partial(charts.similarities, tree.hierarchy.names_of(order), matrix)
    caption = "In the order of the tree. A pair with under five rows is left blank."
    return [Chart("similarities", "Similarities", caption, draw, wide=len(order) > 12)]


def _branch_table(tree: FittedTree) -> PageTable:
    headings = ["Similarity", "Size", *(["Support"] if tree.support else []), "Variables"]
    rows = []
    for similarity, size, support, names in tree.branches.head(MOST_BRANCHES).rows():
        percentage = [f"{support:.0%}"] if tree.support else []
        rows.append([f"{similarity:.3f}", format_value(size), *percentage, shortened(names, 300)])
    caption = f"The first {MOST_BRANCHES} merges." if len(tree.columns) - 1 > MOST_BRANCHES else ""
    last = len(headings) - 1
    return PageTable("Branches", headings, rows, caption, left=[last], searchable=len(rows) > 12, wide=True)
