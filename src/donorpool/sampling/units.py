"""A file's primary units and strata, and resamples of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, Keys, expand_ranges, offsets
from donorpool._util.threads import in_blocks
from donorpool.columns.column import Column, Levels
from donorpool.sampling.mixer import uniform

_POISSON = np.cumsum(np.exp(-1) / np.cumprod([1, *range(1, 13)]))


@dataclass(frozen=True)
class Units:
    """Each record's unit, and each unit's stratum, in order. Units with no record in scope count too."""

    of_record: Ints
    stratum: Ints

    @cached_property
    def sizes(self) -> Ints:
        """The units in each stratum."""
        return np.bincount(self.stratum)

    def as_column(self, name: str, *, clustered: bool) -> Column:
        """The strata or, if `clustered`, the units, coded so that a unit's prefix is its stratum."""
        strata = self.stratum if clustered else np.arange(len(self.sizes))
        labels = pl.Series(strata).cast(pl.String).str.zfill(7) + pl.Series(range(len(strata))).cast(
            pl.String
        ).str.zfill(9)
        labels = labels.clear(1).append(labels)
        codes = (self.of_record if clustered else self.stratum[self.of_record]) + np.int64(1)
        return Column(name, "code", codes, Levels.named(labels))

    def resampled(self, stream: int) -> Floats:
        """Each record's multiplier when all but one of a stratum's units are drawn anew (Rao and Wu)."""
        sizes = self.sizes
        places, stratum = expand_ranges(offsets(sizes)[:-1], sizes - 1)
        drawn = offsets(sizes)[stratum] + (uniform(places, stream) * sizes[stratum]).astype(np.int64)
        times = np.bincount(drawn, minlength=len(self.stratum)) * (sizes / (sizes - 1))[self.stratum]
        return times[self.of_record]


def resampled_records(keys: Keys, stream: int) -> Floats:
    """How often each record is in a Poisson bootstrap sample, which is a function of its own key alone."""
    times = np.empty(len(keys))

    def draw(block: slice) -> None:
        shares = uniform(keys[block], stream)
        counts = np.zeros(len(shares), np.uint8)
        for bound in _POISSON[shares.max(initial=0) > _POISSON]:
            counts += (shares > bound).view(np.uint8)
        times[block] = counts

    in_blocks(draw, len(keys))
    return times
