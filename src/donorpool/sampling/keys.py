"""A 64-bit key for each record, so that draws depend on neither row order nor file format."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from donorpool.arrays import Bools, Ints, Keys
from donorpool.errors import DataError, quoted
from donorpool.sampling.mixer import mix
from donorpool.tables.columns import as_text

LONGEST_ID = 1024  # bytes


@dataclass(frozen=True)
class RecordKeys:
    """`ids` is kept only if two different ids share a key, to break that tie."""

    values: Keys
    ids: pl.Series | None = None

    @classmethod
    def joined(cls, parts: list["RecordKeys"]) -> "RecordKeys":
        """An id may recur in another file; such ties go by the order of the files."""
        if len(parts) == 1:
            return parts[0]
        ids = [
            pl.repeat("", len(part.values), eager=True) if part.ids is None else part.ids for part in parts
        ]
        tied = any(part.ids is not None for part in parts)
        return cls(np.concatenate([part.values for part in parts]), pl.concat(ids) if tied else None)

    def take(self, records: Ints | Bools) -> "RecordKeys":
        return RecordKeys(
            self.values[records], None if self.ids is None else pl.Series(self.ids.to_numpy()[records])
        )


def row_keys(height: int) -> RecordKeys:
    """Without an id, a record goes by its row number, from 1."""
    return RecordKeys(mix(np.arange(1, height + 1, dtype=np.uint64)))


def id_keys(ids: pl.Series, place: Callable[[int], str]) -> RecordKeys:
    """Keys for ids, which must be present and distinct. 7, 7.0 and "7" agree; "007" differs."""
    if ids.dtype.is_nested() or ids.dtype in (pl.Object, pl.Binary):
        raise DataError(f"The ids in {quoted(ids.name)} are of type {ids.dtype}. Use numbers or text.")
    whole = _whole_numbers(ids)
    keys = _text_keys(ids, place) if whole.has_nulls() else mix(whole.cast(pl.Int64).to_numpy())
    ordered = np.sort(keys)
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(shared):
        return RecordKeys(keys)
    suspects = np.flatnonzero(np.isin(keys, shared[:1000]))
    texts = _spelling(ids.gather(suspects))
    repeats = ~texts.is_first_distinct()
    if repeats.any():
        second = int(repeats.arg_true()[0])
        first = int((texts == texts[second]).arg_true()[0])
        raise DataError(
            f"In {place(int(suspects[second]))}, {quoted(ids.name)} repeats {quoted(texts[second])} from row "
            f"{suspects[first] + 1:,}. Give each record its own id, or leave out the id to go by row number."
        )
    return RecordKeys(keys, _spelling(ids))


def _whole_numbers(ids: pl.Series) -> pl.Series:
    """The ids that are 64-bit integers in their plainest spelling; null for the others."""
    if ids.dtype != pl.String:
        return ids.cast(pl.Int64, strict=False) if ids.dtype.is_integer() else ids.clear(len(ids))
    number = pl.first().cast(pl.Int64, strict=False)
    return (
        ids.to_frame()
        .lazy()
        .select(pl.when(number.cast(pl.String) == pl.first()).then(number))
        .collect()
        .to_series()
    )


def _spelling(ids: pl.Series) -> pl.Series:
    texts = as_text(ids.cast(pl.String) if ids.dtype in (pl.Categorical, pl.Enum) else ids)
    if texts.str.ends_with(".0").any() or ids.dtype.is_decimal():
        texts = texts.str.replace(
            r"^(0|-?[1-9]\d*)\.0+$" if ids.dtype.is_decimal() else r"^(0|-?[1-9]\d*)\.0$", "$1"
        )
    return texts


def _text_keys(ids: pl.Series, place: Callable[[int], str]) -> Keys:
    texts = _spelling(ids)
    lengths = texts.str.len_bytes()
    unusable = (lengths > LONGEST_ID).fill_null(True)
    if unusable.any():
        row = int(unusable.arg_true()[0])
        fact = "is empty" if texts[row] is None else f"is over {LONGEST_ID:,} bytes long"
        raise DataError(
            f"In {place(row)}, {quoted(ids.name)} {fact}. "
            "Give each record its own id, or leave out the id to go by row number."
        )
    whole = _whole_numbers(texts)
    counters, worded = whole.fill_null(0).to_numpy().astype(np.uint64), whole.is_null()
    if worded.any():
        counters[worded.to_numpy()] = _digest(texts.filter(worded), lengths.filter(worded).to_numpy())
    return mix(counters)


def _digest(texts: pl.Series, lengths: Ints) -> Keys:
    """Start from the length, and mix in the UTF-8 bytes eight at a time, little-endian."""
    padded = (texts + "\0" * 7).cast(pl.Binary)
    digest = mix(lengths)
    live = np.arange(len(texts))
    for start in range(0, int(lengths.max()), 8):
        longer = lengths[live] > start
        if not longer.all():
            live, padded = live[longer], padded.filter(pl.Series(longer))
        word = padded.bin.slice(start, 8).bin.reinterpret(dtype=pl.UInt64, endianness="little")
        digest[live] = mix(digest[live] ^ word.to_numpy())
    return digest


def rough_order(groups: Ints, keys: Keys) -> tuple[Ints, Keys]:
    """The order that sorts by group, then the top of the key, then index; and those tops in that order.

    Sorting values is several times faster than sorting indices, so all three share one word.
    """
    size = len(groups)
    index_bits, group_bits = size.bit_length(), int(groups.max(initial=1)).bit_length()
    packed = keys >> np.uint64(group_bits + index_bits)
    packed <<= np.uint64(index_bits)
    packed |= np.arange(size, dtype=np.uint64)
    packed |= groups.astype(np.uint64) << np.uint64(64 - group_bits)
    packed.sort()
    order = (packed & np.uint64(2**index_bits - 1)).view(np.int64)
    packed >>= np.uint64(index_bits)
    return order, packed


def order_by_key(groups: Ints, keys: RecordKeys) -> Ints:
    """The order that sorts records by group, then key, then id."""
    order, packed = rough_order(groups, keys.values)
    follows_tie = np.flatnonzero(packed[1:] == packed[:-1])
    tied = np.union1d(follows_tie, follows_tie + 1)
    records = order[tied]
    last_resort = records if keys.ids is None else keys.ids.gather(records).rank("dense").to_numpy()
    order[tied] = records[np.lexsort((last_resort, keys.values[records], groups[records]))]
    return order
