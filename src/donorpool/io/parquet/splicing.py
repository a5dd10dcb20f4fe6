"""Copying a Parquet file so that only the changed columns are encoded, and the rest go byte for byte.

Decoding every column of a wide file would take most of a job's time and twice its memory.
"""

import io
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate, batched, pairwise
from typing import IO, Any, NamedTuple

import polars as pl

from donorpool._util.threads import MOST_THREADS, in_parallel
from donorpool.io.parquet import thrift
from donorpool.io.parquet.thrift import ThriftStruct, ThriftValue

# These are the numbers of fields in parquet.thrift, each named after its struct.
FILE_SCHEMA = 2
FILE_ROW_GROUPS = 4
FILE_KEY_VALUES = 5
FILE_COLUMN_ORDERS = 7
ELEMENT_NAME = 4
ELEMENT_CHILD_COUNT = 5
GROUP_CHUNKS, GROUP_BYTES, GROUP_ROW_COUNT = range(1, 4)
CHUNK_OFFSET, CHUNK_METADATA = range(2, 4)
METADATA_UNCOMPRESSED_BYTES, METADATA_COMPRESSED_BYTES = range(6, 8)
METADATA_PAGE_OFFSETS = (9, 10, 11)
METADATA_BLOOM_FILTER = (14, 15)
PAIR_KEY, PAIR_VALUE = range(1, 3)

COPY_BYTES = 2**22
"""The number of bytes that are copied at a time, which limits the memory that a large column takes."""
ARROW_SCHEMA = "ARROW:schema"
"""The metadata key under which a Parquet file records the Arrow types of its columns."""
SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
"""The key of Spark's own copy of the schema. It is dropped, because it would hide new columns from Spark."""
_ORDER_BY_TYPE = {1: ThriftValue(thrift.STRUCT, {})}
"""The column order which says that a column's statistics follow the usual order of its type."""

type EncodedFile = tuple[IO[bytes], ThriftStruct]
"""A Parquet file in memory, and its footer."""
type ChangedColumns = Callable[[int, int], pl.DataFrame]
"""A function that returns the new and changed columns for the rows from a start up to an end."""


class _SchemaColumn(NamedTuple):
    """A top-level column: its schema elements, and the positions of its leaves among a row group's chunks."""

    elements: list[ThriftStruct]
    leaves: range


def splice(
    source: IO[bytes], changes: ChangedColumns, dropped: Collection[str], schema: str, file: IO[bytes]
) -> None:
    """Copy `source` to `file` with some columns changed, added or dropped. `schema` is its Arrow schema."""
    footer = thrift.read_footer(source)
    _, empty_footer = _encode(changes(0, 0))
    changed = _schema_columns(empty_footer)
    all_columns = _schema_columns(footer) | changed
    columns = {name: column for name, column in all_columns.items() if name not in dropped}
    groups = [group for group in _items(footer, FILE_ROW_GROUPS) if group[GROUP_ROW_COUNT].value]

    file.write(thrift.MAGIC)
    new_groups = []
    for group, (encoded, encoded_footer) in zip(groups, _encode_groups(groups, changes), strict=True):
        (encoded_group,) = _items(encoded_footer, FILE_ROW_GROUPS)
        chunks: list[ThriftStruct] = []
        for name, column in columns.items():
            origin_group, origin = (encoded_group, encoded) if name in changed else (group, source)
            origin_chunks = _items(origin_group, GROUP_CHUNKS)
            chunks += [_copy_chunk(origin_chunks[leaf], origin, file) for leaf in column.leaves]
        size = sum(chunk[CHUNK_METADATA].value[METADATA_UNCOMPRESSED_BYTES].value for chunk in chunks)
        sizes = {GROUP_BYTES: ThriftValue(thrift.I64, size), GROUP_ROW_COUNT: group[GROUP_ROW_COUNT]}
        new_groups.append({GROUP_CHUNKS: _struct_list(chunks), **sizes})

    root = _items(footer, FILE_SCHEMA)[0] | {ELEMENT_CHILD_COUNT: ThriftValue(thrift.I32, len(columns))}
    elements = [element for column in columns.values() for element in column.elements]
    footer[FILE_SCHEMA] = _struct_list([root, *elements])
    footer[FILE_ROW_GROUPS] = _struct_list(new_groups)
    footer[FILE_KEY_VALUES] = _struct_list(_key_values_with_schema(footer, schema))
    if FILE_COLUMN_ORDERS in footer:
        old_orders = _items(footer, FILE_COLUMN_ORDERS)
        leaves = [(name, leaf) for name, column in columns.items() for leaf in column.leaves]
        orders = [_ORDER_BY_TYPE if name in changed else old_orders[leaf] for name, leaf in leaves]
        footer[FILE_COLUMN_ORDERS] = _struct_list(orders)
    thrift.write_footer(footer, file)


