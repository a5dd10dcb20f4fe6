"""Recognising a column that probably identifies records, and so measures nothing about them."""

import re

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool.columns.column import UNKNOWN, Column

# A sorted column with this many distinct values or fewer is more likely a category than an id.
MOST_CATEGORIES = 20
# Serial numbers, from which some records may have been dropped, take at least this share of their range.
SERIAL_DENSITY = 0.8
# Numbers that never repeat were assigned, not measured, if chance would have made this many of them repeat.
EXPECTED_TIES = 10
# Serial numbers are those of groups, such as households, if there are more than this many of them.
FEWEST_GROUPS = 200
ID_NAME = re.compile(
    r"(?i:(^|[\W_]|case|user|hh|resp|person|record|row|subject|patient)id"
    r"|^(seqn|respondent|rownames|unnamed: 0)?)$"
    r"|[a-z]I[Dd]$"
)


def looks_like_id(column: Column, *, of_groups: bool = False) -> bool:
    """Whether every record holds a whole number, other than a date, that no other record holds.

    With `of_groups`, numbers may also repeat if there are many and they come sorted, as the number of a
    school does in a file of pupils.
    """
    if not column.known.all() or not _is_whole(column):
        return False
    if column.size > len(column.codes):
        return True
    return of_groups and column.size - 1 > MOST_CATEGORIES and bool(np.all(np.diff(column.codes) >= 0))


def is_id(column: Column, *, in_order: bool = False) -> bool:
    """Whether a column is surely an id, so that it can be left out without asking.

    That is so of text that never repeats, and of whole numbers that never repeat if they are serial or are
    named like an id. Other distinct numbers may be measurements.

    Args:
        in_order: Whether the order of the records may count as evidence. Numbers that rise through the file
            are then an id too, if they are too close together to be distinct by chance.
    """
    count = len(column.codes)
    if count < 2 or column.size <= count or not column.known.all():
        return False
    if column.form == "code":
        # A measurement is read as codes if it holds a stray word, but its fractions give it away.
        is_measured = np.mean(column.numbers[1:] % 1 > 0) > 0.5
        return not is_measured and (count > MOST_CATEGORIES or bool(ID_NAME.search(column.name)))
    if not _is_whole(column):
        return False
    numbers = column.numbers[1:]
    counts_from_start = numbers[0] in (0, 1) and np.ptp(numbers) == count - 1
    if ID_NAME.search(column.name) or (
        _are_serial(numbers) if count > MOST_CATEGORIES else counts_from_start
    ):
        return True
    return in_order and _are_assigned(numbers) and bool(np.all(np.diff(column.codes) > 0))


def may_be_id(column: Column, counts: Floats | Ints) -> bool:
    """Whether a column may number records or small groups such as households, given the records by level."""
    present = np.flatnonzero(counts[1:]) + 1
    if len(present) <= MOST_CATEGORIES:
        return False
    records = counts[1:].sum()
    if ID_NAME.search(column.name) or (column.form == "code" and len(present) == records):
        return True
    if counts[UNKNOWN] or not _is_whole(column):
        return False
    numbers = column.numbers[present]
    if len(present) == records:
        return _are_assigned(numbers)
    return len(present) > max(FEWEST_GROUPS, records / MOST_CATEGORIES) and _are_serial(numbers)


def _is_whole(column: Column) -> bool:
    return column.kind == "number" and not (column.numbers[1:] % 1).any()


def _are_serial(numbers: Floats) -> bool:
    return bool(len(numbers) >= SERIAL_DENSITY * (float(numbers.max()) - float(numbers.min()) + 1))


def _are_assigned(numbers: Floats) -> bool:
    """Whether distinct whole numbers lie so close together that measurements would have had many ties."""
    spacings = np.diff(numbers)
    return bool(len(spacings) >= EXPECTED_TIES * np.median(spacings))
