"""The errors that donorpool raises, and helpers that word their messages and check simple settings."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from os import PathLike


class DonorpoolError(Exception):
    """The base class of every error that donorpool raises.

    Catch it to handle any refusal. The message says where the problem is, what it is, and how to remedy it.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> people = pl.DataFrame({"age": [30, None]})
        >>> try:
        ...     dp.impute(people, "height")
        ... except dp.DonorpoolError as error:
        ...     print(type(error).__name__)
        SettingsError
    """


class SettingsError(DonorpoolError):
    """Raised when a setting is invalid, contradicts another, or names a column that the table lacks.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> people = pl.DataFrame({"age": [30, None]})
        >>> try:
        ...     dp.impute(people, "age", by="region")
        ... except dp.SettingsError as error:
        ...     print(type(error).__name__)
        SettingsError
    """


class FileError(DonorpoolError):
    """Raised when a file cannot be read or written, or its format cannot hold the result.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> try:
        ...     dp.impute("no-such-file.csv", "age")
        ... except dp.FileError as error:
        ...     print(type(error).__name__)
        FileError
    """


class DataError(DonorpoolError):
    """Raised when a value in the table cannot be used, such as a repeated id or a negative weight.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> people = pl.DataFrame({"id": [1, 1], "age": [30, None]})
        >>> try:
        ...     dp.impute(people, "age", id="id")
        ... except dp.DataError as error:
        ...     print(type(error).__name__)
        DataError
    """


class NoDonorsError(DonorpoolError):
    """Raised when a recipient cannot be given any donor.

    Usually no respondent shares its `within` group, or a cap on uses has exhausted the donors. Pass
    `allow="gaps"` to leave such recipients unfilled and flagged.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> people = pl.DataFrame({"sex": ["F", "M"], "age": [30, None]})
        >>> try:
        ...     dp.impute(people, "age", within="sex")
        ... except dp.NoDonorsError as error:
        ...     print(type(error).__name__)
        NoDonorsError
    """


class RuleError(NoDonorsError):
    """Raised when no donor can fill some record without breaking an edit rule.

    It is a kind of `NoDonorsError`, so catching that catches this too.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> people = pl.DataFrame({"age": [60, 20], "years_worked": [35, None]})
        >>> try:
        ...     dp.impute(people, "years_worked", require="years_worked < age")
        ... except dp.RuleError as error:
        ...     print(type(error).__name__)
        RuleError
    """


class ExtrapolationError(DonorpoolError):
    """Raised when a large part of the file has almost no respondents.

    The question was probably not asked there, so donors from elsewhere would mislead. Put that part out of
    scope with `where`, or pass `allow="extrapolation"` to impute it anyway.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> people = pl.DataFrame({"age": ["adult", "child"] * 500, "income": [900, None] * 500})
        >>> try:
        ...     dp.impute(people, "income", by="age")
        ... except dp.ExtrapolationError as error:
        ...     print(type(error).__name__)
        ExtrapolationError
    """


def printable(text: str) -> str:
    r"""Return text with its control characters escaped, so that printing it cannot control a terminal.

    >>> print(printable("a\x1b[2J"))
    a\x1b[2J
    """
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def quoted(value: object) -> str:
    """Return a user's name or value in quotes for a message, cut to 60 characters unless it is a path."""
    text = str(value)
    show_all = len(text) <= 60 or isinstance(value, PathLike)
    return f"'{printable(text if show_all else text[:57] + '...')}'"


def listed(values: Iterable[object], most: int = 8) -> str:
    """Return the first `most` names or values, quoted and joined by commas, with a count of the rest."""
    names = [quoted(value) for value in values]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a count followed by its noun, in the singular or plural as the count requires.

    >>> counted(1, "gap"), counted(1200, "class", "classes")
    ('1 gap', '1,200 classes')
    """
    return f"{count:,} {noun if count == 1 else (plural or noun + 's')}"


def suggestion(name: str, known: Sequence[str]) -> str:
    """Return a sentence that offers the known names most like a mistyped one, or else lists them."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    near = [by_lower[match] for match in get_close_matches(name.lower(), by_lower)]
    return f"Did you mean {' or '.join(map(quoted, near))}?" if near else f"Choose from {listed(known, 20)}."


def check_choice(option: str, value: object, choices: Sequence[str]) -> None:
    """Raise a `SettingsError` unless an option's value is one of its choices."""
    if value not in choices:
        raise SettingsError(f"{option} cannot be {quoted(value)}. {suggestion(str(value), choices)}")


def check_count(option: str, value: object, least: int = 1) -> None:
    """Raise a `SettingsError` unless an option's value is an integer of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise SettingsError(f"{option} is {quoted(value)}. Give a whole number of at least {least}.")