def _items(struct: ThriftStruct, number: int) -> list[Any]:
    """Return the items of a field that is a list, or no items if the struct lacks that field."""
    return struct[number].value.value if number in struct else []


def _struct_list(items: list[ThriftStruct]) -> ThriftValue:
    return ThriftValue(thrift.LIST, ThriftValue(thrift.STRUCT, items))


def _child_count(element: ThriftStruct) -> int:
    return int(element[ELEMENT_CHILD_COUNT].value) if ELEMENT_CHILD_COUNT in element else 0


def _schema_columns(footer: ThriftStruct) -> dict[str, _SchemaColumn]:
    """Split the schema, which is a tree listed depth first from its root, into its top-level columns."""
    columns = {}
    remaining = iter(_items(footer, FILE_SCHEMA)[1:])
    first_leaf = 0
    for top in remaining:
        elements = [top]
        while len(elements) <= sum(map(_child_count, elements)):
            elements.append(next(remaining))
        leaves = range(first_leaf, first_leaf + sum(_child_count(element) == 0 for element in elements))
        columns[top[ELEMENT_NAME].value.decode()] = _SchemaColumn(elements, leaves)
        first_leaf = leaves.stop
    return columns


def _encode(frame: pl.DataFrame) -> EncodedFile:
    """Write a frame to memory as a Parquet file of one row group, and return that file and its footer."""
    content = io.BytesIO()
    frame.rechunk().write_parquet(content, row_group_size=frame.height or None)
    return content, thrift.read_footer(content)


def _encode_groups(groups: list[ThriftStruct], changes: ChangedColumns) -> Iterator[EncodedFile]:
    """Encode the changed columns of each row group, a few groups at a time so that memory stays small."""
    starts = accumulate((group[GROUP_ROW_COUNT].value for group in groups), initial=0)
    for row_ranges in batched(pairwise(starts), MOST_THREADS, strict=False):
        yield from in_parallel(lambda rows: _encode(changes(*rows)), row_ranges)


def _copy_chunk(chunk: ThriftStruct, source: IO[bytes], file: IO[bytes]) -> ThriftStruct:
    """Copy the pages of a column chunk, and return its entry for the new footer.

    Page indexes and Bloom filters are left behind, because they lie elsewhere in the file.
    """
    fields = chunk[CHUNK_METADATA].value
    metadata = {number: field for number, field in fields.items() if number not in METADATA_BLOOM_FILTER}
    offsets = {n: metadata[n].value for n in METADATA_PAGE_OFFSETS if n in metadata and metadata[n].value > 0}
    old_start = source.seek(min(offsets.values()))
    new_start = file.tell()
    length = metadata[METADATA_COMPRESSED_BYTES].value
    for copied in range(0, length, COPY_BYTES):
        file.write(source.read(min(COPY_BYTES, length - copied)))
    if file.tell() != new_start + length:
        raise ValueError("the input ends too soon")
    metadata |= {n: ThriftValue(thrift.I64, offset - old_start + new_start) for n, offset in offsets.items()}
    return {CHUNK_OFFSET: ThriftValue(thrift.I64, 0), CHUNK_METADATA: ThriftValue(thrift.STRUCT, metadata)}


def _key_values_with_schema(footer: ThriftStruct, schema: str) -> list[ThriftStruct]:
    """Return the footer's key-value metadata, with a new Arrow schema and without Spark's schema."""
    pairs = {pair[PAIR_KEY].value: pair for pair in _items(footer, FILE_KEY_VALUES)}
    pairs.pop(SPARK_SCHEMA, None)
    key = ThriftValue(thrift.BINARY, ARROW_SCHEMA.encode())
    pairs[key.value] = {PAIR_KEY: key, PAIR_VALUE: ThriftValue(thrift.BINARY, schema.encode())}
    return list(pairs.values())
