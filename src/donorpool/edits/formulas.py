"""SQL expressions on a table's columns: scopes, edit rules and derivations."""

import re
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools
from donorpool.edits.operands import DateColumn, Operand, Reader
from donorpool.errors import DataError, SettingsError, printable, quoted
lazy from donorpool.edits.sql_dates import extract_dates

# The most combinations of reading each column as numbers or as text that are tried for one formula.
MOST_TYPINGS = 256
# The decimal type in which sums are evaluated without floating-point error.
_EXACT = pl.Decimal(38, 12)
# Operators and functions that take their operands as numbers, and then functions that take them as text.
_NUMERIC_OPERATORS = r"[-+*/%]|<(?!>)|(?<!<)>|\b(BETWEEN|GREATEST|LEAST)\b"
_TEXT_FUNCTIONS = (
    r"\b(SUBSTR\w*|LEFT|RIGHT|\w*LENGTH|UPPER|LOWER|\w*TRIM|CONCAT\w*|\w+_WITH|REPLACE|REGEXP_LIKE|\w*CAST)"
)


@dataclass(frozen=True, eq=False)
class Formula:
    """A SQL expression on a table's columns, evaluated by Polars.

    A column of digits is read as numbers, or as text where the SQL treats it as text. Dates are numbers of
    days. Methods take `read`, which returns a column by name, and `height`, the number of records.

    Attributes:
        text: The SQL as the user wrote it.
        sql: The SQL with each date literal and calendar function replaced by the name of an extra column.
        expression: The Polars expression for `sql`.
        dates: The functions that compute those extra columns, by name.
        names: The columns that the user's SQL mentions.
        by_record: Whether each record's result must depend on that record alone, which forbids aggregates.
    """

    text: str
    sql: str
    expression: pl.Expr
    dates: dict[str, DateColumn]
    names: list[str]
    by_record: bool

    @classmethod
    def parse(cls, text: str, *, by_record: bool = True) -> Formula:
        """Parse SQL, raising a `SettingsError` if it is invalid or unsupported."""
        try:
            names = list(dict.fromkeys(pl.sql_expr(text).meta.root_names()))
            sql, dates = extract_dates(text)
            formula = cls(text, sql, pl.sql_expr(sql), dates, names, by_record)
        except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
            raise _sql_error(str(text), error) from None
        if formula._uses(r"\bINTERVAL\s*'|(\bAS\s+|::\s*)(TIMESTAMP|DATETIME|INTERVAL)\b"):
            raise _sql_error(text, "dates count in days, and only a column can be moved by months or years")
        return formula

    @property
    def sees_gaps(self) -> bool:
        """Whether it handles nulls itself, as `IS NULL` does, so filling a gap may turn false to true."""
        return self._uses(r"\b(IS|CASE|IF|IFNULL|COALESCE|GREATEST|LEAST|CONCAT\w*)\b|<=>")

    def holds(self, read: Reader, height: int) -> Bools:
        """Return where the condition is true. As in SQL's WHERE, an unknown result does not hold."""
        return np.broadcast_to(self._truth(read, height).fill_null(False).to_numpy(), height)

    def fails(self, read: Reader, height: int) -> Bools:
        """Return where the condition is false. As in SQL's CHECK, an unknown result does not fail."""
        return np.broadcast_to(~self._truth(read, height).fill_null(True).to_numpy(), height)

    def value(self, read: Reader, height: int) -> Operand:
        """Return the formula's result for each record."""
        operands = self._operands(read, height)
        series = self._evaluate(operands)
        operand = Operand.of_result(series if len(series) == height else series.new_from_index(0, height))
        if operand.dated or operand.values.dtype != pl.Float64:
            return operand
        if any(column.dated for column in operands.values()):
            # The result is a date if it moves by one day when all the input dates do. A duration would not.
            later = {n: replace(o, values=o.values + 1) if o.dated else o for n, o in operands.items()}
            moved = (Operand.of_result(self._evaluate(later)).values - operand.values).drop_nulls()
            if len(moved) and ((moved - 1).abs() < 1e-6).all():
                return replace(operand, dated=True)
        whole = (operand.values == operand.values.floor()).fill_null(True)
        # Rounding to 15 digits removes floating-point noise, so that 0.1 * 3 gives 0.3.
        return Operand(operand.values.zip_with(whole, operand.values.round_sig_figs(15)))

    def _truth(self, read: Reader, height: int) -> pl.Series:
        outcome = self._evaluate(self._operands(read, height))
        if outcome.dtype != pl.Boolean:
            raise _sql_error(self.text, "it is not true or false")
        return outcome

    def _operands(self, read: Reader, height: int) -> dict[str, Operand]:
        names = dict.fromkeys(self.expression.meta.root_names())
        try:
            return {
                name: self.dates[name](read, height) if name in self.dates else read(name) for name in names
            }
        except (pl.exceptions.PolarsError, ValueError) as error:
            raise _sql_error(self.text, error) from None

    def _evaluate(self, operands: dict[str, Operand]) -> pl.Series:
        """Evaluate the SQL under the first combination of numeric and text columns that Polars accepts."""
        failures: list[object] = []
        plain = self._numeric_values(operands)
        for as_text in islice(product(*(self._typings(*pair) for pair in operands.items())), MOST_TYPINGS):
            typed = zip(operands.items(), as_text, strict=True)
            frame = pl.DataFrame(
                {name: operand.text if text else plain[name] for (name, operand), text in typed}
            )
            try:
                outcome = frame.select(self.expression).to_series()
            except pl.exceptions.PolarsError as error:
                failures.append(error)
                continue
            if self.by_record and not self.expression.meta.is_row_separable(schema=frame.schema):
                raise _sql_error(self.text, "it depends on more than one record's values")
            return outcome
        raise _sql_error(self.text, failures[0])

    def _numeric_values(self, operands: dict[str, Operand]) -> dict[str, pl.Series]:
        """Return the operands' values, as decimals if the SQL only adds and subtracts fractional numbers.

        Decimal sums are exact, so that a balance edit such as 0.1 + 0.2 = 0.3 holds.
        """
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
        """Return the ways to try reading a column, in order: True for text, and False for its own values.

        With arithmetic or an inequality, text is tried only if the SQL treats the column as text.
        """
        column = rf'(?<!\w)"?{re.escape(name)}"?(?!\w)'
        beside_text = rf"{column}\s*(NOT\s+)?([<>=!~]+|I?LIKE|IN\s*\(|BETWEEN)\s*'|'\s*[<>=!]+\s*{column}"
        in_text_function = rf"{_TEXT_FUNCTIONS}\s*\(\s*{column}|{column}\s*(\|\||::)|\|\|\s*{column}"
        used_as_text = re.search(f"{beside_text}|{in_text_function}", self.sql, re.IGNORECASE)
        used_as_number = self._uses(_NUMERIC_OPERATORS) and not used_as_text and name not in self.dates
        if used_as_number and operand.non_number is not None:
            example = quoted(operand.non_number)
            raise DataError(
                f"{quoted(self.text)} takes {quoted(name)} for a number, but it holds {example}. "
                f"Correct that, or declare it with --missing {printable(name)}={example}."
            )
        if used_as_number or operand.values.dtype == pl.String:
            return (False,)
        return (True, False) if operand.padded else (False, True)

    def _uses(self, pattern: str) -> bool:
        """Return whether a regular expression matches the SQL outside its quoted strings and names."""
        return bool(re.search(pattern, re.sub(r"""(['"]).*?\1""", r"\1\1", self.sql), re.IGNORECASE))


def _sql_error(text: str, reason: object) -> SettingsError:
    first_line = printable(str(reason).partition("\n")[0])
    return SettingsError(
        f"The SQL {quoted(text)} cannot be used: {first_line}. "
        "Write it as in age >= 20 AND sex = 'F', with text in single quotes."
    )
