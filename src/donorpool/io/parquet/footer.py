"""A Parquet file's footer, in Thrift's compact protocol. No Parquet library lets one be edited.

Every field is kept by number with its type, so that those of later versions pass through unchanged.
"""

import io
from typing import IO, Any

Struct = dict[int, list[Any]]
TRUE, FALSE, BYTE, DOUBLE, BINARY, LIST, STRUCT = 1, 2, 3, 7, 8, 9, 12
MAGIC = b"PAR1"


def read_footer(file: IO[bytes]) -> Struct:
    file.seek(-8, io.SEEK_END)
    length = int.from_bytes(file.read(4), "little")
    file.seek(-8 - length, io.SEEK_END)
    footer: Struct = _value(io.BytesIO(file.read(length)), STRUCT)
    return footer


def write_footer(footer: Struct, file: IO[bytes]) -> None:
    content = bytearray()
    _put(content, STRUCT, footer)
    file.write(content + len(content).to_bytes(4, "little") + MAGIC)


def _unsigned(source: IO[bytes]) -> int:
    number = shift = 0
    while (byte := source.read(1)[0]) > 127:
        number, shift = number | (byte & 127) << shift, shift + 7
    return number | byte << shift


def _value(source: IO[bytes], kind: int) -> Any:
    if kind == STRUCT:
        fields, number = {}, 0
        while head := source.read(1)[0]:
            number = number + (head >> 4) if head >> 4 else _value(source, BYTE + 1)
            fields[number] = [head & 15, None if head & 15 <= FALSE else _value(source, head & 15)]
        return fields
    if kind == LIST:
        head = source.read(1)[0]
        return [
            head & 15,
            [_value(source, head & 15) for _ in range(_unsigned(source) if head >> 4 == 15 else head >> 4)],
        ]
    if BYTE < kind < DOUBLE:
        number = _unsigned(source)
        return number >> 1 ^ -(number & 1)
    return source.read(_unsigned(source) if kind == BINARY else 8 if kind == DOUBLE else 1)


def _put_unsigned(content: bytearray, number: int) -> None:
    while number > 127:
        content.append(number & 127 | 128)
        number >>= 7
    content.append(number)


def _put(content: bytearray, kind: int, value: Any) -> None:
    if kind == STRUCT:
        last = 0
        for number, (own, field) in sorted(value.items()):
            content.append((number - last << 4 if number - last < 16 else 0) | own)
            if number - last >= 16:
                _put(content, BYTE + 1, number)
            if own > FALSE:
                _put(content, own, field)
            last = number
        content.append(0)
    elif kind == LIST:
        own, items = value
        content.append(min(len(items), 15) << 4 | own)
        if len(items) >= 15:
            _put_unsigned(content, len(items))
        for item in items:
            _put(content, own, item)
    elif BYTE < kind < DOUBLE:
        _put_unsigned(content, value << 1 ^ value >> 63)
    else:
        if kind == BINARY:
            _put_unsigned(content, len(value))
        content += value
