"""Impossible ages, and the bias left under several kinds of nonresponse.

    uv run python benchmarks/plausibility.py DISCHARGES.parquet

The file needs the columns diagnosis (ICD-9, without points), sex and a complete age.
"""

import sys

import numpy as np
import polars as pl

import donorpool as dp


def fill(stays, hidden, seed):
    masked = stays.with_columns(age=pl.when(pl.Series(~hidden)).then("age"))
    return dp.impute(masked, "age", by="diagnosis", within="sex", seed=seed).data


def impossible_ages(stays, runs=10):
    hides = (np.random.default_rng(seed).random(stays.height) < 0.2 for seed in range(runs))
    filled = pl.concat(fill(stays, hidden, seed).filter("age_imputed") for seed, hidden in enumerate(hides))
    for name, codes, low, high in (("Newborns", "^V3", 0, 0), ("Pregnancies", "^(6[3-7]|V27)", 10, 55)):
        outside = ~filled.filter(pl.col("diagnosis").str.contains(codes))["age"].is_between(low, high)
        print(f"{name} outside {low} to {high}: {outside.sum()} of {len(outside):,} ({outside.mean():.3%})")


def bias(stays, size=5000, samples=100):
    random = np.random.default_rng(0)
    code = stays["diagnosis"].rank("dense").to_numpy()
    drivers = {
        "The mean age of the code": stays.select(pl.col("age").mean().over("diagnosis"))
        .to_series()
        .to_numpy(),
        "The mean age of its first two digits": (
            stays.select(pl.col("age").mean().over(pl.col("diagnosis").str.head(2))).to_series().to_numpy()
        ),
        "A random number for each code": random.normal(size=code.max() + 1)[code],
        "Nothing": random.normal(size=stays.height),
    }
    print("| Nonresponse follows | Bias of respondents | Bias after imputing |\n|---|--:|--:|")
    for name, driver in drivers.items():
        chance = 1 / (1 + np.exp(1 - 0.8 * (driver - driver.mean()) / driver.std()))
        errors = []
        for seed in range(samples):
            rows = random.integers(stays.height, size=size)
            sample = stays[rows]
            hidden = random.random(size) < chance[rows]
            ages = sample["age"].to_numpy()
            errors.append(
                np.array([ages[~hidden].mean(), fill(sample, hidden, seed)["age"].mean()]) - ages.mean()
            )
        mean = np.mean(errors, axis=0)
        error = np.std(errors, axis=0, ddof=1) / samples**0.5
        print(f"| {name} | {mean[0]:+.2f} ± {error[0]:.2f} | {mean[1]:+.2f} ± {error[1]:.2f} |")


if __name__ == "__main__":
    discharges = pl.read_parquet(sys.argv[1], columns=["diagnosis", "sex", "age"])
    impossible_ages(discharges)
    bias(discharges)
