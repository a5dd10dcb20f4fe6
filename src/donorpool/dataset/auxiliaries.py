"""Auxiliary variables: the columns from which imputation classes are formed, with the fills made so far."""

from collections.abc import Sequence

import numpy as np

from donorpool._util.arrays import Bools
from donorpool._util.names import name_key
from donorpool._util.threads import LONG, in_parallel
from donorpool.columns.column import UNKNOWN, Column, Form, concatenated
from donorpool.columns.meaning import Declared, Role, interpret
from donorpool.dataset.completed import CompletedData

# The name under which the design's strata or primary sampling units serve as an auxiliary variable.
UNIT = "(primary unit)"


def auxiliary(
    data: CompletedData, name: str, role: Role, form: Form | None = None, donors: Bools | None = None
) -> Column:
    """A column with its imputed and derived values in it.

    An imputed value helps to find donors for its own record's other gaps. It counts as unknown for the
    records marked as `donors`, so that classes are learned from reported values alone.
    """
    dataset = data.dataset
    if name == UNIT and dataset.units is not None:
        column = dataset.units.as_column(UNIT, clustered=dataset.clusters is not None)
        return column.with_codes(np.pad(column.codes, (0, dataset.size - dataset.main.size)))
    if not data.is_stored(name):
        values = data.values(name, slice(dataset.size)).stored()
        column = interpret(values.alias(name), role, Declared(form=form), dataset.place)
        return column if donors is None else _unknown_where(column, data.imputed(name) & donors)

    column = dataset.column(name, role, form)
    imputed = dataset.imputed_earlier(name)
    donations = data.donations.get(name_key(name))
    if donations is None and not data.is_derived(name):
        return column if imputed is None or donors is None else _unknown_where(column, imputed & donors)
    if imputed is None:
        imputed = np.zeros(dataset.size, np.bool_)
    codes = column.codes.copy()
    if data.is_derived(name):
        # Derived values may be new levels, so they are appended to the column and then moved into place.
        records, derived = data.derived(name)
        appended = interpret(derived.stored().alias(name), role, Declared(form=column.form), str)
        column = concatenated([column, appended], column.form)
        codes = column.codes[: dataset.size]
        codes[records] = column.codes[dataset.size :]
        imputed[records] = True
    if donations is not None:
        recipients, givers = donations
        codes[recipients] = codes[givers]
        imputed[recipients] = True
    if donors is not None:
        codes[imputed & donors] = UNKNOWN
    return column.with_codes(codes)


def auxiliaries(
    data: CompletedData, wanted: Sequence[tuple[str, Role, Form | None]], donors: Bools | None
) -> dict[str, Column]:
    """Several such columns by name, given each one's name, role and form."""
    stored = [(name, role, form) for name, role, form in wanted if name != UNIT and data.is_stored(name)]
    # Reading one column mostly keeps a single core busy, so several are read at once.
    in_parallel(lambda request: data.dataset.column(*request), stored, data.dataset.size > LONG)
    return {name: auxiliary(data, name, role, form, donors) for name, role, form in wanted}


def _unknown_where(column: Column, records: Bools) -> Column:
    codes = column.codes.copy()
    codes[records] = UNKNOWN
    return column.with_codes(codes)
