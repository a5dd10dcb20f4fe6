"""The files as the steps of a job see them: what is reported, and what earlier steps have filled."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from donorpool.api.job import Step
from donorpool.arrays import Bools, Floats, Ints
from donorpool.classes.cells import form_cells
from donorpool.classes.placement import Placement, place
from donorpool.classes.saved import Declarations, Definition
from donorpool.classes.training import Training
from donorpool.errors import DataError, NoDonorsError, quoted
from donorpool.sampling.keys import RecordKeys, id_keys, row_keys
from donorpool.sampling.weights import checked_weights
from donorpool.tables.columns import UNKNOWN, Column, Form
from donorpool.tables.meaning import Role
from donorpool.tables.records import Records
from donorpool.tables.stack import Stack


class Workspace:
    """`main` is the table to fill, and its records come first. Only the `donors` tables train and donate."""

    def __init__(self, main: Records, donors: Sequence[Records] = ()) -> None:
        self.main, self.donors = main, list(donors) or [main]
        self.stack = Stack([main, *(part for part in donors if part is not main)])
        self._columns: dict[tuple[str, Role, Form | None], Column] = {}
        self._weights: dict[str, Floats] = {}
        self._fills: dict[str, tuple[Ints, Ints]] = {}

    @cached_property
    def keys(self) -> RecordKeys:
        return RecordKeys.joined([_keys(part) for part in self.stack.parts])

    def column(self, name: str, role: Role, form: Form | None = None) -> Column:
        if (name, role, form) not in self._columns:
            self._columns[name, role, form] = self.stack.column(name, role, form)
        return self._columns[name, role, form]

    def weights(self, name: str | None) -> Floats | None:
        if name is not None and name not in self._weights:
            self._weights[name] = checked_weights(self.column(name, "weight"), self.stack.place)
        return None if name is None else self._weights[name]

    def reported(self, target: str) -> Bools:
        """The records whose value is their own."""
        known, imputed = self.column(target, "target").known, self.stack.imputed(target)
        return known if imputed is None else known & ~imputed

    def offered(self, target: str) -> Bools:
        """The reported values of the tables that donate."""
        reported = self.reported(target)
        reported[: self.main.size] &= self.main in self.donors
        return reported

    def responds(self, target: str, weight: str | None) -> Bools:
        """The records that may train and donate."""
        reported, weights = self.offered(target), self.weights(weight)
        responds = reported if weights is None else reported & (weights > 0)
        if not responds.any():
            label = " or ".join(part.table.label for part in self.donors)
            if not any(part.size for part in self.donors):
                raise DataError(f"There are no records in {label}. Check that it was saved whole.")
            fact = "has a weight above zero" if reported.any() else "in scope reports it"
            raise NoDonorsError(
                f"{quoted(target)} cannot be filled: no record of {label} {fact}. "
                "Check the column's name, the weights, the scope and the codes declared missing."
            )
        return responds

    def fill(self, target: str, recipients: Ints, donors: Ints) -> None:
        self._fills[target] = recipients, donors

    def hiding(self, target: str, records: Ints) -> "Workspace":
        """The same files, as if these records had not reported the target."""
        column = self.column(target, "target")
        codes = column.codes.copy()
        codes[records] = UNKNOWN
        other = copy(self)
        other._columns = self._columns | {(target, "target", None): column.with_codes(codes)}
        return other

    def auxiliary(self, name: str, role: Role, responds: Bools | None, form: Form | None = None) -> Column:
        """An imputed value guides its own record's other draws, but is unknown where that record donates."""
        column = self.column(name, role, form)
        imputed = self.stack.imputed(name)
        if name not in self._fills and (imputed is None or responds is None):
            return column
        codes = column.codes.copy()
        if name in self._fills:
            recipients, donors = self._fills[name]
            codes[recipients] = codes[donors]
            imputed = np.zeros(len(codes), np.bool_) if imputed is None else imputed
            imputed[recipients] = True
        if imputed is not None and responds is not None:
            codes[imputed & responds] = UNKNOWN
        return column.with_codes(codes)

    def training(self, step: Step) -> Training:
        roles = step.roles
        responds = self.responds(roles.target, roles.weight)
        role_of: dict[str, Role] = {} if roles.weight is None else {roles.weight: "weight"}
        role_of |= dict.fromkeys(roles.by, "by") | dict.fromkeys(roles.within, "within")  # type: ignore[arg-type]
        columns = {name: self.auxiliary(name, role, responds) for name, role in role_of.items()}
        said = {name: self.main.declared(name) for name in (roles.target, *roles.also, *columns)}
        return Training(
            roles=roles,
            target=self.column(roles.target, "target"),
            responds=responds,
            others=[(self.column(name, "target"), self.responds(name, roles.weight)) for name in roles.also],
            columns=columns,
            weights=self.weights(roles.weight),
            keys=self.keys,
            declared=Declarations(
                missing={name: list(about.missing) for name, about in said.items() if about.missing},
                kind={name: about.kind for name, about in said.items() if about.kind},
                exact=[name for name, about in said.items() if about.exact],
                where=self.main.where,
            ),
        )

    def replay(self, saved: Definition, responds: Bools | None = None) -> tuple[dict[str, Column], Placement]:
        """The saved classes' columns in these files, and their cells' place in them."""
        columns = {
            a.name: self.auxiliary(a.name, "within" if a.name in saved.within else "by", responds, a.form)
            for a in saved.auxiliaries
        }
        cells = form_cells(saved.auxiliaries, columns, self.stack.size)
        return columns, place(cells, saved.auxiliaries, saved.rule, [p.centre for p in saved.classes])


def _keys(records: Records) -> RecordKeys:
    table, name = records.table, records.id
    keys = row_keys(table.height) if name is None else id_keys(table.column(name), records.row_place)
    return keys if records.size == table.height else keys.take(records.rows(np.arange(records.size)))
