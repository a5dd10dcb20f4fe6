"""The records of a table that are in scope, read column by column as the user declared."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Ints
from donorpool._util.names import as_names, without
from donorpool.columns.column import Column, Form
from donorpool.columns.meaning import Declared, Role, holding, interpret, interpret_distinct
from donorpool.edits.formulas import Formula
from donorpool.edits.operands import Operand
from donorpool.errors import DataError, SettingsError, listed, quoted
from donorpool.io.flags import earlier_imputations, flag_names
from donorpool.io.opening import Data, open_table
from donorpool.io.reading import Missing, Reading, as_codes
from donorpool.io.table import Table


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
        not_applicable: Missing = None,
        reading: Reading | None = None,
        label: str | None = None,
        lenient: bool = False,
    ) -> None:
        """A frame goes by its `label`. If `lenient`, columns may be declared that this table lacks."""
        self.reading, self.id, self.where = reading or Reading(), id, where
        condition = None if where is None else Formula.parse(where, by_record=False)
        wanted = [*names, *as_names(id), *(condition.names if condition else ())]
        self.table: Table = open_table(data, wanted, self.reading, keyed=id is not None)
        if label is not None and self.table.path is None:
            self.table.label = self.table.name = label
        self._own: Callable[[str], str | None] = self.table.find if lenient else self.table.require
        flags = [flag for name in names for flag in flag_names(self.table, name) if flag in self.table.names]
        self._missing, self._not_applicable = self._by_column(missing), self._by_column(not_applicable)
        self._kinds = {self._own(name): kind for name, kind in self.reading.kind.items()}
        self._exact = {self._own(name) for name in as_names(self.reading.exact)}
        self.table.load([*wanted, *flags], coded=without([*names, *flags], as_names(id)))
        self._scope: Ints | None = None
        if condition:
            self._scope = np.flatnonzero(condition.holds(self.whole_operand, self.table.height))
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
        return self.table.column(name, self._scope)

    def column(self, name: str, role: Role, form: Form | None = None) -> Column:
        declared = self.declared(name, form)
        return interpret_distinct(name, *self.table.distinct(name, self._scope), role, declared, self.place)

    def imputed(self, name: str) -> Bools | None:
        """Which values in scope an earlier run imputed, if the table says."""
        flags = earlier_imputations(self.table, name)
        return flags if flags is None or self._scope is None else flags[self._scope]

    def inapplicable(self, name: str) -> Bools | None:
        """Which records in scope hold a code for not applicable, if any is declared."""
        declared = self.declared(name)
        return (
            holding(self.stored(name), declared.not_applicable, declared) if declared.not_applicable else None
        )

    def operand(self, name: str) -> Operand:
        whole = self.whole_operand(name)
        return whole if self._scope is None else whole.take(self._scope)

    def for_analysis(self, column: pl.Series) -> pl.Series:
        """With null for codes that are missing or not applicable, and numbers however spelt as numbers."""
        if (
            column.name not in self.table.names
            or column.dtype.is_nested()
            or self.table.names.count(column.name) > 1
        ):
            return column
        declared = self.declared(column.name)
        if codes := declared.gaps + declared.not_applicable:
            column = column.gather(
                pl.int_range(len(column), eager=True).set(pl.Series(holding(column, codes, declared)), None)
            )
        if column.dtype == pl.String and self.table.path is not None and not declared.kind:
            with suppress(DataError):  # what could be read two ways stays as it is
                read = Operand.of(interpret(column, "condition", declared, self.row_place))
                return (
                    column
                    if read.padded or read.dated or read.values.dtype == pl.String
                    else read.stored().alias(column.name)
                )
        return column

    def gaps_out_of_scope(self, name: str) -> int:
        if self._scope is None:
            return 0
        gaps, declared = self.whole_operand(name).gaps, self.declared(name)
        if declared.not_applicable:
            gaps = gaps & ~holding(self.table.column(name), declared.not_applicable, declared)
        return int(np.delete(gaps, self._scope).sum())

    def declared(self, name: str, form: Form | None = None) -> Declared:
        own = self.table.require(name)
        missing, not_applicable = (
            codes.get(own, ()) + codes.get("*", ()) for codes in (self._missing, self._not_applicable)
        )
        special = self.table.special_codes(own) if self.table.dictionary.family else ()
        spelt = {_bare(code): code for code in special}
        not_applicable = tuple(spelt.get(_bare(code), code) for code in not_applicable)
        if both := set(missing) & set(not_applicable):
            raise SettingsError(
                f"In {quoted(name)}, {listed(sorted(both))} is declared both missing and not applicable. "
                "Choose one."
            )
        return Declared(
            missing=missing,
            special=tuple(code for code in special if code not in not_applicable),
            not_applicable=not_applicable,
            kind=self._kinds.get(own),
            exact=own in self._exact,
            form=form,
            decimal=self.reading.decimal,
            usual_decimal=self.table.usual_decimal,
            dates=self.reading.dates,
        )

    def whole_operand(self, name: str) -> Operand:
        """A column for SQL, in and out of scope, with each spelling kept apart."""
        declared = self.declared(name)
        undeclared = not (declared.gaps or declared.not_applicable or declared.kind)
        numeric = undeclared and self.table.dtype(name).is_numeric()
        if numeric and (numbers := Operand.of_numbers(self.table.column(name))):
            return numbers
        return Operand.of(
            interpret_distinct(name, *self.table.distinct(name), "condition", declared, self.row_place)
        )

    def _by_column(self, codes: Missing) -> dict[str, tuple[str, ...]]:
        found: dict[str, tuple[str, ...]] = {}
        for name, given in as_codes(codes).items():
            own = name if name == "*" else self._own(name) or name
            found[own] = found.get(own, ()) + given
        return found


def _bare(code: str) -> str:
    """So that N and .n find the special value .N, and 9.0 finds 9."""
    return code.removesuffix(".0").upper().lstrip("." if code[-1:].isalpha() else "")
