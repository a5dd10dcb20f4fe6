"""Record keys: a 64-bit hash of each record's id, so that draws depend on neither row order nor format."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Ints, Keys, compress, index_type
from donorpool._util.threads import LONG, in_blocks, in_parallel
from donorpool.columns.column import as_text
from donorpool.errors import DataError, quoted
from donorpool.sampling.mixer import GOLDEN, mix

# The longest id accepted, in bytes. Hashing takes one pass over the ids for every eight bytes.
LONGEST_ID = 1024
# The number of text ids that one thread hashes at a time.
TEXT_BLOCK = 2**18


@dataclass(frozen=True)
class RecordKeys:
    """A 64-bit key for each record, which orders the donors and seeds each recipient's draws.

    Attributes:
        stored: The keys, or the integer ids that they are made from if `stores_ids` is true.
        ids: The ids as text. They are kept only if two different ids have the same key, to break that tie.
        stores_ids: Whether keys are made on each use, which is cheaper than storing them for integer ids.
    """

    stored: Keys | Ints
    ids: pl.Series | None = None
    stores_ids: bool = False

    def to_keys(self, stored: Keys | Ints) -> Keys:
        """Return the keys for some elements of `stored`."""
        return mix(stored) if self.stores_ids else cast(Keys, stored)

    @property
    def values(self) -> Keys:
        return self.to_keys(self.stored)

    @classmethod
    def joined(cls, parts: list[RecordKeys]) -> RecordKeys:
        """Return the keys of several files, one after another. An id may occur in more than one file."""
        if len(parts) == 1:
            return parts[0]
        ids = [
            pl.repeat("", len(part.stored), eager=True) if part.ids is None else part.ids for part in parts
        ]
        has_ids = any(part.ids is not None for part in parts)
        return cls(np.concatenate([part.values for part in parts]), pl.concat(ids) if has_ids else None)

    def take(self, records: Ints | Bools) -> RecordKeys:
        ids = None if self.ids is None else pl.Series(self.ids.to_numpy()[records])
        return RecordKeys(self.to_keys(self.stored[records]), ids)


def row_keys(height: int, fingerprints: Keys | None = None) -> RecordKeys:
    """Return the keys for a table without ids, in which the row number, from 1, serves as the id.

    Any `fingerprints` of the first rows are mixed in, so that the first rows of two tables draw differently.
    """
    numbers = np.arange(1, height + 1, dtype=index_type(height + 1))
    if fingerprints is None:
        return RecordKeys(numbers, stores_ids=True)
    keys = mix(numbers)
    keys[: len(fingerprints)] ^= fingerprints
    return RecordKeys(keys)


def id_keys(ids: pl.Series, place: Callable[[int], str]) -> RecordKeys:
    """Return the keys for ids, raising a `DataError` if any id is missing or repeated.

    7, 7.0 and "7" are the same id, but "007" is another. `place` describes a row for an error message.
    """
    keys = keys_of(ids, place)
    if keys.stores_ids and _are_distinct(keys.stored):
        return keys
    repeated_keys = _repeated(keys.stored)
    if not len(repeated_keys):
        return keys
    suspects = np.flatnonzero(np.isin(keys.stored, repeated_keys[:1000]))
    texts = ids_as_text(ids.gather(suspects))
    repeats = ~texts.is_first_distinct()
    if repeats.any():
        second = int(repeats.arg_true()[0])
        first = int((texts == texts[second]).arg_true()[0])
        raise DataError(
            f"In {place(int(suspects[second]))}, {quoted(ids.name)} repeats {quoted(texts[second])} from row "
            f"{suspects[first] + 1:,}. Give each record its own id, or leave out the id to go by row number."
        )
    return RecordKeys(keys.values, ids_as_text(ids))


def keys_of(ids: pl.Series, place: Callable[[int], str]) -> RecordKeys:
    """Return each id's key, without checking for repeats. No key depends on the other ids."""
    if ids.dtype.is_nested() or ids.dtype in (pl.Object, pl.Binary):
        raise DataError(f"The ids in {quoted(ids.name)} are of type {ids.dtype}. Use numbers or text.")
    # A look at the first few ids usually spares an attempt to parse a whole column of text as integers.
    has_text = ids.dtype == pl.String and _whole_numbers(ids.head(100)).has_nulls()
    if has_text or (integers := _whole_numbers(ids)).has_nulls():
        parts = in_parallel(partial(_text_keys, ids, place), range(0, len(ids), TEXT_BLOCK))
        return RecordKeys(np.concatenate(parts))
    return RecordKeys(integers.to_numpy(), stores_ids=True)


