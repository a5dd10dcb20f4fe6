"""Hashes of whole rows, which stand in for ids when a few rows at a time are filled from other files."""

from hashlib import blake2b

import numpy as np
import polars as pl

from donorpool._util.arrays import Keys
from donorpool._util.names import name_key
from donorpool.columns.column import as_text
from donorpool.dataset.other_columns import readable_names
from donorpool.io.table import Table

# Only this many rows are hashed. In a longer table the row numbers vary the draws, at no cost in reading.
MOST_ROWS = 10_000


def row_fingerprints(table: Table) -> Keys:
    """A hash of the values in each of a table's first rows, whatever the order of its columns."""
    rows = np.arange(min(table.height, MOST_ROWS))
    hashes = [blake2b(digest_size=8) for _ in rows]
    names = sorted(readable_names(table), key=name_key) if len(rows) else []
    for name, values in table.sample(names, rows):
        # An object's text may be its address in memory, which differs from run to run.
        if values.dtype == pl.Object:
            continue
        is_plain = not values.dtype.is_nested() and values.dtype != pl.Binary
        for digest, value in zip(hashes, (as_text(values) if is_plain else values).to_list(), strict=True):
            if value is not None:
                digest.update(ascii((name_key(name), value)).encode())
    return np.frombuffer(b"".join(digest.digest() for digest in hashes), "<u8")
