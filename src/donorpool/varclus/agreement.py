"""How alike two trees of the same variables are, by Spearman's correlation between their ultrametrics."""

from itertools import permutations
from typing import Literal

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.varclus.hierarchy import Hierarchy

type Verdict = Literal["same", "similar", "different"]

# Lorga da Silva, Bacelar-Nicolau and Saporta call two trees of five variables similar above this correlation.
PAPER_CRITICAL_VALUE = 0.648
PAPER_VARIABLES = 5
# The permutation test tries every order of up to this many variables, and random orders of more.
MOST_FOR_EXACT_TEST = 7
RANDOM_PERMUTATIONS = 999


class TreeAgreement:
    """The rank correlation between two trees, and its significance.

    Attributes:
        same: Whether the trees have the same merges in the same order.
        spearman: The correlation, corrected for ties, or None if either tree joins everything at one height.
    """

    def __init__(self, first: Hierarchy, second: Hierarchy) -> None:
        self._first = _centred_ranks(first)
        self._second = _centred_ranks(second)
        self._norm = float(np.sqrt((self._first**2).sum() * (self._second**2).sum()))
        self.same = np.array_equal(self._first, self._second)
        self.spearman = float((self._first * self._second).sum() / self._norm) if self._norm else None

    def p_value(self, seed: int = 0) -> float | None:
        """The chance of so high a correlation if one tree's names were shuffled, as in a Mantel test."""
        if self.spearman is None:
            return None
        size = len(self._first)
        if size <= MOST_FOR_EXACT_TEST:
            orders = [list(order) for order in permutations(range(size))]
        else:
            random = np.random.default_rng(seed)
            orders = [random.permutation(size).tolist() for _ in range(RANDOM_PERMUTATIONS)]
            # The observed order counts as one permutation, so that the p-value is never zero.
            orders.append(list(range(size)))
        products = np.array([np.vdot(self._first, self._second[order][:, order]) for order in orders])
        return float((products / self._norm >= self.spearman - 1e-12).mean())

    def verdict(self) -> Verdict:
        """Classify the agreement, by the published critical value for five variables or else by the test."""
        if self.same:
            return "same"
        if self.spearman is None:
            return "different"
        if len(self._first) == PAPER_VARIABLES:
            return "similar" if abs(self.spearman) > PAPER_CRITICAL_VALUE else "different"
        p_value = self.p_value()
        return "similar" if p_value is not None and p_value <= 0.05 else "different"


def _centred_ranks(tree: Hierarchy) -> Floats:
    """The ultrametric with each height replaced by its centred mid-rank, and the variables sorted by name."""
    order = np.argsort(tree.names)
    upper = np.triu_indices(len(order), 1)
    heights = tree.ultrametric[np.ix_(order, order)][upper].round(12)
    _, tie_group, tie_sizes = np.unique(heights, return_inverse=True, return_counts=True)
    ranks = np.zeros((len(order),) * 2)
    ranks[upper] = (np.cumsum(tie_sizes) - tie_sizes / 2 - len(heights) / 2)[tie_group]
    return ranks + ranks.T
