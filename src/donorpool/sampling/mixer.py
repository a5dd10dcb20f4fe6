"""Random numbers as a pure function of a stream and a key.

The mixer is SplitMix64 (Steele, Lea and Flood, 2014), whose output no library upgrade can change.
"""

from hashlib import blake2b

import numpy as np

from donorpool._util.arrays import Floats, Ints, Keys
from donorpool._util.threads import in_blocks

GOLDEN = 0x9E3779B97F4A7C15


def mix(counters: Keys | Ints, stream: int = 0) -> Keys:
    """Scramble 64-bit counters, one to one.

    >>> hex(mix(np.array([0]))[0])
    '0xe220a8397b1dcdaf'
    """
    mixed, offset = np.empty(len(counters), np.uint64), np.uint64((stream + GOLDEN) % 2**64)

    def scramble(places: slice) -> None:
        block = mixed[places]
        block[:] = counters[places]
        block += offset
        block ^= block >> np.uint64(30)
        block *= np.uint64(0xBF58476D1CE4E5B9)
        block ^= block >> np.uint64(27)
        block *= np.uint64(0x94D049BB133111EB)
        block ^= block >> np.uint64(31)

    in_blocks(scramble, len(counters))
    return mixed


def stream_of(*parts: str | int) -> int:
    """A stream for a purpose, such as a seed with a target; unrelated to every other purpose's."""
    text = "".join(f"{len(str(part))}:{part}" for part in parts)
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")


def uniform(counters: Keys | Ints, stream: int) -> Floats:
    """A number in [0, 1) for each counter."""
    return (mix(counters, stream) >> np.uint64(11)) * 2.0**-53
