"""The input as a job sees it: the records to fill and any further donors, as one read-only set of columns."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, offsets
from donorpool.columns.column import UNKNOWN, Column, Form, concatenated
from donorpool.columns.meaning import Role, check_case
from donorpool.dataset.records import Records
from donorpool.edits.operands import Operand
from donorpool.errors import DataError, NoDonorsError, listed, quoted
from donorpool.sampling.design import Design
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.weights import checked_weights
lazy from donorpool.dataset.primary_units import units_of


class Dataset:
    """The records in scope of one or more tables, numbered from 0 through the tables in order.

    A dataset never changes: what a job fills is kept apart from it, in `Fills`. It reads each column on first
    use and remembers the result, which callers share and must not write to.

    Attributes:
        main: The records to fill. They come first.
        donor_tables: The records that classes are learned from and donors are drawn from. `main` may be among
            them.
        parts: All of those, each once.
        units: The strata and primary sampling units of `main`, if the design names either.
        clusters: The same, but only if the design names primary sampling units.
    """

    def __init__(
        self, main: Records, donor_tables: Sequence[Records] = (), design: Design | None = None
    ) -> None:
        self.main = main
        self.donor_tables = tuple(donor_tables) or (main,)
        self.parts = (main, *(part for part in donor_tables if part is not main))
        self.starts = offsets(np.array([part.size for part in self.parts]))
        self.size = int(self.starts[-1])
        self.design = design or Design()
        self.units = units_of(main, self.design) if self.design.names else None
        self.clusters = self.units if self.design.psu else None
        self._columns: dict[tuple[str, Role, Form | None], Column] = {}
        self._operands: dict[str, Operand] = {}
        self._weights: dict[str, Floats] = {}
        self._reported: dict[str, Bools] = {}
        self._imputed_earlier: dict[str, Bools | None] = {}
        self._inapplicable: dict[str, Bools | None] = {}

    @property
    def paths(self) -> tuple[Path, ...]:
        """Every file that was read."""
        tables = [part.table for part in self.parts]
        return tuple(
            path for table in tables for path in (table.path, *table.sidecar_paths) if path is not None
        )

    @property
    def has_other_donors(self) -> bool:
        """Whether donors come from any table but the one to fill."""
        return len(self.parts) > 1

    def part_of(self, records: Ints) -> Ints:
        """The index in `parts` of the table that holds each record."""
        return np.searchsorted(self.starts, records, "right") - 1

    def place(self, record: int) -> str:
        """Where a record is, in words for a message."""
        index = int(self.part_of(np.array([record]))[0])
        return self.parts[index].place(record - int(self.starts[index]))

    def record_keys(self) -> RecordKeys:
        """Each record's key. Keys are as large as any column, so the dataset does not keep them."""
        return RecordKeys.joined([part.record_keys() for part in self.parts])

    def column(self, name: str, role: Role, form: Form | None = None) -> Column:
        """A column as levels and codes, read as its role in the job requires."""
        # Asking for the form that a column has anyway must not make a second copy of it.
        if (usual := self._columns.get((name, role, None))) is not None and usual.form == form:
            return usual
        # A target that holds numbers is read in just the same way when it is a predictor.
        target = self._columns.get((name, "target", None)) if role == "by" else None
        if target is not None and target.is_quantity and target.form == (form or "number") == "number":
            return target
        if (name, role, form) not in self._columns:
            self._columns[name, role, form] = self._read_column(name, role, form)
        return self._columns[name, role, form]

    def operand(self, name: str) -> Operand:
        """A column as SQL sees it."""
        if name not in self._operands:
            if self.has_other_donors:
                self._operands[name] = Operand.of(self._read_column(name, "condition"))
            else:
                self._operands[name] = self.main.operand(name)
        return self._operands[name]

    def weights(self, name: str | None) -> Floats | None:
        if name is None:
            return None
        if name not in self._weights:
            self._weights[name] = checked_weights(self.column(name, "weight"), self.place)
        return self._weights[name]

    def imputed_earlier(self, name: str) -> Bools | None:
        """The records whose value an earlier run imputed, or None if the column has no flag."""
        if name not in self._imputed_earlier:
            self._imputed_earlier[name] = self._joined([part.imputed(name) for part in self.parts])
        return self._imputed_earlier[name]

    def inapplicable(self, name: str) -> Bools | None:
        """The records with a code for "not applicable", or None if the column has no such code."""
        if name not in self._inapplicable:
            marks = [part.inapplicable(name) if part.table.find(name) else None for part in self.parts]
            self._inapplicable[name] = self._joined(marks)
        return self._inapplicable[name]

    def reported(self, target: str) -> Bools:
        """The records that have a value of their own, which no earlier run imputed."""
        if target not in self._reported:
            known = self.column(target, "target").known
            imputed = self.imputed_earlier(target)
            self._reported[target] = known if imputed is None else known & ~imputed
        return self._reported[target]

    def gaps(self, target: str) -> Bools:
        """The records that should have a value and lack it."""
        unknown = ~self.column(target, "target").known
        inapplicable = self.inapplicable(target)
        return unknown if inapplicable is None else unknown & ~inapplicable

    def respondents(self, targets: Sequence[str], in_scope: Bools | None = None) -> Bools:
        """The records of the donor tables that are in scope and report all these targets."""
        respondents = self.reported(targets[0])
        for target in targets[1:]:
            respondents = respondents & self.reported(target)
        if in_scope is not None:
            respondents = respondents & in_scope
        if self.main not in self.donor_tables:
            respondents = respondents.copy()
            respondents[: self.main.size] = False
        return respondents

    def donors(self, targets: Sequence[str], weight: str | None, in_scope: Bools | None = None) -> Bools:
        """The respondents with a weight above zero, who may donate. It is an error if there are none."""
        respondents = self.respondents(targets, in_scope)
        weights = self.weights(weight)
        donors = respondents if weights is None else respondents & (weights > 0)
        if donors.any():
            return donors
        label = " or ".join(part.table.label for part in self.donor_tables)
        if not any(part.size for part in self.donor_tables):
            raise DataError(f"There are no records in {label}. Check that it was saved whole.")
        raise no_respondents(targets, label, unweighted=bool(respondents.any()))

    def hiding(self, target: str, records: Ints) -> Dataset:
        """A dataset like this one, in which these records did not report the target."""
        column = self.column(target, "target")
        codes = column.codes.copy()
        codes[records] = UNKNOWN
        hidden = copy(self)
        hidden._columns = self._columns | {(target, "target", None): column.with_codes(codes)}
        hidden._reported = {}
        return hidden

    def _joined(self, marks: list[Bools | None]) -> Bools | None:
        """One mark for every record, from each part's marks. A part that has none is all false."""
        if all(mark is None for mark in marks):
            return None
        joined = np.zeros(self.size, np.bool_)
        for start, mark in zip(self.starts, marks, strict=False):
            if mark is not None:
                joined[start : start + len(mark)] = mark
        return joined

    def _read_column(self, name: str, role: Role, form: Form | None = None) -> Column:
        """A table of donors may lack a column, whose values are then all unknown in it."""
        columns = [self.main.column(name, role, form)]
        if not self.has_other_donors:
            return columns[0]
        for part in self.parts[1:]:
            unknown = columns[0].with_codes(np.zeros(part.size, np.int16))
            columns.append(part.column(name, role, form) if part.table.find(name) else unknown)
        with_values = [pair for pair in zip(self.parts, columns, strict=True) if pair[1].size > 1]
        kinds = {(column.is_quantity, column.form == "date"): part for part, column in with_values}
        if len(kinds) > 1 and (role == "target" or any(is_date for _, is_date in kinds)):
            one, other, *_ = (part.table.label for part in kinds.values())
            raise DataError(
                f"{quoted(name)} holds one kind of value in {one}, another in {other}. Code it alike."
            )
        forms = {column.form for _, column in with_values}
        if len(forms) > 1:
            return self._read_column(name, role, "code")
        merged = concatenated(columns, forms.pop() if forms else columns[0].form)
        if role == "within" and not self.main.declared(name).exact:
            check_case(merged, self.place)
        return merged


def no_respondents(targets: Sequence[str], label: str, *, unweighted: bool) -> NoDonorsError:
    """The error for a table without a donor. It is `unweighted` if it has respondents, all of weight zero."""
    if unweighted:
        fact = "has a weight above zero"
    else:
        fact = "in scope reports them together" if len(targets) > 1 else "in scope reports it"
    return NoDonorsError(
        f"{listed(targets)} cannot be filled: no record of {label} {fact}. "
        "Check the column's name, the weights, the scope and the codes declared missing."
    )
