"""Several tables' records as one, such as this year's file with earlier years' donors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from donorpool.arrays import Bools, Ints, offsets
from donorpool.errors import DataError, quoted
from donorpool.tables.columns import Column, Form, assemble
from donorpool.tables.meaning import Role, check_case
from donorpool.tables.records import Records


class Stack:
    """Records are numbered through the parts in order. Each part keeps its own format and spellings."""

    def __init__(self, parts: Sequence[Records]) -> None:
        self.parts = list(parts)
        self.starts = offsets(np.array([part.size for part in parts]))
        self.size = int(self.starts[-1])

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(part.table.path for part in self.parts if part.table.path is not None)

    def part_of(self, records: Ints) -> Ints:
        return np.searchsorted(self.starts, records, "right") - 1

    def place(self, record: int) -> str:
        index = int(self.part_of(np.array([record]))[0])
        return self.parts[index].place(record - int(self.starts[index]))

    def imputed(self, name: str) -> Bools | None:
        flags = [part.imputed(name) for part in self.parts]
        if all(flag is None for flag in flags):
            return None
        return np.concatenate(
            [np.zeros(p.size, np.bool_) if f is None else f for p, f in zip(self.parts, flags, strict=True)]
        )

    def column(self, name: str, role: Role, form: Form | None = None) -> Column:
        columns = [part.column(name, role, form) for part in self.parts]
        if len(columns) == 1:
            return columns[0]
        filled = [(part, column) for part, column in zip(self.parts, columns, strict=True) if column.size > 1]
        kinds = {(column.is_quantity, column.form == "date"): part for part, column in filled}
        if len(kinds) > 1 and (role == "target" or any(dated for _, dated in kinds)):
            first, second, *_ = (part.table.label for part in kinds.values())
            raise DataError(
                f"{quoted(name)} holds one kind of value in {first}, another in {second}. Code it alike."
            )
        forms = {column.form for _, column in filled}
        if len(forms) > 1:
            return self.column(name, role, "code")
        levels = pl.concat(
            pl.DataFrame({"label": c.labels, "key": c.keys, "number": pl.Series(c.numbers, nan_to_null=True)})
            for c in columns
        )
        firsts = offsets(np.array([column.size for column in columns]))
        places = np.concatenate([column.codes + firsts[index] for index, column in enumerate(columns)])
        merged = assemble(name, forms.pop() if forms else columns[0].form, places, levels)
        if role == "within" and not self.parts[0].declared(name).exact:
            check_case(merged, self.place)
        return merged
