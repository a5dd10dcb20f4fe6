"""Excel workbooks as tables. A filled copy keeps the other sheets, the notes and the cells' formats."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from copy import copy
from datetime import datetime, time
from pathlib import Path
from typing import IO, Any

import numpy as np
import openpyxl
import polars as pl
from openpyxl.utils import range_boundaries

from donorpool._util import names
from donorpool.errors import FileError, SettingsError, listed, printable, quoted
from donorpool.io.excel.cells import cell_values, put
from donorpool.io.patch import Patch, overlay
from donorpool.io.reading import Reading
from donorpool.io.table import Table
from donorpool.io.text.header import MOST_TITLE_ROWS, find_header
from donorpool.io.text.stray_rows import confirmed, may_be_stray, stray_note
from donorpool.io.text.text_file import losslessly_typed

MOST_BYTES = 2**31  # of XML, which is several times what a full sheet of ordinary width takes
_UNCALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>')


class WorkbookTable(Table):
    def __init__(self, path: Path, wanted: Sequence[str], reading: Reading, keyed: bool) -> None:
        super().__init__(path)
        self._file = path.resolve()
        self._book: Any = self._opened(inspect=True)
        self._sheet = self._chosen_sheet(wanted, reading.sheet)
        sheet = self._book[self._sheet]
        self._top, header = _header(sheet, wanted, self.label)
        bounds = (
            (*range_boundaries(table.ref), table.totalsRowCount or 0) for table in sheet.tables.values()
        )
        last = next(
            (bottom - totals for _, top, _, bottom, totals in bounds if top == self._top), sheet.max_row
        )
        grid = list(sheet.iter_rows(self._top + 1, last, values_only=True)) if last > self._top else []
        used = [
            place
            for place, name in enumerate(header)
            if name.strip() or any(row[place] is not None for row in grid)
        ]
        self.names, self._places = [header[place] for place in used], [place + 1 for place in used]
        self._cells = [[row[place] for row in grid] for place in used]

        texts = pl.DataFrame(
            {str(n): pl.Series([_text(v) for v in own], dtype=pl.String) for n, own in enumerate(self._cells)}
        )
        suspect = texts.select(may_be_stray(len(used))).to_series()
        lines = [_line(row).rstrip("\r\n") for row in texts.filter(suspect).iter_rows()]
        typed = pl.DataFrame({"row": suspect.arg_true(), "text": pl.Series(lines, dtype=pl.String)})
        empty_is_record = not keyed and len(used) == len({self.find(name) for name in wanted} - {None})
        strays = confirmed(
            typed, ",", len(grid), texts.filter(~suspect).to_series().head(1000), empty_is_record
        )
        self.notes += [stray_note(strays)] if strays.height else []
        self._records = np.setdiff1d(np.arange(len(grid)), strays["row"].to_numpy())
        self._texts = texts[self._records]

    def patched(self, patch: Patch) -> Any:
        shown = names.distinct_names(self.names)
        whole = pl.LazyFrame({name: self._typed(place) for place, name in enumerate(shown)})
        return self.like(overlay(whole, shown, self.changes(patch), patch.dropped).collect())

    def retyped(self, column: pl.Series) -> pl.Series:
        return losslessly_typed(column)

    def write_copy(self, patch: Patch, file: IO[bytes]) -> None:
        book, self._book = self._book or self._opened(inspect=False), None
        sheet, rows = book[self._sheet], (self._records + self._top + 1).tolist()
        for name, fill in patch.fills.items():
            column, values = self._places[self.names.index(name)], cell_values(losslessly_typed(fill.values))
            sources = [None] * len(values) if fill.sources is None else fill.sources.tolist()
            model = next((cell for row in rows if (cell := sheet.cell(row, column)).value is not None), None)
            for record, source, value in zip(fill.rows.tolist(), sources, values, strict=True):
                cell, donor = (
                    sheet.cell(rows[record], column),
                    model if source is None else sheet.cell(rows[source], column),
                )
                put(cell, value if source is None or donor is None else donor.value)
                if donor is not None and donor.number_format != "General":
                    cell.number_format = donor.number_format
        column = max(self._places)
        for name, flag in patch.whole_flags(self.height).items():
            column += name not in self.names
            own = self._places[self.names.index(name)] if name in self.names else column
            put(sheet.cell(self._top, own), name).font = copy(sheet.cell(self._top, self._places[0]).font)
            for row, value in zip(rows, cell_values(losslessly_typed(flag)), strict=True):
                if value is not None or name in self.names:
                    put(sheet.cell(row, own), value)
        book.save(file)

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        return pl.DataFrame({name: self._typed(self.names.index(name)) for name in wanted})

    def _typed(self, place: int) -> pl.Series:
        """A column of dates or truths as such; any other as text, since a sheet may mix numbers and words."""
        cells = [self._cells[place][record] for record in self._records.tolist()]
        if (kinds := set(map(type, cells)) - {type(None)}) not in ({datetime}, {bool}):
            return self._texts[:, place]
        column = pl.Series(cells)
        return column.dt.date() if kinds == {datetime} and (column.dt.time() == time()).all() else column

    def _opened(self, *, inspect: bool) -> Any:
        try:
            if inspect:
                self._inspect()
            with warnings.catch_warnings(
                action="ignore"
            ):  # about parts, such as data validation, that it skips
                return openpyxl.load_workbook(self._file, data_only=True)
        except (zipfile.BadZipFile, KeyError, SyntaxError, TypeError, ValueError) as error:
            raise FileError(
                f"{self.label} cannot be read as a workbook ({printable(str(error))}). Save it again as "
                ".xlsx, without a password."
            ) from None

    def _inspect(self) -> None:
        with zipfile.ZipFile(self._file) as archive:
            if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
                raise FileError(f"{self.label} unpacks to over 2 GB. Save the sheet as CSV.")
            for content in (archive.read(name) for name in archive.namelist() if "worksheets/sheet" in name):
                if b"</f>" in content and _UNCALCULATED.search(content):
                    raise FileError(
                        f"{self.label} has formulas that were never calculated. Open it, and save it."
                    )
                if b"</f>" in content and not self.notes:
                    self.notes.append("Formulas are read, and written, as their last results.")

    def _chosen_sheet(self, wanted: Sequence[str], given: str | None) -> str:
        sheets = [
            sheet for sheet in self._book.worksheets if sheet.max_row > 1 or sheet["A1"].value is not None
        ]
        titles = [str(sheet.title) for sheet in sheets]
        if given is not None:
            if (found := names.find(str(given), titles, self.label)) is None:
                raise SettingsError(
                    f"There is no sheet {quoted(given)} in {self.label}. Choose from {listed(titles)}."
                )
            return found
        if not sheets:
            raise FileError(f"{self.label} is empty. Check that it was saved whole.")
        ranks = [
            (len(names.among(wanted, _header(s, wanted, self.label)[1])), s.sheet_state == "visible")
            for s in sheets
        ]
        best = [title for title, rank in zip(titles, ranks, strict=True) if rank == max(ranks)]
        if len(best) > 1 and (max(ranks)[0] or not wanted):
            raise SettingsError(
                f"In {self.label}, the data could be in any of the sheets {listed(best)}. "
                "Name one with --sheet (Python: Reading(sheet=))."
            )
        return best[0]


def _header(sheet: Any, wanted: Sequence[str], label: str) -> tuple[int, list[str]]:
    """The header's row, from 1, and its names."""
    top = sheet.iter_rows(1, min(MOST_TITLE_ROWS + 1, sheet.max_row), values_only=True)
    header = find_header("".join(_line(map(_text, row)) for row in top), wanted, ",", label)
    return len(list(csv.reader(io.StringIO(header.text)))), header.names


def _text(value: Any) -> str | None:
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    return (
        None if value is None else repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
    )


def _line(fields: Iterable[str | None]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(fields)
    return line.getvalue()
