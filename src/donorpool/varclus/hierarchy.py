"""The hierarchy that agglomerative clustering builds on named variables, with its cuts and ultrametric."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.cluster.hierarchy import linkage as scipy_linkage

from donorpool._util.arrays import Floats
from donorpool.errors import SettingsError, check_count

LINKAGES = ("average", "single", "complete")


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A binary tree whose leaves are variables, with its nodes numbered as in SciPy.

    Attributes:
        names: The variables, which are the nodes 0 to n - 1.
        merges: SciPy's linkage matrix. Row i has the two children, the height and the size of node n + i.
    """

    names: tuple[str, ...]
    merges: Floats

    @classmethod
    def from_similarity(cls, names: Sequence[str], similarity: Floats, linkage: str) -> Hierarchy:
        """Cluster variables on 1 - similarity. Ties are broken by name, so their order has no effect."""
        order = np.argsort(names)
        pairs = similarity[np.ix_(order, order)][np.triu_indices(len(order), 1)]
        merges = scipy_linkage(np.round(1 - pairs, 13), linkage)
        original_node = np.append(order, np.arange(len(order), 2 * len(order)))
        merges[:, :2] = original_node[merges[:, :2].astype(np.int64)]
        return cls(tuple(names), merges)

    @cached_property
    def children(self) -> list[list[int]]:
        """The two nodes that each merge joins."""
        return list(self.merges[:, :2].astype(np.int64).tolist())

    @property
    def heights(self) -> Floats:
        """The height of each merge, which is 1 - similarity."""
        return self.merges[:, 2]

    @cached_property
    def members(self) -> list[list[int]]:
        """The leaves under each node, in the order in which a dendrogram shows them. The root is last."""
        members = [[leaf] for leaf in range(len(self.names))]
        for left, right in self.children:
            members.append(members[left] + members[right])
        return members

    @cached_property
    def ultrametric(self) -> Floats:
        """The height at which each pair of variables first joins, also called their cophenetic distance."""
        matrix = np.zeros((len(self.names),) * 2)
        for (left, right), height in zip(self.children, self.heights, strict=True):
            matrix[np.array(self.members[left])[:, None], self.members[right]] = height
        return matrix + matrix.T

    @property
    def branches(self) -> list[frozenset[int]]:
        """The set of leaves under each merge."""
        return [frozenset(leaves) for leaves in self.members[len(self.names) :]]

    @property
    def chains(self) -> bool:
        """Whether each merge after the first adds one variable to a cluster, in a tree of four or more."""
        size = len(self.names)
        return size > 3 and all(min(pair) < size <= max(pair) for pair in self.children[1:])

    def cut(self, count: int) -> list[list[int]]:
        """The leaves of exactly `count` clusters, even where heights tie, ordered by their first names."""
        check_count("The number of clusters", count)
        size = len(self.names)
        if count > size:
            raise SettingsError(f"{size} variables cannot form {count} clusters. Ask for fewer.")
        merged = {node for pair in self.children[: size - count] for node in pair}
        clusters = [sorted(self.members[node]) for node in range(2 * size - count) if node not in merged]
        return sorted(clusters, key=lambda leaves: min(self.names[leaf] for leaf in leaves))

    def names_of(self, leaves: Sequence[int]) -> list[str]:
        return [self.names[leaf] for leaf in leaves]
