"""Several tables' records as one, such as this year's file with earlier years' donors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from donorpool._util.arrays import Bools, Ints, offsets
from donorpool.columns.column import Column, Form, concatenated
from donorpool.columns.meaning import Role, check_case
from donorpool.dataset.records import Records
from donorpool.edits.operands import Operand
from donorpool.errors import DataError, quoted


class Stack:
    """Records are numbered through the parts in order. Each part keeps its own format and spellings."""

    def __init__(self, parts: Sequence[Records]) -> None:
        self.parts = list(parts)
        self.starts = offsets(np.array([part.size for part in parts]))
        self.size = int(self.starts[-1])
        self._operands: dict[str, Operand] = {}
        self._inapplicable: dict[str, Bools | None] = {}

    @property
    def paths(self) -> tuple[Path, ...]:
        tables = [part.table for part in self.parts]
        return tuple(path for table in tables for path in (table.path, *table.also_read) if path is not None)

    def part_of(self, records: Ints) -> Ints:
        return np.searchsorted(self.starts, records, "right") - 1

    def place(self, record: int) -> str:
        index = int(self.part_of(np.array([record]))[0])
        return self.parts[index].place(record - int(self.starts[index]))

    def imputed(self, name: str) -> Bools | None:
        return self._marks([part.imputed(name) for part in self.parts])

    def inapplicable(self, name: str) -> Bools | None:
        if name not in self._inapplicable:
            self._inapplicable[name] = self._marks(
                [part.inapplicable(name) if part.table.find(name) else None for part in self.parts]
            )
        return self._inapplicable[name]

    def operand(self, name: str) -> Operand:
        if name not in self._operands:
            alone = len(self.parts) == 1
            self._operands[name] = (
                self.parts[0].operand(name) if alone else Operand.of(self.column(name, "condition"))
            )
        return self._operands[name]

    def _marks(self, marks: list[Bools | None]) -> Bools | None:
        if all(mark is None for mark in marks):
            return None
        return np.concatenate(
            [np.zeros(p.size, np.bool_) if m is None else m for p, m in zip(self.parts, marks, strict=True)]
        )

    def column(self, name: str, role: Role, form: Form | None = None) -> Column:
        """In a later table that lacks the column, as one of donors may, every value is unknown."""
        first = self.parts[0].column(name, role, form)
        columns = [first] + [
            part.column(name, role, form)
            if part.table.find(name)
            else first.with_codes(np.zeros(part.size, np.int16))
            for part in self.parts[1:]
        ]
        if len(columns) == 1:
            return columns[0]
        filled = [(part, column) for part, column in zip(self.parts, columns, strict=True) if column.size > 1]
        kinds = {(column.is_quantity, column.form == "date"): part for part, column in filled}
        if len(kinds) > 1 and (role == "target" or any(dated for _, dated in kinds)):
            one, other, *_ = (part.table.label for part in kinds.values())
            raise DataError(
                f"{quoted(name)} holds one kind of value in {one}, another in {other}. Code it alike."
            )
        forms = {column.form for _, column in filled}
        if len(forms) > 1:
            return self.column(name, role, "code")
        merged = concatenated(columns, forms.pop() if forms else columns[0].form)
        if role == "within" and not self.parts[0].declared(name).exact:
            check_case(merged, self.place)
        return merged
