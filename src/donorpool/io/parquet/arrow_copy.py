"""Copying a Parquet file through Arrow, which keeps the types and labels that Polars has no place for."""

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


def with_flags(schema: pa.Schema, patch: Patch) -> pa.Schema:
    for name, flag in patch.within(0, 0).whole_flags(0).items():
        field, index = pa.field(name, flag.clear().to_arrow().type), schema.get_field_index(name)
        schema = schema.append(field) if index < 0 else schema.set(index, field)
    labels = {key: text for key, text in (schema.metadata or {}).items() if key != SPARK_SCHEMA}
    return pa.schema([field for field in schema if field.name not in patch.dropped], labels or None)


def plain_schema(path: Path, patch: Patch) -> str | None:
    """The output's encoded schema, if Polars stores the changed columns just as Arrow does."""
    schema = with_flags(pq.read_schema(path), patch)
    plain = {pa.bool_(), pa.float32(), pa.float64(), pa.string(), pa.large_string(), pa.date32()}
    changed = [field for field in schema if field.name in patch.fills or field.name in patch.flags]
    if changed and all(f.nullable and (f.type in plain or pa.types.is_integer(f.type)) for f in changed):
        return b64encode(schema.serialize()).decode()
    return None


def changed_columns(read: Callable[[str], Any], patch: Patch, height: int) -> dict[str, Any]:
    changes = {name: flag.to_arrow() for name, flag in patch.whole_flags(height).items()}
    for name, fill in patch.fills.items():
        column = read(name)
        origin = np.arange(len(column))
        if fill.sources is None:
            origin[fill.rows] = len(column) + np.arange(len(fill.rows))
            column = pa.chunked_array([*column.chunks, fill.values.to_arrow().cast(column.type)])
        else:
            origin[fill.rows] = fill.sources
        changes[name] = column.take(origin)
    return changes


def copy_patched(path: Path, patch: Patch, file: IO[bytes]) -> None:
    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as source:
        schema, height = with_flags(source.schema_arrow, patch), source.metadata.num_rows
        changes = changed_columns(lambda name: source.read([name]).column(name), patch, height)
        with pq.ParquetWriter(file, schema, compression="zstd") as writer:
            start = 0
            for batch in source.iter_batches(max(BATCH_VALUES // len(schema), 2**12)):
                columns = [
                    changes[name].slice(start, len(batch)) if name in changes else batch.column(name)
                    for name in schema.names
                ]
                writer.write_table(pa.Table.from_arrays(columns, schema=schema))
                start += len(batch)
