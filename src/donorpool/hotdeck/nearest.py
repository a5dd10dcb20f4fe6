"""The nearest donor in a pool, on columns scaled by their spread."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from donorpool.arrays import Bools, Floats, Ints, batches, counts_of, cross, index_type, looked_up, offsets
from donorpool.hotdeck.draws import NO_DONOR
from donorpool.hotdeck.lineup import Pools
from donorpool.hotdeck.search import BATCH, Requests, Search
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import mix, stream_of, uniform
from donorpool.sampling.ordering import rough_order
from donorpool.threads import BLOCK, in_parallel, meanwhile

EFFORT = 8  # neighbours tested at once, for each recipient, before those left settle for a near donor
SAMPLE = 16
TREES = 8  # so that threads can share the building
TIE = 1e-9  # so that 0.1 and 0.3 are equally far from 0.2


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


class Neighbours:
    """Some requests' pools as points in space. A request is measured on the columns that it knows."""

    def __init__(self, search: Search, requests: Requests, coordinates: Coordinates) -> None:
        self._coordinates, self._own = coordinates, coordinates.recipients
        known = ~np.isnan(self._own[:, requests.who])
        patterns, pattern = cross(list(known.astype(np.int8)), len(requests.who))
        self._spaces = [
            _Space(search, np.unique(requests.pool[pattern == number]), coordinates, columns > 0)
            for number, columns in enumerate(patterns.T)
            if columns.any()
        ]

    def donors(
        self, search: Search, requests: Requests, able: Bools | None, spread: int
    ) -> tuple[Ints, Floats]:
        """Each request's donor and its distance, among the records still `able` to give.

        With a `spread` above 1, the donor is any of those at so many nearest points.
        """
        donors, distances = np.full(len(requests.who), NO_DONOR), np.full(len(requests.who), np.inf)
        known = ~np.isnan(self._own[:, requests.who])
        for space in (space for space in self._spaces if space.size):
            lineup = space.lineup if able is None else space.lineup.limited(able)
            at_points = replace(search, lineup=lineup, pools=space.points, last_resort=True)
            waiting, count = np.flatnonzero((known == space.columns[:, None]).all(axis=0)), 2 * spread
            while len(waiting):
                if count > 8 * spread and len(waiting) * count > max(EFFORT * len(donors), BATCH):
                    donors[waiting], distances[waiting] = self._sampled(
                        search, requests.take(waiting), space.columns
                    )
                    break
                settled = np.zeros(len(waiting), np.bool_)
                for batch in batches(np.full(len(waiting), count), BATCH):
                    some = waiting[batch]
                    asking = requests.take(some)
                    found = _best(at_points, asking, *space.query(asking, count), spread)
                    donors[some], distances[some], settled[batch] = found
                waiting, count = waiting[~settled], 4 * count
        return donors, distances

    def _sampled(self, search: Search, requests: Requests, columns: Bools) -> tuple[Ints, Floats]:
        """The nearest of a few admitted donors, for those whose whole neighbourhood is ruled out."""
        donors, distances = np.full(len(requests.who), NO_DONOR), np.full(len(requests.who), np.inf)
        for turn in range(SAMPLE):
            drawn = replace(search, stream=stream_of(search.stream, "sample", turn)).donors(requests)
            squares = np.where(drawn == NO_DONOR, np.inf, 0)
            for index in np.flatnonzero(columns):
                apart = self._coordinates.donors[index][drawn] - self._own[index, requests.who]
                squares += (apart * self._coordinates.scales[index]) ** 2
            nearer = np.sqrt(squares) < distances
            donors[nearer], distances[nearer] = drawn[nearer], np.sqrt(squares[nearer])
        return donors, distances


