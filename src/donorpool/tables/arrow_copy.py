"""Copying a Parquet file through Arrow, which keeps the types and labels that Polars has no place for."""

from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from donorpool.tables.patch import Patch

BATCH_ROWS = 2**18


def with_flags(schema: pa.Schema, patch: Patch) -> pa.Schema:
    for name, flag in patch.within(0, 0).whole_flags(0).items():
        field, index = pa.field(name, flag.clear().to_arrow().type), schema.get_field_index(name)
        schema = schema.append(field) if index < 0 else schema.set(index, field)
    return pa.schema([field for field in schema if field.name not in patch.dropped], schema.metadata)


def plain_schema(path: Path, patch: Patch) -> str | None:
    """The output's encoded schema, if the faster Polars stores these types just as Arrow does."""
    schema = with_flags(pq.read_schema(path), patch)
    plain = {pa.bool_(), pa.float32(), pa.float64(), pa.string(), pa.large_string(), pa.date32()}
    if all(field.nullable and (field.type in plain or pa.types.is_integer(field.type)) for field in schema):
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
    with pq.ParquetFile(path) as source:
        schema = with_flags(source.schema_arrow, patch)
        changes = changed_columns(
            lambda name: source.read([name]).column(name), patch, source.metadata.num_rows
        )
        with pq.ParquetWriter(file, schema, compression="zstd") as writer:
            start = 0
            for batch in source.iter_batches(BATCH_ROWS):
                columns = [
                    changes[name].slice(start, len(batch)) if name in changes else batch.column(name)
                    for name in schema.names
                ]
                writer.write_table(pa.Table.from_arrays(columns, schema=schema))
                start += len(batch)
