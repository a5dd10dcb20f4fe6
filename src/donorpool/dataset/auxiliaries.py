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
    data: CompletedData,
    name: str,
    role: Role,
    form: Form | None = None,
    donors: Bools | None = None,
    *,
    chained: bool = False,
) -> Column:
    """A column with its imputed and derived values in it.

    An imputed value helps to find donors for its own record's other gaps. For the records marked as `donors`
    it counts as unknown, unless the step is `chained` and this run imputed it.
    """
    dataset = data.dataset
    if name == UNIT and dataset.units is not None:
        column = dataset.units.as_column(UNIT, clustered=dataset.clusters is not None)
        return column.with_codes(np.pad(column.codes, (0, dataset.size - dataset.main.size)))
    if not data.is_stored(name):
        values = data.values(name, slice(dataset.size)).stored()
        column = interpret(values.alias(name), role, Declared(form=form), dataset.place)
        return column if donors is None or chained else _unknown_where(column, data.imputed(name) & donors)

    column = data.column(name, role, form)
    filled = [data.donations[name_key(name)][0]] if name_key(name) in data.donations else []
    if data.is_derived(name):
        # Derived values may be new levels, so they are appended to the column and then moved into place.
        records, derived = data.derived(name)
        appended = interpret(derived.stored().alias(name), role, Declared(form=column.form), str)
        column = concatenated([column, appended], column.form)
        codes = column.codes[: dataset.size]
        codes[records] = column.codes[dataset.size :]
        column = column.with_codes(codes)
        filled.append(records)
    earlier = dataset.imputed_earlier(name)
    # A donor must share its recipient's `within` values, which an imputed value would not prove.
    hidden = [] if chained and role != "within" else filled
    if donors is None or (earlier is None and not hidden):
        return column
    imputed = np.zeros(dataset.size, np.bool_) if earlier is None else earlier.copy()
    for records in hidden:
        imputed[records] = True
    return _unknown_where(column, imputed & donors)


def auxiliaries(
    data: CompletedData,
    wanted: Sequence[tuple[str, Role, Form | None]],
    donors: Bools | None,
    *,
    chained: bool = False,
) -> dict[str, Column]:
    """Several such columns by name, given each one's name, role and form."""
    if data.dataset.size > LONG:
        # Reading one column mostly keeps a single core busy, so several are read at once.
        stored = [request for request in wanted if request[0] != UNIT and data.is_stored(request[0])]
        in_parallel(lambda request: data.dataset.column(*request), stored)
    return {name: auxiliary(data, name, role, form, donors, chained=chained) for name, role, form in wanted}


def _unknown_where(column: Column, records: Bools) -> Column:
    codes = column.codes.copy()
    codes[records] = UNKNOWN
    return column.with_codes(codes)
