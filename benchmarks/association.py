"""How well several targets keep their correlations.

    uv run python benchmarks/association.py NHANES.parquet [--repeats 10]

Among adults who report weight, height and BMI, a fifth of each is hidden, independently.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import donorpool as dp

BODY = ["Weight", "Height", "BMI"]
JOBS = {
    "The default: chained sweeps": {"target": BODY},
    "One block": {"target": dp.Step(BODY)},
    "Independent draws": {"target": BODY, "independent": True},
}


def correlations(people):
    return np.corrcoef(people.select(BODY).to_numpy().T)[np.triu_indices(3, 1)]


def main(source, repeats):
    adults = pl.read_parquet(source).filter(pl.col("Age") >= 20).drop_nulls(BODY)
    truth = correlations(adults)
    found = {name: [] for name in JOBS}
    for seed in range(repeats):
        kept = np.random.default_rng(seed).random((3, adults.height)) > 0.2
        holed = adults.with_columns(pl.when(pl.Series(k)).then(n) for n, k in zip(BODY, kept, strict=True))
        for name, job in JOBS.items():
            result = dp.impute(holed, **job, by=["Age", "Race1"], within="Gender", id="ID", seed=seed)
            found[name].append(correlations(result.data))
    print("| | Weight, height | Weight, BMI | Height, BMI | Worst error |\n|---|--:|--:|--:|--:|")
    print("| Before hiding |", *(f"{value:.3f} |" for value in truth), "|")
    for name, runs in found.items():
        worst = np.abs(np.array(runs) - truth).max()
        print(f"| {name} |", *(f"{value:.3f} |" for value in (*np.mean(runs, axis=0), worst)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--repeats", type=int, default=10)
    main(**vars(parser.parse_args()))