def _repeated(values: Keys | Ints) -> Keys | Ints:
    """Return the values that occur more than once. An eighth is sorted at a time, to save memory."""

    def partition(block: slice) -> Ints:
        # Multiplicative hashing gives parts of even size, even if all the ids end in the same bits.
        return (values[block].astype(np.uint64) * np.uint64(GOLDEN) >> np.uint64(61)).astype(np.uint8)

    def repeats_in(number: int) -> Keys | Ints:
        ordered = pl.Series(compress(values, part_of_value == number)).sort(multithreaded=False).to_numpy()
        return ordered[1:][ordered[1:] == ordered[:-1]]

    part_of_value = np.concatenate(in_blocks(partition, len(values)))
    return np.concatenate(in_parallel(repeats_in, range(8), len(values) > LONG))


def _are_distinct(numbers: Ints) -> bool:
    """Test quickly, without a sort, that integers are distinct. Widely spread ones always give False."""
    if not len(numbers):
        return True
    low = int(numbers.min())
    high = int(numbers.max())
    if high - low > 4 * len(numbers):
        return False
    seen = np.zeros(high - low + 1, np.bool_)
    in_blocks(lambda block: seen.__setitem__(numbers[block].astype(np.intp) - low, True), len(numbers))
    return bool(np.count_nonzero(seen) == len(numbers))


def _whole_numbers(ids: pl.Series) -> pl.Series:
    """Return the ids as integers, with null for any that is not a plainly written 64-bit integer."""
    if ids.dtype.is_signed_integer() and ids.dtype != pl.Int128:
        return ids
    if ids.dtype != pl.String:
        return ids.cast(pl.Int64, strict=False) if ids.dtype.is_integer() else ids.clear(len(ids))
    text = pl.first()
    has_prefix = pl.any_horizontal(text.str.starts_with(prefix) for prefix in ("0", "+", "-0", " "))
    integer = pl.when((text == "0") | ~has_prefix).then(text.cast(pl.Int64, strict=False))
    return ids.to_frame().lazy().select(integer).collect().to_series()


def ids_as_text(ids: pl.Series) -> pl.Series:
    """Return ids as text, with whole numbers written the same way however they were stored."""
    texts = as_text(ids.cast(pl.String) if isinstance(ids.dtype, pl.Categorical | pl.Enum) else ids)
    if texts.str.ends_with(".0").any() or ids.dtype.is_decimal():
        zeros = "0+" if ids.dtype.is_decimal() else "0"
        texts = texts.str.replace(rf"^(0|-?[1-9]\d*)\.{zeros}$", "$1")
    return texts


def _text_keys(ids: pl.Series, place: Callable[[int], str], start: int) -> Keys:
    """Return the keys of the `TEXT_BLOCK` ids from row `start`. Text such as "7" gets the integer's key."""
    texts = ids_as_text(ids.slice(start, TEXT_BLOCK))
    lengths = texts.str.len_bytes()
    unusable = (lengths > LONGEST_ID).fill_null(True)
    if unusable.any():
        row = int(unusable.arg_true()[0])
        fact = "is empty" if texts[row] is None else f"is over {LONGEST_ID:,} bytes long"
        raise DataError(
            f"In {place(start + row)}, {quoted(ids.name)} {fact}. "
            "Give each record its own id, or leave out the id to go by row number."
        )
    integers = _whole_numbers(texts)
    counters = integers.fill_null(0).to_numpy().astype(np.uint64)
    is_text = integers.is_null()
    if is_text.any():
        counters[is_text.to_numpy()] = _digest(texts.filter(is_text), lengths.filter(is_text).to_numpy())
    return mix(counters)


def _digest(texts: pl.Series, lengths: Ints) -> Keys:
    """Hash each text, by starting from its length and mixing in its UTF-8 bytes as little-endian words."""
    padded = (texts + "\0" * 7).cast(pl.Binary)
    digest = mix(lengths)
    unfinished = np.arange(len(texts))
    for start in range(0, int(lengths.max()), 8):
        longer = lengths[unfinished] > start
        if not longer.all():
            unfinished = unfinished[longer]
            padded = padded.filter(pl.Series(longer))
        word = padded.bin.slice(start, 8).bin.reinterpret(dtype=pl.UInt64, endianness="little")
        digest[unfinished] = mix(digest[unfinished] ^ word.to_numpy())
    return digest
