"""A dataset seen with the values that have been filled so far, and with those that formulas derive."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Ints
from donorpool._util.names import name_key
from donorpool.columns.column import Column, Form
from donorpool.columns.meaning import Role
from donorpool.dataset.dataset import Dataset
from donorpool.edits.derivations import Derivation, derivations_for, with_inputs
from donorpool.edits.formulas import Formula
from donorpool.edits.operands import Operand, Reader
from donorpool.errors import SettingsError, quoted

type RecordNumbers = Ints | slice
"""Some records, by their numbers. A slice must start at the first record."""


@dataclass(frozen=True, eq=False)
class CompletedData:
    """A read-only view, from which conditions, edit rules, predictors and estimates take their values.

    Derivations apply once each, in order, and only to gaps. Mappings are by `name_key` of the column.

    Attributes:
        donations: By column, the recipients that have been filled and the donor of each.
        withheld: By column, the records that are left empty because their derived value would break a rule.
    """

    dataset: Dataset
    derivations: Sequence[Derivation] = ()
    donations: frozendict[str, tuple[Ints, Ints]] = frozendict()
    withheld: frozendict[str, Ints] = frozendict()
    _operands: dict[str, Operand] = field(default_factory=dict, repr=False)
    _columns: dict[str, dict[object, Column]] = field(default_factory=dict, repr=False)

    def with_donations(self, name: str, recipients: Ints, donors: Ints) -> CompletedData:
        """A new view, in which these recipients have their donors' values of a column."""
        key = name_key(name)
        return replace(
            self,
            donations=self.donations | {key: (recipients, donors)},
            _operands={other: operand for other, operand in self._operands.items() if other != key},
            _columns=self._columns | {key: {}},
        )

    def column(self, name: str, role: Role, form: Form | None = None) -> Column:
        """A stored column as levels and codes, with the donors' values in it but nothing derived."""
        column = self.dataset.column(name, role, form)
        key = name_key(name)
        if key not in self.donations:
            return column
        filled = self._columns.setdefault(key, {})
        if (name, role, column.form) not in filled:
            recipients, donors = self.donations[key]
            codes = column.codes.copy()
            codes[recipients] = codes[donors]
            filled[name, role, column.form] = replace(column, codes=codes, unfilled=column)
        return filled[name, role, column.form]

    def withholding(self, name: str, records: Ints) -> CompletedData:
        """A new view, in which a column's formula leaves these records empty too."""
        every = np.union1d(self.withheld.get(name_key(name), records), records)
        return replace(self, withheld=self.withheld | {name_key(name): every})

    def is_derived(self, name: str) -> bool:
        return any(name_key(derivation.name) == name_key(name) for derivation in self.derivations)

    def is_stored(self, name: str) -> bool:
        """Whether the table has this column, which is not so of a new derived one."""
        return not self.is_derived(name) or self.dataset.main.table.find(name) is not None

    def inputs(self, names: Iterable[str]) -> list[str]:
        """The table's columns on which these columns depend, themselves included."""
        return [name for name in with_inputs(list(names), self.derivations) if self.is_stored(name)]

    def operand(self, name: str) -> Operand:
        """A stored column for SQL, with the donors' values in it but nothing derived."""
        key = name_key(name)
        if key not in self._operands:
            operand = self.dataset.operand(name)
            self._operands[key] = operand.filled(*self.donations[key]) if key in self.donations else operand
        return self._operands[key]

    def reader(
        self, names: Iterable[str], records: RecordNumbers, stand_ins: Mapping[str, Ints] | None = None
    ) -> Reader:
        """A function that gives these records' completed values of any of the named columns.

        For a column in `stand_ins`, the values of the records listed there are read instead. That is how a
        rule is tested on a recipient as it would be with a certain donor's value.
        """
        operands: dict[str, Operand] = {}

        def read(name: str) -> Operand:
            key = name_key(name)
            if key not in operands:
                operands[key] = self.operand(name).take((stand_ins or {}).get(key, records))
            return operands[key]

        for derivation in derivations_for(names, self.derivations):
            result = derivation.formula.value(read, _count(records))
            if self.is_stored(derivation.name):
                result = self._into_gaps(derivation, read(derivation.name), result, records)
            operands[name_key(derivation.name)] = result
        return read

    def values(self, name: str, records: RecordNumbers) -> Operand:
        """These records' completed values of one column."""
        return self.reader([name], records)(name)

    def meets(self, condition: Formula, records: RecordNumbers) -> Bools:
        return condition.holds(self.reader(condition.names, records), _count(records))

    def depends_on(self, names: Iterable[str], records: RecordNumbers, marked: Mapping[str, Bools]) -> Bools:
        """Which of these records have a named column that is marked, or is derived from one that is."""
        names = list(names)
        marked = dict(marked)

        def any_marked(columns: Iterable[str]) -> Bools:
            result = np.zeros(_count(records), np.bool_)
            for key in marked.keys() & set(map(name_key, columns)):
                result |= marked[key]
            return result

        for derivation in derivations_for(names, self.derivations):
            follows = any_marked(derivation.formula.names) & self.left_to_derive(derivation.name, records)
            marked[name_key(derivation.name)] = follows | any_marked([derivation.name])
        return any_marked(names)

    def depends_on_donors(self, names: Iterable[str], records: RecordNumbers) -> Bools:
        """Which of these records have a value of a named column that rests on a donor of this run."""
        return self.depends_on(names, records, self._donated(records))

    def imputed(self, name: str) -> Bools:
        """The records whose value of a column rests on a value that this run or an earlier one imputed."""
        everyone = slice(self.dataset.size)
        marked = self._donated(everyone)
        for stored in self.inputs([name]):
            if (earlier := self.dataset.imputed_earlier(stored)) is not None:
                marked[name_key(stored)] = marked.get(name_key(stored), earlier) | earlier
        return self.depends_on([name], everyone, marked)

    def left_to_derive(self, name: str, records: RecordNumbers) -> Bools:
        """Which of these records have a gap in a column for its formula to fill."""
        if not self.is_stored(name):
            return np.ones(_count(records), np.bool_)
        gaps = self.operand(name).take(records).gaps
        if name_key(name) in self.withheld:
            numbers = np.arange(self.dataset.size)[records]
            gaps = gaps & ~np.isin(numbers, self.withheld[name_key(name)])
        inapplicable = self.dataset.inapplicable(name)
        return gaps if inapplicable is None else gaps & ~inapplicable[records]

    def derived(self, name: str) -> tuple[Ints, Operand]:
        """The records to fill whose value of a column comes from its formula, and those values."""
        records = np.flatnonzero(self.left_to_derive(name, np.arange(self.dataset.main.size)))
        values = self.values(name, records)
        with_result = np.flatnonzero(~values.gaps)
        return records[with_result], values.take(with_result)

    def _donated(self, records: RecordNumbers) -> dict[str, Bools]:
        """By column, which of these records took a donor's value."""
        donated = {}
        for key, (recipients, _) in self.donations.items():
            marks = np.zeros(self.dataset.size, np.bool_)
            marks[recipients] = True
            donated[key] = marks[records]
        return donated

    def _into_gaps(
        self, derivation: Derivation, stored: Operand, result: Operand, records: RecordNumbers
    ) -> Operand:
        """A stored column with its formula's result in the gaps, in a type that holds both."""
        gaps = pl.Series(self.left_to_derive(derivation.name, records) & stored.gaps)
        if not result.values.count():
            return stored
        if not self.operand(derivation.name).values.count():
            return Operand(result.values.set(~gaps, None), result.dated)
        if stored.values.dtype == pl.String or (result.values.dtype == pl.String and not stored.dated):
            return Operand(result.text.zip_with(gaps, stored.text))
        if result.values.dtype == pl.Int64 and not (stored.values % 1).sum():
            stored = Operand(stored.values.cast(pl.Int64))
        if stored.dated != result.dated or result.values.dtype == pl.String:
            raise SettingsError(
                f"{quoted(derivation.name)} holds {'dates' if stored.dated else 'no dates'}, unlike the "
                f"result of {quoted(derivation.formula.text)}. A date plus a number of days is a date."
            )
        return Operand(result.values.cast(stored.values.dtype).zip_with(gaps, stored.values), stored.dated)


def _count(records: RecordNumbers) -> int:
    return int(records.stop) if isinstance(records, slice) else len(records)
