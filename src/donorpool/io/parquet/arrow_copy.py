"""Patching within Arrow, which keeps the types and metadata that Polars would lose."""

from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from donorpool.io.parquet.splicing import SPARK_SCHEMA
from donorpool.io.patch import Patch

BATCH_VALUES = 2**22
"""The number of values, over all columns, that are copied at a time, which limits the memory of a copy."""
FEWEST_BATCH_ROWS = 2**12
"""The fewest rows in a batch, so that a very wide file does not get tiny row groups."""
_SPLICEABLE_TYPES = {pa.bool_(), pa.float32(), pa.float64(), pa.string(), pa.large_string(), pa.date32()}
"""The types, besides integers, that Polars and Arrow store in Parquet in the same way."""


def patched_schema(schema: pa.Schema, patch: Patch) -> pa.Schema:
    """Return a schema with the patch's flags added and its dropped columns removed."""
    for name, flag in patch.within(0, 0).whole_flags(0).items():
        field = pa.field(name, flag.clear().to_arrow().type)
        index = schema.get_field_index(name)
        schema = schema.append(field) if index < 0 else schema.set(index, field)
    metadata = {key: text for key, text in (schema.metadata or {}).items() if key != SPARK_SCHEMA}
    return pa.schema([field for field in schema if field.name not in patch.dropped], metadata or None)


def schema_for_splicing(path: Path, patch: Patch) -> str | None:
    """Return the output's encoded Arrow schema, or None if Polars cannot write the changed columns for it."""
    schema = patched_schema(pq.read_schema(path), patch)
    changed = [field for field in schema if field.name in patch.fills or field.name in patch.flags]
    if changed and all(map(_is_spliceable, changed)):
        return b64encode(schema.serialize()).decode()
    return None


def _is_spliceable(field: pa.Field) -> bool:
    return bool(field.nullable and (field.type in _SPLICEABLE_TYPES or pa.types.is_integer(field.type)))


def changed_columns(read_column: Callable[[str], Any], patch: Patch, height: int) -> dict[str, Any]:
    """Return, as Arrow arrays, every column that the patch fills or adds."""
    changes = {name: flag.to_arrow() for name, flag in patch.whole_flags(height).items()}
    for name, fill in patch.fills.items():
        column = read_column(name)
        source_rows = np.arange(len(column))
        if fill.donor_rows is None:
            source_rows[fill.rows] = len(column) + np.arange(len(fill.rows))
            column = pa.chunked_array([*column.chunks, fill.values.to_arrow().cast(column.type)])
        else:
            source_rows[fill.rows] = fill.donor_rows
        changes[name] = column.take(source_rows)
    return changes


def copy_patched(path: Path, patch: Patch, file: IO[bytes]) -> None:
    """Write a patched copy of a Parquet file by decoding all of it, batch by batch."""
    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as source:
        schema = patched_schema(source.schema_arrow, patch)
        changes = changed_columns(lambda name: source.read([name])[name], patch, source.metadata.num_rows)
        with pq.ParquetWriter(file, schema, compression="zstd") as writer:
            start = 0
            for batch in source.iter_batches(max(BATCH_VALUES // len(schema), FEWEST_BATCH_ROWS)):
                columns = [
                    changes[name].slice(start, len(batch)) if name in changes else batch.column(name)
                    for name in schema.names
                ]
                writer.write_table(pa.Table.from_arrays(columns, schema=schema))
                start += len(batch)
