"""A Parquet file's copy in which only the changed columns are encoded anew. The rest go byte for byte."""

import io
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from donorpool._util.arrays import offsets
from donorpool._util.threads import MOST_THREADS, in_parallel
from donorpool.io.parquet.footer import BINARY, LIST, MAGIC, STRUCT, Struct, read_footer, write_footer

# The numbers of fields in parquet.thrift: of the file, a schema's element, a row group, and a column's chunk.
SCHEMA, GROUPS, LABELS, ORDERS = 2, 4, 5, 7
NAME, CHILDREN = 4, 5
CHUNKS, BYTES, ROWS = 1, 2, 3
START, ABOUT = 2, 3
UNPACKED, PACKED, PAGES, BLOOM_FILTER = 6, 7, (9, 10, 11), (14, 15)
I64, BLOCK = 6, 2**22
SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"  # which would hide the new columns from Spark


class _Field(NamedTuple):
    """A top-level column: its elements of the schema, and the places of its leaves among a group's chunks."""

    elements: list[Struct]
    leaves: range


def _items(struct: Struct, number: int) -> list[Any]:
    return struct[number][1][1] if number in struct else []


def _children(element: Struct) -> int:
    return int(element[CHILDREN][1]) if CHILDREN in element else 0


def _fields(footer: Struct) -> dict[str, _Field]:
    fields, elements, leaves = {}, iter(_items(footer, SCHEMA)[1:]), 0
    for first in elements:
        own = [first]
        while len(own) <= sum(map(_children, own)):
            own.append(next(elements))
        count = sum(not _children(element) for element in own)
        fields[first[NAME][1].decode()], leaves = _Field(own, range(leaves, leaves + count)), leaves + count
    return fields


def _encoded(frame: pl.DataFrame) -> tuple[IO[bytes], Struct]:
    content = io.BytesIO()
    frame.rechunk().write_parquet(content, row_group_size=frame.height or None)
    return content, read_footer(content)


def _copied(chunk: Struct, source: IO[bytes], file: IO[bytes]) -> Struct:
    """Page indexes and Bloom filters lie elsewhere in the file, and are left behind."""
    about = {number: field for number, field in chunk[ABOUT][1].items() if number not in BLOOM_FILTER}
    pages = [number for number in PAGES if about.get(number, [0, 0])[1] > 0]
    start, here, length = min(about[number][1] for number in pages), file.tell(), about[PACKED][1]
    source.seek(start)
    for done in range(0, length, BLOCK):
        file.write(source.read(min(BLOCK, length - done)))
    if file.tell() != here + length:
        raise ValueError("the input ends too soon")
    about |= {number: [I64, about[number][1] - start + here] for number in pages}
    return {START: [I64, 0], ABOUT: [STRUCT, about]}


def splice(
    source: IO[bytes],
    changes: Callable[[int, int], pl.DataFrame],
    dropped: Collection[str],
    labels: dict[str, str],
    file: IO[bytes],
) -> None:
    """`changes` gives the new and changed columns for a range of rows. `labels` replace those of the file."""
    footer, blank = read_footer(source), _encoded(changes(0, 0))[1]
    old, new = _fields(footer), _fields(blank)
    final = {name: field for name, field in (old | new).items() if name not in dropped}
    groups = [group for group in _items(footer, GROUPS) if group[ROWS][1]]
    starts, written = offsets(np.array([group[ROWS][1] for group in groups], np.int64)).tolist(), []

    def encoded() -> Iterator[tuple[IO[bytes], Struct]]:
        for first in range(0, len(groups), MOST_THREADS):
            numbers = range(first, min(first + MOST_THREADS, len(groups)))
            yield from in_parallel(lambda number: _encoded(changes(*starts[number : number + 2])), numbers)

    file.write(MAGIC)
    for group, (content, own) in zip(groups, encoded(), strict=True):
        (changed,) = _items(own, GROUPS)
        origins = {name: (changed, content) if name in new else (group, source) for name in final}
        chunks = [
            _copied(_items(origins[name][0], CHUNKS)[leaf], origins[name][1], file)
            for name, field in final.items()
            for leaf in field.leaves
        ]
        size = sum(chunk[ABOUT][1][UNPACKED][1] for chunk in chunks)
        written.append({CHUNKS: [LIST, [STRUCT, chunks]], BYTES: [I64, size], ROWS: group[ROWS]})

    root = _items(footer, SCHEMA)[0]
    root[CHILDREN][1] = len(final)
    lists = {
        SCHEMA: [root, *(element for field in final.values() for element in field.elements)],
        GROUPS: written,
    }
    pairs = {pair[1][1]: pair for pair in _items(footer, LABELS) if pair[1][1] != SPARK_SCHEMA}
    pairs |= {
        key.encode(): {1: [BINARY, key.encode()], 2: [BINARY, text.encode()]} for key, text in labels.items()
    }
    lists[LABELS] = list(pairs.values())
    if ORDERS in footer:
        by_type = {1: [STRUCT, {}]}
        lists[ORDERS] = [
            by_type if n in new else _items(footer, ORDERS)[leaf]
            for n, f in final.items()
            for leaf in f.leaves
        ]
    write_footer(footer | {number: [LIST, [STRUCT, items]] for number, items in lists.items()}, file)
