"""Who gives and who receives for one set of classes, as a worker finds it in a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, Keys
from donorpool.classes.bands import band_of
from donorpool.columns.column import Column
from donorpool.engine.spark.batches import Batch
from donorpool.engine.spark.coding import Source
from donorpool.spec.saved_classes import Auxiliary


class Read(NamedTuple):
    codes: list[Ints]
    offered: Bools
    responds: Bools
    asks: Bools
    weights: Floats
    keys: Keys


@dataclass(frozen=True)
class Sides:
    """Donors report all of `given`. Those who ask lack all of it and none of the block's `others`.

    Without `others`, as for fitting, they are those who lack any of it.
    """

    given: Sequence[Source]
    others: Sequence[Source] | None
    auxiliaries: Sequence[Source]
    weight: Source | None

    def read(self, batch: Batch) -> Read:
        offered = np.logical_and.reduce([source.reported(batch) for source in self.given])
        weights = (
            np.ones(len(offered))
            if self.weight is None
            else self.weight.column.numbers[self.weight.codes(batch)]
        )
        responds, gaps = offered & (weights > 0), [source.gaps(batch) for source in self.given]
        if self.others is None:
            asks = np.logical_or.reduce(gaps)
        else:
            asks = np.logical_and.reduce(gaps + [~source.gaps(batch) for source in self.others])
        codes = [source.codes(batch) * ~(source.imputed(batch) & responds) for source in self.auxiliaries]
        return Read(codes, offered, responds, asks, weights, batch["key"].to_numpy().view(np.uint64))


def stand_ins(sets: Ints, merit: Floats | None = None) -> Ints:
    """For each level, the one that stands for its set in a summary: the first, or that of most merit."""
    order = np.lexsort((np.zeros(len(sets)) if merit is None else -merit, sets))
    return order[np.searchsorted(sets[order], sets)]


def band_stand_ins(auxiliary: Auxiliary, column: Column) -> Ints:
    return stand_ins(band_of(column.numbers, auxiliary.edges)) if auxiliary.edges else np.arange(column.size)
