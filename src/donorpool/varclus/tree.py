"""A fitted tree of variables and a comparison of two, as the plain values that reports describe."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints
from donorpool.notes import Note
from donorpool.varclus.agreement import TreeAgreement, Verdict
from donorpool.varclus.hierarchy import Hierarchy


@dataclass(frozen=True, eq=False, repr=False)
class FittedTree:
    """The figures of a tree of variables. Its public subclass, `Tree`, describes the fields."""

    hierarchy: Hierarchy
    similarity: Floats
    counts: Ints
    coefficient: str
    linkage: str
    treatment: str
    rows: int
    support: list[float] | None
    sources: tuple[Path, ...]
    # The notes are computed on first use, because one of them needs a second tree.
    _compute_notes: Callable[[], list[Note]]

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the variables, in the order that every matrix follows."""
        return self.hierarchy.names

    @property
    def linkage_matrix(self) -> Floats:
        """The merges, in the form that `scipy.cluster.hierarchy.linkage` returns."""
        return self.hierarchy.merges.copy()

    @property
    def ultrametric(self) -> Floats:
        """The matrix of the heights, 1 - similarity, at which pairs of variables join."""
        return self.hierarchy.ultrametric.copy()

    @property
    def chains(self) -> bool:
        """Whether the tree is a single cluster that takes in one variable at a time."""
        return self.hierarchy.chains

    @cached_property
    def notes(self) -> list[Note]:
        """Remarks on the columns that were left out, and on anything else that needs attention."""
        return self._compute_notes()

    @property
    def title(self) -> str:
        """The coefficient, the linkage and the treatment of gaps, in one line."""
        return f"{self.coefficient}, {self.linkage} linkage, gaps: {self.treatment}"

    @property
    def branches(self) -> pl.DataFrame:
        """A table with a row for each merge, and the columns similarity, size, support and variables."""
        names = [", ".join(self.hierarchy.names_of(sorted(branch))) for branch in self.hierarchy.branches]
        _, _, height, size = self.hierarchy.merges.T
        support = pl.Series(self.support or [None] * len(names), dtype=pl.Float64)
        figures = {"similarity": 1 - height, "size": size.astype(int), "support": support}
        return pl.DataFrame({**figures, "variables": names})

    @property
    def pairs(self) -> pl.DataFrame:
        """A table with a row for each pair, and the columns first, second, similarity, rows and height."""
        first, second = np.triu_indices(len(self.columns), 1)
        names = pl.Series(self.columns)
        matrices = {"similarity": self.similarity, "rows": self.counts, "height": self.hierarchy.ultrametric}
        figures = {name: matrix[first, second] for name, matrix in matrices.items()}
        return pl.DataFrame({"first": names.gather(first), "second": names.gather(second), **figures})

    def cut(self, clusters: int) -> dict[str, int]:
        """Cut the tree into exactly the given number of clusters, even where heights tie.

        Args:
            clusters: The number of clusters.

        Returns:
            Each variable's cluster. Clusters are numbered from 1, in order of their first names.

        Raises:
            SettingsError: If `clusters` is not a whole number from 1 to the number of variables.
        """
        cluster_of = {leaf: n for n, leaves in enumerate(self.hierarchy.cut(clusters), 1) for leaf in leaves}
        return {name: cluster_of[leaf] for leaf, name in enumerate(self.columns)}

    def __getstate__(self) -> dict[str, object]:
        """Pickle the notes in place of the function that computes them, which holds every record."""
        return vars(self) | {"notes": self.notes, "_compute_notes": None}


@dataclass(frozen=True, eq=False, repr=False)
class TreePair:
    """Two trees of the same variables. Its public subclass, `Comparison`, describes the fields."""

    first: FittedTree
    second: FittedTree
    agreement: TreeAgreement
    seed: int

    @property
    def spearman(self) -> float | None:
        """Spearman's correlation of the ultrametrics, or None if a tree joins everything at one height."""
        return self.agreement.spearman

    @cached_property
    def verdict(self) -> Verdict:
        """One of "same" (the same merges in the same order), "similar" (significantly) and "different"."""
        return self.agreement.verdict()

    @cached_property
    def p_value(self) -> float | None:
        """The chance of so high a correlation if one tree's names were shuffled, or None without one."""
        return self.agreement.p_value(self.seed)

    @property
    def chains(self) -> tuple[bool, bool]:
        """For each tree, whether it is a single cluster that takes in one variable at a time."""
        return self.first.chains, self.second.chains
