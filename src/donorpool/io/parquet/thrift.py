"""Reading and writing the footer of a Parquet file, which no Parquet library lets a program edit.

The footer is a struct in Thrift's compact protocol. Each field is kept under its number and with its type, so
that fields from later versions of Parquet pass through unchanged.
"""

import io
from typing import IO, Any, NamedTuple

MAGIC = b"PAR1"

# These are the type codes of the compact protocol. A boolean field has its value in its type code.
TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST = range(1, 10)
STRUCT = 12
_NIBBLE_MAX = 15
"""The largest number that fits in half a byte, which is where the protocol puts types and small counts."""


class ThriftValue(NamedTuple):
    """A value with its type code. A list's value is another `ThriftValue`: its items, with their type."""

    kind: int
    value: Any


type ThriftStruct = dict[int, ThriftValue]


def read_footer(file: IO[bytes]) -> ThriftStruct:
    """Read the footer, which is followed by its length in four bytes and by the four bytes of `MAGIC`."""
    file.seek(-8, io.SEEK_END)
    length = int.from_bytes(file.read(4), "little")
    file.seek(-8 - length, io.SEEK_END)
    return _read_struct(io.BytesIO(file.read(length)))


def write_footer(footer: ThriftStruct, file: IO[bytes]) -> None:
    content = bytearray()
    _write_struct(content, footer)
    file.write(content + len(content).to_bytes(4, "little") + MAGIC)


def _read_varint(source: IO[bytes]) -> int:
    """Read an unsigned integer that has seven bits in each byte, and the top bit set in all but the last."""
    number = shift = 0
    while (byte := source.read(1)[0]) > 0x7F:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift


def _read_struct(source: IO[bytes]) -> ThriftStruct:
    fields = {}
    number = 0
    while header := source.read(1)[0]:
        # A field's number is given as a step from the last one or, if the step is 0, in full.
        step, kind = divmod(header, 16)
        number = number + step if step else _read_value(source, I16)
        fields[number] = ThriftValue(kind, None if kind in (TRUE, FALSE) else _read_value(source, kind))
    return fields


def _read_value(source: IO[bytes], kind: int) -> Any:
    if kind == STRUCT:
        return _read_struct(source)
    if kind == LIST:
        length, item_kind = divmod(source.read(1)[0], 16)
        if length == _NIBBLE_MAX:
            length = _read_varint(source)
        return ThriftValue(item_kind, [_read_value(source, item_kind) for _ in range(length)])
    if kind in (I16, I32, I64):
        zigzag = _read_varint(source)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == BINARY:
        return source.read(_read_varint(source))
    return source.read(8 if kind == DOUBLE else 1)


def _write_varint(content: bytearray, number: int) -> None:
    while number > 0x7F:
        content.append(number & 0x7F | 0x80)
        number >>= 7
    content.append(number)


def _write_struct(content: bytearray, fields: ThriftStruct) -> None:
    previous = 0
    for number, (kind, value) in sorted(fields.items()):
        if (step := number - previous) <= _NIBBLE_MAX:
            content.append(step << 4 | kind)
        else:
            content.append(kind)
            _write_value(content, I16, number)
        if kind not in (TRUE, FALSE):
            _write_value(content, kind, value)
        previous = number
    content.append(0)


def _write_value(content: bytearray, kind: int, value: Any) -> None:
    if kind == STRUCT:
        _write_struct(content, value)
    elif kind == LIST:
        item_kind, items = value
        content.append(min(len(items), _NIBBLE_MAX) << 4 | item_kind)
        if len(items) >= _NIBBLE_MAX:
            _write_varint(content, len(items))
        for item in items:
            _write_value(content, item_kind, item)
    elif kind in (I16, I32, I64):
        # Zigzag encoding maps 0, -1, 1, -2 and so on to 0, 1, 2, 3 and so on.
        _write_varint(content, (value << 1) ^ (value >> 63))
    else:
        if kind == BINARY:
            _write_varint(content, len(value))
        content += value
