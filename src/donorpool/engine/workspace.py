"""The files as the steps of a job see them: what is reported, and what earlier steps have filled."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints
from donorpool._util.names import as_names, name_key
from donorpool._util.threads import LONG, in_background, in_parallel
from donorpool.classes.cells import CellTable, form_cells
from donorpool.classes.training import Roles, Training
from donorpool.columns.column import UNKNOWN, Column, Form, concatenated
from donorpool.columns.meaning import Declared, Role, interpret
from donorpool.dataset.completed import Completed, Derivation
from donorpool.dataset.primary_units import units_of
from donorpool.dataset.records import Records
from donorpool.dataset.stack import Stack
from donorpool.edits.formulas import Formula
from donorpool.errors import DataError, NoDonorsError, listed
from donorpool.sampling.design import Design
from donorpool.sampling.keys import RecordKeys, id_keys, row_keys
from donorpool.sampling.weights import checked_weights
from donorpool.spec.methods import Learned
from donorpool.spec.plan import Task
from donorpool.spec.saved_classes import Declarations, Definition


@dataclass(frozen=True)
class Scope:
    """The records that meet a step's conditions, or None for all, and the condition on donors in words."""

    recipients: Bools | None = None
    donors: Bools | None = None
    text: str | None = None


EVERYONE = Scope()
UNIT = "(primary unit)"


