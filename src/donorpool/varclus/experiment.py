"""The factorial experiment that measures how often a treatment of gaps recovers the complete data's tree."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats
from donorpool._util.names import Names, as_names
from donorpool._util.progress import announce
from donorpool.errors import SettingsError, check_choice, check_count
from donorpool.evaluation.amputation import Amputation, cells_to_remove
from donorpool.varclus.agreement import TreeAgreement
from donorpool.varclus.hierarchy import LINKAGES, Hierarchy
from donorpool.varclus.similarity import BASES, TREATMENTS, UNSIGNED, measure_similarities

# A function that takes a matrix with gaps and a seed, and returns the matrix imputed by the hot deck.
type HotDeckFill = Callable[[Floats, int], Floats]

# Each replicate has exactly one of the first four outcomes, and its tree may chain besides.
OUTCOMES = ("same", "similar", "different", "failed", "chained")


@dataclass(frozen=True)
class Factors:
    """The factors of a `study`, every combination of which is tried.

    The defaults are those of Lorga da Silva, Bacelar-Nicolau and Saporta, with "pairwise" and "em" added.

    Attributes:
        rates: The shares of values to remove, as for `ampute`.
        treatments: Any of the treatments of gaps that `cluster_variables` offers, and "hotdeck".
        similarities: Any of the coefficients that `cluster_variables` offers, except "missingness".
        linkages: Any of "average", "single" and "complete".

    Raises:
        SettingsError: If a factor is empty or has an unknown name.

    Example:
        >>> import donorpool as dp
        >>> dp.Factors(rates=[0.2], treatments=["listwise", "em"]).similarities
        ('affinity', 'pearson')
    """

    rates: Sequence[float] = (0.1, 0.15, 0.2)
    treatments: Names = ("listwise", "pairwise", "ols-fill", "em-fill", "em")
    similarities: Names = ("affinity", "pearson")
    linkages: Names = LINKAGES

    def __post_init__(self) -> None:
        treatments = (*TREATMENTS, "hotdeck")
        choices = {"treatments": treatments, "similarities": BASES + UNSIGNED, "linkages": LINKAGES}
        for factor, allowed in choices.items():
            # An empty factor is checked as a blank name, so that its error also lists the choices.
            for name in as_names(getattr(self, factor)) or ("",):
                check_choice(f"One of the {factor}", name, allowed)
        if not np.iterable(self.rates) or not len(self.rates):
            raise SettingsError("The rates must be a list of shares, such as [0.1, 0.2].")


def run_experiment(
    sample: Callable[[np.random.Generator], Floats],
    amputed: Bools,
    factors: Factors,
    how: Amputation,
    replicates: int,
    seed: int,
    hot_deck: HotDeckFill,
) -> pl.DataFrame:
    """The percentage of replicates with each outcome, for each combination of the factors.

    Each replicate draws complete data with `sample` and removes values from the columns marked in `amputed`.
    Every treatment then sees the same gaps, and its tree is compared with that of the complete data.
    """
    check_count("replicates", replicates)
    rates = list(dict.fromkeys(factors.rates))
    treatments = as_names(factors.treatments)
    methods = list(product(as_names(factors.similarities), as_names(factors.linkages)))
    tallies = {key: Counter[str]() for key in product(rates, treatments, methods)}
    for replicate in range(replicates):
        if replicate % max(replicates // 5, 1) == 0:
            announce(f"Replicate {replicate + 1} of {replicates}")
        random = np.random.default_rng([seed, replicate])
        complete = sample(random)
        true_trees = _trees(complete, "listwise", factors, random, hot_deck)
        for rate in rates:
            incomplete = np.where(cells_to_remove(complete, amputed, rate, how, random), np.nan, complete)
            for treatment in treatments:
                draws = np.random.default_rng([seed, replicate, 1])
                trees = _trees(incomplete, treatment, factors, draws, hot_deck)
                for method in methods:
                    outcomes = _outcomes(true_trees.get(method), trees.get(method))
                    tallies[rate, treatment, method].update(outcomes)
    rows = [
        (rate, treatment, *method, *(100 * tally[outcome] / replicates for outcome in OUTCOMES))
        for (rate, treatment, method), tally in tallies.items()
    ]
    return pl.DataFrame(rows, ["rate", "treatment", "similarity", "linkage", *OUTCOMES], orient="row")


def _trees(
    values: Floats, treatment: str, factors: Factors, random: np.random.Generator, hot_deck: HotDeckFill
) -> dict[tuple[str, str], Hierarchy]:
    """The tree under each similarity and linkage, except those for which a similarity is undefined."""
    if (~np.isnan(values)).sum(axis=0).min() < 2:
        return {}
    if treatment == "hotdeck":
        values = hot_deck(values, int(random.integers(2**31)))
    names = [f"{index:05}" for index in range(values.shape[1])]
    similarities = as_names(factors.similarities)
    matrices = measure_similarities(values, None, similarities, treatment, random).matrices
    return {
        (similarity, linkage): Hierarchy.from_similarity(names, matrix, linkage)
        for similarity, matrix in zip(similarities, matrices, strict=True)
        if not np.isnan(matrix).any()
        for linkage in as_names(factors.linkages)
    }


def _outcomes(true_tree: Hierarchy | None, tree: Hierarchy | None) -> list[str]:
    verdict = TreeAgreement(true_tree, tree).verdict() if true_tree and tree else "failed"
    return [verdict, "chained"] if tree and tree.chains else [verdict]
