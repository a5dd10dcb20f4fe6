"""The options that commands share, and their translation into the Python arguments."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from donorpool.classes.methods import METHODS, Method, as_method
from donorpool.errors import SettingsError, quoted
from donorpool.tables.reading import Reading

_COLUMNS, _CLASSES, _READING = "Columns", "Classes", "Reading"


def option(panel: str, metavar: str, text: str, *flags: str) -> Any:
    return Option(*flags, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


Texts = list[str] | None
Input = Annotated[Path, Argument(metavar="INPUT", help="A CSV or Parquet file.", show_default=False)]
Target = Annotated[list[str], option(_COLUMNS, "COLUMN", "The column to fill.")]
By = Annotated[Texts, option(_COLUMNS, "COLUMN", "Columns that predict it. Repeat, or use commas.")]
Within = Annotated[Texts, option(_COLUMNS, "COLUMN", "Columns that a donor must share with its recipient.")]
Id = Annotated[
    str | None, option(_COLUMNS, "COLUMN", "Identifies records, so row order has no effect.", "--id")
]
Weight = Annotated[str | None, option(_COLUMNS, "COLUMN", "Draw donors in proportion to this weight.")]
Where = Annotated[str | None, option(_COLUMNS, "SQL", 'Who is in scope, as in "age >= 20".')]
MethodName = Annotated[
    str | None, option(_CLASSES, "NAME", f"One of {', '.join(METHODS)}; by default the first.")
]
MaxClasses = Annotated[int | None, option(_CLASSES, "N", "Cap the classes, own pools included.")]
MinDonors = Annotated[int | None, option(_CLASSES, "N", "Widen any pool with fewer donors.")]
OwnPoolDonors = Annotated[
    int | None, option(_CLASSES, "N", "A cell with this many donors keeps its own pool.")
]
Missing = Annotated[Texts, option(_READING, "COLUMN=CODES", "Codes that stand for a gap, as in age=998,999.")]
Kind = Annotated[Texts, option(_READING, "COLUMN=KIND", "Take a column as number or category.")]
Exact = Annotated[Texts, option(_READING, "COLUMN", "Take its text as typed: NA is a value, f is not F.")]
Encoding = Annotated[str, option(_READING, "NAME", "The text's encoding, if not UTF-8.")]
Separator = Annotated[str | None, option(_READING, "CHAR", "By default, found from the header.")]
Decimal = Annotated[str | None, option(_READING, "CHAR", "The decimal mark, where 1,234 is ambiguous.")]
Dates = Annotated[str | None, option(_READING, "PATTERN", "Such as %d/%m/%Y, where dates are ambiguous.")]


def names(given: Texts) -> list[str]:
    """Names from an option that repeats or takes commas. A backslash keeps a comma in a name.

    >>> names(["a, b", r"c\\,d"])
    ['a', 'b', 'c,d']
    """
    parts = (part for text in given or () for part in re.split(r"(?<!\\),", text))
    return [part.replace("\\,", ",").strip() for part in parts if part.strip()]


def by_column(flag: str, given: Texts) -> dict[str, list[str]]:
    """Values by column, from an option that repeats or takes commas.

    >>> by_column("--missing", ["age=998,999,sex=9", "age=-1"])
    {'age': ['998', '999', '-1'], 'sex': ['9']}
    """
    values: dict[str, list[str]] = {}
    for text in given or ():
        if "=" not in text.split(",")[0]:
            example = "age=999" if flag == "--missing" else "age=number"
            raise SettingsError(f"{flag} {quoted(text)} names no column. Write it as in {flag} {example}.")
        for part in names([text]):
            if "=" in part:
                column, _, part = part.partition("=")
            values.setdefault(column.strip(), []).append(part.strip())
    return values


def job_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that every verb takes, from a command's parameters."""
    separator = {"tab": "\t", "\\t": "\t"}.get(given["separator"], given["separator"])
    kinds: Any = {column: kinds[-1] for column, kinds in by_column("--kind", given["kind"]).items()}
    reading = Reading(
        kinds, names(given["exact"]), given["encoding"], separator, given["decimal"], given["dates"]
    )
    return {
        **{key: names(given[key]) for key in ("target", "by", "within")},
        **{key: given[key] for key in ("data", "id", "weight", "where")},
        "missing": by_column("--missing", given["missing"]),
        "reading": reading,
    }


def chosen_method(given: dict[str, Any]) -> Method | None:
    """The method with the settings that were given; None if the command says nothing about it."""
    every = {field.name for method in METHODS.values() for field in fields(method)}
    settings = {name: given[name] for name in sorted(every) if given.get(name) is not None}
    if given["method"] is None and not settings:
        return None
    method = type(as_method(given["method"]))
    for name in settings.keys() - {field.name for field in fields(method)}:
        raise SettingsError(
            f"--{name.replace('_', '-')} is no setting of the method {method.name}. Leave it out."
        )
    return method(**settings)
