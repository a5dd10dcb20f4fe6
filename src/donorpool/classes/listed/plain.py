"""The plain cross-classification as classes."""

import numpy as np

from donorpool.classes.cells import CellTable
from donorpool.classes.listed.listing import centres_of, values_of
from donorpool.classes.training import Draft, Training
from donorpool.spec.methods import Cells
from donorpool.spec.saved_classes import Auxiliary, Listed, Pooling


def draft_plain(training: Training, cells: CellTable, auxiliaries: list[Auxiliary], method: Cells) -> Draft:
    names = list(training.roles.by)
    rows = CellTable.of([cells.columns[name] for name in names], cells.size)
    seen = np.bincount(rows.of_record[cells.of_record[training.responds]], minlength=rows.size) > 0
    listing = [
        (values, number) for number, values in enumerate(values_of(rows, names, np.flatnonzero(seen)), 1)
    ]
    least = int(method.min_donors)
    return Draft(
        cells=cells,
        auxiliaries=auxiliaries,
        rule=Listed(columns=names, cells=listing),
        centres=centres_of(training, cells, np.where(seen, np.cumsum(seen), 0)[rows.of_record], len(listing)),
        pooling=Pooling(min_donors=least, own_pool_donors=least),
    )
