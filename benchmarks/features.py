"""Every verb and format, small and large: in Python on a table in memory, and as a command on a file."""

import numpy as np
import polars as pl
from timing import command, heading, medians, row, with_gaps

import donorpool as dp

JOB = {"by": "diagnosis", "within": "sex", "id": "id"}
WORDS = ["--target", "age", "--by", "diagnosis", "--within", "sex", "--id", "id"]
ITEMS = ["age", "days", "weight"]
FORMATS = ["csv", "csv.gz", "arrow", "sav", "dta", "xpt", "xlsx"]


def verbs(stays, folder):
    stays.write_parquet(path := folder / "stays.parquet")
    (recipe := folder / "job.toml").write_text('input = "stays.parquet"\ntarget = "age"\nby = "diagnosis"\n')
    out = ["-o", folder / "out.parquet"]
    page = folder / "report.html"
    items = ["--columns", ",".join(ITEMS)]
    holed = stays.with_columns(days=pl.when(pl.col("id") % 9 > 0).then("days"))
    holed.write_parquet(both := folder / "both.parquet")
    one = dp.impute(stays, "age", **JOB)
    five = dp.impute(stays, "age", imputations=5, **JOB)
    return {
        "`impute`": (lambda: dp.impute(stays, "age", **JOB).data, ["impute", path, *out, *WORDS]),
        "With a report": (
            lambda: dp.impute(stays, "age", **JOB).report(),
            ["impute", path, *out, *WORDS, "--report", page],
        ),
        "A block of two": (
            lambda: dp.impute(holed, dp.Step(["age", "days"]), **JOB).data,
            ["impute", both, *out, "--block", "age,days", *WORDS[2:]],
        ),
        "`run`": (lambda: dp.run(recipe), ["run", recipe]),
        "`build_classes`": (lambda: dp.build_classes(stays, "age", **JOB), ["classes", path, *WORDS]),
        "Langlet's": (
            lambda: dp.build_classes(stays, "age", method="langlet", **JOB),
            ["classes", path, *WORDS, "--method", "langlet"],
        ),
        "`evaluate`": (lambda: dp.evaluate(stays, "age", **JOB), ["evaluate", path, *WORDS]),
        "`estimate`, one imputation": (
            lambda: dp.estimate(one, "mean", "age", domain="payer"),
            ["estimate", path, *WORDS, "--mean", "age", "--domain", "payer"],
        ),
        "`estimate`, five": (
            lambda: dp.estimate(five, "mean", "age", domain="payer"),
            ["estimate", path, *WORDS, "--imputations", 5, "--mean", "age", "--domain", "payer"],
        ),
        "`cluster_variables`": (lambda: dp.cluster_variables(stays, ITEMS), ["varclus", path, *items]),
        "`fill`": (lambda: dp.fill(stays, ITEMS).data, ["fill", path, *out, *items]),
        "`fit_normal`": (lambda: dp.fit_normal(stays, ITEMS), None),
        "`ampute`": (lambda: dp.ampute(stays, 0.1, "days", variables=ITEMS), None),
    }


def main(bench):
    sizes = 5000, bench.rows // 10
    found = {}
    for size in sizes:
        for name, (call, words) in verbs(with_gaps(bench.stays, size), bench.folder).items():
            seconds = medians({"Python": call, **({"command": command(*words)} if words else {})}, 1)
            found.setdefault(name, []).extend(
                f"{seconds[way]:.2f} s" if way in seconds else "" for way in ("Python", "command")
            )
    heading("Feature", *(f"{size:,} rows, {way}" for size in sizes for way in ("Python", "command")))
    for name, texts in found.items():
        row(name, *texts)

    fits = np.random.default_rng(0).random((2, 20, 50))
    once = medians({"study": command("study", "--paper"), "pool": lambda: dp.pool(*fits)}, 1)
    print(f"\n`study --paper` {once['study']:.1f} s; `pool` on 50 terms {1000 * once['pool']:.1f} ms.\n")

    stays = with_gaps(bench.stays, 50_000)
    source = dp.impute(stays, "days")
    heading(f"{stays.height:,} rows, file to file", "Time")
    for ending in FORMATS:
        source.save(path := bench.folder / f"in.{ending}")
        job = command("impute", path, "-o", bench.folder / f"out.{ending}", *WORDS)
        row(f"`.{ending}`", f"{medians({'': job}, 1)['']:.2f} s")
