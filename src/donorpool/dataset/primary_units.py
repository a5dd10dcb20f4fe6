"""The strata and primary sampling units that a design names, read from a table."""

import numpy as np

from donorpool._util.arrays import Keys, cross_classify, first_members
from donorpool._util.names import as_names
from donorpool.columns.meaning import interpret
from donorpool.dataset.records import Records
from donorpool.errors import DataError, quoted
from donorpool.sampling.design import Design
from donorpool.sampling.units import Units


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
    _, stratum = cross_classify([column.codes[placed] for column in strata], int(placed.sum()))
    turn = np.arange(table.height)
    if keys is not None and not psu:
        turn += records.size
        turn[rows[np.argsort(keys)]] = np.arange(records.size)
    within = [column.codes[placed] for column in psu] or [turn[placed]]
    (of_unit, *_), unit = cross_classify([stratum, *within], len(stratum))
    units = Units(unit[place[rows]], of_unit)
    if (lonely := np.flatnonzero(units.sizes < 2)).size:
        row = np.flatnonzero(placed)[first_members(stratum)[lonely[0]]]
        where = " and ".join(column.describe(int(column.codes[row])) for column in strata)
        raise DataError(
            f"{f'The stratum with {where}' if strata else table.label} has one primary unit, so its variance "
            "is undefined. Merge it with a like stratum or, if it was taken for certain, split it into units."
        )
    return units
