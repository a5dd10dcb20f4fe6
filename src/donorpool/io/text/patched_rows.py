"""The rows of a delimited text file with a patch applied, ready for `Dialect.write`.

`patched_fields` suits any file. `patched_lines` is several times faster, because it does not split lines into
fields, but it needs every line to be one whole record. Both leave the patching itself to `streamed`.
"""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from donorpool.io.patch import ColumnPatch, Patch, by_batch, scatter, streamed
from donorpool.io.text.dialect import Dialect


def field_key(names: Sequence[str], name: str) -> str:
    """Return what a query calls a column: its position, because a header may repeat a name.

    A new column has no position, so it is called by its name after a plus sign.
    """
    return str(names.index(name)) if name in names else f"+{name}"


def patched_fields(rows: pl.LazyFrame, names: Sequence[str], patch: Patch) -> pl.LazyFrame:
    """Patch rows that have been split into fields. The result has a column for each field."""
    fills = {field_key(names, name): fill for name, fill in patch.fills.items()}
    flags = {field_key(names, name): flag for name, flag in patch.flags.items()}
    dropped = frozenset(field_key(names, name) for name in patch.dropped)
    return streamed(rows, rows.collect_schema().names(), Patch(fills, flags, dropped))


def around_strays(patch: Patch, strays: pl.DataFrame, row_count: int) -> Patch:
    """Convert a patch of the records to one of all rows, stray rows included."""
    records = np.delete(np.arange(row_count, dtype=np.uint32), strays["row"].to_numpy())
    fills = {name: ColumnPatch(records[fill.rows], fill.values) for name, fill in patch.fills.items()}
    flags = {name: ColumnPatch(records, flag) for name, flag in patch.whole_flags(len(records)).items()}
    return Patch(fills, {**flags}, patch.dropped)


def joined_with_strays(rows: pl.LazyFrame, strays: pl.DataFrame, dialect: Dialect) -> pl.LazyFrame:
    """Join the fields of each record into a finished line, and restore each stray row as it was typed."""
    line = pl.concat_str(dialect.quote(pl.all()).fill_null(""), separator=dialect.separator).alias("line")
    stray_texts = ColumnPatch(strays["row"].to_numpy(), strays["text"])
    return streamed(rows.select(line), ["line"], Patch({"line": stray_texts}))


def patched_lines(lines: pl.LazyFrame, names: Sequence[str], patch: Patch, dialect: Dialect) -> pl.LazyFrame:
    """Patch whole lines. The result has a column of filled lines and a column for each flag, all quoted."""
    fills = {names.index(name): _quoted(fill, dialect) for name, fill in patch.fills.items()}
    flags = {field_key(names, name): _quoted(flag, dialect) for name, flag in patch.flags.items()}
    line = by_batch(partial(_fill_lines, fills, dialect), pl.String(), pl.nth(1)).alias("line")
    return streamed(lines.with_row_index().select(line), ["line"], Patch(flags=flags))


def _quoted[Values: pl.Series | ColumnPatch](values: Values, dialect: Dialect) -> Values:
    """Put quotation marks around the values that need them, which booleans and integers never do."""
    if values.dtype == pl.Boolean or values.dtype.is_integer():
        return values
    if isinstance(values, ColumnPatch):
        return cast(Values, ColumnPatch(values.rows, _quoted(values.values, dialect)))
    return cast(Values, values.alias("").to_frame().select(dialect.quote(pl.first())).to_series())


def _fill_lines(
    fills: dict[int, ColumnPatch], dialect: Dialect, start: int, end: int, lines: pl.Series
) -> pl.Series:
    """Put new values into a batch of lines. Each key of `fills` is the position of a field in the line."""
    for position, fill in fills.items():
        leading_fields = dialect.leading_fields_pattern(position)
        before = pl.col("line").str.extract(leading_fields, 0)
        after = pl.col("line").str.replace(leading_fields + dialect.field_pattern(), "")
        batch = fill.within(start, end)
        recipients = pl.LazyFrame({"line": lines.gather(batch.rows), "value": batch.values})
        filled = recipients.select(before + pl.col("value").cast(pl.String).fill_null("") + after)
        lines = scatter(lines, batch.rows, filled.collect(engine="in-memory").to_series())
    return lines
