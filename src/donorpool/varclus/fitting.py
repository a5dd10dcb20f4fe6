"""Building the tree of a table's variables, with bootstrap support and notes on how far to trust it."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.random import Generator

from donorpool._util.arrays import Floats
from donorpool._util.progress import announce
from donorpool.dataset.items import Items
from donorpool.errors import DataError, counted, listed, quoted
from donorpool.notes import Note
from donorpool.varclus.coverage import checked_pair_counts
from donorpool.varclus.hierarchy import Hierarchy
from donorpool.varclus.normal.moments import pair_counts
from donorpool.varclus.normal.transforms import BoxCox
from donorpool.varclus.similarity import DELETIONS, base_of, measure_similarities
from donorpool.varclus.tree import FittedTree

# The default treatment changes from EM to pairwise deletion when the cubes of the rows' numbers of gaps add
# up to more than this, because one iteration of EM would then take about ten seconds.
MOST_EM_WORK = 3e10
# A correlation below this suggests that some items are reverse-keyed.
OPPOSED = -0.3


@dataclass(frozen=True)
class _TreeMethod:
    """The choices that turn the values of some named variables into a tree."""

    names: tuple[str, ...]
    similarity: str
    linkage: str
    treatment: str

    def measure(
        self, values: Floats, weights: Floats | None, random: Generator, counts: Floats | None = None
    ) -> tuple[Floats, bool]:
        """The matrix of similarities, and whether EM converged if it was used."""
        if self.treatment not in ("em", "multiple"):
            result = measure_similarities(values, weights, [self.similarity], self.treatment, random, counts)
            return result.matrices[0], result.converged
        # These treatments may draw at random. Sorting the columns by name makes their order irrelevant.
        order = np.argsort(self.names)
        result = measure_similarities(values[:, order], weights, [self.similarity], self.treatment, random)
        inverse = np.argsort(order)
        return result.matrices[0][np.ix_(inverse, inverse)], result.converged

    def branches(self, values: Floats, weights: Floats | None, random: Generator) -> list[frozenset[int]]:
        """The branches of the tree of these values, or none if a similarity is undefined."""
        if self.similarity != "missingness" and np.isnan(values).all(axis=0).any():
            return []
        matrix, _ = self.measure(values, weights, random)
        if np.isnan(matrix).any():
            return []
        return Hierarchy.from_similarity(self.names, matrix, self.linkage).branches


def fit_tree(
    items: Items, similarity: str, linkage: str, missing: str | None, bootstrap: int, seed: int
) -> FittedTree:
    """Cluster the variables. The arguments are those of `cluster_variables`, already checked."""
    of_gaps = similarity == "missingness"
    if of_gaps:
        items = _incomplete_only(items)
    if len(items.names) < 2:
        fact = f"Only {listed(items.names) or 'nothing'} can be clustered. Name at least two columns."
        raise DataError(" ".join([fact, *items.notes]))
    values, weights = items.rows_with_weight()
    gaps = np.isnan(values)
    counts = pair_counts(gaps) if of_gaps else checked_pair_counts(items)
    if similarity == "affinity":
        _check_not_negative(items)

    warnings = []
    treatment = missing or "em"
    if missing is None and (gaps.sum(axis=1) ** 3.0).sum() > MOST_EM_WORK:
        treatment = "pairwise"
        warnings.append(
            "Pairwise deletion was used, as EM is slow with so many gaps to a row. --missing em insists."
        )
    if treatment == "listwise":
        complete_rows = int((~gaps.any(axis=1)).sum())
        counts = np.full_like(counts, complete_rows)
        if complete_rows < len(values) / 2:
            rows_are = counted(complete_rows, "row is", "rows are")
            warnings.append(f"Only {rows_are} complete. The default uses all.")

    announce(f"Measuring similarities, gaps: {treatment}")
    method = _TreeMethod(items.names, similarity, linkage, treatment)
    matrix, converged = method.measure(values, weights, np.random.default_rng(seed), counts)
    if not converged:
        warnings.append(
            "EM did not converge, so the similarities are approximate. Compare with --missing pairwise."
        )
    _check_defined(method, matrix, counts)
    np.fill_diagonal(matrix, 1.0)
    hierarchy = Hierarchy.from_similarity(items.names, matrix, linkage)

    occurrences, failures = _bootstrap(method, values, weights, bootstrap, seed)
    if failures:
        warnings.append(f"{counted(failures, 'resample')} gave no tree, and count against every branch.")
    return FittedTree(
        hierarchy=hierarchy,
        similarity=matrix,
        counts=counts.astype(np.int64),
        coefficient=similarity,
        linkage=linkage,
        treatment="clustered" if of_gaps else treatment,
        rows=len(values),
        support=[occurrences[branch] / bootstrap for branch in hierarchy.branches] if bootstrap else None,
        sources=items.paths,
        _compute_notes=partial(_notes, items, method, hierarchy, matrix, warnings),
    )


def _bootstrap(
    method: _TreeMethod, values: Floats, weights: Floats | None, resamples: int, seed: int
) -> tuple[Counter[frozenset[int]], int]:
    """How many resamples of the rows have each branch in their tree, and how many give no tree at all."""
    occurrences = Counter[frozenset[int]]()
    failures = 0
    for number in range(resamples):
        if number % max(resamples // 10, 1) == 0:
            announce(f"Resample {number + 1} of {resamples}")
        random = np.random.default_rng([seed, number])
        rows = random.integers(len(values), size=len(values))
        if branches := method.branches(values[rows], None if weights is None else weights[rows], random):
            occurrences.update(branches)
        else:
            failures += 1
    return occurrences, failures


def _notes(
    items: Items, method: _TreeMethod, tree: Hierarchy, matrix: Floats, warnings: list[str]
) -> list[Note]:
    """A tree's notes: those on its input, the warnings from fitting it, and the results of further checks."""
    texts = list(warnings)
    base = base_of(method.similarity)
    values, weights = items.rows_with_weight()
    if method.treatment == "em" and base != "missingness" and np.isnan(values).any():
        if base != "spearman" and (skewed := tree.names_of(list(BoxCox(values).powers))):
            texts.append(f"Skewed, so modelled on a symmetric scale: {listed(skewed)}.")
        # Pairwise deletion draws nothing, so the generator's seed has no effect.
        pairwise = replace(method, treatment="pairwise").branches(values, weights, np.random.default_rng(0))
        if pairwise and (lost := len(set(tree.branches) - set(pairwise))):
            texts.append(f"Pairwise deletion disagrees on {lost} of the {len(tree.names) - 2} branches.")
    if method.similarity in ("pearson", "spearman") and matrix.min() < OPPOSED:
        texts.append(f"Some variables are opposed. If they are reverse-keyed, use the similarity abs-{base}.")
    return [*items.notes, *map(Note.safe, texts)]


