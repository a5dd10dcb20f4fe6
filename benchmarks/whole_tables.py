"""One imputation of a table in which every column has gaps, beside the default of R's mice."""

import shutil
import subprocess
import sys

import numpy as np
import polars as pl
from timing import heading, row

MICE = """
suppressMessages(library(mice)); x <- read.csv(commandArgs(TRUE)[1])
cat(system.time(mice(x, m = 1, printFlag = FALSE))[["elapsed"]])
"""
OWN = """
import sys, time, polars as pl, donorpool as dp
table = pl.read_csv(sys.argv[1], infer_schema_length=None)
impute = dp.impute
start = time.perf_counter()
impute(table).data
seconds = time.perf_counter() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(seconds, int(peak.split()[1]) / 1e6)
"""
SHAPES = [(5_000, 20), (5_000, 100), (500_000, 20)]
WITHOUT_MICE = [(50_000, 20), (5_000, 300), (2_000, 1_000)]


def generated(rows, columns):
    """Five common factors and noise, to two decimals, with a fifth of every column missing at random."""
    random = np.random.default_rng(rows + columns)
    values = random.normal(size=(rows, 5)) @ random.normal(size=(5, columns))
    values = (values + 2 * random.normal(size=(rows, columns))).round(2)
    values[random.random((rows, columns)) < 0.2] = np.nan
    return pl.DataFrame(values, [f"v{number}" for number in range(columns)]).fill_nan(None)


def main(bench):
    heading("Rows x columns", "Time", "Peak memory", "mice", "Times as long")
    for rows, columns in SHAPES + WITHOUT_MICE:
        generated(rows, columns).write_csv(path := bench.folder / "table.csv")
        # Runs of a few seconds vary most with the load on the host.
        repeats = 3 if (rows, columns) in SHAPES else 1
        runs = [subprocess.check_output([sys.executable, "-c", OWN, path]).split() for _ in range(repeats)]
        seconds, memory = np.median(np.array(runs, np.float64), axis=0)
        peer = ["", ""]
        if (rows, columns) in SHAPES and shutil.which("Rscript"):
            theirs = float(subprocess.check_output(["Rscript", "-e", MICE, path]))
            peer = [f"{theirs:.1f} s", f"{theirs / seconds:.1f}"]
        row(f"{rows:,} x {columns:,}", f"{seconds:.1f} s", f"{memory:.2f} GB", *peer)
