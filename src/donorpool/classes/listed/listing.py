"""What all classes that list their cells have in common: looking cells up, and locating the classes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from donorpool._util.arrays import Ints
from donorpool.classes.cells import CellTable
from donorpool.classes.tally import Tally
from donorpool.classes.training import Training
from donorpool.classes.vectors import rounded_sums
from donorpool.columns.column import Column
from donorpool.columns.meaning import fold_case
from donorpool.columns.spellings import number_labels, plain_numbers
from donorpool.spec.saved_classes import ListRule

NO_CLASS = 0  # Classes are numbered from 1, so this marks a cell that has none.


def values_of(cells: CellTable, names: Sequence[str], chosen: Ints) -> list[list[str | None]]:
    """Returns the values of each chosen cell in the named columns, spelt as saved classes spell them."""
    keys = [cells.columns[name].keys.gather(cells.columns[name].codes[chosen]).to_list() for name in names]
    return [list(values) for values in zip(*keys, strict=True)] if keys else [[] for _ in chosen]


def match_patterns(column: Column, patterns: Sequence[tuple[str, int]]) -> Ints:
    """Returns the class of each level of a column, given pairs of a pattern and its class.

    A pattern is a code such as `650` or a prefix such as `V3*`, in any letter case. A whole code takes
    precedence over a prefix, and a longer prefix over a shorter one.
    """
    keys = padded = fold_case(column.keys)
    texts = fold_case(pl.Series([pattern for pattern, _ in patterns], dtype=pl.String).str.strip_chars())
    if column.form == "number":
        # The key of 250.0 is "250", so its zeros must be restored for the prefix 250.0* to match.
        padded = keys.zip_with(keys.str.contains(".", literal=True), keys + ".") + "0" * 9
        texts = number_labels(texts, plain_numbers(texts))
    by_length: dict[float, dict[str, int]] = {}
    for text, (_, number) in zip(texts, patterns, strict=True):
        length = len(text) - 1 if text.endswith("*") else np.inf
        by_length.setdefault(length, {})[text.removesuffix("*")] = number
    labels = np.zeros(column.size, np.int64)
    for length, numbers in sorted(by_length.items()):
        compared = keys if length == np.inf else padded.str.slice(0, int(length))
        matched = compared.replace_strict(numbers, default=NO_CLASS).to_numpy()
        labels = np.where(matched == NO_CLASS, labels, matched)
    return labels


def look_up(cells: CellTable, rule: ListRule) -> Ints:
    """Returns each cell's class.

    The longest row of the list that matches the cell decides. Failing that a pattern does, and failing that
    the cell goes to the catch-all class, if there is one.
    """
    labels = np.zeros(cells.size, np.int64)
    listed = {tuple(values): number for values, number in rule.cells}
    for length in sorted({len(values) for values in listed}, reverse=True):
        names = rule.columns[:length]
        rows = CellTable.of([cells.columns[name] for name in names], cells.size)
        all_values = values_of(rows, names, np.arange(rows.size))
        matched = np.array([listed.get(tuple(values), NO_CLASS) for values in all_values], np.int64)
        labels = np.where(labels == NO_CLASS, matched[rows.of_record], labels)
    if rule.patterns:
        first = cells.columns[rule.columns[0]]
        labels = np.where(labels == NO_CLASS, match_patterns(first, rule.patterns)[first.codes], labels)
    return np.where(labels == NO_CLASS, rule.otherwise or NO_CLASS, labels)


def centres_of(training: Training, cells: CellTable, labels: Ints, count: int) -> list[list[int] | None]:
    """Returns the mean target vector of each of `count` classes, or None if it has too few respondents.

    These centres serve only to find the nearest classes when a small pool is widened. They are saved, so
    they are rounded to prevent disclosure.
    """
    target = training.vectors
    label = labels[cells.of_record[training.responds]]
    tally = Tally.of(label, target.bins, count + 1, target.vectors, training.times)
    means = rounded_sums(tally.sums, tally.sizes) / np.maximum(tally.sizes, 1)
    centres = np.round(means).T.astype(np.int64).tolist()
    enough = (tally.sizes >= target.fewest_for_effect).tolist()
    return [centres[number] if enough[number] else None for number in range(1, count + 1)]
