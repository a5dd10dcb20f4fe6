"""How often each treatment of gaps recovers the tree, on populations that nothing was tuned to.

    uv run python benchmarks/trees.py [--populations 60] [--replicates 10]

Each population has five variables with means of 10 and a random ranked tree. Its top correlation is
uniform on (0.70, 0.92), each later merge is lower by 0.08 to 0.22, and each entry is jittered by 0.02. It is
kept if 40 complete samples of 1,000 agree on its tree. Two variables then lose 20% of all cells.
"""

import argparse

import numpy as np

from donorpool.evaluation.amputation import Amputation
from donorpool.varclus.agreement import TreeAgreement
from donorpool.varclus.experiment import Factors, run_experiment
from donorpool.varclus.hierarchy import LINKAGES, Hierarchy
from donorpool.varclus.similarity import TREATMENTS, measure_similarities

MECHANISMS = {
    "MCAR": Amputation("mcar"),
    "soft MAR": Amputation("mar"),
    "hard MAR": Amputation("mar", strength=np.inf, together=True),
}
COEFFICIENTS = ("affinity", "pearson")


def normal(correlation):
    return lambda random: random.multivariate_normal(np.full(5, 10), correlation, 1000, method="cholesky")


def lognormal(correlation):
    return lambda random: np.exp(0.8 * (normal(correlation)(random) - 10))


def is_stable(correlation, random):
    samples = (
        measure_similarities(normal(correlation)(random), None, COEFFICIENTS, "em", random) for _ in range(40)
    )
    trees = [
        [Hierarchy.from_similarity(list("abcde"), m, link) for m in found.matrices for link in LINKAGES]
        for found in samples
    ]
    return all(TreeAgreement(a, b).same for later in trees[1:] for a, b in zip(trees[0], later, strict=True))


def populations(count, seed=0):
    random = np.random.default_rng(seed)
    while count:
        clusters = [[leaf] for leaf in range(5)]
        level = random.uniform(0.70, 0.92)
        correlation = np.zeros((5, 5))
        while len(clusters) > 1:
            first, second = (clusters.pop(random.integers(len(clusters))) for _ in range(2))
            correlation[np.ix_(first, second)] = level + random.normal(0, 0.02, (len(first), len(second)))
            clusters.append(first + second)
            level -= random.uniform(0.08, 0.22)
        correlation += correlation.T + np.eye(5)
        if np.linalg.eigvalsh(correlation)[0] > 0.03 and is_stable(correlation, random):
            count -= 1
            yield correlation


def recovery(correlations, shape, how, treatments, replicates):
    """Percent of trees the same, by treatment and coefficient, over the three linkages."""
    factors = Factors([0.2], treatments, COEFFICIENTS)
    chosen = np.arange(5) < 2
    tables = [
        run_experiment(shape(c), chosen, factors, how, replicates, seed, None)
        for seed, c in enumerate(correlations)
    ]
    return np.mean([table["same"].to_numpy().reshape(len(treatments), 2, 3) for table in tables], axis=(0, 3))


def main(count, replicates):
    correlations = list(populations(count))
    runs = [(normal, name) for name in MECHANISMS] + [(lognormal, name) for name in list(MECHANISMS)[1:]]
    found = [recovery(correlations, shape, MECHANISMS[name], TREATMENTS, replicates) for shape, name in runs]
    print("| Treatment |", *(f"{shape.__name__.title()}, {name} |" for shape, name in runs))
    print("|---|" + "--:|" * len(runs))
    for index, treatment in enumerate(TREATMENTS):
        print(f"| `{treatment}` |", *("{:.1f} / {:.1f} |".format(*figures[index]) for figures in found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--populations", type=int, default=60, dest="count")
    parser.add_argument("--replicates", type=int, default=10)
    main(**vars(parser.parse_args()))
