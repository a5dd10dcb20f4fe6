"""A file's primary sampling units (PSUs) and strata, and bootstrap samples of PSUs or of records."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, Keys, expand_ranges, offsets, prepend_null
from donorpool._util.threads import in_blocks
from donorpool.columns.column import Column, Levels
from donorpool.sampling.mixer import uniform

# The cumulative distribution function of a Poisson variable with mean 1, at 0 to 12.
_POISSON_CDF = np.cumsum(np.exp(-1) / np.cumprod([1, *range(1, 13)]))


@dataclass(frozen=True)
class PrimaryUnits:
    """The primary sampling units (PSUs) of a design, including any that have no record in scope.

    Attributes:
        of_record: Each record's PSU number.
        stratum: Each PSU's stratum number. PSUs are numbered in order of stratum.
    """

    of_record: Ints
    stratum: Ints

    @cached_property
    def sizes(self) -> Ints:
        """The number of PSUs in each stratum."""
        return np.bincount(self.stratum)

    def as_column(self, name: str, *, clustered: bool) -> Column:
        """Return each record's stratum, or its PSU if `clustered`, as a column of codes.

        A PSU's code starts with its stratum's, so a model of code prefixes nests PSUs in strata.
        """
        strata = self.stratum if clustered else np.arange(len(self.sizes))
        prefixes = pl.Series(strata).cast(pl.String).str.zfill(7)
        labels = prepend_null(prefixes + pl.Series(range(len(strata))).cast(pl.String).str.zfill(9))
        codes = (self.of_record if clustered else self.stratum[self.of_record]) + np.int64(1)
        return Column(name, "code", codes, Levels.named(labels))

    def resampled(self, stream: int) -> Floats:
        """Return each record's weight multiplier in one replicate of the Rao and Wu (1988) bootstrap.

        Of a stratum's n PSUs, n - 1 are drawn with replacement, and their counts are scaled by n / (n - 1).
        """
        sizes = self.sizes
        counters, stratum = expand_ranges(offsets(sizes)[:-1], sizes - 1)
        drawn = offsets(sizes)[stratum] + (uniform(counters, stream) * sizes[stratum]).astype(np.int64)
        multipliers = np.bincount(drawn, minlength=len(self.stratum)) * (sizes / (sizes - 1))[self.stratum]
        return multipliers[self.of_record]


def poisson_bootstrap_counts(keys: Keys, stream: int) -> Floats:
    """Return how often each record is in a Poisson bootstrap sample, which depends on its key alone."""
    bootstrap_counts = np.empty(len(keys))

    def draw(block: slice) -> None:
        uniforms = uniform(keys[block], stream)
        counts = np.zeros(len(uniforms), np.uint8)
        # This inverts the distribution function. With so few steps, comparing beats a binary search.
        for bound in _POISSON_CDF[uniforms.max(initial=0) > _POISSON_CDF]:
            counts += (uniforms > bound).view(np.uint8)
        bootstrap_counts[block] = counts

    in_blocks(draw, len(keys))
    return bootstrap_counts
