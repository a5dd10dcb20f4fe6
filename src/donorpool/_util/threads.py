"""Work on long arrays, shared among threads. NumPy and Polars let go of the interpreter meanwhile."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from threading import current_thread
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 4  # each holds its own temporaries
BLOCK = 2**17  # a block's temporaries stay in the processor's cache, which is several times faster
LONG = 2**19
_SHARED, _MEANWHILE = "donorpool shared", "donorpool meanwhile"


def _workers() -> int:
    return min(pl.thread_pool_size(), MOST_THREADS)


@cache
def _pool(process: int, background: bool) -> ThreadPoolExecutor:
    """A fork has none of its parent's threads, and the caller must not queue behind background work."""
    return ThreadPoolExecutor(_workers(), thread_name_prefix=_SHARED)


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], worthwhile: bool = True
) -> list[Result]:
    """Within such work, the cores are taken already."""
    caller = current_thread().name
    if min(len(items), _workers()) < 2 or not worthwhile or caller.startswith(_SHARED):
        return list(map(work, items))
    return list(_pool(os.getpid(), caller.startswith(_MEANWHILE)).map(work, items))


def in_blocks[Result](work: Callable[[slice], Result], size: int, step: int = 0) -> list[Result]:
    """For each block of so many places, in order; for one empty block if there are none."""
    step = step or BLOCK
    blocks = [slice(start, min(start + step, size)) for start in range(0, max(size, 1), step)]
    each = -(-len(blocks) // _workers())
    shares = [blocks[start : start + each] for start in range(0, len(blocks), each)]
    return list(chain(*in_parallel(lambda share: list(map(work, share)), shares, size > LONG)))


def in_background[Result](work: Callable[[], Result], worthwhile: bool) -> Callable[[], Result]:
    """A way to get a result that is worked out once: in another thread if worthwhile, else on use."""
    if not worthwhile or _workers() < 2:
        return cache(work)
    pool = ThreadPoolExecutor(1, thread_name_prefix=_MEANWHILE)
    started = pool.submit(work)
    pool.shutdown(wait=False)
    return started.result
