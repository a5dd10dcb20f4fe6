"""The errors that donorpool raises. Each names the place, the fact and the remedy."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from os import PathLike


class DonorpoolError(Exception):
    """Base of every error that donorpool raises."""


class SettingsError(DonorpoolError):
    """The options contradict each other or the table's columns."""


class FileError(DonorpoolError):
    """A file cannot be read or written."""


class DataError(DonorpoolError):
    """A value in the table cannot be used as it stands."""


class NoDonorsError(DonorpoolError):
    """Some records lack a value that no record on their side of `within` reports."""


class RuleError(NoDonorsError):
    """No donor can fill some record without breaking an edit rule."""


class ExtrapolationError(DonorpoolError):
    """A large part of the file has next to no respondents, so it was probably not asked."""


def printable(text: str) -> str:
    r"""Text with its control characters spelt out, so that it cannot drive a terminal.

    >>> print(printable("a\x1b[2J"))
    a\x1b[2J
    """
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def quoted(value: object) -> str:
    """A user's name or value, fit for a message."""
    text = str(value)
    whole = len(text) <= 60 or isinstance(value, PathLike)
    return f"'{printable(text if whole else text[:57] + '...')}'"


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few of a user's names or values."""
    names = [quoted(value) for value in values]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str, plural: str = "") -> str:
    """A number with its noun.

    >>> counted(1, "gap"), counted(1200, "class", "classes")
    ('1 gap', '1,200 classes')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def suggestion(name: str, known: Sequence[str]) -> str:
    """A sentence that offers the nearest known names, or else lists them."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    near = [by_lower[match] for match in get_close_matches(name.lower(), by_lower)]
    return f"Did you mean {' or '.join(map(quoted, near))}?" if near else f"Choose from {listed(known, 20)}."


def check_choice(option: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise SettingsError(f"{option} cannot be {quoted(value)}. {suggestion(str(value), choices)}")


def check_count(option: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise SettingsError(f"{option} is {quoted(value)}. Give a whole number of at least {least}.")
