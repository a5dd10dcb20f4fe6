"""Patching text line by line, which is several times faster, where each line is a whole record."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from donorpool.io.patch import Fill, Patch, scatter, streamed


def quoted_fields(columns: pl.Expr, mark: str) -> pl.Expr:
    text = columns.cast(pl.String)
    in_quotes = pl.lit('"') + text.str.replace_all('"', '""', literal=True) + pl.lit('"')
    return pl.when(text.str.contains_any([mark, '"', "\n", "\r"])).then(in_quotes).otherwise(text)


def field_pattern(mark: str) -> str:
    return rf'(?:(?:"[^"]*")+|[^"{re.escape(mark)}][^{re.escape(mark)}]*)?'


def patched_lines(lines: pl.LazyFrame, names: Sequence[str], patch: Patch, mark: str) -> pl.LazyFrame:
    """The lines with their fills, and a column for each new flag. None needs any more quotes."""

    def spelt(change: pl.Series | Fill) -> pl.Series | Fill:
        if isinstance(change, Fill):
            return replace(change, values=spelt(change.values))  # type: ignore[arg-type]
        plain = change.dtype == pl.Boolean or change.dtype.is_integer()
        return (
            change
            if plain
            else change.alias("").to_frame().select(quoted_fields(pl.first(), mark)).to_series()
        )

    fills = [(names.index(name), spelt(fill)) for name, fill in patch.fills.items()]
    work = partial(_filled, fills, mark)
    line = pl.map_batches([pl.nth(0), pl.nth(1)], work, pl.String, is_elementwise=True).alias("line")
    flags = {str(number): spelt(flag) for number, flag in enumerate(patch.flags.values())}
    return streamed(lines.with_row_index().select(line), ["line"], Patch(flags=flags))


def _filled(fills: Sequence[tuple[int, Any]], mark: str, batch: Sequence[pl.Series]) -> pl.Series:
    rows, lines = batch
    start, field = int(rows[0]) if len(rows) else 0, field_pattern(mark)
    for place, fill in fills:
        part, before = fill.within(start, start + len(rows)), rf"^(?:{field}{re.escape(mark)}){{{place}}}"
        line, value = pl.col("line"), pl.col("value").cast(pl.String).fill_null("")
        new = line.str.extract(before, 0) + value + line.str.replace(before + field, "")
        own = pl.LazyFrame({"line": lines.gather(part.rows), "value": part.values})
        lines = scatter(lines, part.rows, own.select(new).collect(engine="in-memory").to_series())
    return lines
