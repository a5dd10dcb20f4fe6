"""A donor for each recipient: from its own pool if one there will do, else from ever wider ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, Keys, gather
from donorpool.engine.donor_filter import DonorFilter
from donorpool.hotdeck.cell_order import CellOrder, Recipients
from donorpool.hotdeck.donor_list import DonorList
from donorpool.hotdeck.draws import NO_DONOR
from donorpool.hotdeck.nearest import Neighbours
from donorpool.hotdeck.pools import NO_POOL, CellPools, DonorSource
from donorpool.hotdeck.search import Requests, Search
from donorpool.hotdeck.sequential import zone_shares
from donorpool.hotdeck.space import Coordinates
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import mix, stream_of
from donorpool.sampling.ordering import order_by_key
from donorpool.spec.draw import Draw

GROWTH = 4
EXACT_ROUNDS, WIDEST_SPREAD = 8, 256  # after so many rounds, rivals for the nearest donors spread out


@dataclass(frozen=True)
class DonorMap:
    """By recipient: its donor, and the number, size and source of the pool that gave it."""

    donors: Ints
    pool: Ints
    pool_size: Ints
    source: Ints

    @classmethod
    def none(cls, size: int) -> DonorMap:
        empty = (np.full(size, NO_DONOR), np.full(size, NO_POOL), np.zeros(size, np.int64))
        return cls(*empty, np.full(size, DonorSource.NO_DONOR, np.uint8))

    def take(self, some: Ints | Bools) -> DonorMap:
        return DonorMap(self.donors[some], self.pool[some], self.pool_size[some], self.source[some])


@dataclass(frozen=True)
class Matcher:
    """`room` is the uses that each record has left under a cap. It is shared by a block's matchers."""

    cell_order: CellOrder
    donor_list: DonorList
    recipients: Recipients
    how: Draw
    stream: int
    favoured: Bools
    """The recipients who win any lot for a donor's last use."""
    donor_filter: DonorFilter | None = None
    coordinates: Coordinates | None = None
    room: Ints | None = None
    times: Floats | None = None
    """How often each record is in a resample of the donors."""

    def match(self, first: CellPools, widen: Callable[[Bools, float], CellPools], least: int) -> DonorMap:
        """`widen` gives some cells pools of at least so many donors."""
        cells, found = self.recipients.cells, DonorMap.none(len(self.recipients.cells))
        donor_list = self.donor_list if self.times is None else self.donor_list.resampled(self.times)
        found.source[:] = gather(first.source, cells)
        waiting = np.flatnonzero(gather(first.of_cell != NO_POOL, cells))
        cell_pools, earlier_pools = first, 0
        for level, floor in enumerate(floors(least, len(donor_list.records))):
            last = floor == np.inf
            if level:
                # A cell's own pool gives way to its class, whatever their sizes.
                short = waiting[(found.pool_size[waiting] < floor) | (level == 1)]
                if not len(short):
                    continue
                cell_pools = widen(np.bincount(cells[short], minlength=len(first.of_cell)) > 0, floor)
            pool = gather(cell_pools.of_cell, cells[waiting])
            size = gather(np.append(cell_pools.pools.sizes, 0), pool)
            grown = size > found.pool_size[waiting]
            if level:
                widened = waiting[grown]
                found.source[widened[found.source[widened] != DonorSource.ANY_GROUP]] = DonorSource.WIDENED
            again = slice(None) if grown.all() or (last and self.donor_filter is not None) else grown
            trying = waiting[again]
            found.pool[trying], found.pool_size[trying] = pool[again] + earlier_pools, size[again]
            stream = stream_of(self.stream, "widened", level) if level else self.stream
            search = Search(donor_list, cell_pools.pools, self.donor_filter, stream, last)
            requests = Requests(trying, pool[again], self.recipients.keys.values[trying])
            self._serve(search, requests, found.donors, zoned=self.how.sequential and not level)
            waiting = waiting[found.donors[waiting] == NO_DONOR]
            earlier_pools += len(cell_pools.pools.sizes)
            if not len(waiting):
                break
        found.source[waiting] = DonorSource.RULED_OUT
        return found

    def _serve(self, search: Search, requests: Requests, donors: Ints, zoned: bool) -> None:
        """Under a cap, those who asked a donor beyond its room ask again, among the donors that are left."""
        whole, neighbours = search, None
        for round_ in count():
            if not len(requests.who):
                return
            able = None if self.room is None else self.room > 0
            if able is not None and not able.all():
                search = replace(search, donor_list=whole.donor_list.limited(able))
            asked = search.donors(requests, self._zones(requests) if zoned and not round_ else None)
            if self.room is None and self.coordinates is None:
                donors[requests.who] = asked
                return
            hopeful = np.flatnonzero(asked != NO_DONOR)
            requests, asked, distances = requests.take(hopeful), asked[hopeful], np.zeros(len(hopeful))
            if self.coordinates is not None and len(hopeful):
                # The random donor stays only if none can be measured against the recipient.
                neighbours = neighbours or Neighbours(whole, requests, self.coordinates)
                spread = min(2 ** max(round_ - EXACT_ROUNDS, 0), WIDEST_SPREAD)
                nearest, distances = neighbours.donors(search, requests, able, spread)
                asked = np.where(nearest == NO_DONOR, asked, nearest)
            if self.room is None:
                donors[requests.who] = asked
                return
            lots = mix(requests.keys, stream_of(search.stream, "turn"))
            distances = np.where(self.favoured[requests.who], 0, distances + 1e-30)
            granted = _granted(asked, distances, lots, self.room)
            donors[requests.who[granted]] = asked[granted]
            np.subtract.at(self.room, asked[granted], 1)
            requests = requests.take(np.flatnonzero(~granted))
            search = replace(search, stream=stream_of(whole.stream, "round", round_))

    def _zones(self, requests: Requests) -> Floats:
        some = self.recipients.take(requests.who)
        return zone_shares(some, requests.pool, self.cell_order.rank[some.cells], self.stream)


def floors(least: int, donors: int) -> Iterator[float]:
    """The fewest donors in a pool at each level: the first pools, the classes, and so on to whole groups."""
    yield 0
    while least < donors:
        yield least
        least *= GROWTH
    yield np.inf


def _granted(donors: Ints, distances: Floats, lots: Keys, room: Ints) -> Bools:
    """The requests that each donor has room for: the nearest first, and otherwise by lot."""
    nearness = distances.astype(np.float32).view(np.uint32).astype(np.uint64)
    order = order_by_key(donors, RecordKeys(nearness << np.uint64(32) | lots >> np.uint64(32)))
    starts = np.flatnonzero(np.diff(donors[order], prepend=NO_DONOR))
    turn = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
    granted = np.empty(len(order), np.bool_)
    granted[order] = turn < room[donors[order]]
    return granted
