"""A long file goes through the code in blocks and threads, which must lead to the same result."""

import subprocess
import sys

JOBS = """
import sys
from donorpool._util import threads
if sys.argv[1] == "long":
    threads.BLOCK, threads.LONG = 300, 1000
    from donorpool.columns import distinct
    distinct.SAMPLE = 700

import polars as pl
import donorpool as dp
from donorpool.cli.demo import generate_stays

ids = pl.col("id")
stays = generate_stays(4000)[0].with_columns(
    w=1 + ids % 11 / 7, text="s" + ids.cast(pl.String), x=ids.sin(), far=ids * 10**9
)
job = {"by": "diagnosis", "within": "sex", "id": "id"}
for more in (
    {"id": "text", "weight": "w", "by": ["diagnosis", "x"]},
    {"id": "far", "draw": "sequential", "require": "age <> days", "method": "cells"},
    {"draw": dp.Draw(nearest=["x", "days"], max_uses=2)},
    {"id": None, "imputations": 2},
    {},
):
    result = dp.impute(stays, "age", **job | more)
    print(result.data.write_csv(), result.audit.write_csv(), result.classes["age"].to_json())
print(dp.estimate(result, "mean", "age", domain="days").write_csv(float_precision=7))
"""


def test_blocks_and_threads_change_no_class_donor_or_estimate():
    short, long = (subprocess.check_output([sys.executable, "-c", JOBS, way]) for way in ("short", "long"))
    assert short.count(b"true") > 1000
    assert short == long
