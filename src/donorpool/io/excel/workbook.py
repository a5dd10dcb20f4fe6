"""Excel workbooks as tables."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Sequence
from copy import copy
from datetime import datetime, time
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np
import openpyxl
import polars as pl
from openpyxl.utils import range_boundaries

from donorpool._util import names
from donorpool.errors import FileError, SettingsError, listed, printable, quoted
from donorpool.io.excel.cells import cell_values, set_value, write_new_workbook
from donorpool.io.patch import ColumnPatch, Patch
from donorpool.io.reading import ReadRequest
from donorpool.io.table import Table
from donorpool.io.text import stray_rows
from donorpool.io.text.dialect import Dialect
from donorpool.io.text.header import MOST_TITLE_ROWS, find_header
from donorpool.io.text.text_file import UntypedTable, losslessly_typed
from donorpool.io.writers import Writer
from donorpool.notes import Note

MOST_XML_BYTES = 2**31
"""The most that a workbook may unpack to, as a guard against zip bombs. A full sheet takes far less."""
_UNCALCULATED_FORMULA = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>')
_CSV = Dialect(",", "\r\n")
"""The dialect in which rows are spelt out, so that headers and stray rows are found as in a text file."""


class WorkbookTable(UntypedTable):
    """One sheet of a workbook. A patched copy keeps the other sheets, the comments and the cell formats."""

    path: Path

    def __init__(self, path: Path, request: ReadRequest) -> None:
        super().__init__(path)
        self._book: Any = self._open_book(check=True)
        self._sheet_name = self._choose_sheet(request.wanted, request.reading.sheet)
        sheet = self._book[self._sheet_name]
        self._header_row, header = _find_sheet_header(sheet, request.wanted, self.label)
        rows = _rows_below(sheet, self._header_row)
        cells = [[row[index] for row in rows] for index in range(len(header))]
        in_use = [i for i, name in enumerate(header) if name.strip() or any(v is not None for v in cells[i])]
        self.names = [header[index] for index in in_use]
        self._column_numbers = [index + 1 for index in in_use]
        self._cells = [cells[index] for index in in_use]
        columns = [pl.Series(list(map(_text, column)), dtype=pl.String) for column in self._cells]
        texts = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
        strays = _find_strays(texts, stray_rows.empty_row_is_record(self, request))
        if strays.height:
            self.notes.append(stray_rows.stray_note(strays))
        self._records = np.setdiff1d(np.arange(len(rows)), strays["row"].to_numpy())
        self._texts = texts[self._records]

    def __getstate__(self) -> dict[str, Any]:
        """Leave the open workbook out of a pickle. It is loaded again when a copy is written."""
        return vars(self) | {"_book": None}

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        return pl.DataFrame({name: self._column_at(self.names.index(name)) for name in wanted})

    def _column_at(self, index: int) -> pl.Series:
        """Return a column as dates or booleans if all its cells are such, and otherwise as text."""
        cells = [self._cells[index][record] for record in self._records.tolist()]
        types = {type(cell) for cell in cells if cell is not None}
        if types not in ({datetime}, {bool}):
            return self._texts[:, index]
        column = pl.Series(cells)
        return column.dt.date() if types == {datetime} and (column.dt.time() == time()).all() else column

    def to_polars(self, patch: Patch) -> pl.DataFrame:
        columns = {name: self._column_at(i) for i, name in enumerate(names.distinct_names(self.names))}
        return self._patch_and_retype(pl.DataFrame(columns), patch)

    def write_copy(self, patch: Patch, file: IO[bytes]) -> None:
        # Patching changes the open workbook, so any later copy must load it again.
        book = self._book or self._open_book(check=False)
        self._book = None
        sheet = book[self._sheet_name]
        rows = (self._records + self._header_row + 1).tolist()
        for name, fill in patch.fills.items():
            column = self._column_numbers[self.names.index(name)]
            _fill_cells([sheet.cell(row, column) for row in rows], fill)
        header_font = sheet.cell(self._header_row, self._column_numbers[0]).font
        new_columns = count(max(self._column_numbers) + 1)
        for name, flag in patch.whole_flags(self.height).items():
            exists = name in self.names
            column = self._column_numbers[self.names.index(name)] if exists else next(new_columns)
            set_value(sheet.cell(self._header_row, column), name).font = copy(header_font)
            for row, value in zip(rows, cell_values(losslessly_typed(flag)), strict=True):
                if value is not None or exists:
                    set_value(sheet.cell(row, column), value)
        book.save(file)

    def _open_book(self, *, check: bool) -> Any:
        try:
            if check:
                self._check_archive()
            # openpyxl warns about each feature that it skips, such as data validation.
            with warnings.catch_warnings(action="ignore"):
                return openpyxl.load_workbook(self.path, data_only=True)
        except (zipfile.BadZipFile, KeyError, SyntaxError, TypeError, ValueError) as error:
            raise FileError(
                f"{self.label} cannot be read as a workbook ({printable(str(error))}). Save it again as "
                ".xlsx, without a password."
            ) from None

    def _check_archive(self) -> None:
        """Refuse a workbook that is too large, or whose formulas have no results and would read as gaps."""
        with zipfile.ZipFile(self.path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MOST_XML_BYTES:
                raise FileError(f"{self.label} unpacks to over 2 GB. Save the sheet as CSV.")
            for xml in (archive.read(name) for name in archive.namelist() if "worksheets/sheet" in name):
                has_formulas = b"</f>" in xml
                if has_formulas and _UNCALCULATED_FORMULA.search(xml):
                    raise FileError(
                        f"{self.label} has formulas that were never calculated. Open it, and save it."
                    )
                if has_formulas and not self.notes:
                    self.notes.append(Note.safe("Formulas are read, and written, as their last results."))

    def _choose_sheet(self, wanted: Sequence[str], requested: str | None) -> str:
        """Return the name of the requested sheet, or else of the one with the most wanted columns."""
        sheets = [s for s in self._book.worksheets if s.max_row > 1 or s["A1"].value is not None]
        titles = [str(sheet.title) for sheet in sheets]
        if requested is not None:
            if (title := names.find(str(requested), titles, self.label)) is None:
                raise SettingsError(
                    f"There is no sheet {quoted(requested)} in {self.label}. Choose from {listed(titles)}."
                )
            return title
        if not sheets:
            raise FileError(f"{self.label} is empty. Check that it was saved whole.")
        headers = [_find_sheet_header(sheet, wanted, self.label)[1] for sheet in sheets]
        matches = [len(names.among(wanted, header)) for header in headers]
        ranks = list(zip(matches, [sheet.sheet_state == "visible" for sheet in sheets], strict=True))
        best = [title for title, rank in zip(titles, ranks, strict=True) if rank == max(ranks)]
        # If no sheet has any wanted column, the later error about a missing column is the more helpful.
        if len(best) > 1 and (any(matches) or not wanted):
            raise SettingsError(
                f"In {self.label}, the data could be in any of the sheets {listed(best)}. "
                "Name one with --sheet (Python: Reading(sheet=))."
            )
        return best[0]


def workbook_writer(table: Table, patch: Patch, path: Path) -> Writer:
    """Return a writer that patches a copy of the input workbook if it can, or else makes a new workbook."""
    if isinstance(table, WorkbookTable) and patch.dropped.isdisjoint(table.names):
        return partial(table.write_copy, patch)
    return lambda file: write_new_workbook(table.to_polars(patch), file)


def _fill_cells(cells: list[Any], fill: ColumnPatch) -> None:
    """Put new values into the cells of a column, in the number format of their donors.

    A value that has no donor in this column takes the format of the first cell that is not empty.
    """
    first_reported = next((cell for cell in cells if cell.value is not None), None)
    values = cell_values(losslessly_typed(fill.values))
    for index, record in enumerate(fill.rows.tolist()):
        model = first_reported if fill.donor_rows is None else cells[fill.donor_rows[index]]
        set_value(cells[record], values[index] if fill.donor_rows is None or model is None else model.value)
        if model is not None and model.number_format != "General":
            cells[record].number_format = model.number_format


def _find_sheet_header(sheet: Any, wanted: Sequence[str], label: str) -> tuple[int, list[str]]:
    """Return the number of a sheet's header row, counted from 1, and the names in it."""
    rows = sheet.iter_rows(1, min(MOST_TITLE_ROWS + 1, sheet.max_row), values_only=True)
    header = find_header("".join(_CSV.line(map(_text, row)) for row in rows), wanted, _CSV.separator, label)
    return len(list(csv.reader(io.StringIO(header.text)))), header.names


