"""Weighted k-means under the rules of SAS's procedure FASTCLUS, for points in any units."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool.clustering.kmeans import WeightedPoints
from donorpool.errors import SettingsError, check_choice, check_count, quoted
lazy from donorpool.clustering import seeding, statistics

SEEDINGS = ("grid", "fastclus", "search")
# Points are rounded to whole numbers of this many bits, the most at which squared distances stay exact.
_COORDINATE_BITS = 24


@dataclass(frozen=True)
class KMeans:
    """Settings for k-means in Langlet's method, which follows SAS's procedure FASTCLUS.

    The procedure chooses initial centres, called seeds, and may update them during a first pass over the
    cells. It then alternates between assigning every cell to its nearest centre and recomputing the centres.

    Attributes:
        seeds: How to choose the seeds. "grid" is Langlet's grid on the first two scores, "fastclus" picks
            cells that lie far apart, and "search" splits clusters and relocates centres. Of several names,
            the one that leaves the least sum of squares is used. The seeds can also be given, each as a row
            of scores.
        drift: Whether the first pass updates a seed after every assignment. "search" ignores this.
        converge: Stop when no centre moves by more than this times the least distance between the seeds.
        max_passes: Stop after this many passes.
        radius: For "fastclus", how far a cell must lie from every seed to become a new one.

    Raises:
        SettingsError: If a seeding is unknown, given seeds are not rows of numbers, or a limit is negative.

    Example:
        >>> import donorpool as dp
        >>> import polars as pl
        >>> data = pl.DataFrame({"ward": list("abcd") * 10, "age": [1, 2, 70, 72] * 10})
        >>> method = dp.Langlet(clusters=2, clustering=dp.KMeans("fastclus", drift=False))
        >>> dp.build_classes(data, "age", by="ward", method=method).assign(data.head(4)).to_list()
        [1, 1, 2, 2]
    """

    seeds: str | Sequence[str] | Sequence[Sequence[float]] = ("grid", "search")
    drift: bool = True
    converge: float = 0.0
    max_passes: int = 300
    radius: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "seeds", _checked_seeds(self.seeds))
        check_count("max_passes", self.max_passes, least=0)
        for option in ("converge", "radius"):
            if not isinstance(value := getattr(self, option), int | float) or not 0 <= value < np.inf:
                raise SettingsError(f"{option} is {quoted(value)}. Give a number of at least 0.")


def _checked_seeds(given: Any) -> tuple[str, ...] | tuple[tuple[float, ...], ...]:
    """Returns the setting `seeds` as a tuple of names of seedings, or as a tuple of rows of numbers."""
    seeds = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if seeds and all(isinstance(name, str) for name in seeds):
        for name in seeds:
            check_choice("A seeding", name, SEEDINGS)
        return tuple(seeds)
    with suppress(TypeError, ValueError):
        rows = np.array(seeds, np.float64)
        if rows.ndim == 2 and np.isfinite(rows).all():
            return tuple(map(tuple, rows.tolist()))
    raise SettingsError("The seeds are unusable. Name seedings, or give a row of scores for each seed.")


@dataclass(frozen=True)
class Partition:
    """Each point's cluster, numbered from 0, with the seeds and the number of passes that led to it."""

    labels: Ints
    seeding: str
    seeds: Floats
    passes: int


def kmeans(points: Floats, weights: Floats, count: int, settings: KMeans) -> Partition:
    """Divides points with positive weights into at most `count` clusters, or one for each given seed.

    >>> kmeans(np.array([[0.0], [10.0], [500.0]]), np.array([1e6, 1e6, 1e-6]), 2, KMeans()).labels
    array([0, 1, 1])
    """
    names = [name for name in settings.seeds if isinstance(name, str)]
    given = points[:0] if names else np.array(settings.seeds, np.float64)
    if given.shape[1] != points.shape[1]:
        raise SettingsError(
            f"Each seed has {given.shape[1]} numbers. Give {points.shape[1]}, one for each score."
        )
    # Scaling by a power of two, and shifting by a whole number, preserves ties between round numbers.
    extent = np.linalg.norm(np.ptp(np.vstack([points, given]), axis=0))
    scale = 2.0 ** (_COORDINATE_BITS - int(np.frexp(extent)[1]))
    origin = np.round(points.min(axis=0) * scale)
    data = WeightedPoints(np.round(points * scale) - origin, weights)
    count = min(count, len(points))
    partitions = []
    for name in names or ["given"]:
        if name == "grid":
            seeds = seeding.grid_seeds(data.points, count)
        elif name == "fastclus":
            seeds = data.points[seeding.fastclus_seeds(data.points, count, settings.radius * scale)]
        elif name == "search":
            seeds = seeding.searched_seeds(data, count)
        else:
            seeds = np.round(given * scale) - origin
        between = seeding.squared_distances(seeds, seeds)[np.triu_indices(len(seeds), 1)]
        tolerance = settings.converge * np.sqrt(between.min()) if len(between) else 0.0
        if name == "search":
            start = data.refine(seeds, settings.max_passes // 5, tolerance, seeding.STRIDE).centres
        else:
            start = data.drift(seeds) if settings.drift else seeds
        _, labels, passes = data.refine(start, settings.max_passes, tolerance)
        _, labels = np.unique(labels, return_inverse=True)
        partitions.append(Partition(labels, name, (seeds + origin) / scale, passes))
    return min(partitions, key=lambda result: statistics.within_squares(points, weights, result.labels).sum())
