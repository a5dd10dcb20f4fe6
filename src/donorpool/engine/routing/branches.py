"""Restricting donors to the branch of a filter that a recipient is known to be on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from donorpool._util.arrays import Bools, Ints, group_counts
from donorpool._util.names import name_key
from donorpool.columns.column import UNKNOWN
from donorpool.dataset.completed import CompletedData
from donorpool.engine.donor_filter import ReportCheck, RuleCheck
from donorpool.engine.pooling import DonorPools
from donorpool.engine.routing.detection import Route
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import stream_of, uniform

# An implication restricts the donors only if at most this share of the respondents contradict it.
MOST_EXCEPTIONS = 0.02
BLANK_STREAM = stream_of("blank follow-up")


@dataclass(frozen=True)
class Branches:
    """What a route implies for its filter and for its follow-up, as far as the respondents confirm it.

    Attributes:
        shown_asked: The records that must have been asked, since they answered the follow-up or a later one.
        shown_skipped: The records that cannot have been asked, since they have the value for that.
        skips_imply_value: Whether those who were not asked all have that value, if they have any.
        asking_excludes_value: Whether those who were asked never have it.
    """

    route: Route
    shown_asked: Bools
    shown_skipped: Bools
    skips_imply_value: bool
    asking_excludes_value: bool

    @classmethod
    def of(cls, route: Route, later: Sequence[Route]) -> Branches:
        """The implications of a route, given the `later` routes that branch off its follow-up."""
        placed = route.asked | route.skipped
        shown_asked = np.zeros(len(placed), np.bool_)
        for answered in (other.answered for other in (route, *later)):
            if _implies(answered & placed, route.asked):
                shown_asked |= answered
        has_value = route.has_skip_value
        shown_skipped = has_value & _implies(has_value & placed, route.skipped)
        if route.undecided is not None:
            shown_asked &= route.undecided
            shown_skipped &= route.undecided
        known = route.follow_up.known
        skips_imply_value = _implies(route.skipped & known, has_value)
        asking_excludes_value = _implies(route.asked & known, ~has_value)
        return cls(route, shown_asked, shown_skipped, skips_imply_value, asking_excludes_value)


def _implies(premise: Bools, conclusion: Bools) -> bool:
    cases = np.count_nonzero(premise)
    return bool(cases and np.count_nonzero(premise & ~conclusion) <= MOST_EXCEPTIONS * cases)


@dataclass(frozen=True)
class Routing:
    """A run's routes. Each mapping is by the `name_key` of a target.

    Attributes:
        withheld: The predictors that follow from the target, and so serve only recipients who report them.
        informed: The records that do report them.
        as_filter: The routes that start at the target.
        as_follow_up: The routes that end at it, if it has a value of its own for those who were not asked.
    """

    withheld: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    informed: Mapping[str, Bools] = field(default_factory=dict)
    as_filter: Mapping[str, Sequence[Branches]] = field(default_factory=dict)
    as_follow_up: Mapping[str, Sequence[Branches]] = field(default_factory=dict)

    def withheld_from(self, targets: Sequence[str]) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(name for key in map(name_key, targets) for name in self.withheld.get(key, ()))
        )

    def informed_for(self, targets: Sequence[str]) -> Bools:
        masks = [self.informed[key] for key in map(name_key, targets) if key in self.informed]
        informed: Bools = np.logical_and.reduce(masks)
        return informed

    def checks(
        self, data: CompletedData, name: str, lacking: Bools, pools: DonorPools
    ) -> Iterator[ReportCheck | RuleCheck]:
        """The tests that keep those of the pools' recipients who are `lacking` a target on their branches."""
        key = name_key(name)
        recipients = pools.recipients.records
        for branches in self.as_filter.get(key, ()):
            route = branches.route
            asked = lacking & branches.shown_asked[recipients]
            if route.condition is not None and len(data.inputs(route.condition.names)) > 1:
                yield RuleCheck(route.condition, asked, {key: lacking})
            else:
                yield ReportCheck(asked, ~route.skipped)
            yield ReportCheck(lacking & branches.shown_skipped[recipients], ~route.asked)

        for branches in self.as_follow_up.get(key, ()):
            route = branches.route
            # A recipient whose filter was imputed is on the branch of that filter's donor.
            source = np.arange(data.dataset.size)
            filled, donors = data.donations.get(name_key(route.filter), (source[:0], source[:0]))
            source[filled] = donors
            if branches.skips_imply_value:
                yield ReportCheck(lacking & route.skipped[source[recipients]], route.has_skip_value)
            if branches.asking_excludes_value:
                yield ReportCheck(lacking & route.asked[source[recipients]], route.answered)

    def blank_checks(
        self,
        data: CompletedData,
        name: str,
        lacking: Bools,
        everyone: Ints,
        pools: DonorPools,
        keys: Callable[[], RecordKeys],
    ) -> Iterator[ReportCheck]:
        """The tests that keep a branch from being counted twice, among `everyone` who lacks a filter.

        Where only those who were asked can have an answer, each recipient who shows one leaves fewer such
        people among the blanks. So only a matching share of that branch's donors may serve the blanks. If no
        recipient has an answer, that share is 1, and the blanks say nothing.
        """
        all_branches = self.as_filter.get(name_key(name), ())
        recipients = pools.recipients.records
        for branches in all_branches:
            route = branches.route
            if route.skip_level != UNKNOWN:
                continue
            eligible = np.ones(data.dataset.size, np.bool_) if route.undecided is None else route.undecided
            # If "not applicable" has a code of its own, then a gap is nonresponse and shows no branch.
            if (inapplicable := data.dataset.inapplicable(route.follow_up.name)) is not None:
                eligible = eligible & (inapplicable | route.follow_up.known)
            share = _share_left_blank(branches, everyone[eligible[everyone]], pools)
            if share < 1:
                blank = lacking & eligible[recipients]
                for other in all_branches:
                    blank &= ~other.shown_asked[recipients]
                yield ReportCheck(blank, ~route.asked | (uniform(keys().values, BLANK_STREAM) < share))


def _share_left_blank(branches: Branches, recipients: Ints, pools: DonorPools) -> float:
    """Of the recipients whom the classes expect to have been asked, the share who do not show it."""
    shown = np.count_nonzero(branches.shown_asked[recipients])
    if not shown:
        return 1.0
    route = branches.route
    labels = pools.placement.labels[pools.placement.cells.of_record]
    size = int(labels.max()) + 1
    asked = group_counts(labels, size, pools.donors & route.asked)
    skipped = group_counts(labels, size, pools.donors & route.skipped)
    rates = asked / np.maximum(asked + skipped, 1)
    expected_by_class = group_counts(labels[recipients], size) * rates
    expected = float(expected_by_class.sum())
    spread = float(np.sqrt((expected_by_class * (1 - rates)).sum()))
    if not expected or shown > 1.25 * expected + 3 * spread:
        # The filter is not missing at random, so the number who show a branch says nothing about the rest.
        return 1.0
    if shown >= max(expected / 2, expected - 2 * spread):
        return 0.0
    return 1 - shown / expected
