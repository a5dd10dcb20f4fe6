"""Coefficients of similarity between columns, under each treatment of their gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from donorpool.arrays import Floats
from donorpool.errors import check_choice
from donorpool.normal.em import Estimate, Incomplete
from donorpool.normal.fills import drawn_tables, em_fill, ols_fill, ridge_for
from donorpool.normal.moments import pairwise_products, shared_counts
from donorpool.normal.transforms import FEW_VALUES, Symmetriser
from donorpool.variables.ranks import Ranker, pairwise_spearman

BASES = ("pearson", "spearman", "affinity", "signed-affinity")
FORMS = ("abs-", "squared-")
SIMILARITIES = (
    *BASES,
    *(form + base for base in BASES if base != "affinity" for form in FORMS),
    "missingness",
)
TREATMENTS = ("em", "listwise", "pairwise", "ols-fill", "em-fill", "multiple")
DRAWS = 20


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
    elif treatment == "multiple" or "spearman" in bases or Symmetriser(values).powers:
        # Ranks and skewed columns have no closed form, so their expectation is taken by simulation.
        found, steps = np.zeros((len(bases), values.shape[1], values.shape[1])), _scale_steps(values)
        for table, estimate in drawn_tables(values, weights, DRAWS, random, proper=treatment == "multiple"):
            for index, levels in steps.items() if "spearman" in bases else ():
                table[:, index] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, table[:, index])]
            found += np.array(_complete(table, weights, bases)) / DRAWS
            estimates = [estimate]
        matrices = list(found)
    else:
        estimates = [Incomplete(_scores(values, base), weights).fit(ridge_for(values)) for base in bases]
        moments = (
            e.covariance + (b != "pearson") * np.outer(e.mean, e.mean)
            for e, b in zip(estimates, bases, strict=True)
        )
        matrices = [_cosines(matrix) for matrix in moments]
    shaped = [_shaped(matrix, name) for matrix, name in zip(matrices, similarities, strict=True)]
    return Measured(shaped, all(estimate.converged for estimate in estimates))


def _scale_steps(values: Floats) -> dict[int, Floats]:
    """The few values of each rating scale, to which a draw must keep if it is to tie as answers do."""
    distinct = (np.unique(column[~np.isnan(column)]) for column in values.T)
    return {index: levels for index, levels in enumerate(distinct) if len(levels) <= FEW_VALUES}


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
    return np.asarray(products / np.where(lengths > 0, lengths, np.nan))


def _shaped(matrix: Floats, similarity: str) -> Floats:
    matrix = np.clip((matrix + matrix.T) / 2, -1, 1)
    return (
        np.abs(matrix)
        if similarity.startswith("abs-")
        else matrix**2
        if similarity.startswith("squared-")
        else matrix
    )
