"""The rows of a delimited text file with a patch applied, ready for `Dialect.write`.

`patched_fields` suits any file. `patched_lines` is several times faster, because it does not split lines into
fields, but it needs every line to be one whole record. Both leave the patching itself to `streamed`.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from donorpool.io.patch import Fill, Patch, by_batch, scatter, streamed
from donorpool.io.text.dialect import Dialect

_STRAY_TEXT = "stray text"
"""The temporary column with the text of each stray row. No `field_key` can be the same as this name."""


def field_key(names: Sequence[str], name: str) -> str:
    """Return what a query calls a column: its position, because a header may repeat a name.

    A new column has no position, so it is called by its name after a plus sign.
    """
    return str(names.index(name)) if name in names else f"+{name}"


def patched_fields(
    rows: pl.LazyFrame,
    names: Sequence[str],
    patch: Patch,
    dialect: Dialect,
    strays: pl.DataFrame,
    height: int,
) -> pl.LazyFrame:
    """Patch the `height` rows of a file, which have been split into fields.

    If the file has stray rows, they must stay as they were typed, so the result is then one column of
    finished lines.
    """
    fills = {field_key(names, name): fill for name, fill in patch.fills.items()}
    flags = {field_key(names, name): flag for name, flag in patch.flags.items()}
    dropped = frozenset(field_key(names, name) for name in patch.dropped)
    keys = rows.collect_schema().names()
    if strays.is_empty():
        return streamed(rows, keys, Patch(fills, flags, dropped))
    # A patch counts only records, so its row numbers must be moved past the stray rows.
    stray_numbers = strays["row"].to_numpy()
    records = np.delete(np.arange(height, dtype=np.uint32), stray_numbers)
    fills = {key: Fill(records[fill.rows], fill.values) for key, fill in fills.items()}
    flags = {key: Fill(records, flag) for key, flag in Patch(flags=flags).whole_flags(len(records)).items()}
    flags[_STRAY_TEXT] = Fill(stray_numbers, strays["text"])
    line = pl.concat_str(dialect.quote(pl.exclude(_STRAY_TEXT)).fill_null(""), separator=dialect.separator)
    return streamed(rows, keys, Patch(fills, flags, dropped)).select(pl.coalesce(_STRAY_TEXT, line))


def patched_lines(lines: pl.LazyFrame, names: Sequence[str], patch: Patch, dialect: Dialect) -> pl.LazyFrame:
    """Patch whole lines. The result has a column of filled lines and a column for each flag, all quoted."""
    fills = {names.index(name): _quoted_fill(fill, dialect) for name, fill in patch.fills.items()}
    flags = {
        field_key(names, name): _quoted_fill(flag, dialect)
        if isinstance(flag, Fill)
        else _quoted(flag, dialect)
        for name, flag in patch.flags.items()
    }
    line = by_batch(partial(_replace_fields, fills, dialect), pl.String(), pl.nth(1)).alias("line")
    return streamed(lines.with_row_index().select(line), ["line"], Patch(flags=flags))


def _quoted(values: pl.Series, dialect: Dialect) -> pl.Series:
    if values.dtype == pl.Boolean or values.dtype.is_integer():
        return values
    return values.alias("").to_frame().select(dialect.quote(pl.first())).to_series()


def _quoted_fill(fill: Fill, dialect: Dialect) -> Fill:
    return Fill(fill.rows, _quoted(fill.values, dialect))


def _replace_fields(
    fills: dict[int, Fill], dialect: Dialect, start: int, end: int, lines: pl.Series
) -> pl.Series:
    """Put new values into a batch of lines. Each key of `fills` is the position of a field in the line."""
    line = pl.col("line")
    value = pl.col("value").cast(pl.String).fill_null("")
    for position, fill in fills.items():
        before = dialect.leading_fields_pattern(position)
        new_line = (
            line.str.extract(before, 0) + value + line.str.replace(before + dialect.field_pattern(), "")
        )
        batch = fill.within(start, end)
        recipients = pl.LazyFrame({"line": lines.gather(batch.rows), "value": batch.values})
        lines = scatter(
            lines, batch.rows, recipients.select(new_line).collect(engine="in-memory").to_series()
        )
    return lines
