"""Placing a file's cells in classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, index_type
from donorpool.classes.cells import CellTable
from donorpool.classes.learned.scoring import Scorer
from donorpool.classes.listed.listing import look_up
from donorpool.clustering.kmeans import nearest
from donorpool.spec.saved_classes import Auxiliary, Definition, Listed, Scored

_BLOCK = 2**18  # cells scored at once


@dataclass(frozen=True)
class Placement:
    """Each cell's class, from 1, and for each column the cells whose value says nothing.

    `centres` has a row for each class number, NaN where a class has no position.
    """

    cells: CellTable
    labels: Ints
    blind: dict[str, Bools]
    centres: Floats
    scorer: Scorer | None

    def partial_scores(self, cells: Ints, names: Sequence[str]) -> Floats:
        """Where some cells stand by some of their columns alone; nowhere, if the classes are a list."""
        if self.scorer is None:
            return np.zeros((len(cells), 0))
        return self.scorer.scores({name: self.cells.columns[name].codes[cells] for name in names}, len(cells))


def place(
    cells: CellTable, auxiliaries: list[Auxiliary], rule: Scored | Listed, centres: Sequence[list[int] | None]
) -> Placement:
    width = max(len(centre or ()) for centre in centres)
    positions = np.array([[np.nan] * width if c is None else c for c in (None, *centres)], np.float64)
    labels = np.zeros(cells.size, index_type(len(positions)))
    if isinstance(rule, Listed):
        labels[:] = look_up(cells, rule)
        blind = {a.name: ~cells.columns[a.name].known for a in auxiliaries if not a.unknown_is_level}
        return Placement(cells, labels, blind, positions, None)
    scorer = Scorer(rule, auxiliaries, cells.columns, width)
    for start in range(0, cells.size, _BLOCK):
        block = slice(start, start + _BLOCK)
        codes = {name: column.codes[block] for name, column in cells.columns.items()}
        labels[block] = nearest(scorer.scores(codes, len(labels[block])), positions[1:]) + 1
    blind = {name: ~known[cells.columns[name].codes] for name, known in scorer.recognised.items()}
    return Placement(cells, labels, blind, positions, scorer)


def replayed(saved: Definition, cells: CellTable) -> Placement:
    return place(cells, saved.auxiliaries, saved.rule, [profile.centre for profile in saved.classes])
