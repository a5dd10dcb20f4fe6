"""A 64-bit key for each record, so that draws depend on neither row order nor file format."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Ints, Keys, compress, index_type
from donorpool._util.threads import LONG, in_blocks, in_parallel
from donorpool.columns.column import as_text
from donorpool.errors import DataError, quoted
from donorpool.sampling.mixer import GOLDEN, mix

LONGEST_ID = 1024  # bytes
TEXT_BLOCK = 2**18


@dataclass(frozen=True)
class RecordKeys:
    """`ids` is kept only if two different ids share a key, to break that tie."""

    held: Keys | Ints
    ids: pl.Series | None = None
    unmixed: bool = False
    """Whether whole-number ids are `held` in place of their keys, which are quicker to make than to keep."""

    def mixed(self, held: Keys | Ints) -> Keys:
        return mix(held) if self.unmixed else cast(Keys, held)

    @property
    def values(self) -> Keys:
        return self.mixed(self.held)

    @classmethod
    def joined(cls, parts: list[RecordKeys]) -> RecordKeys:
        """An id may recur in another file; such ties go by the order of the files."""
        if len(parts) == 1:
            return parts[0]
        ids = [pl.repeat("", len(part.held), eager=True) if part.ids is None else part.ids for part in parts]
        tied = any(part.ids is not None for part in parts)
        return cls(np.concatenate([part.values for part in parts]), pl.concat(ids) if tied else None)

    def take(self, records: Ints | Bools) -> RecordKeys:
        return RecordKeys(
            self.mixed(self.held[records]),
            None if self.ids is None else pl.Series(self.ids.to_numpy()[records]),
        )


def row_keys(height: int) -> RecordKeys:
    """Without an id, a record goes by its row number, from 1."""
    return RecordKeys(np.arange(1, height + 1, dtype=index_type(height + 1)), unmixed=True)


def id_keys(ids: pl.Series, place: Callable[[int], str]) -> RecordKeys:
    """Keys for ids, which must be present and distinct. 7, 7.0 and "7" agree; "007" differs."""
    keys = keys_of(ids, place)
    if keys.unmixed and _are_distinct(keys.held):
        return keys
    shared = _repeated(keys.held)
    if not len(shared):
        return keys
    suspects = np.flatnonzero(np.isin(keys.held, shared[:1000]))
    texts = spelling_of(ids.gather(suspects))
    repeats = ~texts.is_first_distinct()
    if repeats.any():
        second = int(repeats.arg_true()[0])
        first = int((texts == texts[second]).arg_true()[0])
        raise DataError(
            f"In {place(int(suspects[second]))}, {quoted(ids.name)} repeats {quoted(texts[second])} from row "
            f"{suspects[first] + 1:,}. Give each record its own id, or leave out the id to go by row number."
        )
    return RecordKeys(keys.values, spelling_of(ids))


def keys_of(ids: pl.Series, place: Callable[[int], str]) -> RecordKeys:
    """Each id's key, which no other id affects."""
    if ids.dtype.is_nested() or ids.dtype in (pl.Object, pl.Binary):
        raise DataError(f"The ids in {quoted(ids.name)} are of type {ids.dtype}. Use numbers or text.")
    worded = ids.dtype == pl.String and _whole_numbers(ids.head(100)).has_nulls()
    if worded or (whole := _whole_numbers(ids)).has_nulls():
        starts = range(0, len(ids), TEXT_BLOCK)
        parts = in_parallel(
            lambda at: _text_keys(ids.slice(at, TEXT_BLOCK), lambda row: place(at + row)), starts
        )
        return RecordKeys(np.concatenate(parts))
    return RecordKeys(whole.to_numpy(), unmixed=True)


def _repeated(values: Keys | Ints) -> Keys | Ints:
    """Found by sorting an eighth of the values at a time, so that little is held at once."""

    def eighths(block: slice) -> Ints:
        # By the top bits of a product, since ids may all end alike.
        return (values[block].astype(np.uint64) * np.uint64(GOLDEN) >> np.uint64(61)).astype(np.uint8)

    def among(number: int) -> Keys | Ints:
        ordered = pl.Series(compress(values, eighth == number)).sort(multithreaded=False).to_numpy()
        return ordered[1:][ordered[1:] == ordered[:-1]]

    eighth = np.concatenate(in_blocks(eighths, len(values)))
    return np.concatenate(in_parallel(among, range(8), len(values) > LONG))


def _are_distinct(numbers: Ints) -> bool:
    """Without a sort, if they lie close enough together for a table of those that occur."""
    low, high = (int(numbers.min()), int(numbers.max())) if len(numbers) else (0, 0)
    if high - low > 4 * len(numbers):
        return False
    seen = np.zeros(high - low + 1, np.bool_)
    in_blocks(lambda block: seen.__setitem__(numbers[block].astype(np.intp) - low, True), len(numbers))
    return bool(np.count_nonzero(seen) == len(numbers))


def _whole_numbers(ids: pl.Series) -> pl.Series:
    """The ids that are 64-bit integers in their plainest spelling; null for the others."""
    if ids.dtype.is_signed_integer() and ids.dtype != pl.Int128:
        return ids
    if ids.dtype != pl.String:
        return ids.cast(pl.Int64, strict=False) if ids.dtype.is_integer() else ids.clear(len(ids))
    text = pl.first()
    plainest = (text == "0") | ~pl.any_horizontal(
        text.str.starts_with(start) for start in ("0", "+", "-0", " ")
    )
    return (
        ids.to_frame()
        .lazy()
        .select(pl.when(plainest).then(text.cast(pl.Int64, strict=False)))
        .collect()
        .to_series()
    )


def spelling_of(ids: pl.Series) -> pl.Series:
    texts = as_text(ids.cast(pl.String) if isinstance(ids.dtype, pl.Categorical | pl.Enum) else ids)
    if texts.str.ends_with(".0").any() or ids.dtype.is_decimal():
        texts = texts.str.replace(
            r"^(0|-?[1-9]\d*)\.0+$" if ids.dtype.is_decimal() else r"^(0|-?[1-9]\d*)\.0$", "$1"
        )
    return texts


def _text_keys(ids: pl.Series, place: Callable[[int], str]) -> Keys:
    texts = spelling_of(ids)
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
