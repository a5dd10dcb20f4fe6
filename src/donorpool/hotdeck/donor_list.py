"""Donors in a fixed order, cut into runs, with the weight by which each is drawn."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats, Ints, expand_ranges, gather, offsets
from donorpool.sampling.weights import whole_weights

TRACE = 2.0**-20


@dataclass(frozen=True)
class DonorList:
    """`records` has the donor at each place. Without `cumulative` weights, each weighs 1."""

    records: Ints
    starts: Ints
    cumulative: Ints | None = None

    def weight_before(self, runs: Ints) -> Ints:
        """The whole-number weight of all donors in earlier runs."""
        return self.starts[runs] if self.cumulative is None else self.cumulative[self.starts[runs]]

    def weight_at(self, places: Ints) -> Ints:
        if self.cumulative is None:
            return np.ones(len(places), np.int64)
        return self.cumulative[places + 1] - self.cumulative[places]

    def record_at(self, positions: Ints) -> Ints:
        """The donor who holds each position in the cumulative weight."""
        if self.cumulative is not None:
            # A search in order stays in the processor's cache.
            ordered = pl.Series(positions).arg_sort().to_numpy()
            found = np.empty_like(positions)
            found[ordered] = np.searchsorted(self.cumulative, positions[ordered], "right") - 1
            positions = found
        return gather(self.records, positions).astype(np.int64)

    def limited(self, able: Bools) -> DonorList:
        """With only those records that are `able` ever drawn."""
        able = able[self.records]
        return replace(
            self, cumulative=offsets(able if self.cumulative is None else np.diff(self.cumulative) * able)
        )

    def resampled(self, times: Floats) -> DonorList:
        """With each record counted so many times, and a trace more, so that no pool empties."""
        weights = gather(times, self.records)
        weights += TRACE
        if self.cumulative is not None:
            weights *= np.diff(self.cumulative)
        return replace(self, cumulative=offsets(whole_weights(weights)))

    def regrouped(self, places: Ints, starts: Ints) -> DonorList:
        """The donors at some places, which may repeat, in new runs."""
        weights = (
            None if self.cumulative is None else whole_weights(self.weight_at(places).astype(np.float64))
        )
        return DonorList(gather(self.records, places), starts, None if weights is None else offsets(weights))


@dataclass(frozen=True)
class Pools:
    """A pool is a list of stretches of runs: from `first[i]` up to `last[i]`, for i in its `bounds`.

    `sizes` count each pool's donors.
    """

    bounds: Ints
    first: Ints
    last: Ints
    sizes: Ints

    @classmethod
    def of(cls, starts: Ints, owner: Ints, first: Ints, last: Ints, count: int) -> Pools:
        """`count` pools, from stretches listed in order of their `owner`, of runs with these `starts`."""
        bounds = offsets(np.bincount(owner, minlength=count))
        return cls(bounds, first, last, np.diff(offsets(starts[last] - starts[first])[bounds]))

    @classmethod
    def singly(cls, donor_list: DonorList) -> Pools:
        """A pool for each run."""
        runs = np.arange(len(donor_list.starts))
        return cls(runs, runs[:-1], runs[1:], np.diff(donor_list.starts))

    def followed_by(self, other: Pools) -> Pools:
        bounds = np.concatenate([self.bounds, other.bounds[1:] + self.bounds[-1]])
        pairs = ((self.first, other.first), (self.last, other.last), (self.sizes, other.sizes))
        return Pools(bounds, *(np.concatenate(pair) for pair in pairs))

    def members(self, donor_list: DonorList, wanted: Ints) -> tuple[Ints, Ints]:
        """The places of the donors who can be drawn from some pools, and which of those each is in."""
        stretches, owner = expand_ranges(self.bounds[wanted], self.bounds[wanted + 1] - self.bounds[wanted])
        low, high = (donor_list.starts[ends[stretches]] for ends in (self.first, self.last))
        places, stretch = expand_ranges(low, high - low)
        if donor_list.cumulative is None:
            return places, owner[stretch]
        able = donor_list.weight_at(places) > 0
        return places[able], owner[stretch[able]]
