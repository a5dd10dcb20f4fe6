"""Work on long arrays, shared among threads. NumPy and Polars let go of the interpreter meanwhile."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 4  # each holds its own temporaries
BLOCK = 2**16  # a block's temporaries stay in the processor's cache, which is several times faster
LONG = 2**19


def _workers() -> int:
    return min(pl.thread_pool_size(), MOST_THREADS)


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], worthwhile: bool = True
) -> list[Result]:
    if min(len(items), _workers()) < 2 or not worthwhile:
        return list(map(work, items))
    with ThreadPoolExecutor(_workers()) as pool:
        return list(pool.map(work, items))


def in_blocks(work: Callable[[slice], Result], size: int) -> list[Result]:
    """For each block of so many places, in order; for one empty block if there are none."""
    blocks = [slice(start, min(start + BLOCK, size)) for start in range(0, max(size, 1), BLOCK)]
    each = -(-len(blocks) // _workers())
    shares = [blocks[start : start + each] for start in range(0, len(blocks), each)]
    return list(chain(*in_parallel(lambda share: list(map(work, share)), shares, size > LONG)))


def sort_in_place(values: NDArray[Any]) -> None:
    parts = [values]
    while len(values) > LONG and 2 * len(parts) <= _workers():
        in_parallel(lambda part: part.partition(len(part) // 2), parts)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    in_parallel(np.ndarray.sort, parts)


def meanwhile(work: Callable[[], Result], worthwhile: bool) -> Callable[[], Result]:
    """A way to get a result that is worked out once: in another thread if worthwhile, else on use."""
    if not worthwhile or _workers() < 2:
        return cache(work)
    pool = ThreadPoolExecutor(1)
    started = pool.submit(work)
    pool.shutdown(wait=False)
    return started.result
