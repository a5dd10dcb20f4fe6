"""The records of a table that are in scope, read column by column as the user declared."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from donorpool.arrays import Bools, Ints
from donorpool.errors import DataError, quoted
from donorpool.tables.columns import UNKNOWN, Column, Form
from donorpool.tables.conditions import Condition
from donorpool.tables.flags import earlier_imputations, flag_names
from donorpool.tables.meaning import Declared, Role, interpret
from donorpool.tables.opening import Data, open_table
from donorpool.tables.reading import Missing, Reading, as_codes, as_names
from donorpool.tables.table import Table


class Records:
    """Records are numbered from 0 among those in scope; `rows` leads back to the table."""

    def __init__(
        self,
        data: Data,
        names: Sequence[str],
        *,
        id: str | None = None,
        where: str | None = None,
        missing: Missing = None,
        reading: Reading | None = None,
    ) -> None:
        self.reading, self.id, self.where = reading or Reading(), id, where
        condition = None if where is None else Condition.parse(where)
        wanted = [*names, *as_names(id), *(condition.names if condition else ())]
        self.table: Table = open_table(data, wanted, self.reading, keyed=id is not None)
        flags = [flag for name in names for flag in flag_names(self.table, name) if flag in self.table.names]
        self._missing = {
            self.table.require(name): codes for name, codes in as_codes(missing).items() if name != "*"
        }
        self._missing_anywhere = as_codes(missing).get("*", ())
        self._kinds = {self.table.require(name): kind for name, kind in self.reading.kind.items()}
        self._exact = {self.table.require(name) for name in as_names(self.reading.exact)}
        self.table.load([*wanted, *flags])
        self._scope: Ints | None = None
        if condition:
            self._scope = np.flatnonzero(condition.holds(self._as_typed, self.table.height))
            if self.table.height and not len(self._scope):
                raise DataError(
                    f"No record of {self.table.label} meets {quoted(where)}. Check the condition."
                )

    @cached_property
    def size(self) -> int:
        return self.table.height if self._scope is None else len(self._scope)

    def rows(self, records: Ints) -> Ints:
        return records if self._scope is None else self._scope[records]

    def place(self, record: int) -> str:
        return self.row_place(int(self.rows(np.array([record]))[0]))

    def row_place(self, row: int) -> str:
        return f"row {row + 1:,} of {self.table.label}"

    def stored(self, name: str) -> pl.Series:
        """A column's values in scope, as the table holds them."""
        column = self.table.column(name)
        return column if self._scope is None else column.gather(self._scope)

    def column(self, name: str, role: Role, form: Form | None = None) -> Column:
        declared = self.declared(name, form)
        return interpret(self.stored(name).alias(name), role, declared, self.place)

    def imputed(self, name: str) -> Bools | None:
        """Which values in scope an earlier run imputed, if the table says."""
        flags = earlier_imputations(self.table, name)
        return flags if flags is None or self._scope is None else flags[self._scope]

    def gaps_out_of_scope(self, name: str) -> int:
        if self._scope is None:
            return 0
        return int((np.delete(self._as_typed(name).codes, self._scope) == UNKNOWN).sum())

    def declared(self, name: str, form: Form | None = None) -> Declared:
        own = self.table.require(name)
        return Declared(
            missing=self._missing.get(own, ()) + self._missing_anywhere,
            kind=self._kinds.get(own),
            exact=own in self._exact,
            form=form,
            decimal=self.reading.decimal,
            usual_decimal=self.table.usual_decimal,
            dates=self.reading.dates,
        )

    def _as_typed(self, name: str) -> Column:
        """A whole column for a condition to test, with each spelling kept apart."""
        return interpret(self.table.column(name), "condition", self.declared(name), self.row_place)
