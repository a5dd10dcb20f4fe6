"""Putting a value from another file or a formula into the type and spelling of the receiving column."""

import re

import numpy as np
import polars as pl

from donorpool.columns.column import Column, as_text
from donorpool.columns.spellings import days_to_datetimes, parse_dates, plain_numbers
from donorpool.dataset.records import Records
from donorpool.errors import DataError, quoted


def converted(stored: pl.Series, meaning: Column, into: Records, origin: str, remedy: str) -> pl.Series:
    """Values in the type of the column that receives them. It is an error if that type would change one.

    Args:
        stored: The values as their own file or formula has them.
        meaning: The same values as levels and codes, under the name of the receiving column.
        origin: The start of the error's message, which says where the values come from.
        remedy: The end of that message.
    """
    receiver = into.table.column(meaning.name)
    if receiver.dtype == pl.String:
        return _respelt(stored if stored.dtype == pl.String else as_text(stored), meaning, into)
    if stored.dtype == receiver.dtype or receiver.dtype == pl.Null:
        return stored
    plain = meaning.labels.gather(meaning.codes) if meaning.form == "number" else as_text(stored)
    if meaning.form == "date" and receiver.dtype in (pl.Date, pl.Datetime):
        moments = stored if stored.dtype.is_temporal() else _moments(meaning)
        values = moments.cast(receiver.dtype, strict=False)
        intact = values.cast(moments.dtype) == moments
    elif receiver.dtype.is_temporal():
        values = receiver.clear(len(stored))
        intact = stored.is_null()
    elif receiver.dtype == pl.Boolean:
        values = plain.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        intact = values.is_not_null()
    else:
        values = plain.cast(receiver.dtype, strict=False)
        if receiver.dtype.is_decimal():
            intact = plain_numbers(as_text(values)) == plain_numbers(plain)
        else:
            intact = as_text(values) == plain
    lost = ~intact.fill_null(False)
    if lost.any():
        raise DataError(
            f"{origin} {quoted(as_text(stored).filter(lost)[0])}, which {quoted(receiver.name)} cannot hold "
            f"as {receiver.dtype}. {remedy}"
        )
    return values


def _moments(meaning: Column) -> pl.Series:
    return days_to_datetimes(pl.Series(meaning.numbers[meaning.codes]))


def _respelt(texts: pl.Series, meaning: Column, into: Records) -> pl.Series:
    """Text with the date pattern or the decimal mark of the receiving column."""
    if meaning.form == "date":
        return _respelt_dates(texts, meaning, into)
    if not meaning.is_quantity:
        return texts
    wanted = decimal_mark(into.stored(meaning.name), into.column(meaning.name, "target"))
    given = decimal_mark(texts, meaning)
    if wanted is None or given is None or given == wanted:
        return texts
    without_thousands = texts.str.replace_all(rf"[{wanted}'\s]", "")
    return without_thousands.str.replace(given, wanted, literal=True)


def _respelt_dates(texts: pl.Series, meaning: Column, into: Records) -> pl.Series:
    """Dates in the receiving column's pattern, unless that would lose something, such as a time of day."""
    examples = into.column(meaning.name, "target").labels
    _, pattern = parse_dates(examples, meaning.name, into.reading.dates)
    if pattern is None:
        return texts
    written = pattern.replace(" %H", "T%H") if examples.str.contains(r"\dT\d").any() else pattern
    respelt = _moments(meaning).dt.replace_time_zone("UTC").dt.strftime(written.replace("%#z", "%:z"))
    intact = days_to_datetimes(parse_dates(respelt, meaning.name, pattern)[0]) == _moments(meaning)
    return respelt if intact.all() else texts


def decimal_mark(texts: pl.Series, meaning: Column) -> str | None:
    """The decimal mark in these numbers, or None if all are whole."""
    fractional = np.flatnonzero((meaning.numbers % 1 > 0)[meaning.codes])
    marks = re.findall(r"[.,]", texts[int(fractional[0])]) if len(fractional) else []
    return marks[-1] if marks else None
