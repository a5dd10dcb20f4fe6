"""Fixed-width text as a table, by a layout."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from donorpool.columns.column import as_text
from donorpool.errors import DataError, FileError, SettingsError, counted, quoted
from donorpool.io.patch import Patch, overlay, scatter
from donorpool.io.reading import Reading
from donorpool.io.table import Table
from donorpool.io.text.text_file import TextTable, losslessly_typed
from donorpool.io.text.text_source import TextSource


class Field(NamedTuple):
    """`start` counts characters from 1. Digits without a point have so many implied `decimals`."""

    name: str
    start: int
    width: int
    decimals: int = 0


def fields_of(layout: Any) -> list[Field]:
    try:
        if isinstance(layout, Mapping):
            fields = [Field(str(name), first, last - first + 1) for name, (first, last) in layout.items()]
        else:
            fields = _listed_fields(
                TextTable(Path(layout).expanduser(), ["name", "start"], Reading(), keyed=True)
            )
        usable = all(
            field.name and min(field.start, field.width, field.decimals + 1) >= 1 for field in fields
        )
    except TypeError, ValueError, pl.exceptions.PolarsError:
        usable = False
    if not usable or not fields:
        raise SettingsError(
            "The layout is unusable. Give each column a name, a start from 1, and a width or end."
        )
    return fields


def _listed_fields(table: Table) -> list[Field]:
    def whole(name: str) -> pl.Series:
        return as_text(table.column(name)).cast(pl.Int64)

    widths = whole("end") - whole("start") + 1 if table.find("end") else whole("width")
    decimals = whole("decimals").fill_null(0) if table.find("decimals") else widths * 0
    return list(map(Field, as_text(table.column("name")), whole("start"), widths, decimals, strict=False))


class FixedTable(Table):
    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path)
        self._fields, self._source = fields_of(reading.layout), TextSource(path, reading.encoding)
        self.names = [field.name for field in self._fields]
        self.also_read += (
            [] if isinstance(reading.layout, Mapping) else [Path(str(reading.layout)).expanduser().resolve()]
        )
        self._mark, self._line_end = (
            "\ufeff" * self._source.head.startswith("\ufeff"),
            "\r\n" if "\r\n" in self._source.head else "\n",
        )
        try:
            about = (
                self._lines()
                .select(length=pl.first().str.len_chars(), is_record=pl.first().str.contains(r"[^\s\x1a]"))
                .collect()
            )
        except pl.exceptions.PolarsError:
            raise self._source.undecodable(UnicodeError()) from None
        self._is_record, longest = about["is_record"], int(about["length"].to_numpy().max(initial=0))
        if (
            longest < max(field.start for field in self._fields)
            and longest < max(f.start + f.width for f in self._fields) // 2
        ):
            raise FileError(
                f"No line of {self.label} is half as long as the layout. Check that they go together."
            )
        self._length = max(longest, *(field.start + field.width - 1 for field in self._fields))
        if blank := about.height - int(self._is_record.sum()):
            self.notes.append(f"Passed through, not as records: {counted(blank, 'blank line')}.")

    def patched(self, patch: Patch) -> Any:
        return self.like(
            overlay(self._read(self.names).lazy(), self.names, self.changes(patch), patch.dropped).collect()
        )

    def retyped(self, column: pl.Series) -> pl.Series:
        return losslessly_typed(column)

    def layout(self, patch: Patch) -> list[Field]:
        """That of the filled copy, whose flags follow the longest line."""
        fields, start = [field for field in self._fields if field.name not in patch.dropped], self._length + 1
        flags = patch.whole_flags(self.height)
        for name in (name for name in flags if name not in self.names):
            fields.append(
                Field(
                    name,
                    start,
                    int(_spelt(flags[name]).str.len_chars().fill_null(1).to_numpy().max(initial=1)),
                )
            )
            start += fields[-1].width
        return fields

    def write_copy(self, patch: Patch, file: IO[bytes]) -> None:
        self._source.write_alike(partial(self._write_utf8, patch), file)

    def _write_utf8(self, patch: Patch, file: IO[bytes]) -> None:
        fields, rows = (
            {field.name: field for field in (*self._fields, *self.layout(patch))},
            self._is_record.arg_true(),
        )
        nothing = pl.Series(dtype=pl.String).clear(len(self._is_record))
        news = {
            name: scatter(nothing, rows.to_numpy(), _fitted(flag, fields[name]))
            for name, flag in patch.whole_flags(self.height).items()
        }
        news |= {
            n: scatter(nothing, rows.to_numpy(), _fitted(nothing[rows], fields[n]))
            for n in patch.dropped
            if n in fields
        }
        for name, fill in patch.fills.items():
            typed = (
                None if fill.sources is None else self._cut([fields[name]]).to_series().gather(fill.sources)
            )
            texts = (
                _fitted(fill.values, fields[name]) if typed is None else typed.str.pad_end(fields[name].width)
            )
            news[name] = scatter(nothing, rows.gather(fill.rows).to_numpy(), texts)
        lines = (
            pl.concat(
                [self._lines(), pl.LazyFrame({str(n): new for n, new in enumerate(news.values())})],
                how="horizontal",
            )
            if news
            else self._lines()
        )
        for number, field in enumerate(fields[name] for name in news):
            before = pl.col("line").str.pad_end(field.start - 1).str.head(field.start - 1)
            after = pl.col("line").str.slice(field.start - 1 + field.width)
            lines = lines.with_columns(line=pl.coalesce(before + pl.col(str(number)) + after, "line"))
        file.write(self._mark.encode())
        file.flush()
        lines.select("line").sink_csv(
            file, include_header=False, quote_style="never", line_terminator=self._line_end
        )

    def _lines(self) -> pl.LazyFrame:
        return pl.scan_lines(self._source.content, glob=False).select(pl.first().str.strip_prefix("\ufeff"))

    def _cut(self, fields: list[Field]) -> pl.DataFrame:
        records = self._lines().filter(pl.lit(self._is_record))
        return records.select(
            pl.first().str.slice(f.start - 1, f.width).alias(f.name) for f in fields
        ).collect()

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        fields = [self._fields[self.names.index(name)] for name in wanted]
        columns = []
        for field, texts in zip(fields, map(as_text, self._cut(fields)), strict=True):
            scaled = (
                as_text(texts.cast(pl.Int64, strict=False) / 10**field.decimals) if field.decimals else texts
            )
            columns.append(scaled.zip_with(scaled.is_not_null(), texts))
        return pl.DataFrame(columns)


def _spelt(column: pl.Series) -> pl.Series:
    return as_text(column.cast(pl.Int8) if column.dtype == pl.Boolean else column)


def _fitted(values: pl.Series, field: Field) -> pl.Series:
    texts = _spelt(values)
    if field.decimals:
        numbers = (texts.cast(pl.Float64, strict=False) * 10**field.decimals).round(6)
        texts = as_text(numbers).zip_with((numbers % 1 == 0).fill_null(False), texts)
    if (long := texts.filter(texts.str.len_chars() > field.width)).len():
        raise DataError(
            f"{quoted(long[0])} does not fit the {field.width} characters of {quoted(field.name)}. "
            "Round it, or write CSV or Parquet."
        )
    return texts.fill_null("").str.pad_start(field.width)
