"""Opening the tables that a job names."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from donorpool._util.names import among, as_names
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.records import Records
from donorpool.errors import SettingsError, listed, quoted
from donorpool.io.flags import check_flags_are_ours, flag_names
from donorpool.io.opening import Data
from donorpool.io.table import Table
from donorpool.spec.job import Job
from donorpool.spec.plan import Plan
from donorpool.spec.saved_classes import Definition
lazy from donorpool.dataset.fingerprints import row_fingerprints


def open_dataset(data: Data, plan: Plan, opened: Table | None = None) -> Dataset:
    """The table to fill and any tables of donors, with the columns that the plan needs.

    Args:
        opened: The table to fill, if it has been opened already.
    """
    main = open_records(opened or data, plan.names, plan.job, plan.saved)
    _check_new_columns(main.table, plan)
    donor_tables = []
    for label, table in _labelled(plan.job.donors or (), "donor table"):
        if is_same(table, data):
            donor_tables.append(main)
        else:
            records = open_records(table, plan.donor_names, plan.job, plan.saved, label=label, lenient=True)
            donor_tables.append(records)
    if plan.job.id is None and any(records is not main for records in donor_tables):
        main.fingerprints = row_fingerprints(main.table)
    return Dataset(main, donor_tables, plan.job.design)


def open_pooled(tables: Sequence[Data], names: Sequence[str], job: Job) -> Dataset:
    """Several tables, such as years, that all serve to build classes."""
    parts = [
        open_records(table, names, job, label=label if len(tables) > 1 else None)
        for label, table in _labelled(tables, "table")
    ]
    return Dataset(parts[0], parts)


def open_records(
    data: Data | Table,
    names: Sequence[str],
    job: Job,
    saved: Sequence[Definition] = (),
    *,
    label: str | None = None,
    lenient: bool = False,
) -> Records:
    """One table's records, read as the job declares and as was declared when any saved classes were built."""
    missing = dict(job.missing)
    not_applicable = dict(job.not_applicable)
    kind = dict(job.reading.kind)
    exact = list(as_names(job.reading.exact))
    for declared in (definition.declared for definition in saved):
        for name in names:
            for codes, earlier in ((missing, declared.missing), (not_applicable, declared.not_applicable)):
                if name in earlier:
                    codes[name] = as_names([*codes.get(name, ()), *earlier[name]])
            if name in declared.kind:
                kind.setdefault(name, declared.kind[name])
        exact += [name for name in declared.exact if name in names]
    return Records(
        data,
        names,
        id=job.id,
        where=job.where,
        missing=missing,
        not_applicable=not_applicable,
        reading=replace(job.reading, kind=kind, exact=exact),
        label=label,
        lenient=lenient,
    )


def is_spark(data: object) -> bool:
    return any(kind.__module__.startswith("pyspark.sql") for kind in type(data).__mro__)


def is_same(one: Data, other: Data) -> bool:
    """Whether two inputs are one frame, or paths of one file."""
    return _identity(one) == _identity(other)


def _labelled(tables: Sequence[Data], noun: str) -> list[tuple[str, Data]]:
    """Each distinct table once, with a label by which messages can name it if it is not a file."""
    distinct: dict[object, tuple[str, Data]] = {}
    for number, table in enumerate(tables, 1):
        distinct.setdefault(_identity(table), (f"{noun} {number}", table))
    return list(distinct.values())


def _identity(data: Data) -> object:
    return Path(data).expanduser().resolve() if isinstance(data, str | os.PathLike) else id(data)


def _check_new_columns(table: Table, plan: Plan) -> None:
    """Refuse a job whose flags or derived columns would collide with the table's columns or each other."""
    derived = [derivation.name for derivation in plan.derivations]
    changed = [*plan.targets, *derived]
    for name in changed:
        check_flags_are_ours(table, name)
        if clash := among(changed, flag_names(table, name)):
            raise SettingsError(
                f"{listed(clash)} is a flag of {quoted(name)}. Fill or derive another column."
            )
    for index, derivation in enumerate(plan.derivations):
        for name in among(derivation.formula.names, derived[index:]):
            if table.find(name) is None:
                raise SettingsError(f"{quoted(name)} is used before it is derived. Put its formula earlier.")
