"""The plain cross-classification as classes."""

import numpy as np

from donorpool.classes.backfit import GRAIN, THIN_GRAIN
from donorpool.classes.cells import CellTable
from donorpool.classes.methods import Cells
from donorpool.classes.saved import FEWEST_TO_SHOW, Auxiliary, Listed, Pooling
from donorpool.classes.tally import Tally
from donorpool.classes.training import Draft, Training


def draft_plain(training: Training, cells: CellTable, auxiliaries: list[Auxiliary], method: Cells) -> Draft:
    names = [name for name in training.roles.by if name not in training.roles.within]
    rows = CellTable.of([cells.columns[name] for name in names], cells.size)
    row = rows.of_record[cells.of_record[training.responds]]
    vectors = training.vectors
    tally = Tally.of(row, vectors.bin_of_level[training.reported], rows.size, vectors.vectors)
    seen = np.flatnonzero(tally.sizes)
    # A centre serves only to find the nearest cells for a thin pool, and is as coarse as an effect.
    grain = np.where(tally.sizes[seen] < FEWEST_TO_SHOW, THIN_GRAIN, GRAIN)
    centres = np.round(np.round(tally.sums[:, seen] / grain) * grain / tally.sizes[seen])
    values = [rows.columns[name].keys.gather(rows.columns[name].codes[seen]).to_list() for name in names]
    listing = [([column[index] for column in values], index + 1) for index in range(len(seen))]
    least = int(method.min_donors)
    return Draft(
        cells=cells,
        auxiliaries=auxiliaries,
        rule=Listed(columns=names, cells=listing),
        centres=[
            centre if size >= vectors.fewest_for_effect else None
            for centre, size in zip(centres.T.astype(np.int64).tolist(), tally.sizes[seen], strict=True)
        ],
        pooling=Pooling(min_donors=least, own_pool_donors=least),
        useless=[],
    )
