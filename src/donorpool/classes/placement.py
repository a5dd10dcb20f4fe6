"""Assigning the cells of a file to imputation classes, whether those are newly built or saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, index_type
from donorpool.classes.cells import CellTable, form_cells
from donorpool.classes.learned.scoring import Scorer
from donorpool.clustering.kmeans import nearest
from donorpool.columns.column import Column
from donorpool.spec.saved_classes import Auxiliary, Definition, ListRule, ScoreRule
lazy from donorpool.classes.listed.listing import look_up

_BLOCK = 2**18  # At most this many cells are scored at once, to bound the memory.


@dataclass(frozen=True)
class Placement:
    """The imputation class of each cell of one file.

    Attributes:
        cells: The file's cells.
        labels: Each cell's class, counted from 1, or 0 if it has none.
        uninformative: For each column, the cells in which its value is unknown or is new to the classes.
        centres: A row of coordinates for each class number from 0, with NaN if the class has no centre.
        scorer: The additive model of learned classes, or None if the classes list their cells.
    """

    cells: CellTable
    labels: Ints
    uninformative: dict[str, Bools]
    centres: Floats
    scorer: Scorer | None

    def partial_scores(self, cells: Ints, names: Sequence[str]) -> Floats:
        """Returns some cells' scores from the named columns alone. Listed classes give rows of length 0."""
        if self.scorer is None:
            return np.zeros((len(cells), 0))
        return self.scorer.scores({name: self.cells.columns[name].codes[cells] for name in names}, len(cells))


def place(
    cells: CellTable,
    auxiliaries: list[Auxiliary],
    rule: ScoreRule | ListRule,
    centres: Sequence[list[int] | None],
) -> Placement:
    """Assigns each cell to a class, by looking it up in a list or by the centre nearest to its score."""
    components = max(len(centre or ()) for centre in centres)
    positions = np.array([[np.nan] * components if c is None else c for c in (None, *centres)], np.float64)
    labels = np.zeros(cells.size, index_type(len(positions)))
    if isinstance(rule, ListRule):
        labels[:] = look_up(cells, rule)
        uninformative = {a.name: ~cells.columns[a.name].known for a in auxiliaries if not a.unknown_is_level}
        return Placement(cells, labels, uninformative, positions, None)
    scorer = Scorer(rule, auxiliaries, cells.columns, components)
    for start in range(0, cells.size, _BLOCK):
        block = slice(start, start + _BLOCK)
        codes = {name: column.codes[block] for name, column in cells.columns.items()}
        labels[block] = nearest(scorer.scores(codes, len(labels[block])), positions[1:]) + 1
    uninformative = {name: ~known[cells.columns[name].codes] for name, known in scorer.recognised.items()}
    return Placement(cells, labels, uninformative, positions, scorer)


def cells_for(saved: Definition, columns: Mapping[str, Column], records: int) -> CellTable:
    """Cross-classifies the records of a file as saved classes require."""
    indices = saved.rule.indices if isinstance(saved.rule, ScoreRule) else []
    return form_cells(saved.auxiliaries, columns, records, indices)


def place_in_saved(saved: Definition, cells: CellTable) -> Placement:
    """Assigns the cells of a file to saved classes."""
    return place(cells, saved.auxiliaries, saved.rule, [profile.centre for profile in saved.classes])
