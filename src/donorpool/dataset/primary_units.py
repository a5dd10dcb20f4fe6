"""The strata and primary sampling units that a design names, read from a table."""

import numpy as np

from donorpool._util.arrays import Keys, cross_classify, first_members
from donorpool._util.names import Names, as_names
from donorpool.columns.column import Column
from donorpool.columns.meaning import interpret
from donorpool.dataset.records import Records
from donorpool.errors import DataError, quoted
from donorpool.sampling.design import Design
from donorpool.sampling.units import PrimaryUnits


def units_of(records: Records, design: Design, keys: Keys | None = None) -> PrimaryUnits:
    """The units of the whole table, since a unit without a record in scope still counts in a variance.

    If the design names no primary sampling unit, each record is one. Those are numbered in order of `keys`,
    if given, so that a resample of them does not depend on the order of the rows.
    """
    table = records.table
    rows = records.rows(np.arange(records.size))
    strata = _design_columns(records, design.strata)
    psu = _design_columns(records, design.psu)
    in_design = np.ones(table.height, np.bool_)
    for column in strata + psu:
        in_design &= column.known
        if not column.known[rows].all():
            raise DataError(
                f"In {records.place(int(column.known[rows].argmin()))}, {quoted(column.name)} is missing. "
                "Give every record its stratum and unit, or leave such records out of scope with --where."
            )
    _, stratum = cross_classify([column.codes[in_design] for column in strata], int(in_design.sum()))
    order = np.arange(table.height)
    if keys is not None and not psu:
        order += records.size
        order[rows[np.argsort(keys)]] = np.arange(records.size)
    unit_codes = [column.codes[in_design] for column in psu] or [order[in_design]]
    (stratum_of_unit, *_), unit = cross_classify([stratum, *unit_codes], len(stratum))
    place_in_design = np.cumsum(in_design) - 1
    units = PrimaryUnits(unit[place_in_design[rows]], stratum_of_unit)
    if (single := np.flatnonzero(units.sizes < 2)).size:
        row = np.flatnonzero(in_design)[first_members(stratum)[single[0]]]
        codes = " and ".join(column.describe(int(column.codes[row])) for column in strata)
        raise DataError(
            f"{f'The stratum with {codes}' if strata else table.label} has one primary unit, so its variance "
            "is undefined. Merge it with a like stratum or, if it was taken for certain, split it into units."
        )
    return units


def _design_columns(records: Records, names: Names) -> list[Column]:
    return [
        interpret(records.table.column(name), "within", records.declared(name), records.row_place)
        for name in as_names(names)
    ]
