"""The plain cross-classification, in which each combination of `by` values is an imputation class."""

import numpy as np

from donorpool.classes.cells import CellTable
from donorpool.classes.listed.listing import NO_CLASS, centres_of, values_of
from donorpool.classes.training import DraftClasses, Training
from donorpool.spec.methods import Cells
from donorpool.spec.saved_classes import Auxiliary, ListRule, Pooling


def draft_plain(
    training: Training, cells: CellTable, auxiliaries: list[Auxiliary], method: Cells
) -> DraftClasses:
    """Makes a class of each combination of `by` values that has a respondent."""
    by = list(training.plan.by)
    rows = CellTable.of([cells.columns[name] for name in by], cells.size)
    occupied = np.bincount(rows.of_record[cells.of_record[training.responds]], minlength=rows.size) > 0
    all_values = values_of(rows, by, np.flatnonzero(occupied))
    rule = ListRule(by, [(values, number) for number, values in enumerate(all_values, 1)])
    labels = np.where(occupied, np.cumsum(occupied), NO_CLASS)[rows.of_record]
    pooling = Pooling(min_donors=int(method.min_donors), own_pool_donors=int(method.min_donors))
    return DraftClasses(
        cells, auxiliaries, rule, centres_of(training, cells, labels, len(all_values)), pooling
    )
