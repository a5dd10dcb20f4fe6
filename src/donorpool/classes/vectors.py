"""A target's values as short vectors, so that the distance between two cells' means is a proper score.

For a quantity, the squared distance is the integral of (F - G)², which is what one cell loses in CRPS by
drawing from the other. For a category it is the loss in Brier score.
"""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints, cross_classify, gather, group_sum, index_type
from donorpool.classes.bands import quantile_cuts
from donorpool.columns.column import Column
from donorpool.sampling.mixer import uniform

UNIT = 256  # the vectors' total standard deviation; they are whole numbers, so that sums are exact
COMPONENTS, BLOCK_COMPONENTS = 6, 10
FEW_VALUES = 12
MOST_INDICATORS = 24
MOST_CATEGORIES = 1024
RANK_SCALE = 0.1  # ranks count a little too, or a skewed target's small values would all look alike
POINT_MASS = 0.05  # the share of respondents at one value that earns it an indicator
POINT_MASS_SCALE = 0.4  # an indicator's squared length, in variances of the rest

# Even steps, and more in the tails, where a skewed target has most of its error.
_SHARES = np.array([0.003, 0.01, *np.arange(1, 32) / 32, 0.985, 0.993, 0.997])


@dataclass(frozen=True)
class TargetVectors:
    """`vectors` has a row for each component, and a column for each of the respondents' `bins`."""

    bins: Ints
    vectors: Floats
    discrete: bool

    @property
    def fewest_for_effect(self) -> int:
        """Rounding cannot blur one of a few values, so there the effect of one or two people is not kept."""
        return 3 if self.discrete else 1


def target_vectors(target: Column, counts: Ints, reported: Ints) -> TargetVectors:
    """`counts` are the respondents at each level of the target, and `reported` the levels to put in bins."""
    levels = np.flatnonzero(counts)
    bins, vectors = (
        _quantity(target.numbers[levels], counts[levels]) if target.is_quantity else _category(counts[levels])
    )
    share = np.bincount(bins, counts[levels]) / counts.sum()
    vectors = vectors - (vectors * share).sum(axis=1, keepdims=True)
    scale = np.sqrt((vectors**2 * share).sum())
    if target.is_quantity:
        vectors = _principal(vectors, share, COMPONENTS)
    bin_of_level = np.zeros(target.size, index_type(len(share)))
    bin_of_level[levels] = bins
    return TargetVectors(
        gather(bin_of_level, reported),
        np.round(vectors * (UNIT / scale if scale else 0.0)),
        not target.is_quantity or len(levels) <= FEW_VALUES,
    )


def joint_vectors(each: list[TargetVectors], times: Floats | None) -> TargetVectors:
    """A block's vectors: its targets' own, which have the same variance, end to end and then shortened."""
    combinations, bins = cross_classify([part.bins for part in each], len(each[0].bins))
    vectors = np.vstack([part.vectors[:, own] for part, own in zip(each, combinations, strict=True)])
    sizes = group_sum(bins, times)
    leading = _principal(vectors / np.sqrt(len(each)), sizes / sizes.sum(), BLOCK_COMPONENTS)
    return TargetVectors(bins, np.round(leading), any(part.discrete for part in each))


def _quantity(values: Floats, counts: Ints) -> tuple[Ints, Floats]:
    fewest = int(np.clip(counts.sum() // 10, 1, 5))
    bins = np.searchsorted(quantile_cuts(counts, _SHARES, fewest), np.arange(len(values)), "right")
    size = np.bincount(bins, counts)
    # A bin stands at its median, which one wild value cannot move.
    middle = np.searchsorted(np.cumsum(counts), np.cumsum(size) - size / 2)
    positions = values[middle] / (np.abs(values[middle]).max() or 1.0)
    share = size / size.sum()
    above = 1 - np.cumsum(share)[:-1]
    widths, rank_widths = np.diff(positions), (share[1:] + share[:-1]) / 2
    variance = (widths * above * (1 - above)).sum()
    widths += RANK_SCALE * 6 * variance * rank_widths  # on the scale of ranks, the variance is a sixth
    steps = (np.arange(len(size)) > np.arange(len(widths))[:, None]) * np.sqrt(widths)[:, None]
    masses = np.unique(bins[(counts >= POINT_MASS * counts.sum()) & (counts == size[bins])])
    if len(size) == 1:
        return bins, np.zeros((1, 1))
    indicators = (np.arange(len(size)) == masses[:, None]) * np.sqrt(POINT_MASS_SCALE * max(variance, 0.0))
    return bins, np.vstack([steps, indicators])


def _category(counts: Ints) -> tuple[Ints, Floats]:
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    bins = np.minimum(rank, MOST_CATEGORIES - 1)
    size = int(bins.max()) + 1
    if size <= MOST_INDICATORS:
        return bins, np.eye(size)
    # Random signs keep the distances between indicators, on average, in far fewer components.
    signs = uniform(np.arange(size * MOST_INDICATORS), 0).reshape(size, MOST_INDICATORS).T < 0.5
    return bins, signs.astype(np.float64)


def _principal(vectors: Floats, share: Floats, most: int) -> Floats:
    """The leading components, each signed so that it rises from the first bin."""
    _, axes = np.linalg.eigh((vectors * share) @ vectors.T)
    leading = axes[:, ::-1][:, : min(most, max(len(share) - 1, 1))].T @ vectors
    return np.round(leading * np.where(leading[:, :1] > 0, -1, 1), 12)
