"""Rewriting SQL so that dates and intervals are numbers of days, which add and compare in one unit.

Polars would compare a duration with a number, or days with a timestamp, in microseconds. So each part of a
formula that needs the calendar is computed separately, and given to the formula as an extra column.
"""

import re
from functools import partial

import numpy as np
import polars as pl

from donorpool.columns.spellings import days_to_datetimes, parse_dates
from donorpool.edits.operands import DateColumn, Operand, Reader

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


def extract_dates(text: str) -> tuple[str, dict[str, DateColumn]]:
    """Replace intervals by numbers of days, and date literals and calendar functions by new column names.

    Returns the rewritten SQL, and by name the function that computes each new column.

    >>> extract_dates("b - a > INTERVAL '2 weeks' AND a < '2020-01-01'")[0]
    'b - a > 14.0 AND a < "(date 1)"'
    """
    columns: dict[str, DateColumn] = {}

    def substitute(match: re.Match[str]) -> str:
        if match["unit"]:
            return repr(float(match["count"]) * _DAYS[match["unit"].lower()])
        if not (match["calendar"] or match["date"]):
            return match[0]
        name = f"(date {len(columns) + 1})"
        if match["calendar"]:
            columns[name] = partial(_calendar_column, pl.sql_expr(match[0]))
        else:
            columns[name] = _literal(match["date"])
        return f'"{name}"'

    return _PARTS.sub(substitute, text), columns


def _literal(text: str) -> DateColumn:
    """Return the function that repeats a date for every record. An invalid date raises a `ValueError`."""
    labels = pl.Series([text])
    days = parse_dates(labels, "the SQL", None)[0]
    if days.has_nulls():
        raise ValueError(f"{text} is no date")
    return partial(_constant_column, days, labels)


def _constant_column(days: pl.Series, labels: pl.Series, _read: Reader, height: int) -> Operand:
    return Operand(days.new_from_index(0, height), True, labels, np.zeros(height, np.int8))


def _calendar_column(expression: pl.Expr, read: Reader, _height: int) -> Operand:
    """Evaluate a calendar function, such as EXTRACT, on the one column of dates that it mentions."""
    (name,) = expression.meta.root_names()
    dates = read(name)
    if not dates.dated and dates.values.count():
        raise ValueError(f"{name} holds no dates")
    return Operand.of_result(days_to_datetimes(dates.values).to_frame(name).select(expression).to_series())
