"""How alike two trees are: Spearman's coefficient between their ultrametrics."""

from itertools import permutations
from typing import Literal

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.varclus.hierarchy import Hierarchy

Verdict = Literal["same", "similar", "different"]
PAPER_VARIABLES, PAPER_CRITICAL = 5, 0.648
MOST_FOR_EXACT, SHUFFLES = 7, 999


def _ranks(tree: Hierarchy) -> Floats:
    """The ultrametric as centred mid-ranks of its pairs, with the variables in order of name."""
    order = np.argsort(tree.names)
    upper = np.triu_indices(len(order), 1)
    heights = tree.ultrametric[np.ix_(order, order)][upper].round(12)
    _, place, counts = np.unique(heights, return_inverse=True, return_counts=True)
    ranks = np.zeros((len(order),) * 2)
    ranks[upper] = (np.cumsum(counts) - counts / 2 - len(heights) / 2)[place]
    return ranks + ranks.T


class Agreement:
    """`spearman` is None if either tree joins everything at one height."""

    def __init__(self, first: Hierarchy, second: Hierarchy) -> None:
        self._first, self._second = _ranks(first), _ranks(second)
        self.same = np.array_equal(self._first, self._second)
        self._scale = float(np.sqrt((self._first**2).sum() * (self._second**2).sum()))
        self.spearman = float((self._first * self._second).sum() / self._scale) if self._scale else None

    def p_value(self, seed: int = 0) -> float | None:
        """The chance of agreeing so well if one tree's names were shuffled; exact up to seven variables."""
        if self.spearman is None:
            return None
        size, random = len(self._first), np.random.default_rng(seed)
        orders = (
            [*map(list, permutations(range(size)))]
            if size <= MOST_FOR_EXACT
            else [list(range(size)), *(random.permutation(size).tolist() for _ in range(SHUFFLES))]
        )
        found = (
            np.array([np.vdot(self._first, self._second[order][:, order]) for order in orders]) / self._scale
        )
        return float((found >= self.spearman - 1e-12).mean())

    def verdict(self) -> Verdict:
        """The paper's critical value holds for its five variables; otherwise the permutation test decides."""
        if self.same or self.spearman is None:
            return "same" if self.same else "different"
        if len(self._first) == PAPER_VARIABLES:
            return "similar" if abs(self.spearman) > PAPER_CRITICAL else "different"
        return "similar" if (self.p_value() or 1) <= 0.05 else "different"
