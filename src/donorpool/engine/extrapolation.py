"""The stop before extrapolation: finding large groups that were probably never asked a question."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool.columns.column import NEARLY_ALL, UNKNOWN, Column
from donorpool.errors import ExtrapolationError, listed, printable, quoted
from donorpool.spec.job import Job
from donorpool.spec.plan import ClassPlan

# A group is large if its gaps reach both this number and this share of the records.
LARGE_COUNT = 50
LARGE_SHARE = 0.005
# A group has next to no respondents if its response rate is under this share of the rate elsewhere.
NEXT_TO_NONE = 0.05
# The probability of so few respondents, at the file's own response rate, must be below this.
CHANCE = 1e-9
# In a column of codes, prefixes are tried from this many of the codes that have most gaps.
MOST_PREFIXED_CODES = 20


@dataclass(frozen=True)
class LowResponseGroup:
    """A group of records, such as "Age from 0 to 19", in which next to nobody reports a target."""

    description: str
    records: int
    respondents: int
    rate_elsewhere: float


def check_extrapolation(
    job: Job,
    plan: ClassPlan,
    columns: Iterable[Column],
    counts: Callable[[Column], tuple[Floats | Ints, Floats | Ints]],
    *,
    own_donors: bool = True,
) -> list[LowResponseGroup]:
    """The groups with next to no respondents, largest first. Any is an error, unless the job allows it.

    Args:
        columns: The auxiliary variables. Groups are sought in those that are in `within` or `by`.
        counts: Gives the respondents and the recipients at each level of a column.
        own_donors: Whether the table to fill is among those that donate.
    """
    by_name = {column.name: column for column in columns}
    groups = []
    for column in (by_name[name] for name in (*plan.within, *plan.by) if name in by_name):
        respondents, recipients = counts(column)
        groups += _low_response(column, respondents.astype(np.float64), recipients.astype(np.float64))
    groups.sort(key=lambda group: -group.records)
    if groups and "extrapolation" not in job.allow:
        group = groups[0]
        cause = "they were probably not asked" if own_donors else "the donors' files do not cover them"
        raise ExtrapolationError(
            f"{listed(plan.columns)} is reported by {group.respondents:,} of the {group.records:,} records "
            f"with {group.description}, against {group.rate_elsewhere:.0%} elsewhere, so {cause}. "
            "Limit the scope with --where, or fill them anyway with --allow-extrapolation "
            '(Python: where=, allow="extrapolation").'
        )
    return groups


def _low_response(column: Column, respondents: Floats, recipients: Floats) -> list[LowResponseGroup]:
    """The largest such group that a column defines, if there is one."""
    all_records = (respondents + recipients).sum()
    all_respondents = respondents.sum()
    large = max(LARGE_COUNT, LARGE_SHARE * all_records)
    groups = []
    for description, levels in _candidates(column, respondents, recipients):
        reported = respondents[levels].sum()
        gaps = recipients[levels].sum()
        size = reported + gaps
        rate_elsewhere = (all_respondents - reported) / max(all_records - size, 1)
        only_rare_codes = column.form == "code" and recipients[levels].max() < LARGE_COUNT
        if gaps < large or only_rare_codes or reported > NEXT_TO_NONE * rate_elsewhere * size:
            continue
        if _log_chance(size, reported, all_respondents / all_records) < math.log(CHANCE):
            groups.append(LowResponseGroup(description, int(size), int(reported), rate_elsewhere))
    return sorted(groups, key=lambda group: -group.records)[:1]


def _candidates(column: Column, respondents: Floats, recipients: Floats) -> Iterator[tuple[str, Ints]]:
    """Sets of levels that may have next to no respondents: single levels, prefixes of codes, and a range."""
    records = respondents + recipients
    name = quoted(column.name)[1:-1]
    # A level's shortfall is positive if it has under twice the respondents that count as next to none.
    shortfall = 2 * NEXT_TO_NONE * respondents.sum() / max(records.sum(), 1) * records - respondents
    sparse = np.flatnonzero((shortfall > 0) & (recipients >= LARGE_COUNT))
    for level in sparse[sparse != UNKNOWN].tolist():
        yield column.describe(level), np.array([level])
    if column.form == "code":
        largest = sparse[np.argsort(-recipients[sparse], kind="stable")[:MOST_PREFIXED_CODES]]
        codes = column.keys.gather(largest).drop_nulls()
        for prefix in sorted({code[:length] for code in codes for length in range(1, min(len(code), 5))}):
            levels = column.keys.str.starts_with(prefix).fill_null(False).arg_true().to_numpy()
            yield f"{name} starting with {quoted(prefix)}", levels
    numeric = np.flatnonzero(~np.isnan(column.numbers))
    if len(numeric) and records[numeric].sum() >= NEARLY_ALL * records[1:].sum():
        # The range of values with the largest total shortfall, as in the maximum subarray problem.
        running = np.concatenate([[0], np.cumsum(shortfall[numeric])])
        end = int((running - np.minimum.accumulate(running)).argmax())
        levels = numeric[end - int(running[end::-1].argmin()) : end]
        if len(levels) > 1:
            low, high = (printable(column.label(level)) for level in levels[[0, -1]])
            yield f"{name} from {low} to {high}", levels


def _log_chance(size: float, reported: float, rate: float) -> float:
    """The log of Chernoff's bound on the probability of so few respondents, at the given response rate."""
    share = reported / size
    if share >= rate:
        return 0.0
    return -size * sum(p * math.log(p / q) for p, q in ((share, rate), (1 - share, 1 - rate)) if p > 0)
