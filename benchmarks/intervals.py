"""How often nominal 95% intervals for mean age cover the truth.

    uv run python benchmarks/intervals.py DISCHARGES.parquet [--samples 1000] [--imputations 10] [--only NAME]

Samples of 5,000 are drawn from the discharges. About 30% of ages go missing, more often under diagnoses of
the old, and classes are learned anew in each sample. As a complete file, a simple sample is its own
population. For the cluster design, each region's stays are sorted by age plus noise and cut into units of
50, which leaves an intraclass correlation that no auxiliary explains. Each region is cut into five strata at
random, and five units are drawn from each stratum, in proportion to sizes that vary fourfold and with age.
"""

import argparse
import logging
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import donorpool as dp

SIZE = 5000
UNIT = 50
STRATA = 5
NOISE = 90
ONE = ["diagnosis"]
FOUR = ["diagnosis", "payer", "marital", "admission"]
CASES = {"One auxiliary": (ONE, False), "Four auxiliaries": (FOUR, False), "Clusters": (ONE, True)}


@cache
def population(source):
    stays = pl.read_parquet(source)
    random = np.random.default_rng(0)
    typical = pl.col("age").mean().over("diagnosis")
    stays = stays.with_columns(
        chance=1 / (1 + (1 - 0.8 * (typical - typical.mean()) / typical.std()).exp()),
        noisy=pl.col("age") + pl.Series(random.normal(0, NOISE, stays.height)),
    ).sort("region", "noisy")
    stays = stays.filter(pl.int_range(pl.len()).over("region") < pl.len().over("region") // UNIT * UNIT)
    ages = stays["age"].to_numpy().reshape(-1, UNIT).mean(axis=1)
    strata = stays["region"].cast(int).to_numpy()[::UNIT] * STRATA + random.integers(STRATA, size=len(ages))
    sizes = 4 ** ((stats.rankdata(ages) / len(ages) + random.random(len(ages))) / 2)
    return stays, strata, sizes


def sample_of(source, clustered, random):
    stays, strata, sizes = population(source)
    if not clustered:
        return stays[random.integers(stays.height, size=SIZE)]
    each = SIZE // UNIT // len(set(strata))
    units = []
    weights = []
    for stratum in np.unique(strata):
        own = np.flatnonzero(strata == stratum)
        drawn = random.choice(own, each, p=sizes[own] / sizes[own].sum())
        units = [*units, *drawn]
        weights = [*weights, *(sizes[own].sum() / sizes[drawn] / each)]
    design = {"stratum": strata[units], "psu": np.arange(len(units)), "w": weights}
    rows = (np.array(units)[:, None] * UNIT + np.arange(UNIT)).ravel()
    return stays[rows].with_columns(**{name: np.repeat(values, UNIT) for name, values in design.items()})


def trial(source, case, imputations, seed):
    logging.getLogger("donorpool").setLevel(logging.ERROR)
    (by, clustered) = CASES[case]
    random = np.random.default_rng(seed)
    stays = population(source)[0]
    sample = sample_of(source, clustered, random)
    holed = sample.with_columns(age=pl.when(pl.Series(random.random(SIZE)) > pl.col("chance")).then("age"))
    job = {"weight": "w", "design": dp.Design("stratum", "psu")} if clustered else {}
    questions = [("Mean", None, stays, None)]
    if not clustered:
        questions.append(("Mean of a complete file", "complete", sample, None))
        questions += [(f"Means by {name}", None, stays, name) for name in ("sex", "payer")]
    found = []
    for count in (1, imputations):
        result = dp.impute(holed, "age", by=by, within="sex", seed=seed, imputations=count, **job)
        for label, design, whole, domain in questions:
            table = dp.estimate(result, "mean", "age", design=design, domain=domain)
            if domain is None:
                table = table.with_columns(truth=whole["age"].mean(), noted=False)
            else:
                truths = (
                    whole.group_by(domain).agg(truth=pl.col("age").mean()).filter(pl.col(domain).is_in(LARGE))
                )
                table = table.join(truths, domain).with_columns(noted=pl.col("note").is_not_null())
            numbers = table.select("method", "estimate", "se", "low", "high", "naive_se", "truth", "noted")
            found.append(numbers.with_columns(case=pl.lit(case), question=pl.lit(label)))
    return pl.concat(found)


LARGE = ["F", "M", "02", "03", "05", "06", "07", "08"]  # the sexes, and the payers of over 4% of stays


def main(source, samples, imputations, only):
    os.environ |= dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    error = pl.col("estimate") - pl.col("truth")
    covers = pl.col("truth").is_between(pl.col("low"), pl.col("high"))
    print("| Case | Estimate | Method | Covers | Naive covers | Bias / SE | SE / RMSE | Noted as biased |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as workers:
        for case in only or CASES:
            trials = workers.map(partial(trial, source, case, imputations), range(samples), chunksize=10)
            table = pl.concat(trials).group_by("case", "question", "method", maintain_order=True)
            for *names, covered, naive, bias, ratio, noted in (
                table.agg(
                    covers=covers.mean(),
                    naive=(error.abs() <= 1.96 * pl.col("naive_se")).mean(),
                    bias=error.mean() / pl.col("se").mean(),
                    ratio=(pl.col("se").pow(2).mean() / error.pow(2).mean()).sqrt(),
                    noted=pl.col("noted").mean(),
                )
                .sort("question", maintain_order=True)
                .rows()
            ):
                figures = f"{covered:.1%} | {naive:.1%} | {bias:.2f} | {ratio:.2f} | {noted:.0%}"
                print(f"| {' | '.join(names)} | {figures} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--imputations", type=int, default=10)
    parser.add_argument("--only", choices=list(CASES), action="append")
    main(**vars(parser.parse_args()))
