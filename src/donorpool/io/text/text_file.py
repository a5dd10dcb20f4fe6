"""Delimited text files as tables."""

import csv
import io
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from itertools import islice, tee
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from donorpool._util.arrays import Ints
from donorpool._util.names import distinct_names
from donorpool.columns.distinct import categorised
from donorpool.errors import FileError, quoted
from donorpool.io.patch import Patch
from donorpool.io.reading import ReadRequest
from donorpool.io.table import Table, rows_of
from donorpool.io.text import patched_rows, stray_rows
from donorpool.io.text.header import Header, find_header
from donorpool.io.text.text_source import TextSource

MOST_PATTERN_FIELDS = 1000
"""The most fields of a file that is patched line by line. A pattern for more is too large to compile."""
DECIMAL_SAMPLE = 2**16
"""The number of characters at the start of a file from which its decimal mark is detected."""


class UntypedTable(Table):
    """A file that does not declare the types of its columns, which are therefore held as text."""

    def retyped(self, column: pl.Series) -> pl.Series:
        return losslessly_typed(column)


class TextTable(UntypedTable):
    """A delimited text file. Every field is held as text, so that it is written back as it was typed."""

    def __init__(self, path: Path, request: ReadRequest) -> None:
        super().__init__(path)
        self._source = TextSource(path, request.reading.encoding)
        self._header = find_header(self._source.head, request.wanted, request.reading.separator, self.label)
        self._dialect = self._header.dialect
        self.names = self._header.names
        self.usual_decimal = None if self._dialect.separator == ";" else "."
        if self._dialect.separator != "," and self._count_decimals(",") > self._count_decimals("."):
            self.decimal_mark = ","
        self._empty_is_record = stray_rows.empty_row_is_record(self, request)
        # The first read of any column sets the three facts below, which saves a pass over the file.
        self._strays: pl.DataFrame | None = None
        self._row_count = 0
        self._may_have_short_rows = True

    def _count_decimals(self, mark: str) -> int:
        """Count the fields near the start of the file that are numbers with this decimal mark."""
        return len(re.findall(rf'[;\t|"]-?\d+[{mark}]\d+[;\t|"\r\n]', self._source.head[:DECIMAL_SAMPLE]))

    def _scan_rows(self) -> pl.LazyFrame:
        """Scan every row below the header, stray rows included, with the fields named by position."""
        return pl.scan_csv(
            self._source.content,
            has_header=False,
            skip_lines=self._header.line_count,
            separator=self._dialect.separator,
            schema={str(index): pl.String for index in range(len(self.names))},
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )

    def _load(self, wanted: list[str], coded: set[str]) -> None:
        for column in self._read(wanted, coded):
            if column.name in coded:
                # Casting to text drops any category that occurs only in a stray row.
                values = column.cast(pl.String) if self._stray_rows().height else column
                self._cache_encoded(column.name, values, pl.String())
            else:
                self._columns[column.name] = column

    def _read(self, wanted: list[str], coded: Collection[str] = ()) -> pl.DataFrame:
        names = {patched_rows.field_key(self.names, name): name for name in wanted}
        columns = [categorised(pl.col(key)) if name in coded else pl.col(key) for key, name in names.items()]
        totals = stray_rows.may_end_in_total(self._source)
        is_candidate = stray_rows.may_be_stray(len(self.names), totals=totals)
        try:
            query = self._scan_rows().select(*columns, candidate=is_candidate, ends_empty=pl.last().is_null())
            rows = query.collect()
        except pl.exceptions.PolarsError as error:
            raise self._malformed_error() from error
        if self._strays is None:
            self._row_count = rows.height
            self._may_have_short_rows = rows["ends_empty"].any()
            self._strays = stray_rows.find_stray_rows(
                self._source, self._header, self._scan_rows(), rows["candidate"], self._empty_is_record
            )
            if self._strays.height:
                self.notes.append(stray_rows.stray_note(self._strays))
        return self._without_strays(rows.lazy()).select(list(names)).collect().rename(names)

    @property
    def _sample_width(self) -> int:
        # Each batch of columns costs a pass over the text.
        return 128

    def _read_rows(self, wanted: list[str], rows: Ints) -> pl.DataFrame:
        strays = np.sort(self._stray_rows()["row"].to_numpy())
        records_before_stray = strays - np.arange(len(strays))
        with_strays = rows + np.searchsorted(records_before_stray, rows, "right")
        return rows_of(self._scan_rows(), [self.names.index(name) for name in wanted], with_strays)

    def _stray_rows(self) -> pl.DataFrame:
        if self._strays is None:
            self.load(self.names[:1])
        assert self._strays is not None
        return self._strays

    def _without_strays(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        strays = self._stray_rows()
        if strays.is_empty():
            return rows
        is_record = pl.repeat(True, self._row_count, eager=True).scatter(strays["row"], False)
        return rows.filter(pl.lit(is_record))

    def to_polars(self, patch: Patch) -> pl.DataFrame:
        records = self._without_strays(self._scan_rows()).collect()
        records.columns = distinct_names(self.names)
        return self._patch_and_retype(records, patch)

    def write_text(self, patch: Patch, file: IO[bytes], separator: str | None) -> None:
        if separator is None:
            self._source.write_alike(partial(self._write_utf8, patch), file)
        else:
            super().write_text(patch, file, separator)

    def _write_utf8(self, patch: Patch, file: IO[bytes]) -> None:
        added = [name for name in patch.flags if name not in self.names]
        file.write(self._header.rewritten(added, patch.dropped).encode())
        strays = self._stray_rows()
        lines = self._source.scan_lines().slice(self._header.line_count)
        keeps_columns = (patch.dropped | patch.flags.keys()).isdisjoint(self.names)
        if keeps_columns and self._are_whole_records(lines):
            rows = patched_rows.patched_lines(lines, self.names, patch, self._dialect)
            self._dialect.write(rows, file, verbatim=True)
        elif strays.is_empty():
            self._dialect.write(patched_rows.patched_fields(self._scan_rows(), self.names, patch), file)
        else:
            patch = patched_rows.around_strays(patch, strays, self._row_count)
            rows = patched_rows.patched_fields(self._scan_rows(), self.names, patch)
            lines = patched_rows.joined_with_strays(rows, strays, self._dialect)
            self._dialect.write(lines, file, verbatim=True)

    def _are_whole_records(self, lines: pl.LazyFrame) -> bool:
        """Return whether each line is one record with all of its fields, as `patched_lines` requires."""
        width = len(self.names)
        if self._stray_rows().height or not 1 < width <= MOST_PATTERN_FIELDS:
            return False
        has_all_fields = pl.first().str.contains(self._dialect.leading_fields_pattern(width - 1))
        # Matching every line is slow, and needless if every row was seen to have a last field.
        count_whole = has_all_fields.sum() if self._may_have_short_rows else pl.len()
        line_count, whole_count = lines.select(pl.len(), whole=count_whole).collect().row(0)
        return bool(line_count == whole_count == self._row_count)

    def _malformed_error(self) -> FileError:
        """Return an error that names the first bad line. Polars does not say, so the file is parsed again."""
        with io.TextIOWrapper(self._source.open(), "utf-8", newline="\n") as file:
            try:
                line, fact = _first_fault(file, self._header)
            except UnicodeError as error:
                return self._source.encoding_error(error)
        return FileError(
            f"In line {line:,} of {self.label}, {fact}. Put quotation marks around any field that holds "
            f"{quoted(self._dialect.separator)} or a quotation mark, and double the marks inside it."
        )


def _first_fault(lines: Iterable[str], header: Header) -> tuple[int, str]:
    """Return the number of the first malformed line in a file, and what is wrong with it."""
    width = len(header.names)
    lines_to_parse, lines_as_typed = tee(islice(lines, header.line_count, None))
    rows = csv.reader(lines_to_parse, delimiter=header.dialect.separator, strict=True)
    row_start = header.line_count + 1
    misquoted_line = None
    with suppress(csv.Error):
        for fields in rows:
            if len(fields) > width:
                return row_start, f"there are {len(fields)} fields, where the header has {width}"
            next_start = header.line_count + rows.line_num + 1
            *_, last_line = islice(lines_as_typed, next_start - row_start)
            # The csv module accepts a quotation mark that is not doubled, but Polars may not.
            doubled = (field.replace('"', '""') for field in fields if '"' in field)
            if misquoted_line is None and any(field not in last_line for field in doubled):
                misquoted_line = row_start
            row_start = next_start
    return misquoted_line or row_start, "a quotation mark is out of place"


def losslessly_typed(column: pl.Series) -> pl.Series:
    """Convert text to numbers if that loses nothing but a final `.0`, so `0389` and `1.50` stay text."""
    if column.dtype == pl.String and column.count():
        for dtype in (pl.Int64, pl.Float64):
            numbers = column.cast(dtype, strict=False)
            if numbers.count() == column.count():
                round_trip = numbers.cast(pl.String).str.strip_suffix(".0")
                return numbers if round_trip.equals(column.str.strip_suffix(".0")) else column
    return column