def _incomplete_only(items: Items) -> Items:
    """The variables that have gaps, with the others recorded as left out."""
    values, _ = items.rows_with_weight()
    has_gaps = np.isnan(values).any(axis=0)
    left_out = items.left_out | dict.fromkeys(compress(items.names, ~has_gaps), "complete")
    names = tuple(compress(items.names, has_gaps))
    return replace(items, names=names, values=items.values[:, has_gaps], left_out=left_out)


def _check_not_negative(items: Items) -> None:
    if (negative := items.values < 0).any():
        row, column = np.argwhere(negative)[0]
        raise DataError(
            f"In {items.records.place(int(row))}, {quoted(items.names[column])} is "
            f"{items.values[row, column]:g}, and affinity needs values of zero or more. Use the similarity "
            "signed-affinity, or declare the code as a gap."
        )


def _check_defined(method: _TreeMethod, matrix: Floats, counts: Floats) -> None:
    """Refuse a similarity that is undefined, or that deletion has left with under three rows."""
    undefined = np.isnan(matrix)
    if method.treatment in DELETIONS:
        undefined |= counts < 3
    if len(pairs := np.argwhere(np.triu(undefined, 1))):
        first, second = (quoted(method.names[index]) for index in pairs[0])
        raise DataError(
            f"Under {method.treatment}, {first} and {second} keep {counted(int(counts[*pairs[0]]), 'row')}, "
            "too few or too alike to compare. Try another treatment, or leave one out."
        )
