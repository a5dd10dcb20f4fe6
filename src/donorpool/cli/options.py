"""The options that commands share, and their translation into the Python arguments."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click
from click import Argument, Option, Parameter

from donorpool.errors import SettingsError, quoted
from donorpool.io.reading import Reading

FILE = click.Path(path_type=Path, readable=False)


class Grouped(click.Command):
    """A command whose help lists its options under headings."""

    def __init__(self, groups: dict[str, list[Parameter]], run: Callable[..., None], inputs: int) -> None:
        every = [parameter for group in groups.values() for parameter in group]
        super().__init__(
            run.__name__,
            callback=run,
            params=[
                Argument(
                    ["data"],
                    type=FILE,
                    nargs=inputs or 1,
                    required=inputs != 0,
                    metavar={1: "INPUT", 0: "[INPUT]", -1: "INPUT..."}[inputs],
                ),
                *every,
            ],
            help=run.__doc__,
        )
        self._groups = groups

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in self._groups.items():
            with formatter.section(heading):
                formatter.write_dl([record for option in group if (record := option.get_help_record(ctx))])


def option(flags: str, metavar: str, text: str, **settings: Any) -> Parameter:
    return Option(flags.split(), metavar=metavar, help=text, **settings)


def flag(name: str, text: str) -> Parameter:
    return Option([name], is_flag=True, help=text)


def columns(target: str, where: str = 'Who is in scope, as in "age >= 20".') -> list[Parameter]:
    """With a command's own help for the two options whose reach differs."""
    return [
        option("--target", "COLUMN", target, multiple=True),
        option("--by", "COLUMN", "Columns that predict it. Repeat, or use commas.", multiple=True),
        option("--within", "COLUMN", "Columns that a donor must share with its recipient.", multiple=True),
        option("--id", "COLUMN", "Identifies records, so row order has no effect."),
        option("--weight", "COLUMN", "Draw donors in proportion to this weight."),
        option("--where", "SQL", where, multiple=True),
        option(
            "--not-applicable", "COLUMN=CODES", "Codes that are neither filled nor donated.", multiple=True
        ),
    ]


READING = [
    option("--missing", "COLUMN=CODES", "Codes that stand for a gap, as in age=998,999.", multiple=True),
    option("--kind", "COLUMN=KIND", "Take a column as number or category.", multiple=True),
    option("--exact", "COLUMN", "Take its text as typed: NA is a value, f is not F.", multiple=True),
    option("--encoding", "NAME", "The text's encoding, if not UTF-8.", default="utf-8"),
    option("--separator", "CHAR", "By default, found from the header."),
    option("--decimal", "CHAR", "The decimal mark, where 1,234 is ambiguous."),
    option("--dates", "PATTERN", "Such as %d/%m/%Y, where dates are ambiguous."),
    option("--sheet", "NAME", "A workbook's sheet, if several have the columns."),
    option("--layout", "FILE", "For fixed-width text: a CSV of name, start and width.", type=FILE),
    option("--catalog", "FILE", "A SAS catalog of value labels.", type=FILE),
]


def names(given: Iterable[str]) -> list[str]:
    r"""Names from an option that repeats or takes commas. A backslash keeps a comma in a name.

    >>> names(["a, b", r"c\,d"])
    ['a', 'b', 'c,d']
    """
    parts = (part for text in given for part in re.split(r"(?<!\\),", text))
    return [part.replace("\\,", ",").strip() for part in parts if part.strip()]


def numbers(text: str, kind: Callable[[str], float] = float) -> list[float]:
    try:
        return [kind(part) for part in names([text])]
    except ValueError:
        raise SettingsError(f"{quoted(text)} is not a list of numbers. Write one as in 5,10,15.") from None


def by_column(given: Iterable[str], example: str) -> dict[str, list[str]]:
    """Values by column, from an option that repeats or takes commas.

    >>> by_column(["age=998,999,sex=9", "age=-1"], "--missing age=999")
    {'age': ['998', '999', '-1'], 'sex': ['9']}
    """
    values: dict[str, list[str]] = {}
    for text in given:
        column = None
        for part in names([text]):
            if "=" in part:
                column, _, part = part.partition("=")
            if column is None:
                raise SettingsError(
                    f"{example.split()[0]} {quoted(text)} lacks a name. Write it as in {example}."
                )
            values.setdefault(column.strip(), []).append(part.strip())
    return values


def both(conditions: Sequence[str]) -> str | None:
    return " AND ".join(f"({text})" if conditions[1:] else text for text in conditions) or None


def reading_arguments(given: dict[str, Any]) -> dict[str, Any]:
    separator = {"tab": "\t", "\\t": "\t"}.get(given["separator"], given["separator"])
    kinds: Any = {
        column: kinds[-1] for column, kinds in by_column(given["kind"], "--kind age=number").items()
    }
    plain = {name: given[name] for name in ("encoding", "decimal", "dates", "sheet", "layout", "catalog")}
    reading = Reading(kinds, names(given["exact"]), separator=separator, **plain)
    return {"missing": by_column(given["missing"], "--missing age=999"), "reading": reading}


def job_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments for the options in `columns` and READING."""
    several = {key: names(given[key]) for key in ("target", "by", "within")}
    scope = {
        "where": both(given["where"]),
        "not_applicable": by_column(given["not_applicable"], "--not-applicable job=-1"),
    }
    return several | scope | {key: given[key] for key in ("data", "id", "weight")} | reading_arguments(given)
