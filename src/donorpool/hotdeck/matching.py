"""Finding each recipient a donor: in its own donor pool if one there is eligible, else in wider pools."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, Keys, gather
from donorpool.hotdeck.cell_order import CellOrder, Recipients
from donorpool.hotdeck.donor_index import Coordinates
from donorpool.hotdeck.donor_list import DonorList
from donorpool.hotdeck.draws import NO_DONOR
from donorpool.hotdeck.eligibility import Eligibility
from donorpool.hotdeck.pools import NO_POOL, CellPools, DonorSource, Widener, widening_minimums
from donorpool.hotdeck.search import DonorSearch, Requests
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import mix, stream_of
from donorpool.sampling.ordering import order_by_key
from donorpool.spec.draw import Draw
lazy from donorpool.hotdeck.nearest import NearestDonors
lazy from donorpool.hotdeck.sequential import zone_fractions


@dataclass(frozen=True)
class DonorMap:
    """The donor that each recipient was given, and the donor pool that it came from.

    Attributes:
        donors: The donor's record number, or `NO_DONOR`.
        pool: The pool's number, or `NO_POOL`.
        pool_size: The number of donors in the pool.
        source: How the pool was formed, or why there is no donor, as a `DonorSource`.
    """

    donors: Ints
    pool: Ints
    pool_size: Ints
    source: Ints

    @classmethod
    def none(cls, size: int) -> DonorMap:
        """Return a donor map for `size` recipients, none of whom has a donor yet."""
        source = np.full(size, DonorSource.NO_DONOR, np.uint8)
        return cls(np.full(size, NO_DONOR), np.full(size, NO_POOL), np.zeros(size, np.int64), source)

    def take(self, subset: Ints | Bools) -> DonorMap:
        return DonorMap(self.donors[subset], self.pool[subset], self.pool_size[subset], self.source[subset])


@dataclass(frozen=True)
class Matcher:
    """Matches recipients to donors, in the way that the user's `Draw` asks for.

    Attributes:
        cell_order: The order of the cells in the donor list.
        donor_list: The donors and their weights.
        recipients: The records that need a donor.
        draw: The user's choice of a way to draw.
        stream: The random stream for the draws.
        has_priority: The recipients who go first when a capped donor cannot serve all who drew it.
        donor_filter: Which donors each recipient may take, or None if it may take any.
        coordinates: The values on which distance is measured, or None unless the nearest donor is wanted.
        uses_left: How many more recipients each record may serve, or None if there is no cap. `match` lowers
            it in place, so that the matchers for one block of columns can share a cap.
        bootstrap_counts: How often each record appears in a bootstrap sample of the donors, if one is used.
    """

    cell_order: CellOrder
    donor_list: DonorList
    recipients: Recipients
    draw: Draw
    stream: int
    has_priority: Bools
    donor_filter: Eligibility | None = None
    coordinates: Coordinates | None = None
    uses_left: Ints | None = None
    bootstrap_counts: Floats | None = None

    def match(self, initial: CellPools, widen: Widener, min_donors: int) -> DonorMap:
        """Draw from the `initial` pools, and then from ever wider ones for recipients who still lack a donor.

        A recipient for whom no donor in the whole `within` group will do is marked `RULED_OUT`.
        """
        cells = self.recipients.cells
        donor_list = self.donor_list
        if self.bootstrap_counts is not None:
            donor_list = donor_list.resampled(self.bootstrap_counts)
        donor_map = DonorMap.none(len(cells))
        donor_map.source[:] = gather(initial.source, cells)
        waiting = np.flatnonzero(gather(initial.of_cell != NO_POOL, cells))
        cell_pools = initial
        earlier_pools = 0
        for level, minimum in enumerate([0, *widening_minimums(min_donors, len(donor_list.records))]):
            if level > 0:
                # The first widening applies to pools of any size, so that a large cell moves on to its class.
                too_small = waiting if level == 1 else waiting[donor_map.pool_size[waiting] < minimum]
                if not len(too_small):
                    continue
                cell_pools = widen(np.bincount(cells[too_small], minlength=len(initial.of_cell)) > 0, minimum)
            pool = gather(cell_pools.of_cell, cells[waiting])
            size = cell_pools.sizes_of(pool)
            grown = size > donor_map.pool_size[waiting]
            if level > 0:
                relabelled = grown & (donor_map.source[waiting] != DonorSource.ANY_GROUP)
                donor_map.source[waiting[relabelled]] = DonorSource.WIDENED
            # A pool that did not grow is tried again only at the last level, where the search is exhaustive.
            exhaustive = minimum == np.inf and self.donor_filter is not None
            selected = slice(None) if exhaustive or grown.all() else grown
            who = waiting[selected]
            donor_map.pool[who] = pool[selected] + earlier_pools
            donor_map.pool_size[who] = size[selected]
            stream = stream_of(self.stream, "widened", level) if level > 0 else self.stream
            search = DonorSearch(donor_list, cell_pools.pools, self.donor_filter, stream, exhaustive)
            requests = Requests(who, pool[selected], self.recipients.keys.values[who])
            self._assign(search, requests, donor_map.donors, level)
            waiting = waiting[donor_map.donors[waiting] == NO_DONOR]
            earlier_pools += len(cell_pools.pools.sizes)
            if not len(waiting):
                break
        donor_map.source[waiting] = DonorSource.RULED_OUT
        return donor_map

    def _assign(self, unrestricted: DonorSearch, requests: Requests, donors: Ints, level: int) -> None:
        """Write into `donors` a donor for each request whose pool has one to give.

        Without a cap on a donor's uses, this takes one round. Under a cap, the recipients whom their donor
        cannot serve draw again in another round, among the donors that have uses left.
        """
        search = unrestricted
        nearest = (
            None if self.coordinates is None else NearestDonors(search, self.coordinates, self.uses_left)
        )
        for round_number in count():
            if not len(requests.who):
                return
            if self.uses_left is not None and not (available := self.uses_left > 0).all():
                search = replace(search, donor_list=unrestricted.donor_list.restricted_to(available))
            proposed, distances = self._propose(search, requests, nearest, level, round_number)
            if self.uses_left is None:
                donors[requests.who] = proposed
                return
            has_donor = np.flatnonzero(proposed != NO_DONOR)
            requests = requests.take(has_donor)
            proposed = proposed[has_donor]
            # The tiny addition puts a recipient with priority ahead of one at a distance of zero.
            distances = np.where(self.has_priority[requests.who], 0, distances[has_donor] + 1e-30)
            tie_breakers = mix(requests.keys, stream_of(search.stream, "turn"))
            granted = _within_cap(proposed, distances, tie_breakers, self.uses_left)
            donors[requests.who[granted]] = proposed[granted]
            np.subtract.at(self.uses_left, proposed[granted], 1)
            requests = requests.take(np.flatnonzero(~granted))
            search = replace(search, stream=stream_of(unrestricted.stream, "round", round_number))

    def _propose(
        self, search: DonorSearch, requests: Requests, nearest: NearestDonors | None, level: int, round_: int
    ) -> tuple[Ints, Floats]:
        """Return an eligible donor, or `NO_DONOR`, for each request, and its distance from the recipient.

        The ways to draw differ only here, so add a new one as another branch. A branch that draws through
        `search` obeys the weights and the edit rules, and the callers apply the cap and widen the pools.
        Distances only decide who keeps a donor that is in too much demand, and may all be zero.

        `level` counts the widenings so far, and `round_` the rounds that a cap has forced at this level.
        """
        if nearest is not None:
            return nearest.donors(search, requests, round_)
        fractions = None
        # Zones apply to a recipient's first draw alone. Any later draw is at random.
        if self.draw.sequential and level == 0 and round_ == 0:
            recipients = self.recipients.take(requests.who)
            cell_ranks = self.cell_order.rank[recipients.cells]
            fractions = zone_fractions(recipients, requests.pool, cell_ranks, self.stream)
        return search.donors(requests, fractions), np.zeros(len(requests.who))


def _within_cap(donors: Ints, distances: Floats, tie_breakers: Keys, uses_left: Ints) -> Bools:
    """Return which requests their donors can serve, each donor taking its nearest recipients first."""
    # Non-negative floats sort as their bits do, so one 64-bit key orders by distance and then at random.
    distance_bits = distances.astype(np.float32).view(np.uint32).astype(np.uint64)
    order = order_by_key(donors, RecordKeys(distance_bits << np.uint64(32) | tie_breakers >> np.uint64(32)))
    starts = np.flatnonzero(np.diff(donors[order], prepend=NO_DONOR))
    place_in_queue = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
    granted = np.empty(len(order), np.bool_)
    granted[order] = place_in_queue < uses_left[donors[order]]
    return granted
