"""A tree of named variables: its merges, cuts, branches and ultrametric."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from donorpool._util.arrays import Floats

LINKAGES = ("average", "single", "complete")


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """`merges` is a SciPy linkage matrix whose leaves are the names, in order."""

    names: tuple[str, ...]
    merges: Floats

    @classmethod
    def of(cls, names: Sequence[str], similarity: Floats, linkage: str) -> Hierarchy:
        """Clusters on 1 - similarity. Ties go by name, so the columns' order has no effect."""
        from scipy.cluster.hierarchy import linkage as link

        order = np.argsort(names)
        distances = np.round(1 - similarity[np.ix_(order, order)][np.triu_indices(len(order), 1)], 13)
        merges = link(distances, linkage)
        merges[:, :2] = np.append(order, np.arange(len(order), 2 * len(order)))[
            merges[:, :2].astype(np.int64)
        ]
        return cls(tuple(names), merges)

    @cached_property
    def children(self) -> list[list[int]]:
        return list(self.merges[:, :2].astype(np.int64).tolist())

    @cached_property
    def members(self) -> list[list[int]]:
        """The leaves under each node, in drawing order: first the leaves themselves, then each merge."""
        members = [[leaf] for leaf in range(len(self.names))]
        for left, right in self.children:
            members.append(members[left] + members[right])
        return members

    @cached_property
    def ultrametric(self) -> Floats:
        """The height at which each pair first joins."""
        heights = np.zeros((len(self.names),) * 2)
        for (left, right), height in zip(self.children, self.merges[:, 2], strict=True):
            heights[np.array(self.members[left])[:, None], self.members[right]] = height
        return heights + heights.T

    @property
    def branches(self) -> list[frozenset[int]]:
        return [frozenset(leaves) for leaves in self.members[len(self.names) :]]

    @property
    def chains(self) -> bool:
        """Whether one cluster just takes in a variable at a time, which needs at least four to show."""
        return len(self.names) > 3 and all(
            min(pair) < len(self.names) <= max(pair) for pair in self.children[1:]
        )

    def cut(self, count: int) -> list[list[int]]:
        """Exactly that many clusters, even where heights tie, in the order of their first names."""
        made = len(self.names) - count
        merged = {node for pair in self.children[:made] for node in pair}
        clusters = [
            sorted(self.members[node]) for node in range(len(self.names) + made) if node not in merged
        ]
        return sorted(clusters, key=lambda leaves: min(self.names[leaf] for leaf in leaves))
