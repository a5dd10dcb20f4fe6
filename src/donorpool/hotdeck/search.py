"""Drawing at random among the eligible donors in a pool: by rejection sampling, then by exhaustive search."""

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
from donorpool.errors import SettingsError, listed
from donorpool.hotdeck.donor_list import DonorList, Pools
from donorpool.hotdeck.draws import NO_DONOR, draw_donors
from donorpool.hotdeck.eligibility import Eligibility
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import mix, stream_of, uniform
from donorpool.sampling.ordering import rough_order

# Rejection sampling gives a recipient one trial for every eight kinds of donor, within these two limits.
FEWEST_TRIALS = 8
MOST_TRIALS = 1024
# A pool with more kinds of donor than this is widened rather than searched, for as long as it can be.
MOST_KINDS = 8 * MOST_TRIALS
# An exhaustive search that would test more donor and recipient pairs than this is refused as too slow.
MOST_TESTS = 10**9
# The number of donor and recipient pairs that are tested at once, which bounds the memory used.
PAIRS_PER_BATCH = 2**20


@dataclass(frozen=True)
class Requests:
    """Recipients waiting for a draw: each one's index among all recipients, donor pool and record key."""

    who: Ints
    pool: Ints
    keys: Keys

    def take(self, subset: Ints) -> Requests:
        return Requests(self.who[subset], self.pool[subset], self.keys[subset])


@dataclass(frozen=True)
class DonorSearch:
    """A weighted random draw from donor pools, which returns only eligible donors.

    Attributes:
        donor_list: The donors and their weights.
        pools: The donor pools, as ranges of the donor list.
        eligibility: Which donors each recipient may take, or None if it may take any.
        stream: The random stream for the draws.
        exhaustive: Whether to search through even a pool of over `MOST_KINDS` kinds of donor.
    """

    donor_list: DonorList
    pools: Pools
    eligibility: Eligibility | None
    stream: int
    exhaustive: bool = False

    def donors(self, requests: Requests, fractions: Floats | None = None) -> Ints:
        """Return an eligible donor's record number for each request, or `NO_DONOR` if none was found.

        `fractions` say how far through its pool's weight each request draws first. By default that is random.
        """
        fractions = uniform(requests.keys, self.stream) if fractions is None else fractions
        donors = draw_donors(self.donor_list, self.pools, requests.pool, fractions)
        if self.eligibility is None:
            return donors
        drawn = np.flatnonzero(donors != NO_DONOR)
        rejected = drawn[~self.eligibility.admits(requests.who[drawn], donors[drawn])]
        donors[rejected] = NO_DONOR
        sizes = self.pools.sizes[requests.pool]
        rejected = rejected[sizes[rejected] > 1]
        kind_counts = np.minimum(sizes, self.eligibility.variety)
        allowed_trials = np.clip(kind_counts // 8, FEWEST_TRIALS, MOST_TRIALS)
        trials = 1
        while len(retrying := rejected[allowed_trials[rejected] > trials]):
            for batch in batches(np.full(len(retrying), trials), PAIRS_PER_BATCH):
                donors[retrying[batch]] = self._retry(
                    self.eligibility, requests.take(retrying[batch]), trials
                )
            rejected = rejected[donors[rejected] == NO_DONOR]
            trials *= 2
        rejected = rejected[(kind_counts[rejected] <= MOST_KINDS) | self.exhaustive]
        if len(rejected):
            donors[rejected] = self._search_all(self.eligibility, requests.take(rejected))
        return donors

    def _retry(self, eligibility: Eligibility, requests: Requests, trials: int) -> Ints:
        """Draw `trials` more donors for requests that have had that many, and return the first eligible."""
        counters = mix(requests.keys, self.stream)[:, None] + np.arange(trials, 2 * trials, dtype=np.uint64)
        fractions = uniform(counters.ravel(), self.stream)
        drawn = draw_donors(self.donor_list, self.pools, np.repeat(requests.pool, trials), fractions)
        eligible = eligibility.admits(np.repeat(requests.who, trials), drawn).reshape(-1, trials)
        first = np.arange(len(eligible)) * trials + eligible.argmax(axis=1)
        return np.where(eligible.any(axis=1), drawn[first], NO_DONOR)

    def _search_all(self, eligibility: Eligibility, requests: Requests) -> Ints:
        """Find all the eligible donors in each request's pool, and draw among them by weight.

        Records of one kind pass and fail the same tests, so one example of each kind is tested for them all.
        """
        # List the pools' donors again, with one segment for each kind of donor in each pool.
        wanted, pool = np.unique(requests.pool, return_inverse=True)
        indices, pool_of_donor = self.pools.members(self.donor_list, wanted)
        records = self.donor_list.records[indices]
        (pool_of_kind, _), kind = cross_classify(
            [pool_of_donor, eligibility.donor_kinds(records)], len(indices)
        )
        by_kind, _ = rough_order(kind, RecordKeys(np.zeros(len(kind), np.uint64)))
        donor_list = self.donor_list.regrouped(indices[by_kind], offsets(np.bincount(kind)))
        example_donors = records[by_kind[donor_list.starts[:-1]]]
        first_kind = np.searchsorted(pool_of_kind, np.arange(len(wanted) + 1))

        # A case is one kind of recipient in one pool. The kinds of donor that it may take become its pool.
        (pool_of_case, _), case = cross_classify([pool, eligibility.recipient_kinds(requests.who)], len(pool))
        example_recipients = requests.who[first_members(case)]
        test_counts = np.diff(first_kind)[pool_of_case]
        _check_test_count(int(test_counts.sum()), eligibility)
        donors = np.empty(len(case), np.int64)
        fractions = uniform(requests.keys, stream_of(self.stream, "all"))
        for batch in batches(test_counts, PAIRS_PER_BATCH):
            kinds, cases = expand_ranges(first_kind[pool_of_case[batch]], test_counts[batch])
            passed = eligibility.admits(example_recipients[batch][cases], example_donors[kinds])
            kinds = kinds[passed]
            pools = Pools.from_ranges(
                donor_list.starts, cases[passed], kinds, kinds + 1, batch.stop - batch.start
            )
            served = np.flatnonzero((case >= batch.start) & (case < batch.stop))
            case_in_batch = case[served] - np.int64(batch.start)
            donors[served] = draw_donors(donor_list, pools, case_in_batch, fractions[served])
        return donors


def _check_test_count(tests: int, eligibility: Eligibility) -> None:
    if tests > MOST_TESTS:
        rules = listed(eligibility.rule_texts)
        raise SettingsError(
            f"So few donors suit{f' under {rules}' if rules else ''} that over {MOST_TESTS:,} pairs of "
            "records would have to be tested. Loosen the rules or the cap. If a rule fixes a value, derive "
            "it with --derive, or fill its columns together with --block."
        )
