"""Bias and coverage of a regression coefficient after multiple imputation of several incomplete columns.

    uv run python benchmarks/regressions.py DATA_FOLDER [SAMPLES]

Samples are drawn from the complete rows of real files. Each column of the model then goes missing with odds
that follow the first one, which stays whole. Bias is the mean change from the sample's own complete-data
estimate, as a share of the population's coefficient.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import statsmodels.api as sm
from timing import heading, row

import donorpool as dp

IMPUTATIONS = 5
ROWS = 600


def populations(folder):
    """For each case, a table of the complete column, the other predictors, the judged one and the outcome."""

    def read(name):
        return pl.read_parquet(folder / f"{name}.parquet")

    male = pl.col("sex") == pl.col("sex").max()
    earners = read("eph2024q4").filter(pl.col("earnings") > 0, pl.col("hours").is_between(1, 99))
    yield "Log earnings on hours", earners.select("age", male, "hours", pl.col("earnings").log())
    yield "Income on age", read("gss_wages").select(male, "age", "income")
    yield "One personality item on another", read("bfi").select("age", "N3", "N4", "N2", "N1")
    towns = read("swiss").select("area", "households", "built", "population")
    yield "Log population on log built area", towns.select(pl.all().log1p())


def fitted(table):
    values = table.cast(pl.Float64).to_numpy()
    return sm.OLS(values[:, -1], sm.add_constant(values[:, :-1])).fit(cov_type="HC1")


def with_gaps(sample, random):
    driver = sample.to_series().cast(pl.Float64).rank().to_numpy() / sample.height - 0.5
    chances = 1 / (1 + np.exp(1.1 + np.outer(random.choice([-2.5, 2.5], sample.width - 1), driver)))
    kept = random.random(chances.shape) > chances
    return sample.with_columns(
        pl.when(pl.Series(keep)).then(name).alias(name)
        for name, keep in zip(sample.columns[1:], kept, strict=True)
    )


def judged(population, samples):
    """The bias, its standard error, and the coverage of 95% intervals with and without the gaps."""
    random = np.random.default_rng(0)
    truth = fitted(population).params[-1]
    results = []
    for seed in range(samples):
        sample = population[random.integers(population.height, size=ROWS)]
        names = sample.columns
        result = dp.impute(
            with_gaps(sample, random), names[1:], by=names[0], imputations=IMPUTATIONS, seed=seed
        )
        pooled = dp.pool([fitted(result.completed(n + 1).select(names)) for n in range(IMPUTATIONS)])
        estimate, low, high = pooled.select("estimate", "low", "high").row(-1)
        complete = fitted(sample)
        lowest, highest = complete.conf_int()[-1]
        results.append(
            ((estimate - complete.params[-1]) / truth, low <= truth <= high, lowest <= truth <= highest)
        )
    shift, covers, complete_covers = np.array(results).T
    return shift.mean(), shift.std() / np.sqrt(samples), covers.mean(), complete_covers.mean()


if __name__ == "__main__":
    heading("Coefficient", "Its value", "Bias", "Covers", "Complete data covers")
    for name, table in populations(Path(sys.argv[1])):
        bias, error, covers, complete = judged(table.drop_nulls(), int(sys.argv[2]) if sys.argv[2:] else 200)
        row(
            name,
            f"{fitted(table.drop_nulls()).params[-1]:.3g}",
            f"{bias:+.1%} ± {error:.1%}",
            f"{covers:.0%}",
            f"{complete:.0%}",
        )
