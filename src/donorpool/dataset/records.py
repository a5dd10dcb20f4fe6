"""The records of one table that are in scope, read column by column as the user declared."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Ints, Keys
from donorpool._util.names import as_names, without
from donorpool.columns.column import Column, Form
from donorpool.columns.distinct import distinct_values
from donorpool.columns.meaning import Declared, Role, holds_any_code, interpret, interpret_distinct
from donorpool.edits.formulas import Formula
from donorpool.edits.operands import Operand
from donorpool.errors import DataError, SettingsError, listed, quoted
from donorpool.io.flags import earlier_imputations, flag_names
from donorpool.io.opening import Data, open_table
from donorpool.io.reading import Missing, Reading, as_codes
from donorpool.io.table import Table
from donorpool.sampling.keys import RecordKeys, id_keys, row_keys
from donorpool.spec.value_types import READING


class Records:
    """The rows of a table that meet `where`. They are numbered from 0, and `rows` leads back to the table.

    Args:
        names: The columns to read.
        label: How messages name the table, if it is not a file.
        lenient: Whether `missing` and the like may mention columns that this table lacks.

    Attributes:
        fingerprints: Hashes of the first rows, if those are to enter the rows' keys for want of an id.
    """

    def __init__(
        self,
        data: Data | Table,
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
        self.reading = READING.convert("reading", reading)
        self.id = id
        self.where = where
        condition = None if where is None else Formula.parse(where, by_record=False)
        wanted = [*names, *as_names(id), *(condition.names if condition else ())]
        self.table: Table = open_table(data, wanted, self.reading, keyed=id is not None)
        if label is not None and self.table.path is None:
            self.table.label = self.table.name = label
        self.fingerprints: Keys | None = None
        self._lenient = lenient
        self._declared: dict[tuple[str, Form | None], Declared] = {}
        self._missing = self._by_column(missing)
        self._not_applicable = self._by_column(not_applicable)
        self._kinds = {self._spelling(name): kind for name, kind in self.reading.kind.items()}
        self._exact = {self._spelling(name) for name in as_names(self.reading.exact)}
        flags = [flag for name in names for flag in flag_names(self.table, name) if flag in self.table.names]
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
        """Where a record is, in words for a message."""
        return self.row_place(int(self.rows(np.array([record]))[0]))

    def row_place(self, row: int) -> str:
        return f"row {row + 1:,} of {self.table.label}"

    def ids(self, records: Ints) -> pl.Series:
        """What the audit calls these records: their ids, or else their row numbers from 1."""
        if self.id is None:
            return pl.Series(self.rows(records) + 1, dtype=pl.Int64)
        return self.table.column(self.id, self.rows(records))

    def record_keys(self) -> RecordKeys:
        """The keys from which each record's random numbers follow: made from its id, or else its row."""
        if self.id is None:
            keys = row_keys(self.table.height, self.fingerprints)
        else:
            keys = id_keys(self.table.column(self.id, narrow=True), self.row_place)
        return keys if self._scope is None else keys.take(self._scope)

    def stored(self, name: str) -> pl.Series:
        """A column's values in scope, as the table holds them."""
        return self.table.column(name, self._scope)

    def column(self, name: str, role: Role, form: Form | None = None) -> Column:
        """A column in scope as levels and codes, read as its role in the job requires."""
        declared = self.declared(name, form)
        return interpret_distinct(name, *self.table.distinct(name, self._scope), role, declared, self.place)

    def sampled(
        self, names: Sequence[str], records: Ints, is_wanted: Callable[[pl.Series], bool]
    ) -> Iterator[Column]:
        """These columns for some ascending records, as predictors, if they are readable and wanted."""
        for name, values in self.table.sample(names, self.rows(records)):
            if not is_wanted(values):
                continue
            with suppress(DataError):
                declared = self._declarations(name, None, values)
                yield interpret_distinct(name, *distinct_values(values.alias("")), "by", declared, str)

    def imputed(self, name: str) -> Bools | None:
        """The records whose value an earlier run imputed, or None if the column has no flag."""
        flags = earlier_imputations(self.table, name)
        return flags if flags is None or self._scope is None else flags[self._scope]

    def inapplicable(self, name: str) -> Bools | None:
        """The records with a code for "not applicable", or None if the column has no such code."""
        declared = self.declared(name)
        if not declared.not_applicable:
            return None
        return holds_any_code(self.stored(name), declared.not_applicable, declared)

    def operand(self, name: str) -> Operand:
        """A column in scope, as SQL sees it."""
        whole = self.whole_operand(name)
        return whole if self._scope is None else whole.take(self._scope)

    def whole_operand(self, name: str) -> Operand:
        """A column as SQL sees it, for every row of the table whether in scope or not."""
        declared = self.declared(name)
        is_plain = is_plain_number(self.table.dtype(name), declared)
        if is_plain and (numbers := Operand.of_numbers(self.table.column(name))):
            return numbers
        column = interpret_distinct(name, *self.table.distinct(name), "condition", declared, self.row_place)
        return Operand.of(column)

    def for_analysis(self, column: pl.Series) -> pl.Series:
        """A column for other software: codes for gaps become null, and numbers in text become numbers."""
        if self.table.names.count(column.name) != 1 or column.dtype.is_nested():
            return column
        declared = self.declared(column.name)
        if codes := declared.gaps + declared.not_applicable:
            rows = pl.int_range(len(column), eager=True)
            column = column.gather(rows.set(pl.Series(holds_any_code(column, codes, declared)), None))
        if column.dtype == pl.String and self.table.path is not None and not declared.kind:
            # Text that could be read in two ways raises an error here, and so stays text.
            with suppress(DataError):
                operand = Operand.of(interpret(column, "condition", declared, self.row_place))
                if not (operand.padded or operand.dated or operand.values.dtype == pl.String):
                    return operand.stored().alias(column.name)
        return column

    def gaps_out_of_scope(self, name: str) -> int:
        """How many rows that fail `where` have a gap in a column."""
        if self._scope is None:
            return 0
        gaps = self.whole_operand(name).gaps
        declared = self.declared(name)
        if declared.not_applicable:
            gaps = gaps & ~holds_any_code(self.table.column(name), declared.not_applicable, declared)
        return int(np.delete(gaps, self._scope).sum())

    def declared(self, name: str, form: Form | None = None) -> Declared:
        """What the user and the file itself declare about a column's values."""
        if (name, form) not in self._declared:
            self._declared[name, form] = self._declarations(name, form)
        return self._declared[name, form]

    def _declarations(self, name: str, form: Form | None, values: pl.Series | None = None) -> Declared:
        column = self.table.require(name)
        missing = self._missing.get(column, ()) + self._missing.get("*", ())
        not_applicable = self._not_applicable.get(column, ()) + self._not_applicable.get("*", ())
        special = self.table.special_codes(column, values) if self.table.dictionary.family else ()
        spellings = {_special_key(code): code for code in special}
        not_applicable = tuple(spellings.get(_special_key(code), code) for code in not_applicable)
        if both := set(missing) & set(not_applicable):
            raise SettingsError(
                f"In {quoted(name)}, {listed(sorted(both))} is declared both missing and not applicable. "
                "Choose one."
            )
        return Declared(
            missing=missing,
            special=tuple(code for code in special if code not in not_applicable),
            not_applicable=not_applicable,
            kind=self._kinds.get(column),
            exact=column in self._exact,
            form=form,
            decimal=self.reading.decimal,
            usual_decimal=self.table.usual_decimal,
            dates=self.reading.dates,
        )

    def _spelling(self, name: str) -> str | None:
        """The table's own spelling of a column's name."""
        return self.table.find(name) if self._lenient else self.table.require(name)

    def _by_column(self, codes: Missing) -> dict[str, tuple[str, ...]]:
        """Codes by the table's own spelling of each column, or by "*" for all columns."""
        by_column: dict[str, tuple[str, ...]] = {}
        for name, given in as_codes(codes).items():
            column = name if name == "*" else self._spelling(name) or name
            by_column[column] = by_column.get(column, ()) + given
        return by_column


def is_plain_number(dtype: pl.DataType, declared: Declared) -> bool:
    """Whether SQL may take a column's numbers as they are stored, without finding its distinct values."""
    has_declarations = declared.gaps or declared.not_applicable or declared.kind
    return not has_declarations and (dtype.is_integer() or dtype == pl.Float64)


def _special_key(code: str) -> str:
    """A statistical package's missing value in one spelling, so that N, .n and .N agree, as do 9 and 9.0."""
    return code.removesuffix(".0").upper().lstrip("." if code[-1:].isalpha() else "")
