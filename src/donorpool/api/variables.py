"""Clustering variables when data are missing."""

from collections import Counter
from dataclasses import replace

import numpy as np

from donorpool._util.arrays import Floats
from donorpool._util.names import Names
from donorpool._util.progress import announce
from donorpool.api.tree import Tree
from donorpool.dataset.items import Items, read_items
from donorpool.errors import DataError, check_choice, check_count, counted, listed, quoted
from donorpool.io.opening import Data
from donorpool.io.reading import Missing, Reading
from donorpool.varclus.hierarchy import LINKAGES, Hierarchy
from donorpool.varclus.normal.moments import shared_counts
from donorpool.varclus.normal.transforms import Symmetriser
from donorpool.varclus.similarity import TREATMENTS, Measured, base_of, measure

MOST_EM_WORK = 3e10  # the sum over rows of their gaps cubed: about ten seconds an iteration


def cluster_variables(
    data: Data,
    columns: Names = None,
    *,
    similarity: str = "pearson",
    linkage: str = "average",
    missing: str | None = None,
    weight: str | None = None,
    bootstrap: int = 0,
    seed: int = 0,
    codes: Missing = None,
    reading: Reading | None = None,
) -> Tree:
    """The tree of variables that complete data would probably have given.

    Args:
        data: A Polars, pandas or Arrow table, a NumPy matrix, or a file's path.
        columns: The variables. By default every column of numbers that is not an id; `notes` names the rest.
        similarity: "pearson", "spearman", "affinity" or "signed-affinity"; all but "affinity" also after
            "abs-" or "squared-", for reverse-keyed items. "missingness" clusters the patterns of gaps.
        linkage: "average", "single" or "complete".
        missing: "em", "listwise", "pairwise", "ols-fill", "em-fill" or "multiple". By default "em", or
            "pairwise" if rows have hundreds of gaps; `treatment` says which.
        weight: A column of row weights.
        bootstrap: The number of resamples from which to measure each branch's support.
        seed: For the bootstrap, and for treatments that draw.
        codes: Codes that stand for a gap, by column; under "*", for every column.

    >>> import polars as pl
    >>> items = pl.DataFrame({"a": [1, 2, 3, 4, 5], "b": [2, 4, None, 8, 9], "c": [5, 1, 4, 2, 3]})
    >>> cluster_variables(items).cut(2)
    {'a': 1, 'b': 1, 'c': 2}
    """
    base = base_of(similarity)
    check_choice("The linkage", linkage, LINKAGES)
    check_choice("The treatment of gaps", missing or "em", TREATMENTS)
    check_count("bootstrap", bootstrap, least=0)
    check_count("The seed", seed, least=0)
    announce("Reading")
    items = read_items(data, columns, weight, codes, reading, gaps_only=base == "missingness")
    items = _with_gaps(items) if base == "missingness" else items
    if len(items.names) < 2:
        fact = f"Only {listed(items.names) or 'nothing'} can be clustered. Name at least two columns."
        raise DataError(" ".join([fact, *items.notes]))
    values, weights = items.counted()
    gaps = np.isnan(values)
    counts = shared_counts(gaps) if base == "missingness" else items.checked_counts()
    if base == "affinity":
        _check_not_negative(items)
    too_large = missing is None and (gaps.sum(axis=1) ** 3.0).sum() > MOST_EM_WORK
    treatment = missing or ("pairwise" if too_large else "em")
    if treatment == "listwise":
        counts = np.full_like(counts, (~gaps.any(axis=1)).sum())

    announce(f"Measuring similarities, gaps: {treatment}")
    measured = _measure(
        items.names, values, weights, similarity, treatment, np.random.default_rng(seed), counts
    )
    (matrix,) = measured.matrices
    _check_defined(items, matrix, counts, treatment)
    np.fill_diagonal(matrix, 1.0)
    hierarchy = Hierarchy.of(items.names, matrix, linkage)

    def regrown(
        rows: Floats, mass: Floats | None, how: str, random: np.random.Generator
    ) -> set[frozenset[int]] | None:
        if base != "missingness" and np.isnan(rows).all(axis=0).any():
            return None
        (found,) = _measure(items.names, rows, mass, similarity, how, random).matrices
        return None if np.isnan(found).any() else set(Hierarchy.of(items.names, found, linkage).branches)

    support, usable = Counter[frozenset[int]](), 0
    for number in range(bootstrap):
        if number % max(bootstrap // 10, 1) == 0:
            announce(f"Resample {number + 1} of {bootstrap}")
        random = np.random.default_rng([seed, number])
        rows = random.integers(len(values), size=len(values))
        branches = regrown(values[rows], None if weights is None else weights[rows], treatment, random)
        support.update(branches or ())
        usable += branches is not None

    def remarks() -> list[str]:
        notes = list(items.notes)
        if too_large:
            notes.append(
                "Pairwise deletion was used, as EM is slow with so many gaps to a row. --missing em insists."
            )
        if treatment == "listwise" and counts.max() < len(values) / 2:
            notes.append(
                f"Only {counted(int(counts.max()), 'row is', 'rows are')} complete. The default uses all."
            )
        if not measured.converged:
            notes.append(
                "EM did not converge, so the similarities are approximate. Compare with --missing pairwise."
            )
        if usable < bootstrap:
            notes.append(
                f"{counted(bootstrap - usable, 'resample')} gave no tree, and count against every branch."
            )
        if treatment == "em" and base != "missingness" and gaps.any():
            if base != "spearman" and (
                skewed := [items.names[index] for index in Symmetriser(values).powers]
            ):
                notes.append(f"Skewed, so modelled on a symmetric scale: {listed(skewed)}.")
            other = regrown(values, weights, "pairwise", np.random.default_rng(seed))
            if other is not None and (lost := len(set(hierarchy.branches) - other)):
                notes.append(f"Pairwise deletion disagrees on {lost} of the {len(items.names) - 2} branches.")
        if base in ("pearson", "spearman") and base == similarity and matrix.min() < -0.3:
            notes.append(
                f"Some variables are opposed. If they are reverse-keyed, use the similarity abs-{base}."
            )
        return notes

    return Tree(
        hierarchy=hierarchy,
        similarity=matrix,
        counts=counts.astype(np.int64),
        coefficient=similarity,
        linkage=linkage,
        treatment="clustered" if base == "missingness" else treatment,
        rows=len(values),
        support=[support[branch] / bootstrap for branch in hierarchy.branches] if bootstrap else None,
        sources=items.paths,
        remarks=remarks,
    )


def _measure(
    names: tuple[str, ...],
    values: Floats,
    weights: Floats | None,
    similarity: str,
    treatment: str,
    random: np.random.Generator,
    counts: Floats | None = None,
) -> Measured:
    """A treatment that may draw sees the columns in order of name, so that their own order has no effect."""
    if treatment not in ("em", "multiple"):
        return measure(values, weights, [similarity], treatment, random, counts)
    order = np.argsort(names)
    found, back = measure(values[:, order], weights, [similarity], treatment, random), np.argsort(order)
    return replace(found, matrices=[found.matrices[0][np.ix_(back, back)]])


def _with_gaps(items: Items) -> Items:
    holed = np.isnan(items.counted()[0]).sum(axis=0) > 0
    complete = {name: "complete" for name, has in zip(items.names, holed, strict=True) if not has}
    names = tuple(name for name in items.names if name not in complete)
    return replace(items, names=names, values=items.values[:, holed], left_out=items.left_out | complete)


def _check_not_negative(items: Items) -> None:
    if (negative := items.values < 0).any():
        row, column = np.argwhere(negative)[0]
        raise DataError(
            f"In {items.records.place(int(row))}, {quoted(items.names[column])} is "
            f"{items.values[row, column]:g}, and affinity needs values of zero or more. Use the similarity "
            "signed-affinity, or declare the code as a gap."
        )


def _check_defined(items: Items, matrix: Floats, counts: Floats, treatment: str) -> None:
    undefined = np.argwhere(
        np.triu(np.isnan(matrix) | ((counts < 3) & (treatment in ("listwise", "pairwise"))), 1)
    )
    if len(undefined):
        first, second = (quoted(items.names[index]) for index in undefined[0])
        rows = counted(int(counts[*undefined[0]]), "row")
        raise DataError(
            f"Under {treatment}, {first} and {second} keep {rows}, too few or too alike to compare. "
            "Try another treatment, or leave one out."
        )
