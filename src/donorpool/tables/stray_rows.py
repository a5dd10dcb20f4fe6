"""Rows of a text file that are not records: blank rows, and notes or totals at the foot."""

import csv
import re
from pathlib import Path

import polars as pl

from donorpool.tables.header import Header

_TOTAL = r"(?i)^\s*(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|insgesamt)\s*:?\s*$"


def may_be_stray(width: int) -> pl.Expr:
    """A cheap test that every stray row passes: nothing after the first field, or a total's label."""
    if width == 1:
        return pl.first().is_null() & pl.lit(False)  # a blank line in a one-column file is a gap
    rest = pl.all_horizontal(pl.nth(index).str.len_bytes().fill_null(0) == 0 for index in range(1, width))
    return rest | pl.first().str.contains(_TOTAL).fill_null(False)


def stray_rows(
    source: Path | bytes, header: Header, suspects: pl.Series, height: int, empty_is_record: bool
) -> pl.DataFrame:
    """The `row` and the `text`, as typed, of those suspects that really are not records."""
    if suspects.is_empty():
        return pl.DataFrame(schema={"row": pl.UInt32, "text": pl.String})
    quotes = pl.col("line").str.count_matches('"', literal=True)
    starts_row = (quotes.cum_sum() - quotes) % 2 == 0
    rows = (
        pl.scan_lines(source, glob=False)
        .slice(header.lines)
        .with_columns(row=(starts_row.cum_sum() - 1).cast(pl.UInt32))
        .filter(pl.col("row").is_in(suspects.implode()))
        .group_by("row", maintain_order=True)
        .agg(text=pl.col("line").str.join(header.line_end))
        .collect()
    )
    mark = header.separator
    blank = rows["text"].str.strip_chars(" " if empty_is_record else f' "{mark}') == ""
    totals = rows["text"].str.split(mark).list.first().str.strip_chars('"').str.contains(_TOTAL).sum()
    foot = height
    for row, text, is_blank in rows.with_columns(blank=blank).reverse().iter_rows():
        if row != foot - 1 or not (is_blank or _is_footnote(text, header, int(totals))):
            break
        foot = row
    return rows.filter(blank | (rows["row"] >= foot))


def _is_footnote(text: str, header: Header, totals: int) -> bool:
    """Whether a last row is a note, rather than a record that reports its first field alone."""
    first, *rest = next(csv.reader([text], delimiter=header.separator))
    if re.match(_TOTAL, first):
        return totals == 1  # a label that other rows share is a category
    if not rest:
        return not first.strip().isalnum()
    return len(header.names) > 2 and bool(re.search(r"\S\s+\S.*\s\S|:\s|^[_=*-]{3}", first))
