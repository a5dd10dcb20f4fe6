"""Finding routes: in the steps' conditions, and in the answers of those who report both questions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from donorpool._util.arrays import Bools, Ints, group_counts
from donorpool._util.names import name_key
from donorpool.columns.column import UNKNOWN, Column
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.edits.formulas import Formula
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import stream_of, uniform

# A branch skips a follow-up if at least this share of its records have the same value there, or a blank.
NEARLY_EVERYONE = 0.95
FEWEST_ON_BRANCH = 4
# The log of the odds against a route arising by chance must reach this, since many pairs are searched.
LEAST_EVIDENCE = 4.0
# Pairs of columns are screened on about this many records, and only those that pass are tested on all.
SCREENED_RECORDS = 2048
# Screening tries this many of a follow-up's commonest values, and up to twice as many of a filter's.
SCREENED_LEVELS = 12
SCREENING_STREAM = stream_of("routing")


@dataclass(frozen=True, eq=False)
class Route:
    """A filter, one of its follow-ups, and the branch that each record took.

    Attributes:
        follow_up: The follow-up's answers, as `answers` gives them.
        skip_level: Its value for those who were not asked, which is `UNKNOWN` if they have no answer.
        asked: The records whose filter leads to the follow-up.
        skipped: The records whose filter leads past it.
        condition: The follow-up's condition, if the route was declared rather than detected.
        undecided: The records that the condition could put on either branch, or None for all.
    """

    filter: str
    follow_up: Column
    skip_level: int
    asked: Bools
    skipped: Bools
    condition: Formula | None = None
    undecided: Bools | None = None

    @cached_property
    def answered(self) -> Bools:
        """The records with an answer to the follow-up, other than the one that stands for not being asked."""
        return self.follow_up.known & ~self.has_skip_value

    @cached_property
    def has_skip_value(self) -> Bools:
        return self.follow_up.known & np.equal(self.follow_up.codes, self.skip_level)


def answers(dataset: Dataset, column: Column) -> Column:
    """A column in which codes that were declared not applicable count as unknown."""
    inapplicable = dataset.inapplicable(column.name)
    if inapplicable is None:
        return column
    codes = column.codes.copy()
    codes[inapplicable] = UNKNOWN
    return column.with_codes(codes)


def declared_route(data: CompletedData, name: str, follow_up: Column, condition: Formula) -> Route:
    """The route that a follow-up's condition states, for a filter that has gaps."""
    dataset = data.dataset
    everyone = slice(dataset.size)
    # Every record stands in for one that lacks the filter, to find where the other columns decide alone.
    lacking = np.full(dataset.size, dataset.gaps(name).argmax())
    read = data.reader(condition.names, everyone, {name_key(name): lacking})
    undecided = ~(condition.holds(read, dataset.size) | condition.fails(read, dataset.size))
    read = data.reader(condition.names, everyone)
    asked = undecided & condition.holds(read, dataset.size)
    skipped = undecided & condition.fails(read, dataset.size)

    counts = group_counts(follow_up.codes, follow_up.size, skipped & follow_up.known)
    level = int(counts.argmax())
    if counts[level] < NEARLY_EVERYONE * counts.sum():
        level = UNKNOWN
    return Route(name, follow_up, level, asked, skipped, condition, undecided)


def detected_routes(
    filters: Sequence[Column],
    follow_ups: Mapping[str, Column],
    may_follow: Callable[[str, str], bool],
    keys: RecordKeys,
) -> Iterator[Route]:
    """The routes in which one value of the follow-up, or its blank, goes with a set of the filter's values.

    `may_follow` is given the names of a filter and of a follow-up. It is asked again after each route, so the
    caller can rule out the reverse of a route that it has accepted.
    """
    chances = uniform(keys.values, SCREENING_STREAM)
    sample = np.flatnonzero(chances < SCREENED_RECORDS / len(chances))
    candidates = []
    holders = []
    populations = []
    for name, column in follow_ups.items():
        codes = column.codes[sample]
        levels = np.append(_possible_skip_levels(column, codes), UNKNOWN)
        candidates += [(name, level) for level in levels.tolist()]
        holders.append(_bits(codes == levels[:, None]))
        populations.append(_bits((codes != UNKNOWN) | (levels == UNKNOWN)[:, None]))
    holds_value = np.asfortranarray(np.concatenate(holders))
    population, population_of = np.unique(np.concatenate(populations), axis=0, return_inverse=True)

    for column in filters:
        groups = _screened_groups(column.codes[sample])
        if len(groups) < 2:
            continue
        totals = _shared(groups, population)[:, population_of]
        _, passed = _skipping_levels(_shared(groups, holds_value), totals, NEARLY_EVERYONE - 0.05)
        for index in np.flatnonzero(passed).tolist():
            name, level = candidates[index]
            if may_follow(column.name, name) and (route := _confirmed(column, follow_ups[name], level)):
                yield route


