"""A hot deck within diagnosis and sex, in memory, beside other tools. None of those learns classes."""

import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
from timing import heading, medians, row, with_gaps

import donorpool as dp

VIM = """
suppressMessages(library(VIM)); x <- read.csv(commandArgs(TRUE)[1], colClasses = c(diagnosis = "character"))
cat(system.time(hotdeck(x, "age", domain_var = c("diagnosis", "sex")))[["elapsed"]])
"""


def banff(bench, procedure, stays):
    """Its own seconds, without start-up or reading."""
    stays.write_parquet(path := bench.folder / "peer.parquet")
    words = [bench.banff, Path(__file__).with_name("banff_peer.py"), procedure, path]
    return float(subprocess.check_output(words, stderr=subprocess.DEVNULL).split()[-1])


def vim(bench, stays):
    stays.select("diagnosis", "sex", "age").write_csv(path := bench.folder / "peer.csv", null_value="NA")
    run = subprocess.run(["Rscript", "-e", VIM, path], capture_output=True, text=True, check=False)
    return None if run.returncode else float(run.stdout.split()[-1])


def by_pandas(stays):
    random = np.random.default_rng(0)

    def filled(ages):
        values = ages.to_numpy(copy=True)
        gaps = ages.isna().to_numpy()
        if not gaps.all():
            values[gaps] = random.choice(values[~gaps], gaps.sum())
        return values

    return stays.groupby(["diagnosis", "sex"])["age"].transform(filled)


def main(bench):
    heading("Job", "Time", "Peer", "Its time", "Times as long")
    for rows, given in ((bench.rows // 10, True), (bench.rows, False)):
        stays = with_gaps(bench.stays, rows)
        job = {"by": "diagnosis", "within": "sex"}
        job = {"classes": dp.build_classes(stays, "age", **job)} if given else job
        jobs = {"own": lambda stays=stays, job=job: dp.impute(stays, "age", id="id", **job).data}
        jobs["pandas `groupby`"] = partial(by_pandas, stays.select("diagnosis", "sex", "age").to_pandas())
        peers = {"Banff `massimp`": bench.banff and partial(banff, bench, "massimp", stays)}
        peers["VIM `hotdeck`"] = given and shutil.which("Rscript") and partial(vim, bench, stays)
        turns = [
            medians(jobs, 1) | {peer: run() for peer, run in peers.items() if run}
            for _ in range(bench.repeats)
        ]
        seconds = {name: np.median([turn[name] for turn in turns]) for name, ran in turns[0].items() if ran}
        own = seconds.pop("own")
        name = f"{rows:,} rows, classes {'given' if given else 'learned'}"
        for peer, theirs in seconds.items():
            row(name, f"{own:.2f} s", peer, f"{theirs:.1f} s", f"{theirs / own:.1f}")
