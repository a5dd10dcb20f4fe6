"""What the benchmarks of speed share."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl


@dataclass
class Bench:
    stays: pl.DataFrame
    folder: Path
    rows: int
    repeats: int
    banff: Path | None


def with_gaps(stays, rows=None):
    """The discharges with a tenth of their ages hidden, resampled to so many rows with shuffled ids."""
    random = np.random.default_rng(0)
    if rows:
        stays = stays[random.integers(stays.height, size=rows)].with_columns(id=random.permutation(rows) + 1)
    return stays.with_columns(age=pl.when(pl.Series(random.random(stays.height) > 0.1)).then("age"))


def medians(jobs, repeats):
    """Seconds for each job, after one run to warm up. They take turns, so that all meet the same load."""
    seconds = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, run in jobs.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def process(*arguments):
    return partial(subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True)


def command(*words):
    return process("-m", "donorpool", *words)


def heading(*names):
    print(f"| {' | '.join(names)} |\n|---|{'--:|' * (len(names) - 1)}")


def row(*texts):
    print(f"| {' | '.join(texts)} |", flush=True)
