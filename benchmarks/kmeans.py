"""The k-means against scikit-learn's best of ten starts, on weighted problems of several shapes."""

import time

import numpy as np
from sklearn.cluster import KMeans as Reference

from donorpool.clustering.fastclus import KMeans, kmeans
from donorpool.clustering.statistics import within_squares

SHAPES = {
    "blobs": lambda r, n, d, k: (r.normal(0, 4, (k, d)))[r.integers(k, size=n)] + r.normal(size=(n, d)),
    "far blobs": lambda r, n, d, k: r.uniform(-30, 30, (k, d))[r.integers(k, size=n)] + r.normal(size=(n, d)),
    "normal": lambda r, n, d, k: r.normal(size=(n, d)),
    "uniform": lambda r, n, d, k: r.random((n, d)),
    "skewed": lambda r, n, d, k: r.lognormal(0, 0.7, (n, d)) / np.arange(1, d + 1),
}


def timed(repeats, fit, *arguments):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        labels = fit(*arguments)
        seconds.append(time.perf_counter() - start)
    return labels, np.median(seconds)


def ours(points, weights, clusters):
    return kmeans(points, weights, clusters, KMeans(seeds="search")).labels


def theirs(points, weights, clusters):
    return Reference(clusters, n_init=10, random_state=0).fit(points, sample_weight=weights).labels_


def main(_, seed=0):
    print(
        "| Points | Clusters | Shape | scikit-learn | Time ratio | Sum of squares ratio |",
        "|---|--:|---|--:|--:|--:|",
        sep="\n",
    )
    for size, width, clusters, repeats in ((5000, 2, 36, 7), (100_000, 8, 200, 1)):
        for shape, make in SHAPES.items():
            random = np.random.default_rng(seed)
            problem = make(random, size, width, clusters), np.ceil(random.lognormal(1, 1, size))
            (mine, own), (other, reference) = (
                timed(repeats, fit, *problem, clusters) for fit in (ours, theirs)
            )
            error = within_squares(*problem, mine).sum() / within_squares(*problem, other).sum()
            figures = f"{reference:.2f} s | {own / reference:.2f} | {error:.4f}"
            print(f"| {size:,} x {width} | {clusters} | {shape} | {figures} |", flush=True)
