"""Delimited text files as tables. Every field stays text, so it is written back as it was typed."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from donorpool._util.names import distinct_names
from donorpool.columns.distinct import categorised
from donorpool.errors import FileError, quoted
from donorpool.io.patch import Fill, Patch, overlay, streamed
from donorpool.io.reading import Reading
from donorpool.io.table import Table
from donorpool.io.text.header import find_header
from donorpool.io.text.stray_rows import ends_in_total, may_be_stray, stray_note, stray_rows
from donorpool.io.text.text_source import TextSource
from donorpool.io.text.whole_lines import field_pattern, patched_lines, quoted_fields

MOST_PATTERN_FIELDS = 1000  # a longer pattern is too large to compile


class TextTable(Table):
    def __init__(self, path: Path, wanted: Sequence[str], reading: Reading, keyed: bool) -> None:
        """`keyed` says that the job names an id, so that a row of empty fields cannot be a record."""
        super().__init__(path)
        self._source = TextSource(path, reading.encoding)
        head = self._source.head
        self._header = find_header(head, wanted, reading.separator, self.label)
        self.names = self._header.names
        self.usual_decimal = None if self._header.separator == ";" else "."
        commas, points = (
            len(re.findall(rf'[;\t|"]-?\d+[{mark}]\d+[;\t|"\r\n]', head[: 2**16])) for mark in ",."
        )
        self.decimal_mark = "," if commas > points and self._header.separator != "," else "."
        self._empty_is_record = not keyed and len(self.names) == len({self.find(n) for n in wanted} - {None})
        self._strays: pl.DataFrame | None = None
        self._row_count, self._ends_empty = 0, True

    def _rows(self) -> pl.LazyFrame:
        """Every row below the header. Fields are named by position, since a header may repeat a name."""
        return pl.scan_csv(
            self._source.content,
            has_header=False,
            skip_lines=self._header.lines,
            separator=self._header.separator,
            schema={str(index): pl.String for index in range(len(self.names))},
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )

    def _field(self, name: str) -> str:
        return str(self.names.index(name)) if name in self.names else f"+{name}"

    def _load(self, wanted: list[str], coded: set[str]) -> None:
        for column in self._read(wanted, coded):
            if column.name in coded:  # a value that only a stray row had must not linger as a category
                self._hold(
                    column.name, column.cast(pl.String) if self._stray_rows().height else column, pl.String()
                )
            else:
                self._columns[column.name] = column

    def _read(self, wanted: list[str], coded: Collection[str] = ()) -> pl.DataFrame:
        # Testing every field also makes Polars check each row's shape, which it skips for a few columns.
        fields = [self._field(name) for name in wanted]
        columns = [
            categorised(pl.col(f)) if n in coded else pl.col(f) for n, f in zip(wanted, fields, strict=True)
        ]
        try:
            suspect = may_be_stray(len(self.names), ends_in_total(self._source))
            rows = self._rows().select(*columns, suspect=suspect, ends_empty=pl.last().is_null()).collect()
        except pl.exceptions.PolarsError as error:
            raise self._malformed() from error
        if self._strays is None:
            self._row_count, self._ends_empty = rows.height, rows["ends_empty"].any()
            self._strays = stray_rows(
                self._source, self._header, self._rows(), rows["suspect"], self._empty_is_record
            )
            if self._strays.height:
                self.notes.append(stray_note(self._strays))
        return (
            self._records(rows.lazy()).select(fields).collect().rename(dict(zip(fields, wanted, strict=True)))
        )

    def _stray_rows(self) -> pl.DataFrame:
        if self._strays is None:
            self.column(self.names[0])
        assert self._strays is not None
        return self._strays

    def _is_record(self) -> pl.Series:
        every = pl.repeat(True, self._row_count, eager=True)
        return every.scatter(self._stray_rows()["row"], False)

    def _records(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.filter(pl.lit(self._is_record())) if self._stray_rows().height else rows

    def patched(self, patch: Patch) -> Any:
        """Columns become numbers only where that loses nothing, so `0389` and `1.50` stay text."""
        rows = self._records(self._rows()).collect()
        rows.columns = names = distinct_names(self.names)
        patched = overlay(rows.lazy(), names, self.changes(patch), patch.dropped).collect()
        return self.like(patched)

    def retyped(self, column: pl.Series) -> pl.Series:
        return losslessly_typed(column)

    def write_text(self, patch: Patch, file: IO[bytes], separator: str | None) -> None:
        if separator is not None:
            super().write_text(patch, file, separator)
            return
        self._source.write_alike(partial(self._write_utf8, patch), file)

    def _write_utf8(self, patch: Patch, file: IO[bytes]) -> None:
        mark, line_end = self._header.separator, self._header.line_end
        file.write(
            self._header.rewritten([n for n in patch.flags if n not in self.names], patch.dropped).encode()
        )
        file.flush()
        options: Any = {"include_header": False, "separator": mark, "line_terminator": line_end}
        lines = pl.scan_lines(self._source.content, glob=False).slice(self._header.lines)
        if not (patch.dropped | patch.flags.keys()) & set(self.names) and self._are_whole_records(lines):
            patched_lines(lines, self.names, patch, mark).sink_csv(file, quote_style="never", **options)
            return
        strays, fills, flags = self._stray_rows(), patch.fills, patch.flags
        if strays.height:
            records = self._is_record().arg_true().to_numpy()
            fills = {name: Fill(records[fill.rows], fill.values) for name, fill in fills.items()}
            flags = {name: Fill(records, flag) for name, flag in patch.whole_flags(len(records)).items()}
            flags = {**flags, "\0": Fill(strays["row"].to_numpy(), strays["text"])}
        by_field = Patch(
            {self._field(name): fill for name, fill in fills.items()},
            {self._field(name): flag for name, flag in flags.items()},
            frozenset(map(self._field, patch.dropped)),
        )
        rows = streamed(self._rows(), [str(index) for index in range(len(self.names))], by_field)
        if strays.height:
            rows = rows.select(
                pl.coalesce(
                    self._field("\0"),
                    pl.concat_str(
                        quoted_fields(pl.exclude(self._field("\0")), mark).fill_null(""), separator=mark
                    ),
                )
            )
        rows.sink_csv(file, quote_style="never" if strays.height else None, **options)

    def _are_whole_records(self, lines: pl.LazyFrame) -> bool:
        """Whether no row is stray, short or broken over lines. One with a last field is not short."""
        mark, width = self._header.separator, len(self.names)
        if self._stray_rows().height or not 1 < width <= MOST_PATTERN_FIELDS:
            return False
        whole = pl.first().str.contains(rf"^(?:{field_pattern(mark)}{re.escape(mark)}){{{width - 1}}}")
        counted = whole.sum() if self._ends_empty else pl.len()
        return bool(lines.select(pl.len(), whole=counted).collect().row(0) == (self._row_count,) * 2)

    def _malformed(self) -> FileError:
        """Polars does not say where a file goes wrong, so look again, slowly."""
        width, mark, line, loose_quote = len(self.names), self._header.separator, self._header.lines, 0
        fact = "a quotation mark is out of place"
        with self._source.opened() as raw, io.TextIOWrapper(raw, "utf-8", newline="\n") as file:
            try:
                for _ in range(self._header.lines):
                    file.readline()
                latest = [""]
                rows = csv.reader(
                    (latest.__setitem__(0, text) or text for text in file), delimiter=mark, strict=True
                )
                for fields in rows:
                    if len(fields) > width:
                        fact, loose_quote = f"there are {len(fields)} fields, where the header has {width}", 0
                        break
                    if not loose_quote and any(
                        '"' in f and f.replace('"', '""') not in latest[0] for f in fields
                    ):
                        loose_quote = line + 1
                    line = self._header.lines + rows.line_num
            except UnicodeError as error:
                return self._source.undecodable(error)
            except csv.Error:
                pass
        return FileError(
            f"In line {loose_quote or line + 1:,} of {self.label}, {fact}. Put quotation marks around any "
            f"field that holds {quoted(mark)} or a quotation mark, and double the marks inside it."
        )


def losslessly_typed(column: pl.Series) -> pl.Series:
    """Text as integers or floats if each would be written back the same, but for a final `.0`."""
    if column.dtype == pl.String and column.count():
        for dtype in (pl.Int64, pl.Float64):
            numbers = column.cast(dtype, strict=False)
            if numbers.count() == column.count():
                spelt = numbers.cast(pl.String).str.strip_suffix(".0")
                return numbers if spelt.equals(column.str.strip_suffix(".0")) else column
    return column
