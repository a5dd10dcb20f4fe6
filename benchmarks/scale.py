"""The main job against the cost of starting Python, and of copying the file; and its memory."""

import numpy as np
import polars as pl
from timing import command, heading, medians, process, row, with_gaps

ONE = "diagnosis"
FOUR = "diagnosis,payer,marital,admission"
COPY = {
    ".parquet": "pl.read_parquet(sys.argv[1]).write_parquet(sys.argv[2])",
    ".csv": "pl.read_csv(sys.argv[1], infer_schema=False).write_csv(sys.argv[2])",
}
# From a fresh, small process, since a child's peak counts what its parent held.
MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
"""


def impute(path, by=ONE, *more, target="age"):
    options = ["--target", target, "--by", by, "--within", "sex", "--id", "id"]
    return command("impute", path, "-o", path.with_stem("filled"), *options, *more)


def copy(path):
    return process("-c", f"import sys, polars as pl; {COPY[path.suffix]}", path, path.with_stem("copy"))


def seconds_and_gigabytes(job):
    return tuple(map(float, process("-c", MEASURED, *job.args[0][1:])().stdout.split()))


def compare(repeats, reference, jobs):
    median = medians({"": reference, **jobs}, repeats)
    for name in jobs:
        row(name, f"{median[name]:.2f} s", f"{median['']:.2f} s", f"{median[name] / median['']:.2f}")


def saved(bench, stays):
    stays.write_parquet(parquet := bench.folder / "stays.parquet")
    stays.write_csv(csv := bench.folder / "stays.csv")
    return parquet, csv


def start_up(bench):
    parquet, csv = saved(bench, with_gaps(bench.stays))
    heading(f"{bench.stays.height:,} rows", "Time", "`import polars, numpy`", "Ratio")
    jobs = {"Parquet": impute(parquet), "CSV": impute(csv), "Four `by` columns": impute(parquet, FOUR)}
    compare(3 * bench.repeats, process("-c", "import polars, numpy"), jobs)


def large_files(bench):
    stays = with_gaps(bench.stays, bench.rows)
    worded = bench.folder / "worded.parquet"
    parquet, csv = saved(bench, stays)
    stays.with_columns(id="stay-" + pl.col("id").cast(pl.String)).write_parquet(worded)
    del stays
    heading(f"{bench.rows:,} rows", "Time", "Polars read and write", "Ratio")
    compare(
        bench.repeats, copy(parquet), {"Parquet": impute(parquet), "Four `by` columns": impute(parquet, FOUR)}
    )
    compare(bench.repeats, copy(worded), {"Text ids": impute(worded)})
    compare(bench.repeats, copy(csv), {"CSV": impute(csv)})


def other_jobs(bench):
    """Columns of other kinds, which the main job's figures do not show."""
    random = np.random.default_rng(1)
    path = bench.folder / "stays.parquet"
    stays = with_gaps(bench.stays, bench.rows).with_columns(
        pay=pl.when(pl.col("age").is_not_null()).then(
            pl.Series(random.lognormal(10, 1, bench.rows).round(2))
        ),
        measure=random.normal(size=bench.rows),
    )
    stays.write_parquet(path)
    del stays
    jobs = {
        "With a survey weight": impute(path, ONE, "--weight", "weight"),
        "A target in cents": impute(path, target="pay"),
        "A `by` column that never repeats": impute(path, f"{ONE},measure"),
        "A category that half lack": impute(path, ONE, "--allow-extrapolation", target="marital"),
    }
    heading(f"{bench.rows:,} rows, Parquet", "Time", "Polars read and write", "Ratio")
    compare(bench.repeats, copy(path), jobs)


def growth(bench):
    heading("Rows", "Time", "Peak memory")
    part = with_gaps(bench.stays, bench.rows)
    path = bench.folder / "stays.parquet"
    for copies in (1, 10):
        ids = np.random.default_rng(0).permutation(copies * bench.rows).reshape(copies, -1)
        pl.concat(part.lazy().with_columns(id=own) for own in ids).sink_parquet(path)
        seconds, peak = np.median([seconds_and_gigabytes(impute(path)) for _ in range(bench.repeats)], axis=0)
        row(f"{copies * bench.rows:,}", f"{seconds:.1f} s", f"{peak:.2f} GB")


def width(bench):
    stays = with_gaps(bench.stays, bench.rows // 2)
    random = np.random.default_rng(0)
    more = {f"x{n}": (pl.col("id") * int(random.integers(1, 10**6))) % 9973 for n in range(100)}
    heading(f"{stays.height:,} rows", "Peak memory", "With 100 more columns", "Ratio")
    for name, ending in (("Parquet", "parquet"), ("CSV", "csv")):
        path = bench.folder / f"stays.{ending}"
        peaks = []
        for table in (stays.lazy(), stays.lazy().with_columns(**more)):
            table.sink_csv(path) if ending == "csv" else table.sink_parquet(path)
            peaks.append(seconds_and_gigabytes(impute(path))[1])
        row(name, *(f"{peak:.2f} GB" for peak in peaks), f"{peaks[1] / peaks[0]:.2f}")
