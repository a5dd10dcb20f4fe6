"""Plain text for people: numbers, aligned tables, and what a set of classes amounts to."""

import math
from collections.abc import Sequence

import polars as pl

from donorpool._util.names import as_names
from donorpool.errors import listed, printable, quoted
from donorpool.spec.draw import Draw
from donorpool.spec.saved_classes import Definition

MOST_NAMED = 6
_METHODS = {"cells": "plain cells", "langlet": "Langlet", "grouping": "given grouping"}


def figure(value: object) -> str:
    """A value for a table, with about four significant digits.

    >>> figure(1234567.8), figure(46.987), figure(0.0), figure(None)
    ('1,234,568', '46.99', '0', '')
    """
    if isinstance(value, float) and math.isfinite(value) and 1e-4 <= abs(value) < 1e15:
        digits = max(3 - math.floor(math.log10(abs(value))), 0)
        return f"{value:,.{digits}f}".rstrip("0").rstrip(".") if digits else f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:.4g}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def aligned(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,), indent: str = "  ") -> list[str]:
    """Rows as lines in columns, flush right but for those named `left`."""
    cells = [[printable(text) for text in row] for row in rows]
    widths = [max(len(text) for text in column) for column in zip(*cells, strict=True)]
    pad = [str.ljust if index in left else str.rjust for index in range(len(widths))]
    return [
        (indent + "  ".join(f(text, width) for f, text, width in zip(pad, row, widths, strict=True))).rstrip()
        for row in cells
    ]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def classes_line(definition: Definition) -> str:
    names = definition.by
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    by = f" by {', '.join(names)}" if names else ""
    within = f" within {', '.join(definition.within)}" if definition.within else ""
    weight = f", weighted by {definition.weight}" if definition.weight else ""
    method = _METHODS.get(definition.method, definition.method)
    return printable(f"{len(definition.classes):,} ({method}){by}{within}{weight}")


def draw_line(draw: Draw) -> str:
    """Empty for the plain draw."""
    parts = ["weighted sequential"] * draw.sequential
    parts += [f"nearest on {', '.join(as_names(draw.nearest))}"] * bool(draw.nearest)
    if draw.max_uses is not None:
        parts.append(
            "without replacement" if draw.max_uses == 1 else f"each donor at most {draw.max_uses:,} times"
        )
    return "; ".join(parts)


def useless_note(definition: Definition, unchosen: Sequence[str] = ()) -> list[str]:
    useless = [name for name in definition.useless if name not in unchosen]
    return [f"Useless for predicting {quoted(definition.target)}, so left out: {listed(useless)}."] * bool(
        useless
    )


def with_error(value: float | None, error: float | None, *others: float | None) -> list[str]:
    """A value, its standard error and any others, to the second figure of that error.

    >>> with_error(8.23456, 0.0345), with_error(203456.0, 2345.0)
    (['8.235', '0.035'], ['203,500', '2,300'])
    """
    if value is None or not error or error < 1e-9 * abs(value):
        return [figure(number) for number in (value, error and 0.0, *others)]
    digits = 1 - math.floor(math.log10(error))
    return [
        "" if x is None else f"{round(x, digits) + 0.0:,.{max(digits, 0)}f}" for x in (value, error, *others)
    ]


def estimates_summary(table: pl.DataFrame, level: float) -> str:
    labels = table.columns[: table.columns.index("estimate")]
    rows = [
        [*labels, "estimate", "se", "naive se", f"{100 * level:g}% interval", "imputed", "nonresponse", ""]
    ]
    notes: dict[str, str] = {}
    for row in table.iter_rows(named=True):
        *figures, low, high = with_error(*(row[n] for n in ("estimate", "se", "naive_se", "low", "high")))
        shares = ("" if row[n] is None else f"{row[n]:.0%}" for n in ("imputed_share", "nonresponse_share"))
        mark = notes.setdefault(row["note"], f"[{len(notes) + 1}]") if row.get("note") else ""
        names = (str("unknown" * (n != "category") if row[n] is None else row[n]) for n in labels)
        rows.append([*names, *figures, f"{low} to {high}" if low else "", *shares, mark])
    methods = ", ".join(table["method"].unique(maintain_order=True))
    foot = [f"Variance: {methods}. 'imputed' is a share of the weight, and 'nonresponse' of the variance."]
    return "\n".join(
        [*aligned(rows, range(len(labels)), ""), "", *foot, *(f"{m} {text}" for text, m in notes.items())]
    )
