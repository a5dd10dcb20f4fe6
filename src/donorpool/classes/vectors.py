"""Encoding the target's values as short vectors, so that a cell's mean vector stands for its distribution.

A numeric value y becomes the step function 1{y > t}, at thresholds t between quantile bins. The squared
distance between two cells' mean vectors is then about the integral of (F - G)², where F and G are their
distribution functions. That is what one cell loses in continuous ranked probability score (CRPS) by drawing
its donors from the other. A category becomes an indicator, and the distance is the loss in Brier score.
So k-means on the cells' mean vectors minimises the error of the hot deck itself.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from donorpool._util.arrays import Floats, Ints, cross_classify, gather, group_sum, index_type
from donorpool.classes.bands import quantile_cuts
from donorpool.columns.column import Column
from donorpool.sampling.mixer import uniform
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

UNIT = 256  # Vectors are scaled to this total standard deviation and rounded, so that their sums are exact.
COMPONENTS = 6  # The vectors of a numeric target are reduced to this many principal components.
BLOCK_COMPONENTS = 10  # The joined vectors of several targets are reduced to this many.
FEW_VALUES = 12  # A numeric target with no more distinct values than this counts as discrete.
MOST_INDICATORS = 24  # With more categories than this, indicators are projected onto this many components.
MOST_CATEGORIES = 1024  # The rarest categories beyond this number share one bin.
# Distance in ranks is added with this weight, or the small values of a skewed target would all look alike.
RANK_SCALE = 0.1
POINT_MASS = 0.05  # A value that this share of respondents report, such as zero, gets its own indicator.
POINT_MASS_SCALE = 0.4  # That indicator's squared length is this multiple of the step functions' variance.

# The bins end at these quantiles. They are finer in the tails, where a skewed target has most of its error.
_QUANTILES = np.array([0.003, 0.01, *np.arange(1, 32) / 32, 0.985, 0.993, 0.997])


@dataclass(frozen=True)
class TargetVectors:
    """The respondents' values of the target, encoded as vectors.

    Attributes:
        bins: Each respondent's bin of the target.
        vectors: The centred vectors, with a row for each component and a column for each bin.
        discrete: Whether the target is categorical or has only a few values.
        transformations: For a quantity, a row of each bin's standardised value, and one of its normal score.
    """

    bins: Ints
    vectors: Floats
    discrete: bool
    transformations: Floats | None = None

    @property
    def fewest_for_effect(self) -> int:
        """The fewest respondents on whom a saved effect or centre may rest.

        Rounding hides one person's value of a continuous target, but not of a discrete one.
        """
        return 3 if self.discrete else 1


def rounded_sums(sums: Floats, sizes: Floats) -> Floats:
    """Rounds sums of target vectors, so that nothing saved from them discloses one respondent's value.

    `sizes` has the respondents in each sum. A sum over very few is rounded to a whole standard deviation.
    Any other is rounded to a quarter of one, which prevents disclosure by differencing.
    """
    base = np.where(sizes < FEWEST_TO_SHOW, UNIT, UNIT // 4)
    return np.round(sums / base) * base


def target_vectors(target: Column, counts: Ints, reported: Ints, smallest_bin: int = 3) -> TargetVectors:
    """Encodes the levels `reported` of a target, given the number of respondents at each of its levels.

    Every bin of a numeric target has `smallest_bin` respondents, or fewer in a very small file.
    """
    levels = np.flatnonzero(counts)
    counts = counts[levels]
    transformations = None
    if target.is_quantity:
        bins, sizes, medians = _quantile_bins(target.numbers[levels], counts, smallest_bin)
        vectors = _step_vectors(bins, counts, sizes, medians)
        transformations = _transformations(sizes, medians)
    else:
        bins, vectors = _indicator_vectors(counts)
        sizes = np.bincount(bins, counts)
    share = sizes / counts.sum()
    vectors = vectors - (vectors * share).sum(axis=1, keepdims=True)
    deviation = np.sqrt((vectors**2 * share).sum())
    if target.is_quantity:
        vectors = _principal_components(vectors, share, COMPONENTS)
    vectors = np.round(vectors * (UNIT / deviation if deviation else 0.0))
    bin_of_level = np.zeros(target.size, index_type(len(share)))
    bin_of_level[levels] = bins
    discrete = not target.is_quantity or len(levels) <= FEW_VALUES
    return TargetVectors(gather(bin_of_level, reported), vectors, discrete, transformations)


def joint_vectors(parts: list[TargetVectors], times: Floats | None) -> TargetVectors:
    """Joins the vectors of several targets end to end, and reduces them to their principal components."""
    combinations, bins = cross_classify([part.bins for part in parts], len(parts[0].bins))
    vectors = np.vstack([part.vectors[:, row] for part, row in zip(parts, combinations, strict=True)])
    sizes = group_sum(bins, times)
    leading = _principal_components(vectors / np.sqrt(len(parts)), sizes / sizes.sum(), BLOCK_COMPONENTS)
    return TargetVectors(bins, np.round(leading), any(part.discrete for part in parts))


def _quantile_bins(values: Floats, counts: Ints, smallest: int) -> tuple[Ints, Floats, Floats]:
    """Returns the bin of each of a numeric target's distinct values, and each bin's size and median."""
    cumulative = np.cumsum(counts)
    fewest = int(np.clip(cumulative[-1] // 10, 1, smallest))
    bounds = np.array([0, *quantile_cuts(counts, _QUANTILES, fewest), len(values)])
    ends = cumulative[bounds[1:] - 1]
    sizes = np.diff(ends, prepend=0)
    # A bin is represented by its median, which an outlier cannot move. Whole numbers are searched for, so
    # that NumPy need not convert the cumulative counts.
    medians = values[np.searchsorted(cumulative, ends - sizes // 2)]
    return (
        np.repeat(np.arange(len(sizes), dtype=np.int16), np.diff(bounds)),
        sizes.astype(np.float64),
        medians,
    )


def _step_vectors(bins: Ints, counts: Ints, size: Floats, medians: Floats) -> Floats:
    """Returns each bin's vector, given each value's bin and count, and each bin's size and median."""
    if len(size) == 1:
        return np.zeros((1, 1))
    widths = np.diff(medians / (np.abs(medians).max() or 1.0))
    share = size / size.sum()
    above = 1 - np.cumsum(share)[:-1]
    variance = (widths * above * (1 - above)).sum()
    rank_widths = (share[1:] + share[:-1]) / 2
    # Step functions of the ranks have a variance of 1/6, so the factor 6 makes the two scales comparable.
    widths += RANK_SCALE * 6 * variance * rank_widths
    numbers = np.arange(len(size))
    steps = np.where(numbers > numbers[:-1, None], np.sqrt(widths)[:, None], 0)
    common = np.flatnonzero(counts >= POINT_MASS * size.sum())
    point_masses = np.unique(bins[common[counts[common] == size[bins[common]]]])
    indicators = np.where(numbers == point_masses[:, None], np.sqrt(POINT_MASS_SCALE * max(variance, 0.0)), 0)
    return np.vstack([steps, indicators])


