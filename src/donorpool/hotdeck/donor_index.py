"""K-d trees of the donors in each donor pool, for finding a recipient's nearest neighbours."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree

from donorpool._util.arrays import Bools, Floats, Ints, batches, offsets
from donorpool._util.threads import BLOCK, in_parallel
from donorpool.hotdeck.donor_list import Pools
from donorpool.hotdeck.search import DonorSearch, Requests
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import mix
from donorpool.sampling.ordering import rough_order


@dataclass(frozen=True)
class Coordinates:
    """The numeric columns on which Euclidean distance is measured. NaN marks an unknown value.

    Attributes:
        donors: For each column, the value that each record has as a donor.
        recipients: The recipients' values, with one row for each column.
        scales: The factor that standardises each column.
    """

    donors: list[Floats]
    recipients: Floats
    scales: Floats


def inverse_sd(values: Floats) -> float:
    """Return one over the standard deviation of the known values, or 0 if they do not vary.

    The standard deviation is rounded to six digits, so that the order of the rows cannot change it.
    """
    known = values[~np.isnan(values)] if np.isnan(values.sum()) else values
    deviation = float(f"{known.std():.6g}") if len(known) else 0.0
    return 1 / deviation if deviation else 0.0


class _LocatedDonors(NamedTuple):
    """The donors in a batch of pools who have every coordinate.

    Attributes:
        indices: Each donor's index in the donor list.
        pool: The index of each donor's pool within the batch.
        columns: The donors' unscaled values, with one array for each coordinate.
        extent: The largest absolute value of any scaled coordinate.
    """

    indices: Ints
    pool: Ints
    columns: list[Floats]
    extent: float


class DonorIndex:
    """A spatial index of the donors in some pools. Donors with the same pool and coordinates are one point.

    Each k-d tree holds a batch of pools, small enough for the processor's cache. An extra coordinate keeps
    the pools so far apart that a query finds only points of the recipient's own pool.

    Attributes:
        columns: Which of the coordinates are used.
        size: The number of points.
        donor_list: The donors, with one segment for each point.
        points: One donor pool for each point.
    """

    def __init__(self, search: DonorSearch, pools: Ints, coordinates: Coordinates, columns: Bools) -> None:
        scales = coordinates.scales[columns]
        self.columns = columns
        self._pools = pools
        self._recipients = coordinates.recipients[columns] * scales[:, None]
        self._batches = batches(search.pools.sizes[pools], BLOCK)
        values = [coordinates.donors[axis] for axis in np.flatnonzero(columns)]
        located = in_parallel(lambda batch: _locate(search, pools[batch], values, scales), self._batches)
        donor_count = sum(len(donors.indices) for donors in located)
        extent = max(1, *(donors.extent for donors in located), np.fmax.reduce(abs(self._recipients), None))
        self._pool_spacing = 8 * len(scales) * extent
        # An unbalanced tree with large leaves is quick to build, which suits a tree that is used briefly.
        make_tree = partial(KDTree, leafsize=64, balanced_tree=False, compact_nodes=False)

        def build_tree(number: int) -> tuple[Ints, Ints, KDTree]:
            donors = located[number]
            order, starts = _group_into_points(donors, donor_count)
            first = order.take(starts[:-1])
            positions = np.empty((len(first), len(scales) + 1))
            positions[:, 0] = (donors.pool.take(first) + self._batches[number].start) * self._pool_spacing
            for axis, column in enumerate(donors.columns):
                np.multiply(column.take(first), scales[axis], out=positions[:, axis + 1])
            return donors.indices.take(order), np.diff(starts).astype(np.int32), make_tree(positions)

        indices, sizes, self._trees = zip(*in_parallel(build_tree, range(len(located))), strict=True)
        self._first_points = offsets(np.array([tree.n for tree in self._trees]))
        self.size = int(self._first_points[-1])
        self.donor_list = search.donor_list.regrouped(np.concatenate(indices), offsets(np.concatenate(sizes)))
        self.points = Pools.one_per_segment(self.donor_list)

    def query(self, requests: Requests, count: int) -> tuple[Floats, Ints]:
        """Return the distances and numbers of the `count` nearest points in each request's donor pool.

        The requests must be sorted by pool. Where a pool has fewer points, the last distances are infinite.
        """
        pool = np.searchsorted(self._pools, requests.pool)
        positions = np.column_stack([pool * self._pool_spacing, *self._recipients[:, requests.who]])
        distances = np.empty((len(pool), count))
        points = np.empty((len(pool), count), np.int64)
        limit = self._pool_spacing / 2
        for batch, tree, first_point in zip(self._batches, self._trees, self._first_points[:-1], strict=True):
            rows = slice(*np.searchsorted(pool, [batch.start, batch.stop]))
            if rows.start < rows.stop:
                distances[rows], points[rows] = tree.query(positions[rows], count, distance_upper_bound=limit)
                points[rows] += first_point
        return distances, points


def _locate(search: DonorSearch, pools: Ints, values: list[Floats], scales: Floats) -> _LocatedDonors:
    indices, pool = search.pools.members(search.donor_list, pools)
    records = search.donor_list.records[indices].astype(np.intp)
    columns = [column.take(records) for column in values]
    if (unknown := np.isnan(reduce(np.add, columns))).any():
        indices = indices[~unknown]
        pool = pool[~unknown]
        columns = [column[~unknown] for column in columns]
    extent = max(abs(column).max(initial=0) * scale for column, scale in zip(columns, scales, strict=True))
    return _LocatedDonors(indices, pool, columns, extent)


def _group_into_points(donors: _LocatedDonors, donor_count: int) -> tuple[Ints, Ints]:
    """Return an order in which donors with equal pool and coordinates are adjacent, and each point's start.

    Donors are sorted on the leading bits of a hash of their coordinates. Where those bits collide, one
    point may be split into several, which is harmless because they then tie in distance.
    """
    hashes = np.zeros(len(donors.pool), np.uint64)
    for column in donors.columns:
        hashes ^= column.view(np.uint64)
        hashes = mix(hashes)
    order, ties = rough_order(donors.pool, RecordKeys(hashes), total=donor_count)
    starts_point = np.ones(len(order) + 1, np.bool_)
    starts_point[ties + 1] = hashes[order[ties]] != hashes[order[ties + 1]]
    return order.astype(np.intp), np.flatnonzero(starts_point)
