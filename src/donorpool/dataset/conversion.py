"""A value from another file or a formula, in the type and spelling of the column that receives it."""

import re

import numpy as np
import polars as pl

from donorpool.columns.column import Column, as_text
from donorpool.columns.spellings import moments_of, parse_dates, plain_numbers
from donorpool.dataset.records import Records
from donorpool.errors import DataError, quoted


def converted(stored: pl.Series, meaning: Column, into: Records, origin: str, remedy: str) -> pl.Series:
    """`meaning` has a code for each stored value. `origin` and `remedy` word an error."""
    receiver = into.table.column(meaning.name)
    numeric = meaning.is_quantity and meaning.form != "date"
    plain = meaning.labels.gather(meaning.codes) if meaning.form == "number" else as_text(stored)
    if receiver.dtype == pl.String:
        texts = stored if stored.dtype == pl.String else as_text(stored)
        if not numeric:
            return _respelt_dates(texts, meaning, into) if meaning.form == "date" else texts
        own, theirs = (
            decimal_mark(into.stored(meaning.name), into.column(meaning.name, "target")),
            decimal_mark(texts, meaning),
        )
        if own is None or theirs in (None, own):
            return texts
        return texts.str.replace_all(rf"[{own}'\s]", "").str.replace(theirs or "", own, literal=True)
    if stored.dtype == receiver.dtype or receiver.dtype == pl.Null:
        return stored
    if meaning.form == "date" and receiver.dtype in (pl.Date, pl.Datetime):
        moments = stored if stored.dtype.is_temporal() else _moments(meaning)
        values = moments.cast(receiver.dtype, strict=False)
        intact = values.cast(moments.dtype) == moments
    elif receiver.dtype.is_temporal():
        values, intact = receiver.clear(len(stored)), stored.is_null()
    elif receiver.dtype == pl.Boolean:
        values = plain.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        intact = values.is_not_null()
    else:
        values = plain.cast(receiver.dtype, strict=False)
        back = as_text(values)
        intact = (
            back == plain if not receiver.dtype.is_decimal() else plain_numbers(back) == plain_numbers(plain)
        )
    lost = ~intact.fill_null(False)
    if lost.any():
        raise DataError(
            f"{origin} {quoted(as_text(stored).filter(lost)[0])}, which {quoted(receiver.name)} cannot hold "
            f"as {receiver.dtype}. {remedy}"
        )
    return values


def _moments(meaning: Column) -> pl.Series:
    return moments_of(pl.Series(meaning.numbers[meaning.codes]))


def _respelt_dates(texts: pl.Series, meaning: Column, into: Records) -> pl.Series:
    """In the receiving column's own pattern, where that loses nothing."""
    own = into.column(meaning.name, "target").labels
    _, pattern = parse_dates(own, meaning.name, into.reading.dates)
    if pattern is None:
        return texts
    written = pattern.replace(" %H", "T%H") if own.str.contains(r"\dT\d").any() else pattern
    respelt = _moments(meaning).dt.replace_time_zone("UTC").dt.strftime(written.replace("%#z", "%:z"))
    intact = moments_of(parse_dates(respelt, meaning.name, pattern)[0]) == _moments(meaning)
    return respelt if intact.all() else texts


def decimal_mark(texts: pl.Series, meaning: Column) -> str | None:
    """The mark that was taken to start these values' decimals, if any has them."""
    fractional = np.flatnonzero((meaning.numbers % 1 > 0)[meaning.codes])
    marks = re.findall(r"[.,]", texts[int(fractional[0])]) if len(fractional) else []
    return marks[-1] if marks else None
