"""Finding stray rows, which are not records: blank rows, and footnotes or totals at the end of a table.

A cheap test on every row picks out the candidates, and only those are then examined as text.
"""

import csv
import io
import re

import polars as pl

from donorpool.errors import counted, quoted
from donorpool.io.reading import ReadRequest
from donorpool.io.table import Table
from donorpool.io.text.header import Header
from donorpool.io.text.text_source import TextSource
from donorpool.notes import Note

FOOT_BYTES = 2**16
"""The number of bytes at the end of a file that are searched for the label of a total."""
SAMPLE_ROWS = 1000
"""The number of leading rows that show what the first field of a record looks like."""
_TOTAL_LABEL = r"(?i)^\s*(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|insgesamt)\s*:?\s*$"
_PROSE = r"\S\s+\S|^[_=*`-]{3}"
"""Several words or a ruled line, which is how a footnote starts."""


def empty_row_is_record(table: Table, request: ReadRequest) -> bool:
    """Return whether a row of empty fields is a record, as it is if the job uses every column and no id."""
    used = {table.find(name) for name in request.wanted} - {None}
    return not request.keyed and len(used) == len(table.names)


def may_end_in_total(source: TextSource) -> bool:
    """Return whether the end of a file mentions a total. If not, no row need be tested for such a label."""
    with source.open() as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(max(size - FOOT_BYTES, 0))
        return re.search(rb"(?i)total|totaal|sum|gesamt", file.read()) is not None


def may_be_stray(width: int, *, totals: bool = True) -> pl.Expr:
    """Return a test that every stray row passes: it is empty after its first field, or is a total."""
    if width == 1:
        # In a file of one column, a blank line is a record with a missing value.
        return pl.first().is_null() & pl.lit(False)
    are_empty = [pl.nth(index).str.len_bytes().fill_null(0) == 0 for index in range(1, width)]
    # The test of length is never true. It makes Polars read every field, and so check each row's width.
    is_total = pl.first().str.contains(_TOTAL_LABEL) if totals else pl.first().str.len_bytes() > 2**31
    return pl.all_horizontal(are_empty) | is_total.fill_null(False)


def find_stray_rows(
    source: TextSource, header: Header, rows: pl.LazyFrame, is_candidate: pl.Series, empty_is_record: bool
) -> pl.DataFrame:
    """Return the `row` number and the `text`, as typed, of each stray row of a delimited text file."""
    if not is_candidate.any():
        return pl.DataFrame(schema={"row": pl.UInt32, "text": pl.String})
    # After an odd number of quotation marks, a line continues a quoted field of the line above.
    quotes = pl.col("line").str.count_matches('"', literal=True)
    starts_row = (quotes.cum_sum() - quotes) % 2 == 0
    candidates = (
        source.scan_lines()
        .slice(header.line_count)
        .with_columns(row=(starts_row.cum_sum() - 1).cast(pl.UInt32))
        .filter(pl.col("row").is_in(is_candidate.arg_true().implode()))
        .group_by("row", maintain_order=True)
        .agg(text=pl.col("line").str.join(header.dialect.line_end))
        .collect()
    )
    first_fields = rows.select(pl.first()).head(SAMPLE_ROWS).collect().to_series()
    sample = first_fields.filter(~is_candidate.head(SAMPLE_ROWS))
    return confirm_strays(candidates, header.dialect.separator, len(is_candidate), sample, empty_is_record)


def confirm_strays(
    candidates: pl.DataFrame, separator: str, height: int, sample: pl.Series, empty_is_record: bool
) -> pl.DataFrame:
    """Return the candidates that are blank, or that form a block of notes at the end of the `height` rows.

    `sample` holds the first field of some records, so that a footnote can be told from a record.
    """
    texts = candidates["text"]
    blank = texts.str.strip_chars(" " if empty_is_record else f' "{separator}') == ""
    totals = texts.str.split(separator).list.first().str.strip_chars('"').str.contains(_TOTAL_LABEL).sum()
    records_have_prose = bool(sample.str.contains(_PROSE).any())
    foot_start = height
    for row, text, is_blank in candidates.with_columns(blank=blank).reverse().iter_rows():
        if row != foot_start - 1:
            break
        if not (is_blank or _is_footnote(text, separator, totals == 1, records_have_prose)):
            break
        foot_start = row
    return candidates.filter(blank | (candidates["row"] >= foot_start))


def _is_footnote(text: str, separator: str, has_one_total: bool, records_have_prose: bool) -> bool:
    """Return whether a row at the end of a table is a note or a total that does not resemble the records."""
    first, *rest = next(csv.reader([text], delimiter=separator))
    if re.match(_TOTAL_LABEL, first):
        has_words = any(re.search(r"[^\W\d]", field) and not re.match(_TOTAL_LABEL, field) for field in rest)
        return has_one_total and not has_words
    return bool(re.search(_PROSE, first)) and (not records_have_prose or not rest or ": " in first)


def stray_note(strays: pl.DataFrame) -> Note:
    """Return a note that counts the stray rows. Its example may be a record, so a report omits that."""
    rows = counted(strays.height, "blank row or footnote", "blank rows or footnotes")
    fact = f"Passed through, not as records: {rows}"
    footnotes = strays["text"].filter(strays["text"].str.contains(r"\w"))
    example = f", such as {quoted(footnotes[0])}" if len(footnotes) else ""
    return Note(f"{fact}{example}.", publishable=f"{fact}.")
