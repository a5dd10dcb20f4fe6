"""Values as a workbook's cells, and a new workbook of them."""

from datetime import date
from typing import IO, Any

import numpy as np
import openpyxl
import polars as pl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.exceptions import IllegalCharacterError

from donorpool.errors import quoted

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 2**20, 2**14, 2**15 - 1


def cell_values(column: pl.Series) -> list[Any]:
    """Text where a cell would change a value: past 15 digits, before 1900, with a time zone, or infinite."""
    if column.dtype.is_float():
        return [str(value) if value in (np.inf, -np.inf) else value for value in column.fill_nan(None)]
    long = column.dtype.is_integer() and column.cast(pl.Float64).abs().ge(1e15).any()
    old = column.dtype in (pl.Date, pl.Datetime) and (column.cast(pl.Date) < date(1900, 3, 1)).any()
    plain = column.dtype.is_integer() or column.dtype.is_temporal() or column.dtype == pl.Boolean
    zoned = getattr(column.dtype, "time_zone", None)
    return (column if plain and not (long or old or zoned) else column.cast(pl.String)).to_list()


def put(cell: Any, value: Any) -> Any:
    """Text stays text, whatever it starts with."""
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        raise ValueError(f"a cell holds at most {LONGEST_TEXT:,} characters")
    try:
        cell.value = value
    except IllegalCharacterError:
        raise ValueError(f"a cell cannot hold {quoted(value)}") from None
    if isinstance(value, str):
        cell.data_type = "s"
    return cell


def write_workbook(frame: pl.DataFrame, file: IO[bytes]) -> None:
    if frame.height >= MOST_ROWS or frame.width > MOST_COLUMNS:
        raise ValueError(f"a sheet holds at most {MOST_ROWS - 1:,} records and {MOST_COLUMNS:,} columns")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("data")
    sheet.freeze_panes = "A2"
    columns = [[column.name, *cell_values(column)] for column in frame]
    for text in {value for column in columns for value in column if isinstance(value, str)}:
        put(WriteOnlyCell(sheet), text)  # a sheet that has begun cannot be dropped quietly
    for row in zip(*columns, strict=True):
        sheet.append([put(WriteOnlyCell(sheet), value) if isinstance(value, str) else value for value in row])
    book.save(file)
