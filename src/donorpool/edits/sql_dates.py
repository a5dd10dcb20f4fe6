"""Dates in SQL as numbers of days, so that they add, subtract and compare in one unit.

Polars would compare a duration with a number, or days with a timestamp, in microseconds. So whatever needs
the calendar is lifted out of a formula, worked out apart, and handed back as a column.
"""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from donorpool.columns.spellings import moments_of, parse_dates
from donorpool.edits.operands import Operand, Reader

Lifted = Callable[[Reader, int], Operand]
_NAME = r'(?:"[^"]+"|[^\W\d]\w*)'
_DAYS = {"week": 7, "day": 1, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86_400}
_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?"
_PARTS = re.compile(
    rf"""(?P<calendar>\b(?:EXTRACT\s*\(\s*\w+\s+FROM|DATE_PART\s*\(\s*'\w+'\s*,)\s*{_NAME}\s*\)
        |\bSTRFTIME\s*\(\s*{_NAME}\s*,\s*'[^']*'\s*\)
        |{_NAME}\s*[-+]\s*INTERVAL\s*'\s*\d+\s*(?:month|year)s?\s*')
    |\bINTERVAL\s*'\s*(?P<count>-?[\d.]+)\s*(?P<unit>{"|".join(_DAYS)})s?\s*'
    |(?:\b(?:DATE|TIMESTAMP)\s*)?'(?P<date>{_ISO})'
    |'[^']*'|"[^"]*" """,
    re.IGNORECASE | re.VERBOSE,
)


def lifted(text: str) -> tuple[str, dict[str, Lifted]]:
    """The SQL with a new column's name for each date and calendar function, and how to get those columns.

    >>> lifted("b - a > INTERVAL '2 weeks' AND a < '2020-01-01'")[0]
    'b - a > 14.0 AND a < "(date 1)"'
    """
    columns: dict[str, Lifted] = {}

    def lift(match: re.Match[str]) -> str:
        if match["unit"]:
            return repr(float(match["count"]) * _DAYS[match["unit"].lower()])
        if not (match["calendar"] or match["date"]):
            return match[0]
        name = f"(date {len(columns) + 1})"
        columns[name] = _calendar(pl.sql_expr(match[0])) if match["calendar"] else _literal(match["date"])
        return f'"{name}"'

    return _PARTS.sub(lift, text), columns


def _literal(text: str) -> Lifted:
    labels = pl.Series([text])
    days = parse_dates(labels, "the SQL", None)[0]
    if days.has_nulls():
        raise ValueError(f"{text} is no date")
    return lambda _, height: Operand(days.new_from_index(0, height), True, labels, np.zeros(height, np.int8))


def _calendar(expression: pl.Expr) -> Lifted:
    def operand(read: Reader, _: int) -> Operand:
        (name,) = expression.meta.root_names()
        if not read(name).dated and read(name).values.count():
            raise ValueError(f"{name} holds no dates")
        return Operand.of_result(
            moments_of(read(name).values).alias(name).to_frame().select(expression).to_series()
        )

    return operand
