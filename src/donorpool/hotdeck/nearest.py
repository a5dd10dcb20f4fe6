"""The nearest neighbour hot deck: each recipient takes the nearest eligible donor in its donor pool."""

from dataclasses import replace
from functools import partial

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, batches, cross_classify
from donorpool._util.threads import BLOCK, in_parallel
from donorpool.hotdeck.donor_index import Coordinates, DonorIndex
from donorpool.hotdeck.draws import NO_DONOR
from donorpool.hotdeck.search import PAIRS_PER_BATCH, DonorSearch, Requests
from donorpool.sampling.mixer import mix, stream_of, uniform

# The exact search gives up once a pass would test more neighbours than this, on average, for each recipient.
MOST_NEIGHBOURS = 8
# A recipient for whom the exact search gave up takes the nearest of this many randomly drawn donors.
SAMPLED_DONORS = 16
# Distances this close count as tied, so that 0.1 and 0.3 are equally far from 0.2 despite rounding.
TIE_TOLERANCE = 1e-9
# Under a cap, recipients compete for their very nearest donors for this many rounds. They then draw among
# twice as many near points in each round, up to the limit below, so that the competition ends quickly.
EXACT_ROUNDS = 8
MOST_CHOICES = 256


class NearestDonors:
    """A search for nearest donors, in which distance is measured on the columns that each recipient has."""

    def __init__(self, search: DonorSearch, coordinates: Coordinates, uses_left: Ints | None) -> None:
        self._unrestricted = search
        self._coordinates = coordinates
        self._uses_left = uses_left
        self._indexes: list[DonorIndex] = []

    def donors(self, search: DonorSearch, requests: Requests, round_number: int) -> tuple[Ints, Floats]:
        """Return each request's nearest eligible donor that has uses left, and the distance to it.

        A recipient that has no column in common with such a donor gets a random one. Later rounds must pass
        a subset of the first round's requests, because the k-d trees are built once, for those.
        """
        donors = search.donors(requests)
        distances = np.zeros(len(donors))
        has_donor = np.flatnonzero(donors != NO_DONOR)
        if len(has_donor):
            choices = min(2 ** max(round_number - EXACT_ROUNDS, 0), MOST_CHOICES)
            nearest, distances[has_donor] = self._query(search, requests.take(has_donor), choices)
            donors[has_donor] = np.where(nearest == NO_DONOR, donors[has_donor], nearest)
        return donors, distances

    def _build_indexes(self, requests: Requests, known: Bools) -> list[DonorIndex]:
        """Index the donors once for each pattern of known columns among the recipients."""
        patterns, pattern = cross_classify(list(known.astype(np.int8)), len(requests.who))
        return [
            DonorIndex(
                self._unrestricted, np.unique(requests.pool[pattern == number]), self._coordinates, flags > 0
            )
            for number, flags in enumerate(patterns.T)
            if flags.any()
        ]

    def _query(self, search: DonorSearch, requests: Requests, choices: int) -> tuple[Ints, Floats]:
        """Draw among each request's `choices` nearest points, looking farther out until enough are found."""
        donors = np.full(len(requests.who), NO_DONOR)
        distances = np.full(len(requests.who), np.inf)
        known = ~np.isnan(self._coordinates.recipients[:, requests.who])
        self._indexes = self._indexes or self._build_indexes(requests, known)
        most_tests = max(MOST_NEIGHBOURS * len(donors), PAIRS_PER_BATCH)
        for index in self._indexes:
            if not index.size:
                continue
            donor_list = index.donor_list
            if self._uses_left is not None:
                donor_list = donor_list.restricted_to(self._uses_left > 0)
            at_points = replace(search, donor_list=donor_list, pools=index.points, exhaustive=True)
            waiting = np.flatnonzero((known == index.columns[:, None]).all(axis=0))
            waiting = waiting[np.argsort(requests.pool[waiting])]  # DonorIndex.query needs this order.
            count = 2 * choices
            while len(waiting):
                if count > 8 * choices and len(waiting) * count > most_tests:
                    donors[waiting], distances[waiting] = self._sample(
                        search, requests.take(waiting), index.columns
                    )
                    break
                costs = np.full(len(waiting), count)
                parts = [requests.take(waiting[part]) for part in batches(costs, BLOCK // 2)]
                results = in_parallel(partial(_draw_near, index, at_points, count, choices), parts)
                donors[waiting], distances[waiting], is_final = map(
                    np.concatenate, zip(*results, strict=True)
                )
                waiting = waiting[~is_final]
                count *= 4
        return donors, distances

    def _sample(self, search: DonorSearch, requests: Requests, columns: Bools) -> tuple[Ints, Floats]:
        """Return the nearest of a few random eligible donors, when the closest donors are all ineligible."""
        coordinates = self._coordinates
        donors = np.full(len(requests.who), NO_DONOR)
        distances = np.full(len(requests.who), np.inf)
        for trial in range(SAMPLED_DONORS):
            drawn = replace(search, stream=stream_of(search.stream, "sample", trial)).donors(requests)
            squares = np.where(drawn == NO_DONOR, np.inf, 0)
            for axis in np.flatnonzero(columns):
                difference = coordinates.donors[axis][drawn] - coordinates.recipients[axis, requests.who]
                squares += (difference * coordinates.scales[axis]) ** 2
            nearer = np.sqrt(squares) < distances
            donors[nearer] = drawn[nearer]
            distances[nearer] = np.sqrt(squares[nearer])
        return donors, distances


def _draw_near(
    index: DonorIndex, search: DonorSearch, count: int, choices: int, requests: Requests
) -> tuple[Ints, Floats, Bools]:
    """Look at each request's `count` nearest points, and draw among the first `choices` that have a donor.

    `search` has one pool for each point. Returns the donors, their distances, and whether each draw is final,
    which it is if no point beyond the `count` nearest could have taken part.
    """
    distances, points = index.query(requests, count)
    row, rank = np.nonzero(np.isfinite(distances))
    donors = np.full(points.shape, NO_DONOR)
    donors[row, rank] = search.donors(replace(requests.take(row), pool=points[row, rank]))
    usable_so_far = np.cumsum(donors != NO_DONOR, axis=1)
    last_choice = (usable_so_far >= np.minimum(usable_so_far[:, -1:], choices)).argmax(axis=1)
    rows = np.arange(len(points))
    radius = distances[rows, last_choice] * (1 + TIE_TOLERANCE) + TIE_TOLERANCE
    is_final = np.isinf(distances[:, -1]) | ((usable_so_far[:, -1] >= choices) & (distances[:, -1] > radius))
    points = np.where((donors != NO_DONOR) & (distances <= radius[:, None]), points, -1)
    weights = search.donor_list.weight_before(points + 1) - search.donor_list.weight_before(points)
    # Each point draws an exponential variate, and the smallest ratio of variate to weight wins. That picks a
    # point in proportion to its weight, whatever the order in which the k-d tree lists tied points.
    counters = mix(requests.keys, stream_of(search.stream, "ties"))[:, None] + points.astype(np.uint64)
    variates = 1e-300 - np.log1p(-uniform(counters.ravel(), search.stream)).reshape(points.shape)
    log_ratios = np.log(variates) - np.log(np.maximum(weights, 1))
    winner = np.where((points >= 0) & (weights > 0), log_ratios, np.inf).argmin(axis=1)
    return donors[rows, winner], distances[rows, winner], is_final
