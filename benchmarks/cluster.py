"""The main job on a local Spark session, against Spark's own copy of the file."""

import importlib.util
import os
import sys

import polars as pl
from timing import heading, medians, row, with_gaps

import donorpool as dp

JOB = {"by": "diagnosis", "within": "sex", "id": "id"}


def main(bench):
    if not importlib.util.find_spec("pyspark"):
        return
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.driver.memory": "8g", "spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    source = str(bench.folder / "stays.parquet")
    out = str(bench.folder / "out")

    def copy():
        spark.read.parquet(source).write.parquet(out, "overwrite")

    def impute():
        dp.impute(spark.read.parquet(source), "age", **JOB).data.write.parquet(out, "overwrite")
        spark.catalog.clearCache()

    heading("Rows", "Time", "Spark read and write", "Ratio", "Donors as on one machine")
    for rows in (bench.rows // 10, bench.rows):
        with_gaps(bench.stays, rows).write_parquet(source)
        seconds = medians({"copy": copy, "own": impute}, 1)
        same = (
            pl.read_parquet(f"{out}/*.parquet")
            .sort("id")
            .equals(dp.impute(source, "age", **JOB).data.sort("id"))
        )
        times = (
            f"{seconds['own']:.0f} s",
            f"{seconds['copy']:.1f} s",
            f"{seconds['own'] / seconds['copy']:.1f}",
        )
        row(f"{rows:,}", *times, "all" if same else "NOT ALL")
    spark.stop()
