"""Fixed-width text files as tables, and the layouts that say where their fields are."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from donorpool.columns.column import as_text
from donorpool.errors import DataError, FileError, SettingsError, counted, quoted
from donorpool.io.patch import ColumnPatch, Patch
from donorpool.io.reading import Reading, ReadRequest
from donorpool.io.text.dialect import Dialect
from donorpool.io.text.text_file import TextTable, UntypedTable
from donorpool.io.text.text_source import BYTE_ORDER_MARK, TextSource
from donorpool.notes import Note


class LayoutField(NamedTuple):
    """One field of a layout. `start` counts characters from 1, and `decimals` are implied decimal places."""

    name: str
    start: int
    width: int
    decimals: int = 0

    @property
    def end(self) -> int:
        return self.start + self.width - 1


def read_layout(layout: Any) -> list[LayoutField]:
    """Return the fields of `Reading.layout`, which is either a mapping or the path of a CSV file."""
    try:
        if isinstance(layout, Mapping):
            fields = [LayoutField(str(name), start, end - start + 1) for name, (start, end) in layout.items()]
        else:
            fields = _read_layout_file(Path(layout).expanduser())
        usable = all(name and min(start, width) >= 1 and places >= 0 for name, start, width, places in fields)
    except TypeError, ValueError, pl.exceptions.PolarsError:
        usable = False
    if not usable or not fields:
        raise SettingsError(
            "The layout is unusable. Give each column a name, a start from 1, and a width or end."
        )
    return fields


def _read_layout_file(path: Path) -> list[LayoutField]:
    table = TextTable(path, ReadRequest(["name", "start"], Reading(), keyed=True))

    def integers(name: str) -> pl.Series:
        return as_text(table.column(name)).cast(pl.Int64)

    widths = integers("end") - integers("start") + 1 if table.find("end") else integers("width")
    decimals = integers("decimals").fill_null(0) if table.find("decimals") else [0] * table.height
    names = as_text(table.column("name"))
    return list(map(LayoutField, names, integers("start"), widths, decimals, strict=True))


class FixedTable(UntypedTable):
    """A fixed-width text file. Its copy has the new values in place, and flags at the end of each line."""

    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path)
        self._fields = read_layout(reading.layout)
        self._source = TextSource(path, reading.encoding)
        self.names = [field.name for field in self._fields]
        if not isinstance(reading.layout, Mapping):
            self.sidecar_paths.append(Path(str(reading.layout)).expanduser().resolve())
        # A line is blank if it holds only white space or Ctrl-Z, which ends a file in DOS.
        is_record = pl.first().str.contains(r"[^\s\x1a]").alias("is_record")
        try:
            lines = self._scan_lines().select(is_record, length=pl.first().str.len_chars()).collect()
        except pl.exceptions.PolarsError:
            raise self._source.encoding_error(UnicodeError()) from None
        self._is_record = lines["is_record"]
        longest_line = int(lines["length"].to_numpy().max(initial=0))
        layout_end = max(field.end for field in self._fields)
        if longest_line < max(field.start for field in self._fields) and longest_line < (layout_end + 1) // 2:
            raise FileError(
                f"No line of {self.label} is half as long as the layout. Check that they go together."
            )
        self._record_length = max(longest_line, layout_end)
        if blank := lines.height - int(self._is_record.sum()):
            self.notes.append(Note.safe(f"Passed through, not as records: {counted(blank, 'blank line')}."))

    def _scan_lines(self) -> pl.LazyFrame:
        return self._source.scan_lines().select(pl.first().str.strip_prefix(BYTE_ORDER_MARK))

    def _read_as_typed(self, fields: Sequence[LayoutField]) -> pl.DataFrame:
        """Return these fields of every record, with their padding."""
        columns = [pl.first().str.slice(field.start - 1, field.width).alias(field.name) for field in fields]
        return self._scan_lines().filter(pl.lit(self._is_record)).select(columns).collect()

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        fields = [self._fields[self.names.index(name)] for name in wanted]
        columns = []
        for field, texts in zip(fields, map(as_text, self._read_as_typed(fields)), strict=True):
            if field.decimals:
                scaled = as_text(texts.cast(pl.Int64, strict=False) / 10**field.decimals)
                texts = scaled.zip_with(scaled.is_not_null(), texts)
            columns.append(texts)
        return pl.DataFrame(columns)

    def to_polars(self, patch: Patch) -> pl.DataFrame:
        return self._patch_and_retype(self._read(self.names), patch)

    def layout(self, patch: Patch) -> pl.DataFrame:
        """Return the layout of the patched copy, as a table in the form that `Reading.layout` reads."""
        fields = [field for field in self._fields if field.name not in patch.dropped]
        return pl.DataFrame([*fields, *self._added_fields(patch)], LayoutField._fields, orient="row")

    def _added_fields(self, patch: Patch) -> list[LayoutField]:
        """Place each new column after the end of the longest line, and make it as wide as its values."""
        fields = []
        start = self._record_length + 1
        for name, flag in patch.whole_flags(self.height).items():
            if name not in self.names:
                width = int(_as_field_text(flag).str.len_chars().fill_null(1).to_numpy().max(initial=1))
                fields.append(LayoutField(name, start, width))
                start += width
        return fields

    def write_copy(self, patch: Patch, file: IO[bytes]) -> None:
        self._source.write_alike(partial(self._write_utf8, patch), file)

    def _write_utf8(self, patch: Patch, file: IO[bytes]) -> None:
        lines = self._scan_lines()
        for field, fill in self._new_texts(patch).items():
            before = pl.col("line").str.pad_end(field.start - 1).str.head(field.start - 1)
            after = pl.col("line").str.slice(field.end)
            texts = pl.LazyFrame({"text": fill.as_column(len(self._is_record))})
            lines = pl.concat([lines, texts], how="horizontal")
            lines = lines.select(line=pl.coalesce(before + pl.col("text") + after, "line"))
        if self._source.head.startswith(BYTE_ORDER_MARK):
            file.write(BYTE_ORDER_MARK.encode())
        Dialect(line_end="\r\n" if "\r\n" in self._source.head else "\n").write(lines, file, verbatim=True)

    def _new_texts(self, patch: Patch) -> dict[LayoutField, ColumnPatch]:
        """Return the padded text to put in each changed field, by line. A dropped field is blanked."""
        fields = {field.name: field for field in (*self._fields, *self._added_fields(patch))}
        record_lines = self._is_record.arg_true().to_numpy()
        blanks = pl.Series(dtype=pl.String).clear(len(record_lines))
        whole = patch.whole_flags(self.height) | {name: blanks for name in patch.dropped if name in fields}
        changes = {
            fields[n]: ColumnPatch(record_lines, _padded(column, fields[n])) for n, column in whole.items()
        }
        for name, fill in patch.fills.items():
            field = fields[name]
            if fill.donor_rows is None:
                texts = _padded(fill.values, field)
            else:
                texts = (
                    self._read_as_typed([field]).to_series().gather(fill.donor_rows).str.pad_end(field.width)
                )
            changes[field] = ColumnPatch(record_lines[fill.rows], texts)
        return changes


def _as_field_text(column: pl.Series) -> pl.Series:
    """Return values as text, with true and false as 1 and 0."""
    return as_text(column.cast(pl.Int8) if column.dtype == pl.Boolean else column)


def _padded(values: pl.Series, field: LayoutField) -> pl.Series:
    """Return values as right-aligned text of a field's width, with implied decimals where those are exact."""
    texts = _as_field_text(values)
    if field.decimals:
        numbers = (texts.cast(pl.Float64, strict=False) * 10**field.decimals).round(6)
        texts = as_text(numbers).zip_with((numbers % 1 == 0).fill_null(False), texts)
    too_long = texts.filter(texts.str.len_chars() > field.width)
    if len(too_long):
        raise DataError(
            f"{quoted(too_long[0])} does not fit the {field.width} characters of {quoted(field.name)}. "
            "Round it, or write CSV or Parquet."
        )
    return texts.fill_null("").str.pad_start(field.width)
