"""Rows of a text file that are not records: blank rows, and notes or totals at the foot."""

import csv
import io
import re

import polars as pl

from donorpool.errors import counted, quoted
from donorpool.io.text.header import Header
from donorpool.io.text.text_source import TextSource

_TOTAL = r"(?i)^\s*(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|insgesamt)\s*:?\s*$"
FOOT_BYTES = 2**16
_WORDY = r"\S\s+\S|^[_=*`-]{3}"


def ends_in_total(source: TextSource) -> bool:
    """Whether the foot of a file may hold a total. If not, no row need be searched for one."""
    with source.opened() as file:
        file.seek(max(file.seek(0, io.SEEK_END) - FOOT_BYTES, 0))
        return re.search(rb"(?i)total|totaal|sum|gesamt", file.read()) is not None


def may_be_stray(width: int, totals: bool = True) -> pl.Expr:
    """A cheap test that every stray row passes: nothing after the first field, or a total's label."""
    if width == 1:
        return pl.first().is_null() & pl.lit(False)  # a blank line in a one-column file is a gap
    rest = pl.all_horizontal(pl.nth(index).str.len_bytes().fill_null(0) == 0 for index in range(1, width))
    # No field is so long; but unless every field is tested, Polars does not check the rows' shape.
    labelled = pl.first().str.contains(_TOTAL) if totals else pl.first().str.len_bytes() > 2**31
    return rest | labelled.fill_null(False)


def stray_rows(
    source: TextSource, header: Header, rows: pl.LazyFrame, suspect: pl.Series, empty_is_record: bool
) -> pl.DataFrame:
    """The `row` and the `text`, as typed, of those suspects that really are not records."""
    if not suspect.any():
        return pl.DataFrame(schema={"row": pl.UInt32, "text": pl.String})
    quotes = pl.col("line").str.count_matches('"', literal=True)
    starts_row = (quotes.cum_sum() - quotes) % 2 == 0
    typed = (
        pl.scan_lines(source.content, glob=False)
        .slice(header.lines)
        .with_columns(row=(starts_row.cum_sum() - 1).cast(pl.UInt32))
        .filter(pl.col("row").is_in(suspect.arg_true().implode()))
        .group_by("row", maintain_order=True)
        .agg(text=pl.col("line").str.join(header.line_end))
        .collect()
    )
    firsts = rows.select(pl.first()).head(1000).collect().to_series().filter(~suspect.head(1000))
    return confirmed(typed, header.separator, len(suspect), firsts, empty_is_record)


def confirmed(
    typed: pl.DataFrame, mark: str, height: int, firsts: pl.Series, empty_is_record: bool
) -> pl.DataFrame:
    """Of suspects, those that are blank or in the foot. `firsts` are some records' first fields."""
    blank = typed["text"].str.strip_chars(" " if empty_is_record else f' "{mark}') == ""
    totals = typed["text"].str.split(mark).list.first().str.strip_chars('"').str.contains(_TOTAL).sum()
    wordy_records, foot = bool(firsts.str.contains(_WORDY).any()), height
    for row, text, is_blank in typed.with_columns(blank=blank).reverse().iter_rows():
        if row != foot - 1 or not (is_blank or _is_footnote(text, mark, totals == 1, wordy_records)):
            break
        foot = row
    return typed.filter(blank | (typed["row"] >= foot))


def _is_footnote(text: str, mark: str, only_total: bool, wordy_records: bool) -> bool:
    """Whether a last row is a note or a total, which it is only if it does not look like the records."""
    first, *rest = next(csv.reader([text], delimiter=mark))
    if re.match(_TOTAL, first):
        return only_total and not any(
            re.search(r"[^\W\d]", field) and not re.match(_TOTAL, field) for field in rest
        )
    return bool(re.search(_WORDY, first)) and (not wordy_records or not rest or ": " in first)


def stray_note(strays: pl.DataFrame) -> str:
    worded = strays["text"].filter(strays["text"].str.contains(r"\w"))
    example = f", such as {quoted(worded[0])}" if len(worded) else ""
    rows = counted(strays.height, "blank row or footnote", "blank rows or footnotes")
    return f"Passed through, not as records: {rows}{example}."
