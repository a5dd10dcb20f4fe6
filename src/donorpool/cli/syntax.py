"""The ways in which an option's value is written, and how each is parsed into a Python value."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import click

from donorpool.errors import SettingsError, quoted


class Syntax(NamedTuple):
    """One way to write the value of an option.

    Attributes:
        metavar: What stands for the value in the help. It is None for a flag, which takes no value.
        parse: Turns what Click has read into the Python value. It is called only if the option was given.
        type: The type as which Click reads the text.
        repeats: Whether the option may be given several times. If so, `parse` takes all the values.
        example: A valid value, which is suggested when `parse` raises `MalformedValueError`.
    """

    metavar: str | None
    parse: Callable[[Any], object] = lambda value: value
    type: Any = None
    repeats: bool = False
    example: str = ""


class MalformedValueError(Exception):
    """Says what is wrong with a value, in words that can follow the name of its option."""


def split_names(text: str) -> list[str]:
    r"""Split a list at its commas. A comma after a backslash is part of a name.

    >>> split_names(r"a, b,c\,d")
    ['a', 'b', 'c,d']
    """
    return [part.replace("\\,", ",").strip() for part in re.split(r"(?<!\\),", text) if part.strip()]


def split_numbers(text: str, kind: Callable[[str], float] = float) -> list[float]:
    try:
        return [kind(part) for part in split_names(text)]
    except ValueError:
        raise SettingsError(f"{quoted(text)} is not a list of numbers. Write one as in 5,10,15.") from None


def values_by_name(texts: Iterable[str]) -> dict[str, list[str]]:
    """Parse lists of the form `name=value,value`, in which a further `name=` may start another list.

    >>> values_by_name(["age=998,999,sex=9", "age=-1"])
    {'age': ['998', '999', '-1'], 'sex': ['9']}
    """
    values: dict[str, list[str]] = {}
    for text in texts:
        name = None
        for part in split_names(text):
            if "=" in part:
                name, _, part = part.partition("=")
            if name is None:
                raise MalformedValueError(f"{quoted(text)} lacks a name")
            values.setdefault(name.strip(), []).append(part.strip())
    return values


def _formulas_by_column(texts: Iterable[str]) -> dict[str, str]:
    formulas: dict[str, str] = {}
    for text in texts:
        column, equals, formula = (part.strip() for part in text.partition("="))
        if not (column and equals) or column in formulas:
            raise MalformedValueError(f"{quoted(text)} lacks a column of its own")
        formulas[column] = formula
    return formulas


def conjunction(conditions: Sequence[str] | None) -> str | None:
    """Return the SQL condition that holds where all of these do, or None if there are none."""
    if not conditions:
        return None
    return conditions[0] if len(conditions) == 1 else " AND ".join(f"({text})" for text in conditions)


FLAG = Syntax(None)
# A flag such as --no-drift, which switches off a setting that is on by default.
OFF_FLAG = Syntax(None, lambda _: False)
NAME = Syntax("NAME")
NAMES = Syntax("NAMES", split_names)
COUNT = Syntax("N", type=int)
NUMBER = Syntax("X", type=float)
NUMBERS = Syntax("NUMBERS", split_numbers)
# Click is kept from testing the file, since the library's own errors also give a remedy.
FILE = Syntax("FILE", type=click.Path(path_type=Path, readable=False))
FILES = FILE._replace(repeats=True)
COLUMN = Syntax("COLUMN")
COLUMNS = Syntax("COLUMNS", lambda texts: list(chain(*map(split_names, texts))), repeats=True)
# Each use of the option gives a list of its own, whereas `COLUMNS` joins them all into one.
COLUMN_LISTS = Syntax("COLUMNS", lambda texts: [split_names(text) for text in texts], repeats=True)
CODES = Syntax("COLUMN=CODES", values_by_name, repeats=True, example="age=999")
SQL = Syntax("SQL", repeats=True)
FORMULAS = Syntax("COLUMN=SQL", _formulas_by_column, repeats=True, example='"total=a + b"')
