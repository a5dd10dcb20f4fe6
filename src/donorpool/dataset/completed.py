"""Records as SQL sees them part way through a job: with the values drawn so far, and those derived."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Ints
from donorpool._util.names import name_key
from donorpool.dataset.stack import Stack
from donorpool.edits.formulas import Formula
from donorpool.edits.operands import Operand, Reader
from donorpool.errors import SettingsError, quoted


@dataclass(frozen=True)
class Derivation:
    """A formula for a column's gaps, or for a new column."""

    name: str
    formula: Formula


def _needed(names: Iterable[str], derivations: Sequence[Derivation]) -> list[Derivation]:
    wanted, needed = {name_key(name) for name in names}, []
    for derivation in reversed(derivations):
        if name_key(derivation.name) in wanted:
            needed.append(derivation)
            wanted |= {name_key(name) for name in derivation.formula.names}
    return needed[::-1]


def sources(names: Sequence[str], derivations: Sequence[Derivation]) -> list[str]:
    """These columns, and all from which they are derived."""
    every = [
        *names,
        *(name for derivation in _needed(names, derivations) for name in derivation.formula.names),
    ]
    return list({name_key(name): name for name in every}.values())


class Completed:
    """Columns are keyed by their loose names. Derivations apply once each, in order, and only to gaps."""

    def __init__(self, stack: Stack, derivations: Sequence[Derivation] = ()) -> None:
        self._stack, self.derivations = stack, list(derivations)
        self.fills: dict[str, tuple[Ints, Ints]] = {}
        self.withheld: dict[str, Ints] = {}
        """By column, the records whose derived value would break a rule."""
        self._drawn: dict[str, Operand] = {}

    def fill(self, name: str, recipients: Ints, donors: Ints) -> None:
        self.fills[name_key(name)] = recipients, donors
        self._drawn.pop(name_key(name), None)

    def forget(self) -> None:
        """Let go of the whole columns, which the fills can give again."""
        self._drawn.clear()

    def derives(self, name: str) -> bool:
        return any(name_key(derivation.name) == name_key(name) for derivation in self.derivations)

    def exists(self, name: str) -> bool:
        return not self.derives(name) or self._stack.parts[0].table.find(name) is not None

    def drawn(self, name: str) -> Operand:
        """A column with the donors' values in it, and nothing derived."""
        key = name_key(name)
        if key not in self._drawn:
            operand = self._stack.operand(name)
            self._drawn[key] = operand.filled(*self.fills[key]) if key in self.fills else operand
        return self._drawn[key]

    def inputs(self, names: Iterable[str]) -> list[str]:
        """The table's columns on which these depend, themselves included."""
        return [name for name in sources(list(names), self.derivations) if self.exists(name)]

    def reader(
        self, names: Iterable[str], records: Ints | slice, origins: Mapping[str, Ints] | None = None
    ) -> Reader:
        """Some records' values. For a column in `origins`, those of other records stand in."""
        found: dict[str, Operand] = {}

        def read(name: str) -> Operand:
            key = name_key(name)
            if key not in found:
                found[key] = self.drawn(name).take((origins or {}).get(key, records))
            return found[key]

        for derivation in _needed(names, self.derivations):
            name, value = derivation.name, derivation.formula.value(read, _count(records))
            found[name_key(name)] = (
                self._merged(derivation, read(name), value, records) if self.exists(name) else value
            )
        return read

    def affected(self, names: Iterable[str], records: Ints | slice, changed: Mapping[str, Bools]) -> Bools:
        """The records for which some of these columns would change with those that are marked `changed`."""
        names, moved, none = list(names), dict(changed), np.zeros(_count(records), np.bool_)

        def any_moved(among: Iterable[str]) -> Bools:
            return np.logical_or.reduce([none, *(moved.get(name_key(name), none) for name in among)])

        for derivation in _needed(names, self.derivations):
            name = derivation.name
            follows = any_moved(derivation.formula.names) & self.underived(name, records)
            moved[name_key(name)] = follows | any_moved([name])
        return any_moved(names)

    def filled_among(self, records: Ints | slice) -> dict[str, Bools]:
        """By column, which of some records took a donor's value."""
        marks = {key: np.zeros(self._stack.size, np.bool_) for key in self.fills}
        for key, (recipients, _) in self.fills.items():
            marks[key][recipients] = True
        return {key: mark[records] for key, mark in marks.items()}

    def underived(self, name: str, records: Ints | slice) -> Bools:
        """The records that have a gap for a formula to fill."""
        if not self.exists(name):
            return np.ones(self._stack.size, np.bool_)[records]
        gaps, inapplicable = self.drawn(name).take(records).gaps, self._stack.inapplicable(name)
        if name_key(name) in self.withheld:
            gaps = gaps & ~np.isin(np.arange(self._stack.size)[records], self.withheld[name_key(name)])
        return gaps if inapplicable is None else gaps & ~inapplicable[records]

    def derived(self, name: str) -> tuple[Ints, Operand]:
        """The first table's records whose value follows from a formula, and those values."""
        records = np.flatnonzero(self.underived(name, np.arange(self._stack.parts[0].size)))
        operand = self.reader([name], records)(name)
        found = np.flatnonzero(~operand.gaps)
        return records[found], operand.take(found)

    def _merged(self, derivation: Derivation, own: Operand, value: Operand, records: Ints | slice) -> Operand:
        gaps = pl.Series(self.underived(derivation.name, records) & own.gaps)
        if not value.values.count():
            return own
        if not self.drawn(derivation.name).values.count():
            return Operand(value.values.set(~gaps, None), value.dated)
        if own.values.dtype == pl.String or (value.values.dtype == pl.String and not own.dated):
            return Operand(value.text.zip_with(gaps, own.text))
        if value.values.dtype == pl.Int64:
            own = Operand(own.values.cast(pl.Int64)) if not (own.values % 1).sum() else own
        if own.dated != value.dated or value.values.dtype == pl.String:
            raise SettingsError(
                f"{quoted(derivation.name)} holds {'dates' if own.dated else 'no dates'}, unlike the result "
                f"of {quoted(derivation.formula.text)}. A date plus a number of days is a date."
            )
        return Operand(value.values.cast(own.values.dtype).zip_with(gaps, own.values), own.dated)


def _count(records: Ints | slice) -> int:
    return int(records.stop) if isinstance(records, slice) else len(records)
