"""Pieces of plain text that summaries and reports share: numbers, aligned tables and one-line settings."""

import math
from collections.abc import Container, Sequence

import polars as pl

from donorpool._util.names import as_names
from donorpool.classes.bands import number_label
from donorpool.errors import listed, printable, quoted
from donorpool.notes import Note
from donorpool.spec.draw import Draw
from donorpool.spec.saved_classes import Definition

MOST_NAMED = 6  # A longer list of `by` columns is cut to this many, followed by a count of the rest.
_METHOD_NAMES = {"cells": "plain cells", "langlet": "Langlet", "grouping": "given grouping"}


def format_value(value: object) -> str:
    """Formats a value for a table, giving a fractional number about four significant digits.

    >>> format_value(1234567.8), format_value(46.987), format_value(0.0), format_value(None)
    ('1,234,568', '46.99', '0', '')
    """
    if isinstance(value, float) and 1e-4 <= abs(value) < 1e15:
        decimals = max(3 - math.floor(math.log10(abs(value))), 0)
        return f"{value:,.{decimals}f}".rstrip("0").rstrip(".") if decimals else f"{value:,.0f}"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
    return "" if value is None else str(value)


def quantity_text(value: float, dated: bool) -> str:
    """Formats a number or, if `dated`, the date that is so many days after the start of 1970."""
    return number_label(value // 1, dated=True) if dated else format_value(value)


def with_error(value: float | None, error: float | None, *others: float | None) -> list[str]:
    """Formats a value, its standard error and any others, rounded to the error's second significant digit.

    >>> with_error(8.23456, 0.0345), with_error(203456.0, 2345.0)
    (['8.235', '0.035'], ['203,500', '2,300'])
    """
    if value is None or not error or error < 1e-9 * abs(value):
        return [format_value(number) for number in (value, None if error is None else 0.0, *others)]
    digits = 1 - math.floor(math.log10(error))
    # Adding zero turns -0.0 into 0.0.
    rounded = [None if x is None else round(x, digits) + 0.0 for x in (value, error, *others)]
    return ["" if x is None else f"{x:,.{max(digits, 0)}f}" for x in rounded]


def rounded(value: float, spread: float, dated: bool = False, digits: int = 3) -> str:
    """Formats a value to the precision that gives `spread` so many significant digits.

    That aligns a column of a table, and keeps a quartile from being one respondent's exact value.

    >>> rounded(52_347.18, 21_000.0, digits=2), rounded(48.0021, 27.3)
    ('52,000', '48.0')
    """
    return quantity_text(value, dated) if dated else with_error(value, spread * 10.0 ** (2 - digits))[0]


def aligned(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,), indent: str = "  ") -> list[str]:
    """Lays out rows as lines of a table. Columns are flush right, except those whose index is in `left`."""
    columns = []
    for index, column in enumerate(zip(*rows, strict=True)):
        texts = [printable(text) for text in column]
        width = max(map(len, texts))
        columns.append([text.ljust(width) if index in left else text.rjust(width) for text in texts])
    return [(indent + "  ".join(row)).rstrip() for row in zip(*columns, strict=True)]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def classes_line(definition: Definition) -> str:
    """Describes a set of classes in one line, such as "44 (learned) by diagnosis within sex"."""
    names = definition.by
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    by = f" by {', '.join(names)}" if names else ""
    within = f" within {', '.join(definition.within)}" if definition.within else ""
    weight = f", weighted by {definition.weight}" if definition.weight else ""
    method = _METHOD_NAMES.get(definition.method, definition.method)
    return printable(f"{len(definition.classes):,} ({method}){by}{within}{weight}")


def draw_line(draw: Draw) -> str:
    """Describes how donors are drawn. It is empty for the default, a random draw with replacement."""
    parts = ["weighted sequential"] if draw.sequential else []
    if draw.nearest:
        parts.append(f"nearest on {', '.join(as_names(draw.nearest))}")
    if (cap := draw.max_uses) is not None:
        parts.append("without replacement" if cap == 1 else f"each donor at most {cap:,} times")
    return "; ".join(parts)


def useless_note(definition: Definition, ignored: Container[str] = ()) -> list[Note]:
    """A note that names the `by` columns that did not predict the target, if any are not `ignored`."""
    if useless := [name for name in definition.useless if name not in ignored]:
        target = quoted(definition.target)
        return [Note.safe(f"Useless for predicting {target}, so left out: {listed(useless)}.")]
    return []


def estimates_summary(table: pl.DataFrame, level: float) -> str:
    """Lays out the table that `estimate` returns, with its notes as numbered footnotes."""
    labels = table.columns[: table.columns.index("estimate")]
    headings = ["estimate", "se", "naive se", f"{100 * level:g}% interval", "imputed", "nonresponse", ""]
    rows = [[*labels, *headings]]
    marks: dict[str, str] = {}
    for row in table.iter_rows(named=True):
        *figures, low, high = with_error(*(row[n] for n in ("estimate", "se", "naive_se", "low", "high")))
        shares = ("" if row[n] is None else f"{row[n]:.0%}" for n in ("imputed_share", "nonresponse_share"))
        mark = marks.setdefault(row["note"], f"[{len(marks) + 1}]") if row.get("note") else ""
        # A null domain is the records whose domain is unknown. A null category only means that there is none.
        names = (str(row[n]) if row[n] is not None else "" if n == "category" else "unknown" for n in labels)
        rows.append([*names, *figures, f"{low} to {high}" if low else "", *shares, mark])
    methods = ", ".join(table["method"].unique(maintain_order=True))
    key = f"Variance: {methods}. 'imputed' is a share of the weight, and 'nonresponse' of the variance."
    footnotes = [f"{mark} {note}" for note, mark in marks.items()]
    return "\n".join([*aligned(rows, range(len(labels)), indent=""), "", key, *footnotes])