def _rows_below(sheet: Any, header_row: int) -> list[tuple[Any, ...]]:
    """Return the values below a header: to the end of its Excel table less any totals, or of the sheet."""
    last_row = sheet.max_row
    for table in sheet.tables.values():
        _, top, _, bottom = range_boundaries(table.ref)
        if top == header_row:
            last_row = bottom - (table.totalsRowCount or 0)
            break
    return list(sheet.iter_rows(header_row + 1, last_row, values_only=True)) if last_row > header_row else []


def _find_strays(texts: pl.DataFrame, empty_is_record: bool) -> pl.DataFrame:
    is_candidate = texts.select(stray_rows.may_be_stray(texts.width)).to_series()
    lines = [_CSV.line(row).rstrip("\r\n") for row in texts.filter(is_candidate).iter_rows()]
    candidates = pl.DataFrame({"row": is_candidate.arg_true(), "text": pl.Series(lines, dtype=pl.String)})
    sample = texts.filter(~is_candidate).to_series().head(stray_rows.SAMPLE_ROWS)
    return stray_rows.confirm_strays(candidates, _CSV.separator, texts.height, sample, empty_is_record)


def _text(value: Any) -> str | None:
    """Return a cell's value as text, without a time of midnight or a final `.0`."""
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return None if value is None else str(value)
