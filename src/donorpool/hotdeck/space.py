"""Pools of donors as points in space, on columns scaled by their spread."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, batches, offsets
from donorpool._util.threads import BLOCK, in_parallel
from donorpool.hotdeck.donor_list import Pools
from donorpool.hotdeck.search import Requests, Search
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import mix
from donorpool.sampling.ordering import rough_order


@dataclass(frozen=True)
class Coordinates:
    """By column: every record's values as a donor, each recipient's own, and their scale. NaN is unknown."""

    donors: list[Floats]
    recipients: Floats
    scales: Floats


def scale_of(values: Floats) -> float:
    """One over their standard deviation, rounded so that the order of addition cannot change it."""
    known = values[~np.isnan(values)] if np.isnan(values.sum()) else values
    spread = float(f"{known.std():.6g}") if len(known) else 0.0
    return 1 / spread if spread else 0.0


class _Members(NamedTuple):
    """Some pools' donors: each one's place in the lineup, its pool among those, and its coordinates."""

    places: Ints
    owner: Ints
    values: list[Floats]
    extents: list[float]


class Space:
    """Donors who share a pool and all coordinates make one point.

    A tree holds a batch of pools, far apart. It fits in the processor's cache, and threads share the trees.
    """

    def __init__(self, search: Search, pools: Ints, coordinates: Coordinates, columns: Bools) -> None:
        from scipy.spatial import KDTree

        scales = coordinates.scales[columns]
        self.columns, self._pools = columns, pools
        self._own = coordinates.recipients[columns] * scales[:, None]
        self._batches = batches(search.pools.sizes[pools], BLOCK)
        known = [coordinates.donors[index] for index in np.flatnonzero(columns)]
        members = in_parallel(lambda batch: _members(search, pools[batch], known), self._batches)
        donors = sum(len(own.places) for own in members)
        extents = (own.extents[axis] * scale for own in members for axis, scale in enumerate(scales))
        self._gap = 8 * len(scales) * max(1, *extents, np.fmax.reduce(abs(self._own), None))

        def plant(number: int) -> tuple[Ints, Ints, Any]:
            places, owner, values, _ = members[number]
            order, starts = _points(owner, values, donors)
            order = order.astype(np.intp)
            first = order.take(starts[:-1])
            positions = np.empty((len(first), len(values) + 1))
            positions[:, 0] = (owner.take(first) + self._batches[number].start) * self._gap
            for axis, own in enumerate(values):
                np.multiply(own.take(first), scales[axis], out=positions[:, axis + 1])
            tree = KDTree(positions, leafsize=64, balanced_tree=False, compact_nodes=False)
            return places.take(order), np.diff(starts).astype(np.int32), tree

        places, sizes, self._trees = zip(*in_parallel(plant, range(len(members))), strict=True)
        self._firsts = offsets(np.array([len(own) for own in sizes]))
        self.size = int(self._firsts[-1])
        self.donor_list = search.donor_list.regrouped(np.concatenate(places), offsets(np.concatenate(sizes)))
        self.points = Pools.singly(self.donor_list)

    def query(self, requests: Requests, count: int) -> tuple[Floats, Ints]:
        """The nearest points of each request's own pool; infinitely far once it has no more.

        The requests must be in order of pool.
        """
        pool = np.searchsorted(self._pools, requests.pool)
        positions = np.column_stack([pool * self._gap, *self._own[:, requests.who]])
        distances, points = np.empty((len(pool), count)), np.empty((len(pool), count), np.int64)
        for batch, tree, first in zip(self._batches, self._trees, self._firsts, strict=False):
            some = slice(*np.searchsorted(pool, [batch.start, batch.stop]))
            if some.start < some.stop:
                distances[some], found = tree.query(
                    positions[some], count, distance_upper_bound=self._gap / 2
                )
                points[some] = found + first
        return distances, points


def _members(search: Search, pools: Ints, columns: list[Floats]) -> _Members:
    """Those who have every coordinate."""
    places, owner = search.pools.members(search.donor_list, pools)
    records = search.donor_list.records[places].astype(np.intp)
    values = [column.take(records) for column in columns]
    if (unknown := np.isnan(reduce(np.add, values))).any():
        places, owner, values = places[~unknown], owner[~unknown], [own[~unknown] for own in values]
    return _Members(places, owner, values, [abs(own).max(initial=0) for own in values])


def _points(owner: Ints, values: list[Floats], donors: int) -> tuple[Ints, Ints]:
    """An order that brings equal rows together, pool by pool, and where each run of them starts.

    Rows are sorted by digest. Two that share one would only split each other's runs into tied points.
    """
    digest = np.zeros(len(owner), np.uint64)
    for column in values:
        digest ^= column.view(np.uint64)
        digest = mix(digest)
    order, ties = rough_order(owner, RecordKeys(digest), whole=donors)
    starts = np.ones(len(order) + 1, np.bool_)
    starts[ties + 1] = digest[order[ties]] != digest[order[ties + 1]]
    return order, np.flatnonzero(starts)
