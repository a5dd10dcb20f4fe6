"""Time the main job against the cost of starting Python, and of copying the file.

    uv run python benchmarks/speed.py DISCHARGES.parquet [--rows 10000000] [--repeats 5]

The file needs the columns id, diagnosis, sex, age, payer, marital and admission. A tenth of its ages are
hidden. Commands run in turn, so that each ratio compares medians taken under the same load.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl
from timing import medians, with_gaps

import donorpool as dp

ONE, FOUR = "diagnosis", "diagnosis,payer,marital,admission"
COPY = {
    ".parquet": "pl.read_parquet(sys.argv[1]).write_parquet(sys.argv[2])",
    ".csv": "pl.read_csv(sys.argv[1], infer_schema=False).write_csv(sys.argv[2])",
}


def process(*arguments):
    return partial(subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True)


def command(path, by=ONE, *more):
    options = ["--target", "age", "--by", by, "--within", "sex", "--id", "id"]
    return process("-m", "donorpool", "impute", path, "-o", path.with_stem("filled"), *options, *more)


def copy(path):
    return process("-c", f"import sys, polars as pl; {COPY[path.suffix]}", path, path.with_stem("copy"))


def compare(repeats, reference_name, reference, jobs):
    median = medians({reference_name: reference, **jobs}, repeats)
    for name in jobs:
        ratio = median[name] / median[reference_name]
        times = f"{median[name]:.2f} s | {reference_name} | {median[reference_name]:.2f} s"
        print(f"| {name} | {times} | {ratio:.2f} |")


def main(source, rows, repeats):
    stays = pl.read_parquet(source)
    print("| Job | Time | Against | Time | Ratio |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        parquet, csv, worded = (
            Path(folder, name) for name in ("stays.parquet", "stays.csv", "worded.parquet")
        )
        small = with_gaps(stays)
        small.write_parquet(parquet)
        small.write_csv(csv)
        jobs = {
            f"{small.height:,} rows, {kind}": command(p) for kind, p in (("CSV", csv), ("Parquet", parquet))
        }
        jobs["The same with four `by` columns"] = command(parquet, FOUR)
        jobs["The same with one, by Langlet's method"] = command(parquet, ONE, "--method", "langlet")
        jobs["`evaluate`, four methods"] = process(
            "-m", "donorpool", "evaluate", parquet, "--target", "age", "--by", ONE, "--within", "sex"
        )
        compare(3 * repeats, "`import polars, numpy`", process("-c", "import polars, numpy"), jobs)

        large = with_gaps(stays, rows)
        large.write_parquet(parquet)
        large.write_csv(csv)
        large.with_columns(id="stay-" + pl.col("id").cast(pl.String)).write_parquet(worded)
        jobs = {
            f"{rows:,} rows, Parquet": command(parquet),
            "The same with four `by` columns": command(parquet, FOUR),
        }
        jobs["The same with one, by Langlet's method"] = command(parquet, ONE, "--method", "langlet")
        compare(repeats, "Polars read and write", copy(parquet), jobs)
        compare(repeats, "Polars read and write", copy(worded), {"The same with text ids": command(worded)})
        compare(repeats, "Polars read and write", copy(csv), {f"{rows:,} rows, CSV": command(csv)})

        classes = dp.build_classes(large, "age", by=ONE, within="sex")
        jobs = {
            f"{rows:,} rows in memory": lambda: dp.impute(large, "age", by=ONE, within="sex", id="id").data,
            "The same with given classes": lambda: dp.impute(large, "age", classes=classes, id="id").data,
        }
        compare(repeats, "Polars read and write", copy(parquet), jobs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    main(**vars(parser.parse_args()))
