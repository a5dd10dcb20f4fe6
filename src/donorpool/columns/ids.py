"""Recognising a column that probably identifies records, and so measures nothing about them."""

import numpy as np

from donorpool.columns.column import Column

# A sorted column with this many distinct values or fewer is more likely a category than an id.
MOST_CATEGORIES = 20


def looks_like_id(column: Column, *, of_groups: bool = False) -> bool:
    """Whether every record holds a whole number, other than a date, that no other record holds.

    With `of_groups`, numbers may also repeat if there are many and they come sorted, as the number of a
    school does in a file of pupils.
    """
    if column.kind != "number" or not column.known.all():
        return False
    numbers = column.numbers[1:]
    if (numbers % 1).any():
        return False
    if len(numbers) >= len(column.codes):
        return True
    return of_groups and len(numbers) > MOST_CATEGORIES and bool(np.all(np.diff(column.codes) >= 0))
