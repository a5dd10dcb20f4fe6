"""A file as the steps of a job see it: what is reported, and what earlier steps have filled."""

from functools import cached_property

import numpy as np

from donorpool.api.job import Step
from donorpool.arrays import Bools, Floats, Ints
from donorpool.classes.cells import form_cells
from donorpool.classes.placement import Placement, place
from donorpool.classes.saved import Auxiliary, Declarations, Definition
from donorpool.classes.training import Training
from donorpool.errors import DataError, NoDonorsError, quoted
from donorpool.sampling.keys import RecordKeys, id_keys, row_keys
from donorpool.sampling.weights import checked_weights
from donorpool.tables.columns import UNKNOWN, Column
from donorpool.tables.meaning import Role
from donorpool.tables.records import Records


class Workspace:
    def __init__(self, records: Records) -> None:
        self.records = records
        self._columns: dict[tuple[object, ...], Column] = {}
        self._weights: dict[str, Floats] = {}
        self._fills: dict[str, tuple[Ints, Ints]] = {}

    @cached_property
    def keys(self) -> RecordKeys:
        table, name = self.records.table, self.records.id
        keys = row_keys(table.height) if name is None else id_keys(table.column(name), self.records.row_place)
        return (
            keys
            if self.records.size == table.height
            else keys.take(self.records.rows(np.arange(self.records.size)))
        )

    def column(self, name: str, role: Role, saved: Auxiliary | None = None) -> Column:
        form = saved.form if saved else None
        if (name, role, form) not in self._columns:
            self._columns[name, role, form] = self.records.column(name, role, form)
        return self._columns[name, role, form]

    def weights(self, name: str | None) -> Floats | None:
        if name is not None and name not in self._weights:
            self._weights[name] = checked_weights(self.column(name, "weight"), self.records.place)
        return None if name is None else self._weights[name]

    def reported(self, target: str) -> Bools:
        """The records whose value is their own."""
        known, imputed = self.column(target, "target").known, self.records.imputed(target)
        return known if imputed is None else known & ~imputed

    def responds(self, step: Step) -> Bools:
        """The records that may train and donate."""
        reported, weights = self.reported(step.roles.target), self.weights(step.roles.weight)
        responds = reported if weights is None else reported & (weights > 0)
        if not responds.any():
            label, target = self.records.table.label, quoted(step.roles.target)
            if not self.records.size:
                raise DataError(f"There are no records in {label}. Check that it was saved whole.")
            fact = "has a weight above zero" if reported.any() else "in scope reports it"
            raise NoDonorsError(
                f"{target} cannot be filled: no record of {label} {fact}. "
                "Check the column's name, the weights, the scope and the codes declared missing."
            )
        return responds

    def fill(self, target: str, recipients: Ints, donors: Ints) -> None:
        self._fills[target] = recipients, donors

    def auxiliary(
        self, name: str, role: Role, responds: Bools | None, saved: Auxiliary | None = None
    ) -> Column:
        """An imputed value guides its own record's other draws, but is unknown where that record donates."""
        column = self.column(name, role, saved)
        imputed = self.records.imputed(name)
        if name not in self._fills and (imputed is None or responds is None):
            return column
        codes = column.codes.copy()
        if name in self._fills:
            recipients, donors = self._fills[name]
            codes[recipients] = codes[donors]
            imputed = np.zeros(len(codes), np.bool_) if imputed is None else imputed.copy()
            imputed[recipients] = True
        if imputed is not None and responds is not None:
            codes[imputed & responds] = UNKNOWN
        return column.with_codes(codes)

    def training(self, step: Step, responds: Bools) -> Training:
        roles = step.roles
        role_of: dict[str, Role] = {} if roles.weight is None else {roles.weight: "weight"}
        role_of |= dict.fromkeys(roles.by, "by") | dict.fromkeys(roles.within, "within")  # type: ignore[arg-type]
        columns = {name: self.auxiliary(name, role, responds) for name, role in role_of.items()}
        said = {name: self.records.declared(name) for name in (roles.target, *columns)}
        declared = Declarations(
            missing={name: list(about.missing) for name, about in said.items() if about.missing},
            kind={name: about.kind for name, about in said.items() if about.kind},
            exact=[name for name, about in said.items() if about.exact],
            where=self.records.where,
        )
        return Training(roles, self.column(roles.target, "target"), columns, declared, responds, self.keys)

    def replay(self, saved: Definition, responds: Bools | None = None) -> tuple[dict[str, Column], Placement]:
        """The saved classes' columns in this file, and its cells' place in them."""
        columns = {
            a.name: self.auxiliary(a.name, "within" if a.name in saved.within else "by", responds, a)
            for a in saved.auxiliaries
        }
        cells = form_cells(saved.auxiliaries, columns, self.records.size)
        return columns, place(cells, saved.auxiliaries, saved.rule, [p.centre for p in saved.classes])