def _possible_skip_levels(column: Column, codes: Ints) -> Ints:
    """The levels that could stand for "not asked". For an amount, that is zero or a code beyond its range."""
    levels = _commonest(np.bincount(codes))
    if not column.is_quantity or column.size <= SCREENED_LEVELS + 1:
        return levels
    return levels[(levels == 1) | (levels == column.size - 1) | (column.numbers[levels] == 0)]


def _commonest(counts: Ints) -> Ints:
    """The commonest known levels, leaving out any that are too rare to mark a branch."""
    levels = np.argsort(-counts[1:], kind="stable")[:SCREENED_LEVELS] + 1
    return levels[counts[levels] >= FEWEST_ON_BRANCH]


def _screened_groups(codes: Ints) -> NDArray[np.uint64]:
    """The records at a filter's commonest levels, at some levels across its range, and at all the others."""
    counts = np.bincount(codes, minlength=1)
    common = np.flatnonzero(counts[1:] >= FEWEST_ON_BRANCH) + 1
    levels = np.union1d(_commonest(counts), common[:: len(common) // SCREENED_LEVELS + 1])
    groups = codes == levels[:, None]
    return _bits(np.vstack([groups, (codes != UNKNOWN) & ~groups.any(axis=0)]))


def _bits(sets: Bools) -> NDArray[np.uint64]:
    """Sets of records with 64 records to a word, in which form thousands of them are intersected at once."""
    packed = np.packbits(sets, axis=1)
    words = np.zeros((len(packed), -(-packed.shape[1] // 8)), np.uint64)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words


def _shared(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> Ints:
    """The number of records that each set of `first` shares with each set of `second`."""
    # Adding one word at a time keeps the work in the cache, however many sets there are.
    counts = np.zeros((len(first), len(second)), np.int16)
    for first_words, second_words in zip(first.T, second.T, strict=True):
        counts += np.bitwise_count(first_words[:, None] & second_words)
    return counts


def _skipping_levels(holding: Ints, totals: Ints, least_share: float) -> tuple[Bools, Bools]:
    """Which levels of a filter skip each candidate follow-up, and whether that amounts to a route.

    Both tables have a row for each level and a column for each candidate. `holding` counts those of the
    `totals` that have the candidate's value. In a route, the skipping levels hold most of the records with
    that value, and it is not the usual answer elsewhere.
    """
    skips = (totals > 1) & (holding >= least_share * totals)
    all_holding = holding.sum(axis=0)
    all_records = totals.sum(axis=0)
    holding_skipped = (holding * skips).sum(axis=0)
    others = all_records - (totals * skips).sum(axis=0)
    # A level's first record agrees with itself, so only its further records are evidence.
    confirming = holding_skipped - skips.sum(axis=0)
    evidence = confirming * np.log((all_records + 1) / (all_holding + 1))
    is_route = (2 * confirming >= all_holding) & (2 * (all_holding - holding_skipped) <= others)
    return skips, is_route & (others >= FEWEST_ON_BRANCH) & (evidence >= LEAST_EVIDENCE)


def _confirmed(column: Column, follow_up: Column, level: int) -> Route | None:
    known = column.known
    population = known if level == UNKNOWN else known & follow_up.known
    totals = group_counts(column.codes, column.size, population)
    holding = group_counts(column.codes, column.size, population & (follow_up.codes == level))
    skips, is_route = _skipping_levels(holding[:, None], totals[:, None], NEARLY_EVERYONE)
    if not is_route[0]:
        return None
    asks = ~skips[:, 0] & (holding < totals)
    return Route(column.name, follow_up, level, asks[column.codes], skips[column.codes, 0])


def blank_shares(follow_up: Column, gaps: Bools) -> tuple[float, bool]:
    """The share of a filter's gaps where a column is blank too, and whether that is beyond chance."""
    blank = ~follow_up.known
    overall = np.count_nonzero(blank) / len(blank)
    count = np.count_nonzero(gaps)
    share = np.count_nonzero(blank & gaps) / count
    variance = overall * (1 - overall) * (1 / count - 1 / len(blank))
    return share, bool(share > overall + 2 * np.sqrt(variance))
