"""Classes that are a list of cells: looking cells up, and what the methods that make a list share."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from donorpool._util.arrays import Ints
from donorpool.classes.cells import CellTable
from donorpool.classes.learned.backfit import GRAIN, THIN_GRAIN
from donorpool.classes.tally import Tally
from donorpool.classes.training import Training
from donorpool.columns.column import Column
from donorpool.columns.meaning import folded
from donorpool.columns.spellings import number_labels, plain_numbers
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Listed

NO_CLASS = 0


def values_of(cells: CellTable, names: Sequence[str], chosen: Ints) -> list[list[str | None]]:
    """Some cells' values in some columns, as a list keys them."""
    keys = [cells.columns[name].keys.gather(cells.columns[name].codes[chosen]).to_list() for name in names]
    return [list(values) for values in zip(*keys, strict=True)] if keys else [[] for _ in chosen]


def matching(column: Column, patterns: Sequence[tuple[str, int]]) -> Ints:
    """Each level's class under patterns such as `650` and `V3*`, in any letter case. The longest wins."""
    found, keys = np.zeros(column.size, np.int64), folded(column.keys)
    texts = folded(pl.Series([pattern for pattern, _ in patterns], dtype=pl.String).str.strip_chars())
    if column.form == "number":  # whose keys have lost their trailing zeros: 250.0 is 250
        padded = (
            keys + pl.Series([".", ""]).gather(keys.str.contains(".", literal=True).cast(pl.Int8))
        ) + "0" * 9
        texts = number_labels(texts, plain_numbers(texts))
    by_length: dict[float, dict[str, int]] = {}
    for text, (_, number) in zip(texts, patterns, strict=True):
        by_length.setdefault(len(text) - 1 if text.endswith("*") else np.inf, {})[text.removesuffix("*")] = (
            number
        )
    for length, numbers in sorted(by_length.items()):
        heads = (
            keys
            if length == np.inf
            else (padded if column.form == "number" else keys).str.slice(0, int(length))
        )
        matched = heads.replace_strict(numbers, default=NO_CLASS).to_numpy()
        found = np.where(matched != NO_CLASS, matched, found)
    return found


def look_up(cells: CellTable, rule: Listed) -> Ints:
    """Each cell's class: by its own row, by a row for its leading columns, by a pattern, or the catch-all."""
    labels = np.zeros(cells.size, np.int64)
    listed = {tuple(values): number for values, number in rule.cells}
    for length in sorted({len(values) for values in listed}, reverse=True):
        names = rule.columns[:length]
        rows = CellTable.of([cells.columns[name] for name in names], cells.size)
        found = [
            listed.get(tuple(values), NO_CLASS) for values in values_of(rows, names, np.arange(rows.size))
        ]
        labels = np.where(labels == NO_CLASS, np.array(found, np.int64)[rows.of_record], labels)
    if rule.patterns:
        first = cells.columns[rule.columns[0]]
        labels = np.where(labels == NO_CLASS, matching(first, rule.patterns)[first.codes], labels)
    return np.where(labels == NO_CLASS, rule.otherwise or NO_CLASS, labels)


def centres_of(training: Training, cells: CellTable, labels: Ints, count: int) -> list[list[int] | None]:
    """Where classes stand, only so that a thin pool can find its neighbours; as coarse as an effect."""
    vectors = training.vectors
    label = labels[cells.of_record[training.responds]]
    tally = Tally.of(label, vectors.bins, count + 1, vectors.vectors, training.times)
    grain = np.where(tally.sizes < FEWEST_TO_SHOW, THIN_GRAIN, GRAIN)
    centres = np.round(np.round(tally.sums / grain) * grain / np.maximum(tally.sizes, 1)).T.astype(np.int64)
    shown = (tally.sizes >= vectors.fewest_for_effect).tolist()
    return [centre if show else None for centre, show in zip(centres.tolist(), shown, strict=True)][1:]
