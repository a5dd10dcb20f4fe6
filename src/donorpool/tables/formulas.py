"""SQL expressions on a table's columns: scopes, edit rules and derivations."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
import polars as pl

from donorpool.arrays import Bools
from donorpool.errors import SettingsError, printable, quoted
from donorpool.tables.operands import Operand, Typing

MOST_TYPINGS = 256
Reader = Callable[[str], Operand]


@dataclass(frozen=True, eq=False)
class Formula:
    """A column of digits serves as numbers or as text, and a date as days or a date, as the SQL needs."""

    text: str
    expression: pl.Expr
    by_record: bool = True

    @classmethod
    def parse(cls, text: str, *, by_record: bool = True) -> "Formula":
        try:
            return cls(text, pl.sql_expr(text), by_record)
        except (pl.exceptions.PolarsError, TypeError) as error:
            raise _unusable(str(text), error) from None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.expression.meta.root_names()))

    @property
    def sees_gaps(self) -> bool:
        """Whether filling a gap could turn it from false to true, which comparisons alone never allow."""
        return self._uses(r"\b(IS|CASE|IF|IFNULL|COALESCE|GREATEST|LEAST|CONCAT\w*)\b|<=>")

    def holds(self, read: Reader, height: int) -> Bools:
        """As in SQL's WHERE, not where it is unknown."""
        return np.broadcast_to(self._truth(read).fill_null(False).to_numpy(), height)

    def fails(self, read: Reader, height: int) -> Bools:
        """As in SQL's CHECK, not where it is unknown."""
        return np.broadcast_to(~self._truth(read).fill_null(True).to_numpy(), height)

    def value(self, read: Reader, height: int) -> Operand:
        """The result for each record; a gap where it is unknown or infinite."""
        found = self._evaluate(read)
        found = found if len(found) == height else found.new_from_index(0, height)
        if found.dtype == pl.Duration:
            return Operand(found.dt.total_microseconds() / 86_400e6)
        if found.dtype in (pl.Date, pl.Datetime):
            return Operand(found.dt.epoch("us") / 86_400e6, dated=True)
        if not found.dtype.is_numeric():
            return Operand(found if found.dtype == pl.Boolean else found.cast(pl.String))
        found = found.cast(pl.Float64)
        found = found.set(~found.is_finite().fill_null(True), None)
        if self._moves_with_dates(read, found):
            return Operand(found, dated=True)
        # So that 0.1 + 0.2 is written, and compared, as 0.3.
        return Operand(found.zip_with((found == found.floor()).fill_null(True), found.round_sig_figs(14)))

    def _moves_with_dates(self, read: Reader, found: pl.Series) -> bool:
        """A number of days is a date if it moves by a day whenever all dates do, as a difference does not."""

        def next_day(name: str) -> Operand:
            operand = read(name)
            return replace(operand, values=operand.values + 1) if operand.dated else operand

        if not any(read(name).dated for name in self.names):
            return False
        moved = (self._evaluate(next_day) - found).drop_nulls()
        return len(moved) > 0 and bool(((moved - 1).abs() < 1e-6).all())

    def _truth(self, read: Reader) -> pl.Series:
        outcome = self._evaluate(read)
        if outcome.dtype != pl.Boolean:
            raise _unusable(self.text, "it is not true or false")
        return outcome

    def _evaluate(self, read: Reader) -> pl.Series:
        operands = {name: read(name) for name in self.names}
        unsound = self._unsound(sum(operand.dated for operand in operands.values()))
        choices = ([t for t in o.typings if not (o.dated and t in unsound)] for o in operands.values())
        failures: list[object] = []
        for typings in islice(product(*choices), MOST_TYPINGS):
            if {"plain", "moment"} <= {t for o, t in zip(operands.values(), typings, strict=True) if o.dated}:
                continue
            frame = pl.DataFrame({n: operands[n].typed(t) for n, t in zip(operands, typings, strict=True)})
            try:
                outcome = frame.select(self.expression).to_series()
            except pl.exceptions.PolarsError as error:
                failures.append(error)
                continue
            if self.by_record and not self.expression.meta.is_row_separable(schema=frame.schema):
                raise _unusable(self.text, "it depends on more than one record's values")
            return outcome
        raise _unusable(self.text, failures[0])

    def _unsound(self, dates: int) -> list[Typing]:
        """Polars would compare days with a timestamp, or a duration with a number, in microseconds."""
        unsound: list[Typing] = ["plain"] if self._uses(r"\b(TIMESTAMP|DATETIME|VARCHAR|TEXT)\b") else []
        subtracts = dates and self._uses("-") and not self._uses(r"\bINTERVAL\b")
        return [*unsound, "moment"] if subtracts and (dates > 1 or self._uses(r"\bDATE\b")) else unsound

    def _uses(self, pattern: str) -> bool:
        return bool(re.search(pattern, re.sub(r"'[^']*'|\"[^\"]*\"", "", self.text), re.IGNORECASE))


def _unusable(text: str, reason: object) -> SettingsError:
    first_line = printable(str(reason).partition("\n")[0])
    return SettingsError(
        f"The SQL {quoted(text)} cannot be used: {first_line}. "
        "Write it as in age >= 20 AND sex = 'F', with text in single quotes."
    )
