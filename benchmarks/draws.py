"""Each way to draw, with a rule, against the plain draw; and several imputations against one.

Jobs run in memory. The rule turns away about a tenth of the first donors drawn.
"""

from functools import partial

import numpy as np
import polars as pl
from peers import banff
from timing import heading, medians, row, with_gaps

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


def main(bench):
    sizes = bench.rows // 10, bench.rows
    found = [against_plain(stays_of(bench.stays, size)) for size in sizes]
    heading("Draw", *(text for size in sizes for text in (f"{size:,} rows", "Against plain")))
    for name in found[0]:
        row(
            name,
            *(text for own in found for text in (f"{own[name]:.2f} s", f"{own[name] / own['Plain']:.1f}")),
        )
    if bench.banff:
        stays = stays_of(bench.stays, sizes[0])
        job = {"within": "sex", "id": "id", "require": RULE, "draw": dp.Draw(nearest=["charge", "distance"])}
        own = medians({"": lambda: dp.impute(stays, "age", **job).data}, bench.repeats)[""]
        peer = banff(bench, "donorimp", stays)
        print(f"\nNearest in {stays.height:,} rows: {own:.2f} s; Banff {peer:.1f} s ({peer / own:.0f}x)")


def imputations(bench):
    stays = with_gaps(bench.stays, bench.rows // 10)
    learning = {"by": "diagnosis", "within": "sex"}
    heading(f"{stays.height:,} rows", "One imputation", "Twenty", "Ratio")
    for name, job in (
        ("Given classes", {"classes": dp.build_classes(stays, "age", **learning)}),
        ("Refitted", learning),
    ):
        jobs = {
            count: partial(dp.impute, stays, "age", id="id", imputations=count, **job) for count in (1, 20)
        }
        one, twenty = medians(jobs, bench.repeats).values()
        row(name, f"{one:.2f} s", f"{twenty:.2f} s", f"{twenty / one:.1f}")
