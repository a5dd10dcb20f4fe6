"""Coefficients of similarity between columns, under each treatment of their gaps."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.errors import check_choice
from donorpool.varclus.normal.em import Estimate, Incomplete
from donorpool.varclus.normal.fills import drawn_tables, em_fill, ols_fill, ridge_for
from donorpool.varclus.normal.moments import pairwise_products, shared_counts
from donorpool.varclus.normal.transforms import Symmetriser
from donorpool.varclus.ranks import Ranker, pairwise_spearman

BASES = ("pearson", "spearman", "affinity", "signed-affinity")
FORMS = ("abs-", "squared-")
SIMILARITIES = (
    *BASES,
    *(form + base for base in BASES if base != "affinity" for form in FORMS),
    "missingness",
)
TREATMENTS = ("em", "listwise", "pairwise", "ols-fill", "em-fill", "multiple")
DRAWS = 20
DRAWN_ROWS = 2_000_000  # over all draws from one estimate; more would move only the fourth decimal


@dataclass(frozen=True)
class Measured:
    """A matrix for each similarity asked for, NaN where it is undefined."""

    matrices: list[Floats]
    converged: bool = True


def base_of(similarity: str) -> str:
    check_choice("The similarity", similarity, SIMILARITIES)
    return similarity.removeprefix("abs-").removeprefix("squared-")


def measure(
    values: Floats,
    weights: Floats | None,
    similarities: Sequence[str],
    treatment: str,
    random: np.random.Generator,
    counts: Floats | None = None,
) -> Measured:
    """Several similarities at once, since they can share a fill. `counts` by pair may spare a product."""
    bases, gaps = [base_of(similarity) for similarity in similarities], np.isnan(values)
    estimates: list[Estimate] = []
    if bases == ["missingness"]:
        both = shared_counts(gaps) if weights is None else (gaps.T * weights) @ gaps
        matrices = [both / (np.diag(both)[:, None] + np.diag(both) - both)]
    elif not gaps.any():
        matrices = _complete(values, weights, bases)
    elif treatment == "listwise":
        kept = ~gaps.any(axis=1)
        matrices = _complete(values[kept], None if weights is None else weights[kept], bases)
    elif treatment == "pairwise":
        matrices = [_pairwise(values, weights, base, counts) for base in bases]
    elif treatment == "ols-fill":
        matrices = _complete(ols_fill(values, weights), weights, bases)
    elif treatment == "em-fill":
        filled, estimate = em_fill(values, weights)
        matrices, estimates = _complete(filled, weights, bases), [estimate]
    else:
        modelled = [_modelled(values, weights, base, treatment == "multiple", random) for base in bases]
        matrices, estimates = [matrix for matrix, _ in modelled], [estimate for _, estimate in modelled]
    shaped = [_shaped(matrix, name) for matrix, name in zip(matrices, similarities, strict=True)]
    return Measured(shaped, all(estimate.converged for estimate in estimates))


def _modelled(
    values: Floats, weights: Floats | None, base: str, proper: bool, random: np.random.Generator
) -> tuple[Floats, Estimate]:
    """The similarity to expect of complete data, under a normal model."""
    if base == "spearman":  # modelling the ranks themselves keeps their ties
        seen = ~np.isnan(values)
        ranks = Ranker(values).ranks(seen.T * (1.0 if weights is None else weights)).T
        values, base = np.where(seen, ranks, np.nan), "pearson"
    if not (proper or Symmetriser(values).powers):
        estimate = Incomplete(_scores(values, base), weights).fit(ridge_for(values))
        return _cosines(
            estimate.covariance + (base != "pearson") * np.outer(estimate.mean, estimate.mean)
        ), estimate
    rows = np.lexsort(values.T)  # so that the draws do not depend on the rows' order
    values, weights = values[rows], None if weights is None else weights[rows]
    average = np.zeros((values.shape[1],) * 2)
    count = DRAWS if proper else min(DRAWS, 2 * -(-DRAWN_ROWS // (2 * len(values))))
    for table, estimate in drawn_tables(values, weights, count, deepcopy(random), proper):  # noqa: B007
        average += _complete(table, weights, [base])[0] / count
    return average, estimate


def _scores(values: Floats, base: str) -> Floats:
    """Affinity is the cosine between square roots. A fill below zero counts as zero in the basic form."""
    if base == "affinity":
        return np.sqrt(np.maximum(values, 0))
    return np.sign(values) * np.sqrt(np.abs(values)) if base == "signed-affinity" else values


def _complete(values: Floats, weights: Floats | None, bases: Sequence[str]) -> list[Floats]:
    mass, found = np.ones(len(values)) if weights is None else weights, []
    for base in bases:
        scores = _scores(values, base)
        if base == "spearman":
            scores = Ranker(values).ranks(np.broadcast_to(mass, values.T.shape)).T
        if base in ("pearson", "spearman") and len(scores):
            scores = scores - scores[0]  # which makes a constant exactly zero
            scores -= mass @ scores / mass.sum()
        found.append(_cosines((scores.T if weights is None else scores.T * mass) @ scores))
    return found


def _pairwise(values: Floats, weights: Floats | None, base: str, counts: Floats | None) -> Floats:
    """The numerator and both totals are taken over the rows that the pair shares."""
    if base == "spearman":
        return pairwise_spearman(values, np.ones(len(values)) if weights is None else weights)
    return _cosines(*pairwise_products(_scores(values, base), weights, base == "pearson", counts))


def _cosines(products: Floats, squares: Floats | None = None) -> Floats:
    lengths = np.sqrt(np.diag(products)[:, None] if squares is None else squares)
    lengths = lengths * lengths.T
    return products / np.where(lengths > 0, lengths, np.nan)


def _shaped(matrix: Floats, similarity: str) -> Floats:
    matrix = np.clip((matrix + matrix.T) / 2, -1, 1)
    return (
        np.abs(matrix)
        if similarity.startswith("abs-")
        else matrix**2
        if similarity.startswith("squared-")
        else matrix
    )
