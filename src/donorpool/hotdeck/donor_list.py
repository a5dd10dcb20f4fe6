"""The sorted list of donors, and donor pools described as ranges of that list.

The list is divided into segments of consecutive donors, usually one segment for each cell. A donor pool names
ranges of segments and copies no donors, so that many overlapping pools take little memory.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats, Ints, expand_ranges, gather, offsets
from donorpool._util.threads import BLOCK
from donorpool.sampling.weights import to_integer_weights

# Added to every donor's bootstrap count, so that a pool whose donors were all left out can still be used.
RESAMPLE_EPSILON = 2.0**-20


@dataclass(frozen=True)
class DonorList:
    """Donors in a fixed order, with the integer weights in proportion to which they are drawn.

    Attributes:
        records: The donors' record numbers.
        starts: The index at which each segment of the list starts, and then the list's length.
        cumulative: The total weight before each donor, and then the grand total; None if all weigh 1.
    """

    records: Ints
    starts: Ints
    cumulative: Ints | None = None

    def weight_before(self, segments: Ints) -> Ints:
        """Return the total weight of the donors who come before each of these segments of the list."""
        return self.starts[segments] if self.cumulative is None else self.cumulative[self.starts[segments]]

    def record_at(self, positions: Ints) -> Ints:
        """Return the record number of the donor whose weight covers each position in the cumulative sum."""
        indices = positions
        if self.cumulative is not None:
            # Binary searches are faster in ascending order, because they then reuse the processor's cache.
            ascending = (
                np.argsort(positions)
                if len(positions) < BLOCK
                else pl.Series(positions).arg_sort().to_numpy()
            )
            indices = np.empty_like(positions)
            indices[ascending] = np.searchsorted(self.cumulative, positions[ascending], "right") - 1
        return gather(self.records, indices).astype(np.int64)

    def restricted_to(self, available: Bools) -> DonorList:
        """Return a copy in which each record that is not `available` weighs zero, and so is never drawn."""
        is_drawn = available[self.records]
        weights = is_drawn if self.cumulative is None else np.diff(self.cumulative) * is_drawn
        return replace(self, cumulative=offsets(weights))

    def resampled(self, bootstrap_counts: Floats) -> DonorList:
        """Return a copy in which each donor's weight is multiplied by its count in a bootstrap sample."""
        weights = gather(bootstrap_counts, self.records)
        weights += RESAMPLE_EPSILON
        if self.cumulative is not None:
            weights *= np.diff(self.cumulative)
        return replace(self, cumulative=offsets(to_integer_weights(weights)))

    def regrouped(self, indices: Ints, starts: Ints) -> DonorList:
        """Return a list of the donors at `indices`, which may repeat, with segments beginning at `starts`."""
        records = gather(self.records, indices)
        if self.cumulative is None:
            return DonorList(records, starts)
        weights = self.cumulative[indices + 1] - self.cumulative[indices]
        return DonorList(records, starts, offsets(to_integer_weights(weights.astype(np.float64))))


@dataclass(frozen=True)
class Pools:
    """Donor pools, each made of one or more ranges of segments of a `DonorList`.

    Attributes:
        bounds: Pool `p` consists of the ranges numbered from `bounds[p]` to just before `bounds[p + 1]`.
        first: The first segment of each range.
        last: The segment just after the end of each range.
        sizes: The number of donors in each pool.
    """

    bounds: Ints
    first: Ints
    last: Ints
    sizes: Ints

    @classmethod
    def from_ranges(cls, starts: Ints, pool_of_range: Ints, first: Ints, last: Ints, count: int) -> Pools:
        """Build `count` pools from ranges that are sorted by pool. `starts` is that of the donor list."""
        bounds = offsets(np.bincount(pool_of_range, minlength=count))
        return cls(bounds, first, last, np.diff(offsets(starts[last] - starts[first])[bounds]))

    @classmethod
    def one_per_segment(cls, donor_list: DonorList) -> Pools:
        segments = np.arange(len(donor_list.starts))
        return cls(segments, segments[:-1], segments[1:], np.diff(donor_list.starts))

    def followed_by(self, other: Pools) -> Pools:
        """Return both sets of pools as one, with the other's pools numbered after these."""
        bounds = np.concatenate([self.bounds, other.bounds[1:] + self.bounds[-1]])
        first = np.concatenate([self.first, other.first])
        last = np.concatenate([self.last, other.last])
        return Pools(bounds, first, last, np.concatenate([self.sizes, other.sizes]))

    def members(self, donor_list: DonorList, wanted: Ints) -> tuple[Ints, Ints]:
        """List the donors of the `wanted` pools, leaving out those of zero weight.

        Returns each donor's index in the donor list, and the index of its pool in `wanted`.
        """
        ranges, pool = expand_ranges(self.bounds[wanted], self.bounds[wanted + 1] - self.bounds[wanted])
        low = donor_list.starts[self.first[ranges]]
        indices, range_of_donor = expand_ranges(low, donor_list.starts[self.last[ranges]] - low)
        if donor_list.cumulative is None:
            return indices, pool[range_of_donor]
        has_weight = donor_list.cumulative[indices + 1] > donor_list.cumulative[indices]
        return indices[has_weight], pool[range_of_donor[has_weight]]
