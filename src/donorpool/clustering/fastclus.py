"""k-means under the rules of SAS's FASTCLUS, for scores in any units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool.clustering.kmeans import Cloud
from donorpool.clustering.seeding import STRIDE, fastclus_seeds, grid_seeds, searched_seeds, squared_distances
from donorpool.clustering.statistics import within_squares
from donorpool.errors import SettingsError, check_choice, check_count, quoted

SEEDINGS = ("grid", "fastclus", "search")
_RADIUS_BITS = 24  # of the whole-number grid: the finest on which distances are exact


@dataclass(frozen=True)
class KMeans:
    """Disjoint clustering as FASTCLUS does it: seeds, a pass with drift, then batch passes.

    Attributes:
        seeds: Seedings to try, of "grid", "fastclus" and "search", keeping the best; or rows of scores.
        drift: Whether the first pass updates a seed after every assignment. "search" has no use for it.
        converge: Stop when no seed moves by more than this times the least distance between initial seeds.
        max_passes: Stop after this many batch passes.
        radius: For "fastclus", how far a point must lie from every seed to become a new one.
    """

    seeds: str | Sequence[str] | Sequence[Sequence[float]] = ("grid", "search")
    drift: bool = True
    converge: float = 0.0
    max_passes: int = 300
    radius: float = 0.0

    def __post_init__(self) -> None:
        seeds: list[Any] = (
            list(self.seeds) if np.iterable(self.seeds) and not isinstance(self.seeds, str) else [self.seeds]
        )
        if seeds and all(isinstance(seeding, str) for seeding in seeds):
            for seeding in seeds:
                check_choice("A seeding", seeding, SEEDINGS)
            object.__setattr__(self, "seeds", tuple(seeds))
        else:
            object.__setattr__(self, "seeds", tuple(map(tuple, _as_rows(seeds).tolist())))
        check_count("max_passes", self.max_passes, least=0)
        for option in ("converge", "radius"):
            if not isinstance(value := getattr(self, option), int | float) or not 0 <= value < np.inf:
                raise SettingsError(f"{option} is {quoted(value)}. Give a number of at least 0.")


def _as_rows(seeds: Sequence[object]) -> Floats:
    try:
        rows = np.array(seeds, np.float64)
    except TypeError, ValueError:
        rows = np.zeros(0)
    if rows.ndim != 2 or not np.isfinite(rows).all():
        raise SettingsError("The seeds are unusable. Name seedings, or give a row of scores for each seed.")
    return rows


@dataclass(frozen=True)
class Partition:
    """Each point's cluster, from 0, and how k-means came to it."""

    labels: Ints
    seeding: str
    seeds: Floats
    passes: int


def kmeans(points: Floats, weights: Floats, count: int, settings: KMeans) -> Partition:
    """At most `count` clusters of points with positive weights. Given seeds set the count themselves.

    >>> kmeans(np.array([[0.0], [10.0], [500.0]]), np.array([1e6, 1e6, 1e-6]), 2, KMeans()).labels
    array([0, 1, 1])
    """
    names = [seeding for seeding in settings.seeds if isinstance(seeding, str)]
    given = points[:0] if names else np.array(settings.seeds, np.float64)
    if given.shape[1] != points.shape[1]:
        raise SettingsError(
            f"Each seed has {given.shape[1]} numbers. Give {points.shape[1]}, one for each score."
        )
    # A power of two, and an origin on the grid, keep ties between round numbers exact.
    extent = np.linalg.norm(np.ptp(np.vstack([points, given]), axis=0))
    scale = 2.0 ** (_RADIUS_BITS - int(np.frexp(extent)[1]))
    origin = np.round(points.min(axis=0) * scale)
    cloud, count = Cloud(np.round(points * scale) - origin, weights), min(count, len(points))
    found = []
    for name in names or ["given"]:
        if name == "grid":
            seeds = grid_seeds(cloud.points, count)
        elif name == "fastclus":
            seeds = cloud.points[fastclus_seeds(cloud.points, count, settings.radius * scale)]
        else:
            seeds = searched_seeds(cloud, count) if name == "search" else np.round(given * scale) - origin
        apart = squared_distances(seeds, seeds)[np.triu_indices(len(seeds), 1)]
        tolerance = settings.converge * np.sqrt(apart.min()) if len(apart) else 0.0
        if name == "search":
            start = cloud.refine(seeds, settings.max_passes // 5, tolerance, STRIDE).centres
        else:
            start = cloud.drift(seeds) if settings.drift else seeds
        _, labels, passes = cloud.refine(start, settings.max_passes, tolerance)
        found.append(
            Partition(np.unique(labels, return_inverse=True)[1], name, (seeds + origin) / scale, passes)
        )
    return min(found, key=lambda partition: within_squares(points, weights, partition.labels).sum())
