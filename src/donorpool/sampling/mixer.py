"""Counter-based random numbers, each a pure function of a stream number and a counter such as a record key.

The mixing function is SplitMix64 (Steele, Lea and Flood, 2014). It is written out here so that no upgrade of
a library can change which donors a seed gives.
"""

from hashlib import blake2b

import numpy as np

from donorpool._util.arrays import Floats, Ints, Keys
from donorpool._util.threads import in_blocks

# SplitMix64's increment, which is 2**64 divided by the golden ratio.
GOLDEN = 0x9E3779B97F4A7C15


def mix(counters: Keys | Ints, stream: int = 0) -> Keys:
    """Hash 64-bit counters with SplitMix64. Within a stream, different counters give different results.

    >>> hex(mix(np.array([0]))[0])
    '0xe220a8397b1dcdaf'
    """
    mixed = np.empty(len(counters), np.uint64)
    offset = np.uint64((stream + GOLDEN) % 2**64)

    def scramble(rows: slice) -> None:
        block = mixed[rows]
        block[:] = counters[rows]
        block += offset
        block ^= block >> np.uint64(30)
        block *= np.uint64(0xBF58476D1CE4E5B9)
        block ^= block >> np.uint64(27)
        block *= np.uint64(0x94D049BB133111EB)
        block ^= block >> np.uint64(31)

    in_blocks(scramble, len(counters))
    return mixed


def stream_of(*parts: str | int) -> int:
    """Return the number of a random stream, by hashing what it is for, such as a seed and a target's name."""
    text = "".join(f"{len(str(part))}:{part}" for part in parts)
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")


def uniform(counters: Keys | Ints, stream: int) -> Floats:
    """Return a uniform random number in [0, 1) for each counter, always the same for a given stream."""
    return (mix(counters, stream) >> np.uint64(11)) * 2.0**-53
