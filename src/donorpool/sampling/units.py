"""A file's primary units and strata, and resamples of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from donorpool.arrays import Floats, Ints, Keys, cross, examples, offsets, spans
from donorpool.errors import DataError, quoted
from donorpool.sampling.design import Design
from donorpool.sampling.mixer import uniform
from donorpool.tables.columns import Column, Levels
from donorpool.tables.meaning import interpret
from donorpool.tables.reading import as_names
from donorpool.tables.records import Records
from donorpool.threads import in_blocks

_POISSON = np.cumsum(np.exp(-1) / np.cumprod([1, *range(1, 13)]))


@dataclass(frozen=True)
class Units:
    """Each record's unit, and each unit's stratum, in order. Units with no record in scope count too."""

    of_record: Ints
    stratum: Ints

    @cached_property
    def sizes(self) -> Ints:
        """The units in each stratum."""
        return np.bincount(self.stratum)

    def as_column(self, name: str, *, clustered: bool) -> Column:
        """The strata or, if `clustered`, the units, coded so that a unit's prefix is its stratum."""
        strata = self.stratum if clustered else np.arange(len(self.sizes))
        labels = pl.Series(strata).cast(pl.String).str.zfill(7) + pl.Series(range(len(strata))).cast(
            pl.String
        ).str.zfill(9)
        labels = labels.clear(1).append(labels)
        codes = (self.of_record if clustered else self.stratum[self.of_record]) + np.int64(1)
        return Column(name, "code", codes, Levels.named(labels))

    def resampled(self, stream: int) -> Floats:
        """Each record's multiplier when all but one of a stratum's units are drawn anew (Rao and Wu)."""
        sizes = self.sizes
        places, stratum = spans(offsets(sizes)[:-1], sizes - 1)
        drawn = offsets(sizes)[stratum] + (uniform(places, stream) * sizes[stratum]).astype(np.int64)
        times = np.bincount(drawn, minlength=len(self.stratum)) * (sizes / (sizes - 1))[self.stratum]
        return np.asarray(times[self.of_record])


def resampled_records(keys: Keys, stream: int) -> Floats:
    """How often each record is in a Poisson bootstrap sample, which is a function of its own key alone."""
    times = np.empty(len(keys))

    def draw(block: slice) -> None:
        shares = uniform(keys[block], stream)
        counts = np.zeros(len(shares), np.uint8)
        for bound in _POISSON[shares.max(initial=0) > _POISSON]:
            counts += (shares > bound).view(np.uint8)
        times[block] = counts

    in_blocks(draw, len(keys))
    return times


def units_of(records: Records, design: Design, keys: Keys | None = None) -> Units:
    """Without primary units, each record is one. `keys` order those, for resamples that ignore row order."""
    table, rows = records.table, records.rows(np.arange(records.size))
    strata, psu = (
        [
            interpret(table.column(n), "within", records.declared(n), records.row_place)
            for n in as_names(names)
        ]
        for names in (design.strata, design.psu)
    )
    placed = np.ones(table.height, np.bool_)
    for column in strata + psu:
        placed &= column.known
        if not column.known[rows].all():
            raise DataError(
                f"In {records.place(int(column.known[rows].argmin()))}, {quoted(column.name)} is missing. "
                "Give every record its stratum and unit, or leave such records out of scope with --where."
            )
    place = np.cumsum(placed) - 1
    _, stratum = cross([column.codes[placed] for column in strata], int(placed.sum()))
    turn = np.arange(table.height)
    if keys is not None and not psu:
        turn += records.size
        turn[rows[np.argsort(keys)]] = np.arange(records.size)
    within = [column.codes[placed] for column in psu] or [turn[placed]]
    (of_unit, *_), unit = cross([stratum, *within], len(stratum))
    units = Units(unit[place[rows]], of_unit)
    if (lonely := np.flatnonzero(units.sizes < 2)).size:
        row = np.flatnonzero(placed)[examples(stratum)[lonely[0]]]
        where = " and ".join(column.describe(int(column.codes[row])) for column in strata)
        raise DataError(
            f"{f'The stratum with {where}' if strata else table.label} has one primary unit, so its variance "
            "is undefined. Merge it with a like stratum or, if it was taken for certain, split it into units."
        )
    return units
