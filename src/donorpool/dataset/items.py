"""Reading a table's numeric columns as one matrix, for the functions that analyse variables together."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, dense_ranks
from donorpool._util.names import Names, as_names
from donorpool.columns.column import Column, Levels
from donorpool.columns.ids import ID_NAME, looks_like_id
from donorpool.dataset.records import Records
from donorpool.errors import DataError, SettingsError, listed, quoted
from donorpool.io.flags import flag_columns
from donorpool.io.opening import Data
from donorpool.io.reading import Missing, Reading
from donorpool.notes import Note
from donorpool.sampling.weights import checked_weights

# The analyses hold several matrices of columns by columns, each of which takes 800 MB at this width.
MOST_COLUMNS = 10_000
# In fewer rows than these, real measurements too often resemble ids. The first limit is for leaving out a
# serial number, and the second for a note on a column that only looks like an id.
FEWEST_ROWS_FOR_SERIAL = 20
FEWEST_ROWS_FOR_ID_NOTE = 100


@dataclass(frozen=True)
class Items:
    """The numeric variables of a table, such as the items of a questionnaire.

    Attributes:
        records: The table that they were read from.
        names: The variables' names.
        values: A matrix of rows by variables, with NaN for a gap or a value that an earlier run imputed.
        weights: The rows' weights, if a weight was named.
        left_out: For each column that was not taken as a variable, what it is instead, such as "text".
    """

    records: Records
    names: tuple[str, ...]
    values: Floats
    weights: Floats | None
    left_out: dict[str, str]

    @property
    def notes(self) -> list[Note]:
        """A new list of notes on variables that may be ids, on the file, and on the columns left out."""
        notes = []
        if ids := [name for index, name in enumerate(self.names) if _may_be_id(self.values[:, index])]:
            notes.append(Note.safe(f"Used, though they look like ids: {listed(ids)}. Choose with --columns."))
        notes += self.records.table.notes
        for reason in dict.fromkeys(self.left_out.values()):
            names = [name for name in self.left_out if self.left_out[name] == reason]
            notes.append(Note.safe(f"Left out as {reason}: {listed(names)}."))
        return notes

    @property
    def paths(self) -> tuple[Path, ...]:
        """The file that was read, if any, which no output may overwrite."""
        return () if self.records.table.path is None else (self.records.table.path,)

    def rows_with_weight(self) -> tuple[Floats, Floats | None]:
        """The values and weights of the rows whose weight is not zero."""
        if self.weights is None:
            return self.values, None
        return self.values[self.weights > 0], self.weights[self.weights > 0]


def read_items(
    data: Data,
    columns: Names,
    weight: str | None,
    codes: Missing,
    reading: Reading | None,
    gaps_only: bool = False,
) -> Items:
    """Read the named columns, or else every column of numbers that is not an id, a flag or the weight.

    With `gaps_only`, columns of any type are read, and every reported value becomes 1.
    """
    named = as_names(columns)
    records = Records(data, [*named, *as_names(weight)], missing=codes, reading=reading)
    table = records.table
    flags = flag_columns(table)
    skipped = set(flags)
    skipped.update(map(table.require, as_names(weight)))
    if named:
        candidates = [table.require(name) for name in named]
    else:
        candidates = [name for name in table.names if name not in skipped and name.strip()]
    if len(candidates) > MOST_COLUMNS:
        raise SettingsError(f"There are over {MOST_COLUMNS:,} columns. Choose some with --columns.")
    table.load(candidates)
    if not candidates or not records.size:
        raise DataError(f"There are no records in {table.label}. Check that it was saved whole.")
    variables = {}
    left_out = {}
    for name in candidates:
        try:
            numbers = _presence(records, name) if gaps_only else _read_numbers(records, name, bool(named))
        except DataError as error:
            # In the analyses of variables, `missing` names the treatment of gaps and `codes` declares them.
            message = str(error).replace("--missing", "--codes").replace("missing=", "codes=")
            raise DataError(message) from None
        if isinstance(numbers, str):
            left_out[name] = numbers
        elif not named and (ID_NAME.search(name) or _is_serial_number(numbers)):
            left_out[name] = "an id"
        else:
            imputed = records.imputed(name) if flags else None
            variables[name] = numbers if imputed is None else np.where(imputed, np.nan, numbers)
    if not variables:
        raise DataError(
            f"No column of {table.label} holds numbers. Check the file, or name columns with --columns."
        )
    weights = None if weight is None else checked_weights(records.column(weight, "weight"), records.place)
    names = tuple(name.strip() for name in variables)
    return Items(records, names, np.array(list(variables.values())).T, weights, left_out)


def _presence(records: Records, name: str) -> Floats:
    return np.where(records.column(name, "condition").known, 1.0, np.nan)


def _read_numbers(records: Records, name: str, required: bool) -> Floats | str:
    """A column's numbers, or a word for what it holds instead. A `required` column must hold numbers."""
    stored = records.stored(name)
    declared = records.declared(name)
    if (stored.dtype.is_integer() or stored.dtype == pl.Float64) and not (declared.gaps or declared.kind):
        numbers = stored.to_numpy().astype(np.float64, copy=False)
        if not np.isinf(numbers).any():
            return numbers
    if not required:
        if stored.dtype.is_nested() or stored.dtype in (pl.Binary, pl.Object):
            return "text"
        column = records.column(name, "condition")
        if column.size == 1:
            return "empty"
        if column.form == "date":
            return "dates"
        if column.counts[~np.isnan(column.numbers)].sum() <= column.counts[1:].sum() / 2:
            return "text"
        if column.labels.str.contains(r"^0\d").any() or ID_NAME.search(name):
            return "codes"
    # A weight is read as strictly as a required column must be: any value but a number is an error.
    column = records.column(name, "weight" if required else "target")
    if column.form == "date":
        raise DataError(f"{quoted(name)} holds dates. Turn them into numbers, or leave the column out.")
    return column.numbers[column.codes]


def _all_whole(numbers: Floats) -> bool:
    """Whether every value is a whole number. The first few are tried alone, as they rule out most columns."""
    return not (numbers[:20] % 1).any() and not (numbers % 1).any()


def _is_serial_number(numbers: Floats) -> bool:
    """Whether the values are whole numbers that never repeat, and either rise or leave no number out."""
    if len(numbers) < FEWEST_ROWS_FOR_SERIAL or not _all_whole(numbers):
        return False
    consecutive = np.ptp(numbers) == len(numbers) - 1 and len(np.unique(numbers)) == len(numbers)
    return bool(consecutive or (np.diff(numbers) > 0).all())


def _may_be_id(numbers: Floats) -> bool:
    """Whether a variable looks enough like an id, of records or of groups, to deserve a note."""
    if len(numbers) < FEWEST_ROWS_FOR_ID_NOTE or not _all_whole(numbers):
        return False
    levels, codes = dense_ranks(pl.Series(numbers))
    return looks_like_id(Column("", "number", codes, Levels(levels.to_numpy())), of_groups=True)
