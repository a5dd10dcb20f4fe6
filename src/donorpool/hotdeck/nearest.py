"""The nearest donor in a pool that a recipient may take."""

from dataclasses import replace
from functools import partial

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, batches, cross_classify
from donorpool._util.threads import BLOCK, in_parallel
from donorpool.hotdeck.draws import NO_DONOR
from donorpool.hotdeck.search import BATCH, Requests, Search
from donorpool.hotdeck.space import Coordinates, Space
from donorpool.sampling.mixer import mix, stream_of, uniform

EFFORT = 8  # neighbours tested at once, for each recipient, before those left settle for a near donor
SAMPLE = 16
TIE = 1e-9  # so that 0.1 and 0.3 are equally far from 0.2


class Neighbours:
    """Some requests' pools as points in space. A request is measured on the columns that it knows."""

    def __init__(self, search: Search, requests: Requests, coordinates: Coordinates) -> None:
        self._coordinates, self._own = coordinates, coordinates.recipients
        known = ~np.isnan(self._own[:, requests.who])
        patterns, pattern = cross_classify(list(known.astype(np.int8)), len(requests.who))
        self._spaces = [
            Space(search, np.unique(requests.pool[pattern == number]), coordinates, columns > 0)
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
            donor_list = space.donor_list if able is None else space.donor_list.limited(able)
            at_points = replace(search, donor_list=donor_list, pools=space.points, last_resort=True)
            waiting, count = np.flatnonzero((known == space.columns[:, None]).all(axis=0)), 2 * spread
            waiting = waiting[np.argsort(requests.pool[waiting])]  # as a query needs them
            while len(waiting):
                if count > 8 * spread and len(waiting) * count > max(EFFORT * len(donors), BATCH):
                    donors[waiting], distances[waiting] = self._sampled(
                        search, requests.take(waiting), space.columns
                    )
                    break
                parts = [waiting[batch] for batch in batches(np.full(len(waiting), count), BLOCK // 2)]
                found = in_parallel(
                    partial(_best, space, at_points, count, spread), [requests.take(some) for some in parts]
                )
                donors[waiting], distances[waiting], settled = map(np.concatenate, zip(*found, strict=True))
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


def _best(
    space: Space, search: Search, count: int, spread: int, requests: Requests
) -> tuple[Ints, Floats, Bools]:
    """A donor from the nearest points that have one, and whether no farther point could change that."""
    distances, points = space.query(requests, count)
    request, slot = np.nonzero(np.isfinite(distances))
    donors = np.full(points.shape, NO_DONOR)
    donors[request, slot] = search.donors(replace(requests.take(request), pool=points[request, slot]))
    found = np.cumsum(donors != NO_DONOR, axis=1)
    rows, edge = np.arange(len(points)), distances[:, -1]
    radius = distances[rows, (found >= np.minimum(found[:, -1:], spread)).argmax(axis=1)] * (1 + TIE) + TIE
    settled = np.isinf(edge) | ((found[:, -1] >= spread) & (edge > radius))
    points = np.where((donors != NO_DONOR) & (distances <= radius[:, None]), points, -1)
    weights = (search.donor_list.weight_before(points + 1) - search.donor_list.weight_before(points)) * (
        points >= 0
    )
    # A race among tied points, by their weights, does not depend on the order in which the tree lists them.
    counters = mix(requests.keys, stream_of(search.stream, "ties"))[:, None] + points.astype(np.uint64)
    waits = 1e-300 - np.log1p(-uniform(counters.ravel(), search.stream)).reshape(points.shape)
    winner = (np.log(waits) - np.log(np.maximum(weights, 1)) + np.where(weights > 0, 0, np.inf)).argmin(
        axis=1
    )
    return donors[rows, winner], distances[rows, winner], settled