class Workspace:
    """`main` is the table to fill, and its records come first. Only the `donors` tables train and donate."""

    def __init__(
        self,
        main: Records,
        donors: Sequence[Records] = (),
        derivations: Sequence[Derivation] = (),
        design: Design | None = None,
    ) -> None:
        self.main, self.donors = main, list(donors) or [main]
        self.stack = Stack([main, *(part for part in donors if part is not main)])
        # Classes can be fitted meanwhile, since that mostly takes one core and no keys.
        self._keys = in_background(partial(_keys, self.stack), self.stack.size > LONG)
        self.completed, self.design = Completed(self.stack, derivations), design or Design()
        self.units = units_of(main, self.design) if self.design.names else None
        self.clusters = self.units if self.design.psu else None
        self._columns: dict[tuple[str, Role, Form | None], Column] = {}
        self._weights: dict[str, Floats] = {}

    def unfilled(self) -> Workspace:
        """The same files before any step, sharing all that has been read."""
        other = copy(self)
        other.completed = Completed(self.stack, self.completed.derivations)
        return other

    def forget_keys(self) -> None:
        """They are as large as any column, and can be made again."""
        self._keys = in_background(partial(_keys, self.stack), worthwhile=False)

    def scope(self, recipients: Sequence[Formula], donors: Sequence[Formula]) -> Scope:
        everyone, size = slice(self.stack.size), self.stack.size
        holds = {
            f.text: f.holds(self.completed.reader(f.names, everyone), size) for f in (*recipients, *donors)
        }
        receive, give = (
            np.logical_and.reduce([holds[f.text] for f in side]) if side else None
            for side in (recipients, donors)
        )
        return Scope(
            receive, give, " AND ".join(f"({f.text})" if donors[1:] else f.text for f in donors) or None
        )

    @property
    def keys(self) -> RecordKeys:
        return self._keys()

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

    def gaps(self, target: str) -> Bools:
        """The records without a value that should have one."""
        gaps, inapplicable = ~self.column(target, "target").known, self.stack.inapplicable(target)
        return gaps if inapplicable is None else gaps & ~inapplicable

    def offered(self, targets: Sequence[str], scope: Scope = EVERYONE) -> Bools:
        """The records in scope that report all of some targets, in the tables that donate."""
        offered = self.reported(targets[0])
        for mask in (*map(self.reported, targets[1:]), scope.donors):
            if mask is not None:
                offered &= mask
        if self.main not in self.donors:
            offered[: self.main.size] = False
        return offered

    def responds(self, targets: Sequence[str], weight: str | None, scope: Scope = EVERYONE) -> Bools:
        """The records that may train and donate."""
        reported, weights = self.offered(targets, scope), self.weights(weight)
        responds = reported if weights is None else reported & (weights > 0)
        if not responds.any():
            label = " or ".join(part.table.label for part in self.donors)
            if not any(part.size for part in self.donors):
                raise DataError(f"There are no records in {label}. Check that it was saved whole.")
            fact = f"in scope reports {'them together' if targets[1:] else 'it'}"
            raise NoDonorsError(
                f"{listed(targets)} cannot be filled: no record of {label} "
                f"{'has a weight above zero' if reported.any() else fact}. "
                "Check the column's name, the weights, the scope and the codes declared missing."
            )
        return responds

    def hiding(self, target: str, records: Ints) -> Workspace:
        """The same files, as if these records had not reported the target."""
        column = self.column(target, "target")
        codes = column.codes.copy()
        codes[records] = UNKNOWN
        other = copy(self)
        other._columns = self._columns | {(target, "target", None): column.with_codes(codes)}
        return other

    def auxiliary(self, name: str, role: Role, responds: Bools | None, form: Form | None = None) -> Column:
        """An imputed value guides its own record's other draws, but is unknown where that record donates."""
        if name == UNIT and self.units is not None:
            column = self.units.as_column(UNIT, clustered=self.clusters is not None)
            return column.with_codes(np.pad(column.codes, (0, self.stack.size - self.main.size)))
        if not self.completed.exists(name):
            return self._new_column(name, role, responds, form)
        column, imputed = self.column(name, role, form), self.stack.imputed(name)
        fills, derives = self.completed.fills.get(name_key(name)), self.completed.derives(name)
        if fills is None and not derives and (imputed is None or responds is None):
            return column
        imputed = np.zeros(self.stack.size, np.bool_) if imputed is None else imputed
        codes = column.codes.copy()
        if derives:
            records, values = self.completed.derived(name)
            added = interpret(values.stored().alias(name), role, Declared(form=column.form), str)
            column = concatenated([column, added], column.form)
            codes, imputed[records] = column.codes[: len(codes)], True
            codes[records] = column.codes[len(codes) :]
        if fills is not None:
            codes[fills[0]], imputed[fills[0]] = codes[fills[1]], True
        if responds is not None:
            codes[imputed & responds] = UNKNOWN
        return column.with_codes(codes)

    def _auxiliaries(
        self, wanted: list[tuple[str, Role, Form | None]], responds: Bools | None
    ) -> dict[str, Column]:
        """Read side by side, since much of reading a column takes one core."""
        stored = [own for own in wanted if own[0] != UNIT and self.completed.exists(own[0])]
        in_parallel(lambda own: self.column(*own), stored, self.stack.size > LONG)
        return {name: self.auxiliary(name, role, responds, form) for name, role, form in wanted}

    def imputed(self, name: str) -> Bools:
        """The records for which a column rests on a value that this run or an earlier one imputed."""
        everyone = slice(self.stack.size)
        changed = self.completed.filled_among(everyone)
        for source in self.completed.inputs([name]):
            if (earlier := self.stack.imputed(source)) is not None:
                changed[name_key(source)] = changed.get(name_key(source), earlier) | earlier
        return self.completed.affected([name], everyone, changed)

    def _new_column(self, name: str, role: Role, responds: Bools | None, form: Form | None) -> Column:
        values = self.completed.reader([name], slice(self.stack.size))(name).stored()
        column = interpret(values.alias(name), role, Declared(form=form), self.stack.place)
        return (
            column if responds is None else column.with_codes(column.codes * ~(self.imputed(name) & responds))
        )

    def training(self, task: Task, scope: Scope = EVERYONE) -> Training:
        """Learned classes for a block rest on those who report all of it."""
        roles, jointly = task.roles, isinstance(task.classes, Learned) and len(task.columns) > 1
        responds = self.responds(task.columns if jointly else [roles.target], roles.weight, scope)
        lacks = np.logical_or.reduce(
            [self.gaps(name) for name in (task.columns if jointly else [roles.target])]
        )
        columns = self._auxiliaries([(name, role, None) for name, role in roles_of(roles).items()], responds)
        said = {
            name: self.main.declared(name)
            for name in (roles.target, *roles.also, *columns)
            if self.completed.exists(name)
        }
        if roles.unit is not None:
            columns[roles.unit] = self.auxiliary(roles.unit, "by", responds)
        return Training(
            roles=roles,
            target=self.column(roles.target, "target"),
            responds=responds,
            others=[(self.column(n, "target"), self.responds([n], roles.weight, scope)) for n in roles.also],
            lacks=lacks if scope.recipients is None else lacks & scope.recipients,
            jointly=jointly,
            columns=columns,
            weights=self.weights(roles.weight),
            keys=self._keys,
            declared=declarations(said, " AND ".join(filter(None, (self.main.where, scope.text))) or None),
        )

    def cells(self, saved: Definition, responds: Bools | None = None) -> tuple[dict[str, Column], CellTable]:
        """The saved classes' columns in these files, and their cells."""
        columns = self._auxiliaries(
            [(a.name, "within" if a.name in saved.within else "by", a.form) for a in saved.auxiliaries],
            responds,
        )
        return columns, form_cells(saved.auxiliaries, columns, self.stack.size)


def roles_of(roles: Roles) -> dict[str, Role]:
    """How each auxiliary is read."""
    pairs: list[tuple[Sequence[str], Role]] = [
        (as_names(roles.weight), "weight"),
        (roles.by, "by"),
        (roles.within, "within"),
    ]
    return {name: role for names, role in pairs for name in names}


def declarations(said: dict[str, Declared], where: str | None) -> Declarations:
    return Declarations(
        missing={name: list(about.missing) for name, about in said.items() if about.missing},
        not_applicable={
            name: list(about.not_applicable) for name, about in said.items() if about.not_applicable
        },
        kind={name: about.kind for name, about in said.items() if about.kind},
        exact=[name for name, about in said.items() if about.exact],
        where=where,
    )


def _keys(stack: Stack) -> RecordKeys:
    return RecordKeys.joined([_own_keys(part) for part in stack.parts])


def _own_keys(records: Records) -> RecordKeys:
    table, name = records.table, records.id
    keys = (
        row_keys(table.height)
        if name is None
        else id_keys(table.column(name, narrow=True), records.row_place)
    )
    return keys if records.size == table.height else keys.take(records.rows(np.arange(records.size)))
