"""Time every public feature, through Python and the command line, and beside its peers.

    uv run python benchmarks/speed.py DISCHARGES.parquet [--only PART] [--banff PYTHON] [--rows 10000000]

The file is the National Hospital Discharge Survey, with a tenth of its ages hidden and, for large jobs,
resampled with shuffled ids. Jobs take turns, so that each ratio compares medians under the same load.
`--banff` names a Python that has Banff. Peers that are not installed are left out.
"""

import argparse
import compileall
import logging
import tempfile
from pathlib import Path

import cluster
import draws
import features
import kmeans
import peers
import polars as pl
import scale
import variables
import whole_tables
from timing import Bench

import donorpool

PARTS = {
    "start": scale.start_up,
    "scale": scale.large_files,
    "kinds": scale.other_jobs,
    "growth": scale.growth,
    "width": scale.width,
    "peers": peers.main,
    "tables": whole_tables.main,
    "spark": cluster.main,
    "draws": draws.main,
    "imputations": draws.imputations,
    "features": features.main,
    "variables": variables.main,
    "kmeans": kmeans.main,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--only", choices=list(PARTS), action="append")
    parser.add_argument("--banff", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    logging.getLogger("donorpool").setLevel(logging.ERROR)
    compileall.compile_dir(Path(donorpool.__file__).parent, quiet=1)  # as installing does
    for name in given.only or PARTS:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](
                Bench(pl.read_parquet(given.source), Path(folder), given.rows, given.repeats, given.banff)
            )
