"""The factorial experiment: how often a treatment of gaps recovers the tree of the complete data."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats
from donorpool._util.names import Names, as_names
from donorpool._util.progress import announce
from donorpool.errors import SettingsError, check_choice, check_count
from donorpool.evaluation.amputation import Amputation, removed
from donorpool.varclus.agreement import Agreement
from donorpool.varclus.hierarchy import LINKAGES, Hierarchy
from donorpool.varclus.similarity import SIMILARITIES, TREATMENTS, measure

OUTCOMES = ("same", "similar", "different", "failed", "chained")
HOT_DECK = "hotdeck"


@dataclass(frozen=True)
class Factors:
    """What a study varies. The defaults are the paper's, with pairwise deletion and EM moments added."""

    rates: Sequence[float] = (0.1, 0.15, 0.2)
    treatments: Names = ("listwise", "pairwise", "ols-fill", "em-fill", "em")
    similarities: Names = ("affinity", "pearson")
    linkages: Names = field(default=LINKAGES)

    def __post_init__(self) -> None:
        choices = {
            "treatments": (*TREATMENTS, HOT_DECK),
            "similarities": SIMILARITIES[:-1],
            "linkages": LINKAGES,
        }
        for option, known in choices.items():
            for name in as_names(getattr(self, option)) or ("",):
                check_choice(f"One of the {option}", name, known)
        if not np.iterable(self.rates) or not len(self.rates):
            raise SettingsError("The rates must be a list of shares, such as [0.1, 0.2].")


def experiment(
    sample: Callable[[np.random.Generator], Floats],
    chosen: Bools,
    factors: Factors,
    how: Amputation,
    replicates: int,
    seed: int,
    hot_deck: Callable[[Floats, int], Floats],
) -> pl.DataFrame:
    """The percentage of replicates with each verdict. One fails if a similarity is undefined."""
    check_count("replicates", replicates)
    treatments, similarities, linkages = map(
        as_names, (factors.treatments, factors.similarities, factors.linkages)
    )
    rates, names = list(dict.fromkeys(factors.rates)), [f"{index:05}" for index in range(len(chosen))]

    def trees(values: Floats, treatment: str, random: np.random.Generator) -> list[Hierarchy | None]:
        if (~np.isnan(values)).sum(axis=0).min() < 2:
            return [None] * (len(similarities) * len(linkages))
        if treatment == HOT_DECK:
            values = hot_deck(values, int(random.integers(2**31)))
        matrices = measure(values, None, similarities, treatment, random).matrices
        return [
            None if np.isnan(m).any() else Hierarchy.of(names, m, link) for m in matrices for link in linkages
        ]

    tallies: dict[tuple[float, str, str, str], Counter[str]] = {
        key: Counter() for key in product(rates, treatments, similarities, linkages)
    }
    for replicate in range(replicates):
        if replicate % max(replicates // 5, 1) == 0:
            announce(f"Replicate {replicate + 1} of {replicates}")
        random = np.random.default_rng([seed, replicate])
        complete = sample(random)
        truths = trees(complete, "listwise", random)
        holed = {
            rate: np.where(removed(complete, chosen, rate, how, random), np.nan, complete) for rate in rates
        }
        for rate, treatment in product(rates, treatments):
            found = trees(holed[rate], treatment, np.random.default_rng([seed, replicate, 1]))
            for pair, truth, tree in zip(product(similarities, linkages), truths, found, strict=True):
                tally = tallies[rate, treatment, *pair]
                tally[Agreement(truth, tree).verdict() if truth and tree else "failed"] += 1
                tally["chained"] += bool(tree and tree.chains)
    rows = [
        (*key, *(100 * tally[outcome] / replicates for outcome in OUTCOMES)) for key, tally in tallies.items()
    ]
    return pl.DataFrame(rows, ["rate", "treatment", "similarity", "linkage", *OUTCOMES], orient="row")
