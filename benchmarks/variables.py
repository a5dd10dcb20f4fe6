"""Time the clustering of variables against pandas with SciPy, and EM against R's Amelia, with 10% missing.

    uv run python benchmarks/variables.py

Amelia is timed inside R, without start-up or reading, and is left out where R lacks it.
"""

import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

import donorpool as dp

AMELIA = """
suppressMessages(library(Amelia)); x <- read.csv(commandArgs(TRUE)[1])
cat(system.time(amelia(x, m = 1, boot.type = "none", p2s = 0))[["elapsed"]])
"""


def items(rows, width):
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 5)) @ random.normal(size=(5, width)) / 2 + random.normal(
        size=(rows, width)
    )
    values[random.random(values.shape) < 0.1] = np.nan
    return pl.DataFrame(values, orient="row").fill_nan(None)


def seconds(run, *arguments, repeats=5, **options):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run(*arguments, **options)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def amelia(frame):
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(path := Path(folder, "items.csv"))
        run = subprocess.run(["Rscript", "-e", AMELIA, path], capture_output=True, text=True, check=False)
    return float(run.stdout.split()[-1]) if run.returncode == 0 else np.nan


def show(job, own, peer, reference):
    print(f"| {job} | {own:.3f} s | {peer} | {reference:.2f} s | {reference / own:.1f} |", flush=True)


def main():
    print("| Job | Time | Peer | Time | Times faster |\n|---|--:|---|--:|--:|")
    frame = items(10_000, 200).to_pandas()
    reference = seconds(lambda: linkage(squareform(1 - frame.corr(), checks=False), "average"))
    own = seconds(dp.cluster_variables, frame, missing="pairwise")
    show("Pairwise tree, 10,000 x 200", own, "pandas and SciPy", reference)
    for shape in ((100_000, 20), (20_000, 100)):
        frame = items(*shape)
        reference = amelia(frame) if shutil.which("Rscript") else np.nan
        show("EM, {:,} x {}".format(*shape), seconds(dp.fit_normal, frame), "Amelia", reference)
    frame, start = items(20_000, 2000), time.perf_counter()
    treatment = dp.cluster_variables(frame).treatment
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"\nDefault at 20,000 x 2,000: {time.perf_counter() - start:.0f} s, {peak:.1f} GB, by {treatment}")


if __name__ == "__main__":
    main()
