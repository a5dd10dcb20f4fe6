"""The clustering of variables against pandas with SciPy, and EM against R's Amelia, with 10% missing.

Amelia is timed inside R, without start-up or reading, and is left out where R lacks it.
"""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scale import seconds_and_gigabytes
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from timing import command, heading, medians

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


def amelia(frame):
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(path := Path(folder, "items.csv"))
        run = subprocess.run(["Rscript", "-e", AMELIA, path], capture_output=True, text=True, check=False)
    return float(run.stdout.split()[-1]) if run.returncode == 0 else np.nan


def show(job, own, peer, reference):
    print(f"| {job} | {own:.3f} s | {peer} | {reference:.2f} s | {reference / own:.1f} |", flush=True)


def main(bench):
    heading("Job", "Time", "Peer", "Its time", "Times as long")
    frame = items(10_000, 200).to_pandas()
    jobs = {"own": partial(dp.cluster_variables, frame, missing="pairwise")}
    jobs["peer"] = lambda: linkage(squareform(1 - frame.corr(), checks=False), "average")
    own, peer = medians(jobs, 3 * bench.repeats).values()
    show("Pairwise tree, 10,000 x 200", own, "pandas and SciPy", peer)
    for shape in ((100_000, 20), (20_000, 100)):
        table = items(*shape)
        peer = amelia(table) if shutil.which("Rscript") else np.nan
        show(
            "EM, {:,} x {}".format(*shape),
            medians({"": partial(dp.fit_normal, table)}, bench.repeats)[""],
            "Amelia",
            peer,
        )
    items(20_000, 2000).write_parquet(path := bench.folder / "items.parquet")
    seconds, peak = seconds_and_gigabytes(command("varclus", path))
    print(f"\n`varclus` at 20,000 x 2,000: {seconds:.0f} s, {peak:.1f} GB")