class _Space:
    """Donors who share a pool and all coordinates make one point. A tree holds many pools, far apart."""

    def __init__(self, search: Search, pools: Ints, coordinates: Coordinates, columns: Bools) -> None:
        from scipy.spatial import KDTree

        scales = coordinates.scales[columns, None]
        self.columns, self._pools, self._own = columns, pools, coordinates.recipients[columns] * scales
        places, owner = search.pools.members(search.lineup, pools)
        records = search.lineup.records[places]
        values = [looked_up(coordinates.donors[index], records) for index in np.flatnonzero(columns)]
        if (unknown := np.isnan(reduce(np.add, values))).any():
            places, owner, values = places[~unknown], owner[~unknown], [own[~unknown] for own in values]
        order, starts = _points(owner, values)
        first, sizes = order[starts[:-1]], counts_of(owner[starts[:-1]], len(pools))
        reach = (
            max(own.max(initial=0), -own.min(initial=0)) * scale
            for own, scale in zip(values, scales[:, 0], strict=True)
        )
        self._gap = 8 * len(values) * max(1, *reach, np.fmax.reduce(abs(self._own), None))
        self._firsts, self._parts = offsets(sizes), batches(sizes, max(len(first) // TREES, BLOCK))

        def tree(part: slice) -> Any:
            some = first[self._firsts[part.start] : self._firsts[part.stop]]
            positions = np.empty((len(some), len(values) + 1))
            positions[:, 0] = np.repeat(np.arange(part.start, part.stop) * self._gap, sizes[part])
            for axis, own in enumerate(values):
                positions[:, axis + 1] = own.take(some) * scales[axis]
            return KDTree(positions, leafsize=64, balanced_tree=False, compact_nodes=False)

        self._trees = meanwhile(partial(in_parallel, tree, self._parts), len(first) > BLOCK)
        self.size, self.lineup = len(first), search.lineup.regrouped(places[order], starts)
        self.points = Pools.singly(self.lineup)

    def query(self, requests: Requests, count: int) -> tuple[Floats, Ints]:
        """The nearest points of each request's own pool; infinitely far once it has no more."""
        pool, trees = np.searchsorted(self._pools, requests.pool), self._trees()
        positions = np.column_stack([pool * self._gap, *self._own[:, requests.who]])
        order = np.argsort(pool.astype(index_type(len(self._pools))), kind="stable")
        ends = offsets(counts_of(pool, len(self._pools)))
        distances, points = np.empty((len(order), count)), np.empty((len(order), count), np.int64)

        def ask(number: int) -> None:
            part, workers = self._parts[number], 1 if trees[1:] else -1
            some = order[ends[part.start] : ends[part.stop]]  # one pool's points fit in the processor's cache
            distances[some], found = trees[number].query(
                positions[some], count, distance_upper_bound=self._gap / 2, workers=workers
            )
            points[some] = found + self._firsts[part.start]

        in_parallel(ask, range(len(trees)))
        return distances, points


def _points(owner: Ints, values: list[Floats]) -> tuple[Ints, Ints]:
    """An order that brings equal rows together, pool by pool, and where each run of them starts.

    Rows are sorted by digest. Two that share one would only split each other's runs into tied points.
    """
    digest = np.zeros(len(owner), np.uint64)
    for column in values:
        digest ^= column.view(np.uint64)
        digest = mix(digest)
    order, ties = rough_order(owner, RecordKeys(digest))
    starts = np.ones(len(order) + 1, np.bool_)
    starts[ties + 1] = digest[order[ties]] != digest[order[ties + 1]]
    return order, np.flatnonzero(starts)


def _best(
    search: Search, requests: Requests, distances: Floats, points: Ints, spread: int
) -> tuple[Ints, Floats, Bools]:
    """A donor from the nearest points that have one, and whether no farther point could change that."""
    request, slot = np.nonzero(np.isfinite(distances))
    donors = np.full(points.shape, NO_DONOR)
    donors[request, slot] = search.donors(replace(requests.take(request), pool=points[request, slot]))
    found = np.cumsum(donors != NO_DONOR, axis=1)
    rows, edge = np.arange(len(points)), distances[:, -1]
    radius = distances[rows, (found >= np.minimum(found[:, -1:], spread)).argmax(axis=1)] * (1 + TIE) + TIE
    settled = np.isinf(edge) | ((found[:, -1] >= spread) & (edge > radius))
    points = np.where((donors != NO_DONOR) & (distances <= radius[:, None]), points, -1)
    weights = (search.lineup.weight_before(points + 1) - search.lineup.weight_before(points)) * (points >= 0)
    # A race among tied points, by their weights, does not depend on the order in which the tree lists them.
    counters = mix(requests.keys, stream_of(search.stream, "ties"))[:, None] + points.astype(np.uint64)
    waits = 1e-300 - np.log1p(-uniform(counters.ravel(), search.stream)).reshape(points.shape)
    winner = (np.log(waits) - np.log(np.maximum(weights, 1)) + np.where(weights > 0, 0, np.inf)).argmin(
        axis=1
    )
    return donors[rows, winner], distances[rows, winner], settled