def _transformations(sizes: Floats, medians: Floats) -> Floats:
    """Returns each bin's median and its normal score, both standardised and then rounded."""
    middles = np.cumsum(sizes) - sizes / 2
    normal_scores = [NormalDist().inv_cdf(rank) for rank in (middles / sizes.sum()).tolist()]
    rows = np.array([medians / (np.abs(medians).max() or 1.0), normal_scores])
    rows -= np.average(rows, axis=1, weights=sizes, keepdims=True)
    deviations = np.sqrt(np.average(rows * rows, axis=1, weights=sizes, keepdims=True))
    divisors = np.where(deviations > 0, deviations, 1)
    scaled: Floats = UNIT * rows / divisors
    return np.rint(scaled)


def _indicator_vectors(counts: Ints) -> tuple[Ints, Floats]:
    """Returns the bin of each category, with the most common first, and each bin's vector."""
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    bins = np.minimum(rank, MOST_CATEGORIES - 1)
    size = int(bins.max()) + 1
    if size <= MOST_INDICATORS:
        return bins, np.eye(size)
    # A random projection preserves the distances between indicators, on average, in far fewer components.
    bits = uniform(np.arange(size * MOST_INDICATORS), 0).reshape(size, MOST_INDICATORS).T < 0.5
    return bins, bits.astype(np.float64)


def _principal_components(vectors: Floats, share: Floats, most: int) -> Floats:
    """Returns at most `most` leading principal components of centred vectors, weighted by `share`.

    The signs and last digits of eigenvectors vary between machines. Each component is therefore rounded, and
    signed so that the first bin is not positive.
    """
    _, axes = np.linalg.eigh((vectors * share) @ vectors.T)
    leading = axes[:, ::-1][:, : min(most, max(len(share) - 1, 1))].T @ vectors
    signed: Floats = np.where(leading[:, :1] > 0, -leading, leading)
    return np.round(signed, 12)
