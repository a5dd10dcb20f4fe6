"""Gathering from a dataset what imputation classes are built from, or what saved classes are replayed on."""

from collections.abc import Callable

import numpy as np

from donorpool._util.arrays import Bools
from donorpool._util.names import as_names
from donorpool.classes.cells import CellTable
from donorpool.classes.placement import cells_for
from donorpool.classes.training import Training
from donorpool.columns.column import Column, Form
from donorpool.columns.meaning import Declared, Role
from donorpool.dataset.auxiliaries import auxiliaries, auxiliary
from donorpool.dataset.completed import CompletedData
from donorpool.engine.scope import EVERYONE, Scope
from donorpool.sampling.keys import RecordKeys
from donorpool.spec.plan import ClassPlan
from donorpool.spec.saved_classes import Declarations, Definition


def training_of(
    data: CompletedData,
    plan: ClassPlan,
    keys: Callable[[], RecordKeys],
    scope: Scope = EVERYONE,
    *,
    chained: bool = False,
) -> Training:
    dataset = data.dataset
    donors = dataset.donors(plan.modelled, plan.weight, scope.donors)
    lacks = np.logical_or.reduce([dataset.gaps(name) for name in plan.modelled])
    wanted = [(name, role, None) for name, role in roles_of(plan).items()]
    columns = auxiliaries(data, wanted, donors, chained=chained)
    stored = filter(data.is_stored, (plan.target, *plan.also, *columns, *plan.withheld))
    declared = {name: dataset.main.declared(name) for name in stored}
    if plan.unit is not None:
        columns[plan.unit] = auxiliary(data, plan.unit, "by")
    others = [
        (dataset.column(name, "target"), dataset.donors([name], plan.weight, scope.donors))
        for name in plan.also
    ]
    where = " AND ".join(filter(None, (dataset.main.where, scope.donors_sql)))
    return Training(
        plan=plan,
        target=dataset.column(plan.target, "target"),
        responds=donors,
        others=others,
        nonrespondent=lacks if scope.recipients is None else lacks & scope.recipients,
        jointly=plan.jointly,
        columns=columns,
        weights=dataset.weights(plan.weight),
        keys=keys,
        declared=declarations(declared, where or None),
        in_donor_tables=None
        if dataset.main in dataset.donor_tables
        else np.arange(dataset.size) >= dataset.main.size,
    )


def cells_of(
    data: CompletedData, saved: Definition, donors: Bools | None = None
) -> tuple[dict[str, Column], CellTable]:
    """The auxiliary variables of existing classes, read from this data, and their cross-classification."""
    columns = auxiliaries(data, saved_roles(saved), donors)
    return columns, cells_for(saved, columns, data.dataset.size)


def roles_of(plan: ClassPlan) -> dict[str, Role]:
    """The role in which each auxiliary variable is read, when classes are built."""
    roles: dict[str, Role] = dict.fromkeys(as_names(plan.weight), "weight")
    roles.update(dict.fromkeys(plan.by, "by"))
    roles.update(dict.fromkeys(plan.within, "within"))
    return roles


def saved_roles(saved: Definition) -> list[tuple[str, Role, Form | None]]:
    """The name, role and form in which each auxiliary variable is read, when classes are replayed."""
    return [
        (column.name, "within" if column.name in saved.within else "by", column.form)
        for column in saved.auxiliaries
    ]


def declarations(declared: dict[str, Declared], where: str | None) -> Declarations:
    """What was declared about each column, in the form that saved classes keep."""
    columns = declared.items()
    return Declarations(
        missing={name: list(about.missing) for name, about in columns if about.missing},
        not_applicable={name: list(about.not_applicable) for name, about in columns if about.not_applicable},
        kind={name: about.kind for name, about in columns if about.kind},
        exact=[name for name, about in columns if about.exact],
        where=where,
    )
