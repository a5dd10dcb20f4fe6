"""Coefficients of similarity between the columns of a matrix, under each treatment of its gaps."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from math import ceil

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.errors import check_choice
from donorpool.varclus.normal.em import IncompleteTable
from donorpool.varclus.normal.fills import default_ridge, draw_imputations, em_fill, ols_fill
from donorpool.varclus.normal.moments import pair_counts, pairwise_products, row_weights
from donorpool.varclus.normal.transforms import BoxCox
from donorpool.varclus.ranks import Ranker, pairwise_spearman

BASES = ("pearson", "spearman", "affinity", "signed-affinity")
# These coefficients ignore the sign. Plain affinity has no such forms, because it is never negative.
UNSIGNED = tuple(prefix + base for base in BASES if base != "affinity" for prefix in ("abs-", "squared-"))
SIMILARITIES = (*BASES, *UNSIGNED, "missingness")
TREATMENTS = ("em", "listwise", "pairwise", "ols-fill", "em-fill", "multiple")
# These treatments discard reported values, so a similarity can rest on very few rows.
DELETIONS = ("listwise", "pairwise")
# A similarity that needs simulation is averaged over at most this many imputed tables.
IMPUTATIONS = 20
# Tables drawn from one estimate stop at about this many rows in all. More would move only the fourth decimal.
MOST_DRAWN_ROWS = 2_000_000


@dataclass(frozen=True)
class Similarities:
    """A matrix for each coefficient requested, with NaN where it is undefined, and whether EM converged."""

    matrices: list[Floats]
    converged: bool


def base_of(similarity: str) -> str:
    """Check the name of a coefficient, and return it without any prefix "abs-" or "squared-"."""
    check_choice("The similarity", similarity, SIMILARITIES)
    return similarity.removeprefix("abs-").removeprefix("squared-")


def measure_similarities(
    values: Floats,
    weights: Floats | None,
    similarities: Sequence[str],
    treatment: str,
    random: np.random.Generator,
    counts: Floats | None = None,
) -> Similarities:
    """Measure several coefficients under one treatment of gaps, so that any filling is done only once.

    `counts`, the number of rows that report each pair, is optional and only speeds up pairwise deletion.
    """
    bases = [base_of(similarity) for similarity in similarities]
    gaps = np.isnan(values)
    converged = True
    if bases == ["missingness"]:
        # This is the Jaccard index: of the rows that lack either variable, the share that lack both.
        both = pair_counts(gaps) if weights is None else (gaps.T * weights) @ gaps
        matrices = [both / (np.diag(both)[:, None] + np.diag(both) - both)]
    elif not gaps.any():
        matrices = _without_gaps(values, weights, bases)
    elif treatment == "listwise":
        complete = ~gaps.any(axis=1)
        matrices = _without_gaps(values[complete], None if weights is None else weights[complete], bases)
    elif treatment == "pairwise":
        matrices = [_pairwise(values, weights, base, counts) for base in bases]
    elif treatment == "ols-fill":
        matrices = _without_gaps(ols_fill(values, weights), weights, bases)
    elif treatment == "em-fill":
        filled, estimate = em_fill(values, weights)
        matrices = _without_gaps(filled, weights, bases)
        converged = estimate.converged
    else:
        fits = [_expected(values, weights, base, random, proper=treatment == "multiple") for base in bases]
        matrices = [matrix for matrix, _ in fits]
        converged = all(fit_converged for _, fit_converged in fits)
    return Similarities(list(map(_apply_prefix, matrices, similarities, strict=True)), converged)


def _expected(
    values: Floats, weights: Floats | None, base: str, random: np.random.Generator, *, proper: bool
) -> tuple[Floats, bool]:
    """The similarities to expect of the complete data under a normal model, and whether EM converged.

    They follow directly from EM's moments, unless a column needs a Box-Cox scale or `proper` multiple
    imputation is requested. They are then averaged over imputed tables.
    """
    if base == "spearman":
        # The model is fitted to the ranks themselves, because drawing values would break their ties.
        observed = ~np.isnan(values)
        ranks = Ranker(values).ranks(observed.T * (1.0 if weights is None else weights)).T
        return _expected(np.where(observed, ranks, np.nan), weights, "pearson", random, proper=proper)
    if not proper and not BoxCox(values).powers:
        estimate = IncompleteTable(_scores(values, base), weights).fit(default_ridge(values))
        moments = estimate.covariance
        if base != "pearson":
            moments = moments + np.outer(estimate.mean, estimate.mean)
        return _cosines(moments), estimate.converged
    # The rows are sorted so that the draws do not depend on the order in which they came.
    order = np.lexsort(values.T)
    weights = None if weights is None else weights[order]
    count = IMPUTATIONS if proper else min(IMPUTATIONS, 2 * ceil(MOST_DRAWN_ROWS / (2 * len(values))))
    average = np.zeros((values.shape[1],) * 2)
    # The generator is copied so that a coefficient's draws do not depend on which others were requested.
    for table, estimate in draw_imputations(values[order], weights, count, deepcopy(random), proper=proper):
        average += _without_gaps(table, weights, [base])[0] / count
        converged = estimate.converged
    return average, converged


def _scores(values: Floats, base: str) -> Floats:
    """The square roots whose cosine is an affinity, or the values themselves for a correlation.

    Plain affinity counts a negative value, which only a fill can be, as zero.
    """
    if base == "affinity":
        return np.sqrt(np.maximum(values, 0))
    return np.sign(values) * np.sqrt(np.abs(values)) if base == "signed-affinity" else values


def _without_gaps(values: Floats, weights: Floats | None, bases: Sequence[str]) -> list[Floats]:
    """The matrix of each base coefficient, for values that have no gaps."""
    weight = row_weights(values, weights)
    matrices = []
    for base in bases:
        scores = _scores(values, base)
        if base == "spearman":
            scores = Ranker(values).ranks(np.broadcast_to(weight, values.T.shape)).T
        if base in ("pearson", "spearman") and len(scores):
            # Subtracting the first row before the mean makes a constant column exactly zero.
            scores = scores - scores[0]
            scores -= weight @ scores / weight.sum()
        matrices.append(_cosines((scores.T if weights is None else scores.T * weight) @ scores))
    return matrices


def _pairwise(values: Floats, weights: Floats | None, base: str, counts: Floats | None) -> Floats:
    """The similarities under pairwise deletion, with every sum taken over the rows that a pair shares."""
    if base == "spearman":
        return pairwise_spearman(values, row_weights(values, weights))
    return _cosines(*pairwise_products(_scores(values, base), weights, counts, centre=base == "pearson"))


def _cosines(products: Floats, squares: Floats | None = None) -> Floats:
    """Divide sums of products by the roots of the sums of squares, which by default are their diagonal."""
    norms = np.sqrt(np.diag(products)[:, None] if squares is None else squares)
    divisors = norms * norms.T
    return products / np.where(divisors > 0, divisors, np.nan)


def _apply_prefix(matrix: Floats, similarity: str) -> Floats:
    """Take absolute values or squares if the coefficient's name says so, after removing rounding errors."""
    matrix = np.clip((matrix + matrix.T) / 2, -1, 1)
    if similarity.startswith("abs-"):
        return np.abs(matrix)
    return matrix**2 if similarity.startswith("squared-") else matrix
