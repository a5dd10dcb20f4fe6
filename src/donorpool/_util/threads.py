"""Sharing work on long arrays among threads, which helps because NumPy and Polars release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import batched, chain
from math import ceil
from threading import current_thread

import polars as pl

# The most threads that share one piece of work. Each holds its own temporary arrays, so more cost memory.
MOST_THREADS = 4
# The array elements handled at once. Temporaries this small stay in the processor's cache, which is faster.
BLOCK = 2**17
# The length above which an array is worth sharing among threads.
LONG = 2**19
# A thread's name starts with one of these, which tells `in_parallel` what kind of thread has called it.
_WORKER = "donorpool worker"
_BACKGROUND = "donorpool background"


def _worker_count() -> int:
    return min(pl.thread_pool_size(), MOST_THREADS)


@cache
def _executor(process: int, background: bool) -> ThreadPoolExecutor:
    """Return a thread pool. The arguments serve only as the key under which it is cached.

    Each process needs its own, because a fork does not inherit threads. Background work has a separate one,
    so that the main thread never queues behind it.
    """
    return ThreadPoolExecutor(_worker_count(), thread_name_prefix=_WORKER)


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], worthwhile: bool = True
) -> list[Result]:
    """Return `work(item)` for each item, in order, using several threads if that is `worthwhile`.

    A call from inside another `in_parallel` runs serially, because the cores are already busy.
    """
    caller = current_thread().name
    if not worthwhile or min(len(items), _worker_count()) < 2 or caller.startswith(_WORKER):
        return list(map(work, items))
    return list(_executor(os.getpid(), caller.startswith(_BACKGROUND)).map(work, items))


def in_blocks[Result](work: Callable[[slice], Result], size: int, step: int = 0) -> list[Result]:
    """Cut `range(size)` into slices of `step` elements, by default `BLOCK`, and return `work` of each.

    If `size` is 0, `work` is called once with an empty slice, so that there is always a result.
    """
    step = step or BLOCK
    if size <= step:
        return [work(slice(0, size))]
    blocks = [slice(start, min(start + step, size)) for start in range(0, size, step)]
    shares = list(batched(blocks, ceil(len(blocks) / _worker_count()), strict=False))
    return list(chain(*in_parallel(lambda share: list(map(work, share)), shares, size > LONG)))


class Deferred[Result]:
    """A result that is computed once, in a background thread or on first use. Call the object to get it.

    It pickles as its function alone, so an unpickled copy computes the result again when it is called.
    """

    def __init__(self, work: Callable[[], Result], future: Future[Result] | None = None) -> None:
        self._work = work
        self._result: Callable[[], Result] = cache(work) if future is None else future.result

    def __call__(self) -> Result:
        return self._result()

    def __reduce__(self) -> tuple[object, ...]:
        return Deferred, (self._work,)


def in_background[Result](work: Callable[[], Result], worthwhile: bool) -> Deferred[Result]:
    """Start `work` in another thread if that is `worthwhile`, or else put it off until it is needed."""
    if not worthwhile or _worker_count() < 2:
        return Deferred(work)
    executor = ThreadPoolExecutor(1, thread_name_prefix=_BACKGROUND)
    future = executor.submit(work)
    executor.shutdown(wait=False)
    return Deferred(work, future)
