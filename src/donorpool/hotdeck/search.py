"""A random draw among the donors whom a screen admits: first by trial, then by testing every kind."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import (
    Floats,
    Ints,
    Keys,
    batches,
    cross_classify,
    expand_ranges,
    first_members,
    offsets,
)
from donorpool.engine.donor_filter import DonorFilter
from donorpool.errors import SettingsError, listed
from donorpool.hotdeck.donor_list import DonorList, Pools
from donorpool.hotdeck.draws import NO_DONOR, draw
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import mix, stream_of, uniform
from donorpool.sampling.ordering import rough_order

FEWEST_TRIALS, MOST_TRIALS = 8, 1024
MOST_KINDS = 8 * MOST_TRIALS  # a more varied pool is searched through only as the last resort
MOST_TESTS = 10**9
BATCH = 2**20


@dataclass(frozen=True)
class Requests:
    """Draws to make: for whom among the screen's recipients, from which pool, and by which key."""

    who: Ints
    pool: Ints
    keys: Keys

    def take(self, some: Ints) -> Requests:
        return Requests(self.who[some], self.pool[some], self.keys[some])


@dataclass(frozen=True)
class Search:
    donor_list: DonorList
    pools: Pools
    donor_filter: DonorFilter | None
    stream: int
    last_resort: bool = False

    def donors(self, requests: Requests, shares: Floats | None = None) -> Ints:
        """A donor for each request, or none. `shares` say where in its pool each tries first."""
        shares = uniform(requests.keys, self.stream) if shares is None else shares
        donors = draw(self.donor_list, self.pools, requests.pool, shares)
        if self.donor_filter is None:
            return donors
        drawn = np.flatnonzero(donors != NO_DONOR)
        failing = drawn[~self.donor_filter.admits(requests.who[drawn], donors[drawn])]
        donors[failing] = NO_DONOR
        sizes = self.pools.sizes[requests.pool]
        failing, variety = failing[sizes[failing] > 1], np.minimum(sizes, self.donor_filter.variety)
        patience, made = np.clip(variety // 8, FEWEST_TRIALS, MOST_TRIALS), 1
        while len(trying := failing[patience[failing] > made]):
            for batch in batches(np.full(len(trying), made), BATCH):
                donors[trying[batch]] = self._tried(self.donor_filter, requests.take(trying[batch]), made)
            failing, made = failing[donors[failing] == NO_DONOR], 2 * made
        failing = failing[(variety[failing] <= MOST_KINDS) | self.last_resort]
        if len(failing):
            donors[failing] = self._searched(self.donor_filter, requests.take(failing))
        return donors

    def _tried(self, donor_filter: DonorFilter, requests: Requests, made: int) -> Ints:
        """The first admitted donor in as many trials again as were `made`."""
        counters = mix(requests.keys, self.stream)[:, None] + np.arange(made, 2 * made, dtype=np.uint64)
        shares = uniform(counters.astype(np.uint64).ravel(), self.stream)
        tried = draw(self.donor_list, self.pools, np.repeat(requests.pool, made), shares)
        admitted = donor_filter.admits(np.repeat(requests.who, made), tried).reshape(-1, made)
        first = np.arange(len(admitted)) * made + admitted.argmax(axis=1)
        return np.where(admitted.any(axis=1), tried[first], NO_DONOR)

    def _searched(self, donor_filter: DonorFilter, requests: Requests) -> Ints:
        """Test each kind of recipient against each kind of donor in its pool, and draw from what passes."""
        wanted, pool = np.unique(requests.pool, return_inverse=True)
        places, owner = self.pools.members(self.donor_list, wanted)
        records = self.donor_list.records[places]
        (pool_of_kind, _), kind = cross_classify([owner, donor_filter.donor_kinds(records)], len(places))
        by_kind, _ = rough_order(kind, RecordKeys(np.zeros(len(kind), np.uint64)))
        donor_list = self.donor_list.regrouped(places[by_kind], offsets(np.bincount(kind)))
        specimens = records[by_kind[donor_list.starts[:-1]]]
        first_kind = np.searchsorted(pool_of_kind, np.arange(len(wanted) + 1))
        (pool_of_case, _), case = cross_classify(
            [pool, donor_filter.recipient_kinds(requests.who)], len(pool)
        )
        askers, tests = requests.who[first_members(case)], np.diff(first_kind)[pool_of_case]
        _check_effort(int(tests.sum()), donor_filter)
        donors, shares = np.empty(len(case), np.int64), uniform(requests.keys, stream_of(self.stream, "all"))
        for batch in batches(tests, BATCH):
            kinds, local = expand_ranges(first_kind[pool_of_case[batch]], tests[batch])
            passed = donor_filter.admits(askers[batch][local], specimens[kinds])
            pools = Pools.of(
                donor_list.starts, local[passed], kinds[passed], kinds[passed] + 1, batch.stop - batch.start
            )
            served = np.flatnonzero((case >= batch.start) & (case < batch.stop))
            donors[served] = draw(donor_list, pools, case[served] - np.int64(batch.start), shares[served])
        return donors


def _check_effort(tests: int, donor_filter: DonorFilter) -> None:
    if tests > MOST_TESTS:
        rules = listed(check.rule.text for check in donor_filter.checks)
        raise SettingsError(
            f"So few donors suit{f' under {rules}' if rules else ''} that over {MOST_TESTS:,} pairs of "
            "records would have to be tested. Loosen the rules or the cap. If a rule fixes a value, derive "
            "it with --derive, or fill its columns together with --block."
        )
