"""Time each way to draw, with a rule, against the plain draw; and nearest neighbour against Banff.

    uv run python benchmarks/draws.py DISCHARGES.parquet [--rows 1000000 10000000] [--banff PYTHON]

Jobs run in memory with given classes. The rule turns away about a tenth of the first donors drawn. `--banff`
names a Python that has Banff, whose `donorimp` is timed without start-up or reading.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import medians, with_gaps

import donorpool as dp

RULE = "age <= oldest"
DRAWS = {
    "With replacement": "random",
    "At most 3 uses": dp.Draw(max_uses=3),
    "Without replacement": "without-replacement",
    "Weighted sequential": "sequential",
    "Nearest on one whole number": dp.Draw(nearest="days"),
    "Nearest on two measures": dp.Draw(nearest=["charge", "distance"]),
}


def stays_of(source, rows):
    random = np.random.default_rng(1)
    stays = with_gaps(source.with_columns(oldest=pl.col("age") + 25), rows)
    return stays.with_columns(
        charge=pl.col("days") * pl.Series(random.lognormal(7, 0.5, rows)), distance=random.gamma(2, 10, rows)
    )


def against_plain(stays):
    classes = dp.build_classes(stays, "age", by="diagnosis", within="sex")

    def job(**options):
        return lambda: dp.impute(stays, "age", classes=classes, id="id", **options).data

    jobs = {name: job(draw=draw, require=RULE) for name, draw in DRAWS.items()}
    return medians({"Plain": job(), **jobs}, 3 if stays.height < 5_000_000 else 1)


def against_banff(stays, python):
    job = {"within": "sex", "id": "id", "require": RULE, "draw": dp.Draw(nearest=["charge", "distance"])}
    own = medians({"": lambda: dp.impute(stays, "age", **job).data}, 3)[""]
    with tempfile.TemporaryDirectory() as folder:
        stays.write_parquet(path := Path(folder, "stays.parquet"))
        script = Path(__file__).with_name("banff_peer.py")
        peer = float(subprocess.check_output([python, script, "donorimp", path]).split()[-1])
    print(
        f"\nNearest in {stays.height:,} rows: {own:.2f} s; Banff {peer:.1f} s, {peer / own:.1f} times as long"
    )


def main(source, rows, banff):
    source = pl.read_parquet(source)
    found = [against_plain(stays_of(source, size)) for size in rows]
    print("| Draw |", *(f"{size:,} rows | Against plain |" for size in rows))
    print("|---|" + "--:|--:|" * len(rows))
    for name in found[0]:
        print(f"| {name} |", *(f"{t[name]:.2f} s | {t[name] / t['Plain']:.1f} |" for t in found), flush=True)
    if banff:
        against_banff(stays_of(source, rows[0]), banff)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--banff", type=Path)
    main(**vars(parser.parse_args()))
