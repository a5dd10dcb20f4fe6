"""Converting values to the cells of a workbook, and writing a new workbook."""

import math
from datetime import date
from typing import IO, Any

import openpyxl
import polars as pl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.exceptions import IllegalCharacterError

from donorpool.errors import quoted

# These are Excel's limits on the size of a sheet and on the characters in a cell.
MOST_ROWS = 2**20
MOST_COLUMNS = 2**14
LONGEST_TEXT = 2**15 - 1


def cell_values(column: pl.Series) -> list[Any]:
    """Return a column's values for cells, as text wherever Excel would otherwise change them.

    Excel has no infinity or time zones, keeps only 15 digits, and miscounts dates before March 1900.
    """
    dtype = column.dtype
    if dtype.is_float():
        return [str(value) if value in (math.inf, -math.inf) else value for value in column.fill_nan(None)]
    if dtype.is_integer():
        fits = not column.cast(pl.Float64).abs().ge(1e15).any()
    elif dtype in (pl.Date, pl.Datetime):
        fits = not getattr(dtype, "time_zone", None) and not (column.cast(pl.Date) < date(1900, 3, 1)).any()
    else:
        fits = dtype.is_temporal() or dtype == pl.Boolean
    return (column if fits else column.cast(pl.String)).to_list()


def set_value(cell: Any, value: Any) -> Any:
    """Set a cell's value and return the cell. Text that starts with `=` stays text, and is not a formula."""
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        raise ValueError(f"a cell holds at most {LONGEST_TEXT:,} characters")
    try:
        cell.value = value
    except IllegalCharacterError:
        raise ValueError(f"a cell cannot hold {quoted(value)}") from None
    if isinstance(value, str):
        cell.data_type = "s"
    return cell


def write_new_workbook(frame: pl.DataFrame, file: IO[bytes]) -> None:
    if frame.height >= MOST_ROWS or frame.width > MOST_COLUMNS:
        raise ValueError(f"a sheet holds at most {MOST_ROWS - 1:,} records and {MOST_COLUMNS:,} columns")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("data")
    sheet.freeze_panes = "A2"
    columns = [[column.name, *cell_values(column)] for column in frame]
    # All text is checked first, because openpyxl cannot cleanly abandon a sheet that it has begun to write.
    for text in {value for column in columns for value in column if isinstance(value, str)}:
        set_value(WriteOnlyCell(sheet), text)
    for row in zip(*columns, strict=True):
        sheet.append([set_value(WriteOnlyCell(sheet), v) if isinstance(v, str) else v for v in row])
    book.save(file)
