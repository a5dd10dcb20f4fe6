"""SQL expressions on a table's columns: scopes, edit rules and derivations."""

import re
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools
from donorpool.edits.operands import Operand, Reader
from donorpool.edits.sql_dates import Lifted, lifted
from donorpool.errors import DataError, SettingsError, printable, quoted

MOST_TYPINGS = 256
_EXACT = pl.Decimal(38, 12)
_COUNTS = r"[-+*/%]|<(?!>)|(?<!<)>|\b(BETWEEN|GREATEST|LEAST)\b"
_WORDING = (
    r"\b(SUBSTR\w*|LEFT|RIGHT|\w*LENGTH|UPPER|LOWER|\w*TRIM|CONCAT\w*|\w+_WITH|REPLACE|REGEXP_LIKE|\w*CAST)"
)


@dataclass(frozen=True, eq=False)
class Formula:
    """A column of digits serves as numbers, or as text where the SQL treats it as text. Dates are days."""

    text: str
    sql: str
    expression: pl.Expr
    dates: dict[str, Lifted]
    names: list[str]
    by_record: bool

    @classmethod
    def parse(cls, text: str, *, by_record: bool = True) -> Formula:
        try:
            names = list(dict.fromkeys(pl.sql_expr(text).meta.root_names()))
            sql, dates = lifted(text)
            formula = cls(text, sql, pl.sql_expr(sql), dates, names, by_record)
        except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
            raise _unusable(str(text), error) from None
        if formula._uses(r"\bINTERVAL\s*'|(\bAS\s+|::\s*)(TIMESTAMP|DATETIME|INTERVAL)\b"):
            raise _unusable(text, "dates count in days, and only a column can be moved by months or years")
        return formula

    @property
    def sees_gaps(self) -> bool:
        """Whether filling a gap could turn it from false to true, which comparisons alone never allow."""
        return self._uses(r"\b(IS|CASE|IF|IFNULL|COALESCE|GREATEST|LEAST|CONCAT\w*)\b|<=>")

    def holds(self, read: Reader, height: int) -> Bools:
        """As in SQL's WHERE, not where it is unknown."""
        return np.broadcast_to(self._truth(read, height).fill_null(False).to_numpy(), height)

    def fails(self, read: Reader, height: int) -> Bools:
        """As in SQL's CHECK, not where it is unknown."""
        return np.broadcast_to(~self._truth(read, height).fill_null(True).to_numpy(), height)

    def value(self, read: Reader, height: int) -> Operand:
        operands = self._operands(read, height)
        result = self._evaluate(operands)
        found = Operand.of_result(result if len(result) == height else result.new_from_index(0, height))
        if found.dated or found.values.dtype != pl.Float64:
            return found
        if any(operand.dated for operand in operands.values()):
            # A number of days is a date if it moves by a day whenever all dates do, as a difference does not.
            later = {n: replace(o, values=o.values + 1) if o.dated else o for n, o in operands.items()}
            moved = (Operand.of_result(self._evaluate(later)).values - found.values).drop_nulls()
            if len(moved) and ((moved - 1).abs() < 1e-6).all():
                return replace(found, dated=True)
        whole = (found.values == found.values.floor()).fill_null(True)
        return Operand(found.values.zip_with(whole, found.values.round_sig_figs(15)))  # 0.1 * 3 is 0.3

    def _truth(self, read: Reader, height: int) -> pl.Series:
        outcome = self._evaluate(self._operands(read, height))
        if outcome.dtype != pl.Boolean:
            raise _unusable(self.text, "it is not true or false")
        return outcome

    def _operands(self, read: Reader, height: int) -> dict[str, Operand]:
        names = dict.fromkeys(self.expression.meta.root_names())
        try:
            return {
                name: self.dates[name](read, height) if name in self.dates else read(name) for name in names
            }
        except (pl.exceptions.PolarsError, ValueError) as error:
            raise _unusable(self.text, error) from None

    def _evaluate(self, operands: dict[str, Operand]) -> pl.Series:
        failures: list[object] = []
        plain = self._plain(operands)
        for as_text in islice(product(*(self._typings(*pair) for pair in operands.items())), MOST_TYPINGS):
            typed = zip(operands.items(), as_text, strict=True)
            frame = pl.DataFrame({name: own.text if text else plain[name] for (name, own), text in typed})
            try:
                outcome = frame.select(self.expression).to_series()
            except pl.exceptions.PolarsError as error:
                failures.append(error)
                continue
            if self.by_record and not self.expression.meta.is_row_separable(schema=frame.schema):
                raise _unusable(self.text, "it depends on more than one record's values")
            return outcome
        raise _unusable(self.text, failures[0])

    def _plain(self, operands: dict[str, Operand]) -> dict[str, pl.Series]:
        """Where numbers are only added and subtracted, in decimals, so that parts add up to their total."""
        plain = {name: operand.values for name, operand in operands.items()}
        floats = {name: values for name, values in plain.items() if values.dtype == pl.Float64}
        additive = self._uses(r"[\w)\"]\s*[-+]") and not self._uses(
            r"[*/%^]|\b(?!ABS|COALESCE|AND|OR|NOT|IN)\w+\s*\("
        )
        if not additive or not any((values != values.floor()).any() for values in floats.values()):
            return plain
        exact = {name: values.cast(pl.String).cast(_EXACT, strict=False) for name, values in floats.items()}
        return plain | exact if all(exact[name].count() == floats[name].count() for name in floats) else plain

    def _typings(self, name: str, operand: Operand) -> tuple[bool, ...]:
        """Whether to try a column as text. Beside an order or a sum, only if the SQL treats it as text."""
        own = rf'(?<!\w)"?{re.escape(name)}"?(?!\w)'
        beside_text = rf"{own}\s*(NOT\s+)?([<>=!~]+|I?LIKE|IN\s*\(|BETWEEN)\s*'|'\s*[<>=!]+\s*{own}"
        worded = re.search(
            rf"{beside_text}|{_WORDING}\s*\(\s*{own}|{own}\s*(\|\||::)|\|\|\s*{own}", self.sql, re.I
        )
        counted = self._uses(_COUNTS) and not worded and name not in self.dates
        if counted and operand.odd is not None:
            raise DataError(
                f"{quoted(self.text)} takes {quoted(name)} for a number, but it holds {quoted(operand.odd)}. "
                f"Correct that, or declare it with --missing {printable(name)}={quoted(operand.odd)}."
            )
        if counted or operand.values.dtype == pl.String:
            return (False,)
        return (True, False) if operand.padded else (False, True)

    def _uses(self, pattern: str) -> bool:
        """Outside quotes."""
        return bool(re.search(pattern, re.sub(r"""(['"]).*?\1""", r"\1\1", self.sql), re.IGNORECASE))


def _unusable(text: str, reason: object) -> SettingsError:
    first_line = printable(str(reason).partition("\n")[0])
    return SettingsError(
        f"The SQL {quoted(text)} cannot be used: {first_line}. "
        "Write it as in age >= 20 AND sex = 'F', with text in single quotes."
    )
