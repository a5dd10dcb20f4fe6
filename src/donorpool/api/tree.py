"""A tree of variables, and the comparison of two."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints
from donorpool.api.classes import FilePath
from donorpool.api.reporting import Reportable, report_output
from donorpool.errors import SettingsError, check_count, counted, listed, printable
from donorpool.io.output import Writer, table_writer, write_all
from donorpool.report.pages.page import Page
from donorpool.varclus.agreement import Agreement, Verdict
from donorpool.varclus.drawing import text_dendrogram
from donorpool.varclus.hierarchy import Hierarchy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_DRAWN = 200


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Reportable):
    """Variables clustered on 1 - similarity. Arrays are in the order of `columns`.

    Attributes:
        similarity: The matrix of similarities.
        counts: For each pair, the rows that it rests on directly.
        treatment: The treatment of gaps that was used.
        support: For each merge, the share of bootstrap trees that have its branch, if any were asked for.
    """

    hierarchy: Hierarchy
    similarity: Floats
    counts: Ints
    coefficient: str
    linkage: str
    treatment: str
    rows: int
    support: list[float] | None
    sources: tuple[Path, ...]
    remarks: Callable[[], list[str]] = field(repr=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.hierarchy.names

    @property
    def linkage_matrix(self) -> Floats:
        """In SciPy's form."""
        return self.hierarchy.merges.copy()

    @property
    def ultrametric(self) -> Floats:
        """The height, 1 - similarity, at which each pair joins."""
        return self.hierarchy.ultrametric.copy()

    @property
    def chains(self) -> bool:
        """Whether one cluster just takes in a variable at a time."""
        return self.hierarchy.chains

    @cached_property
    def notes(self) -> list[str]:
        """What was left out, and what needs attention."""
        return self.remarks()

    def __getstate__(self) -> dict[str, object]:
        """The notes are worked out first, since what makes them holds the data."""
        return vars(self) | {"notes": self.notes, "remarks": list}

    @property
    def title(self) -> str:
        return f"{self.coefficient}, {self.linkage} linkage, gaps: {self.treatment}"

    @property
    def branches(self) -> pl.DataFrame:
        """A row for each merge: its similarity, size, support and variables."""
        names = [
            ", ".join(self.columns[leaf] for leaf in sorted(branch)) for branch in self.hierarchy.branches
        ]
        _, _, height, size = self.hierarchy.merges.T
        support = pl.Series(self.support or [None] * len(names), dtype=pl.Float64)
        return pl.DataFrame(
            {"similarity": 1 - height, "size": size.astype(int), "support": support, "variables": names}
        )

    @property
    def pairs(self) -> pl.DataFrame:
        """A row for each pair: its similarity, rows and height in the tree."""
        upper, names = np.triu_indices(len(self.columns), 1), pl.Series(self.columns)
        figures = {"similarity": self.similarity, "rows": self.counts, "height": self.hierarchy.ultrametric}
        return pl.DataFrame(
            {"first": names.gather(upper[0]), "second": names.gather(upper[1])}
            | {n: m[upper] for n, m in figures.items()}
        )

    def cut(self, clusters: int) -> dict[str, int]:
        """Each variable's cluster, from 1, when exactly that many are left."""
        check_count("The number of clusters", clusters)
        if clusters > len(self.columns):
            raise SettingsError(
                f"{len(self.columns)} variables cannot form {clusters} clusters. Ask for fewer."
            )
        number = {leaf: n for n, leaves in enumerate(self.hierarchy.cut(clusters), 1) for leaf in leaves}
        return {name: number[leaf] for leaf, name in enumerate(self.columns)}

    def compare(self, other: Tree, *, seed: int = 0) -> Comparison:
        """How alike two trees of the same variables are, matched by name."""
        if not isinstance(other, Tree):
            raise SettingsError(
                f"A tree cannot be compared with a {type(other).__name__}. Pass another tree."
            )
        if unshared := set(self.columns) ^ set(other.columns):
            raise SettingsError(
                f"Only one tree has {listed(sorted(unshared))}. Build both on the same columns."
            )
        return Comparison(self, other, Agreement(self.hierarchy, other.hierarchy), seed)

    def plot(self, path: FilePath | None = None, *, clusters: int | None = None) -> Figure:
        """The dendrogram as a Matplotlib figure, with any cut in colour; saved if a path is given."""
        from donorpool.report.figures.trees import dendrogram

        count = clusters and len(set(self.cut(clusters).values()))
        return _saved(dendrogram(self.hierarchy, self.title, self.support, count), path, self.sources)

    def save(
        self, path: FilePath | None, *, pairs: FilePath | None = None, report: FilePath | None = None
    ) -> None:
        """Write the table of branches and, if asked, that of pairs. A `report` is HTML."""
        write_all(self.writers(path, pairs) + report_output(self._page, report), self.sources)

    def writers(self, branches: FilePath | None, pairs: FilePath | None) -> list[tuple[Path, Writer]]:
        wanted = {"branches": branches, "pairs": pairs}
        return [
            (Path(p), table_writer(getattr(self, name), Path(p)))
            for name, p in wanted.items()
            if p is not None
        ]

    def _page(self) -> Page:
        from donorpool.report.pages.tree import tree_page

        return tree_page(self)

    def summary(self, clusters: int | None = None) -> str:
        size, shared = len(self.columns), self.counts[np.triu_indices(len(self.columns), 1)]
        lines = [
            f"{counted(size, 'variable')}, {counted(self.rows, 'row')}; {self.title}",
            f"Rows to a pair: {shared.min():,} to {shared.max():,}",
            "",
            *(
                text_dendrogram(self.hierarchy, self.support)
                if size <= MOST_DRAWN
                else ["(Too many to draw here.)"]
            ),
        ]
        if self.support:
            lines.append("A percentage is the bootstrap support of the merge in which its line ends.")
        if clusters is not None:
            cut = self.cut(clusters)
            members = ([name for name in cut if cut[name] == number] for number in range(1, clusters + 1))
            lines += [
                "",
                *(f"Cluster {n}: {printable(', '.join(names))}" for n, names in enumerate(members, 1)),
            ]
        return "\n".join(lines + [""] * bool(self.notes) + [f"Note: {note}" for note in self.notes])

    def __repr__(self) -> str:
        return self.summary()


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Two trees, compared by Spearman's coefficient between their ultrametrics, corrected for ties."""

    first: Tree
    second: Tree
    agreement: Agreement
    seed: int

    @property
    def spearman(self) -> float | None:
        """None if either tree joins everything at one height."""
        return self.agreement.spearman

    @cached_property
    def verdict(self) -> Verdict:
        """ "same" if the merges and their order agree, "similar" if significantly alike, else "different"."""
        return self.agreement.verdict()

    @cached_property
    def p_value(self) -> float | None:
        """From shuffling one tree's names."""
        return self.agreement.p_value(self.seed)

    @property
    def chains(self) -> tuple[bool, bool]:
        return self.first.chains, self.second.chains

    def summary(self) -> str:
        figures = (
            "Spearman undefined"
            if self.spearman is None
            else f"Spearman {self.spearman:.3f}, permutation p = {self.p_value:.3g}"
        )
        chained = "".join(
            f" The {which} chains."
            for which, chain in zip(("first", "second"), self.chains, strict=True)
            if chain
        )
        return f"The trees are {'the same' if self.verdict == 'same' else self.verdict}: {figures}.{chained}"

    def plot(self, path: FilePath | None = None) -> Figure:
        """The tanglegram as a Matplotlib figure; saved if a path is given."""
        from donorpool.report.figures.trees import tanglegram

        titles = [self.first.title, self.second.title]
        figure = tanglegram(self.first.hierarchy, self.second.hierarchy, titles, self.summary())
        return _saved(figure, path, self.first.sources + self.second.sources)

    def __repr__(self) -> str:
        return self.summary()


def _saved(figure: Figure, path: FilePath | None, sources: tuple[Path, ...]) -> Figure:
    from donorpool.report.figures.trees import figure_writer

    if path is not None:
        write_all([(Path(path), figure_writer(figure, Path(path)))], sources)
    return figure
