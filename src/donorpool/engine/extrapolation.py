"""The stop before extrapolation: judging from counts whether a large group was never asked a question."""

import math
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool.columns.answers import answer_levels, may_be_weight
from donorpool.columns.column import NEARLY_ALL, Column
from donorpool.errors import ExtrapolationError, printable, quoted
from donorpool.spec.job import Job, Step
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
LONGEST_PREFIX = 4
# Among groups that overlap, the true filter has most gaps, once each respondent is charged this many.
RESPONDENT_COST = 10
_SQL_WORDS = re.compile(
    r"(?i)all|and|any|array|as|between|by|case|cast|current_\w+|distinct|else|end|exists|false|from|group|in"
    r"|interval|is|like|not|null|or|order|select|some|table|then|true|user|when|where"
)


@dataclass(frozen=True)
class Limits:
    """What a group must reach to count as not asked. The limits are looser in a sample than in the file.

    Attributes:
        gaps: The fewest gaps in the group.
        gaps_in_one_code: The fewest gaps in its largest code, if it is a group of codes.
        rate: Its highest response rate, as a share of the rate elsewhere.
        chance: The highest probability of so few respondents.
    """

    gaps: float
    gaps_in_one_code: float = LARGE_COUNT
    rate: float = NEXT_TO_NONE
    chance: float = CHANCE

    @classmethod
    def among(cls, records: float) -> Limits:
        return cls(max(LARGE_COUNT, LARGE_SHARE * records))


@dataclass(frozen=True)
class LowResponseGroup:
    """A group of records, such as "Age from 0 to 19", in which next to nobody reports a target.

    Attributes:
        others: The SQL condition that the other records meet, such as "Age >= 20".
    """

    description: str
    others: str
    records: int
    respondents: int
    rate_elsewhere: float


@dataclass(frozen=True)
class LowResponseLevels:
    """Such a group as levels of a column: one level, a range of them, or those with a `prefix`."""

    column: Column
    levels: Ints
    prefix: str | None
    records: int
    respondents: int
    rate_elsewhere: float

    @property
    def strength(self) -> int:
        """How well the group accounts for the target's gaps, by which rival filters are ranked."""
        return self.records - (1 + RESPONDENT_COST) * self.respondents

    def described(self) -> LowResponseGroup:
        return LowResponseGroup(*self._wording(), self.records, self.respondents, self.rate_elsewhere)

    def _wording(self) -> tuple[str, str]:
        """The group in words, and the SQL condition for all other records."""
        column = self.column
        name = quoted(column.name)[1:-1]
        sql_name = _sql_name(column.name)
        if self.prefix is not None:
            label = column.label(int(self.levels[0]))
            start = _sql_text(label[: len(self.prefix)])
            return f"{name} starting with {quoted(self.prefix)}", f"NOT STARTS_WITH({sql_name}, {start})"
        first = int(self.levels[0])
        last = int(self.levels[-1])
        if first == last:
            return column.describe(first), f"{sql_name} <> {_sql_value(column, first, ordered=False)}"
        description = f"{name} from {printable(column.label(first))} to {printable(column.label(last))}"
        numeric = np.flatnonzero(~np.isnan(column.numbers))
        if first == numeric[0] and last < numeric[-1]:
            return description, f"{sql_name} >= {_sql_value(column, last + 1)}"
        if last == numeric[-1] and first > numeric[0]:
            return description, f"{sql_name} <= {_sql_value(column, first - 1)}"
        bounds = f"{_sql_value(column, first)} AND {_sql_value(column, last)}"
        return description, f"{sql_name} NOT BETWEEN {bounds}"


def low_response_levels(
    column: Column, respondents: Floats | Ints, recipients: Floats | Ints, limits: Limits
) -> LowResponseLevels | None:
    """The strongest such group in a column, if any, given the respondents and recipients at each level."""
    all_respondents = float(respondents.sum())
    all_records = all_respondents + float(recipients.sum())
    records = respondents + recipients
    answers = answer_levels(column, records)
    reports = np.where(answers, respondents, 0.0)
    lacks = np.where(answers, recipients, 0.0)
    groups = []
    for levels, prefix in _candidates(column, reports, lacks, all_respondents / max(all_records, 1), limits):
        reported = reports[levels].sum()
        gaps = lacks[levels].sum()
        size = reported + gaps
        rate_elsewhere = (all_respondents - reported) / max(all_records - size, 1)
        only_rare_codes = column.form == "code" and lacks[levels].max() < limits.gaps_in_one_code
        if gaps < limits.gaps or only_rare_codes or reported > limits.rate * rate_elsewhere * size:
            continue
        # A question is asked above or below an amount. A weight amid the others only stands for a cluster.
        if _is_amid_others(levels, reports + lacks) and may_be_weight(column, records):
            continue
        if _log_chance(size, reported, all_respondents / all_records) < math.log(limits.chance):
            groups.append(LowResponseLevels(column, levels, prefix, int(size), int(reported), rate_elsewhere))
    return max(groups, key=lambda group: group.strength, default=None)


def check_extrapolation(
    job: Job,
    plan: ClassPlan,
    columns: Iterable[Column],
    counts: Callable[[Column], tuple[Floats | Ints, Floats | Ints]],
) -> list[LowResponseGroup]:
    """The group with next to no respondents, if there is one. It is an error, unless the job allows it.

    This serves an engine that has only counts. One that has the records uses `FilterSearch`.

    Args:
        columns: The auxiliary variables. Groups are sought in those that are in `within` or `by`.
        counts: Gives the respondents and the recipients at each level of a column.
    """
    candidates = []
    for column in columns:
        if column.name in plan.within or column.name in plan.by:
            respondents, recipients = counts(column)
            limits = Limits.among(int(respondents.sum() + recipients.sum()))
            candidates.append(low_response_levels(column, respondents, recipients, limits))
    strongest = max(filter(None, candidates), key=lambda group: group.strength, default=None)
    if strongest is None:
        return []
    groups = [strongest.described()]
    stop_unless_allowed(job, dict.fromkeys(plan.columns, groups))
    return groups


def stop_unless_allowed(
    job: Job, groups: Mapping[str, Sequence[LowResponseGroup]], *, own_donors: bool = True
) -> None:
    """Raise one error for all the targets that have such groups, with a scope for each target's step.

    Args:
        own_donors: Whether the table to fill is among those that donate.
    """
    if not groups or "extrapolation" in job.allow:
        return
    cause = "they were probably not asked" if own_donors else "the donors' files do not cover them"
    facts = []
    options = []
    steps = []
    for step in job.steps:
        conditions = {}
        for target in step.target:
            for group in groups.get(target, ()):
                conditions[group.others] = target
                facts.append(
                    f"{quoted(target)} is reported by {group.respondents:,} of the {group.records:,} records "
                    f"with {group.description}, against {group.rate_elsewhere:.0%} elsewhere"
                )
        names = ", ".join(map(_python_text, step.target))
        target = names if len(step.target) == 1 else f"[{names}]"
        if not conditions:
            # The remedy lists every step, so that pasting it drops no target.
            steps.append(target if step == Step(step.target) else f"dp.Step({target}, ...)")
        else:
            condition = " AND ".join(conditions)
            options.append(f"--where {_shell_text(f'{step.target[0]}: {condition}')}")
            whole = condition if step.where is None else f"({step.where}) AND {condition}"
            steps.append(f"dp.Step({target}, where={_python_text(whole)})")
    python = steps[0] if len(steps) == 1 else f"[{', '.join(steps)}]"
    remedy = f"Limit the scope with {' '.join(options)} (Python: {python})."
    leave = 'Or fill them anyway with --allow-extrapolation (Python: allow="extrapolation").'
    if len(facts) == 1:
        lines = [f"{facts[0]}, so {cause}. {remedy} {leave}"]
    else:
        heading = f"Some groups have next to no respondents, so {cause}:"
        lines = [heading, *(f"  {fact}" for fact in facts), remedy, leave]
    raise ExtrapolationError("\n".join(map(printable, lines)))


def _candidates(
    column: Column, respondents: Floats, recipients: Floats, rate: float, limits: Limits
) -> Iterator[tuple[Ints, str | None]]:
    """Sets of levels that may have next to no respondents: single levels, prefixes of codes, and a range."""
    records = respondents + recipients
    # A level's shortfall is positive if it has under twice the respondents that count as next to none.
    shortfall = 2 * limits.rate * rate * records - respondents
    sparse = np.flatnonzero((shortfall > 0) & (recipients >= limits.gaps_in_one_code))
    for level in sparse[recipients[sparse] >= limits.gaps].tolist():
        yield np.array([level]), None
    if column.form == "code" and len(sparse):
        largest = sparse[np.argsort(-recipients[sparse], kind="stable")[:MOST_PREFIXED_CODES]]
        for length in range(LONGEST_PREFIX, 0, -1):
            prefix_of_level, prefixes = column.levels.prefixes(length)
            for number in np.unique(prefix_of_level[largest]).tolist():
                if len(prefixes[number - 1]) == length:
                    yield np.flatnonzero(prefix_of_level == number), prefixes[number - 1]
    numeric = np.flatnonzero(~np.isnan(column.numbers))
    if len(numeric) and records[numeric].sum() >= NEARLY_ALL * records.sum():
        # The range of values with the largest total shortfall, as in the maximum subarray problem.
        running = np.concatenate([[0], np.cumsum(shortfall[numeric])])
        end = int((running - np.minimum.accumulate(running)).argmax())
        levels = numeric[end - int(running[end::-1].argmin()) : end]
        if len(levels) > 1:
            yield levels, None


def _is_amid_others(levels: Ints, records: Floats) -> bool:
    """Whether these levels have more than a few stray records both below and above them."""
    strays = (1 - NEARLY_ALL) * records[levels].sum()
    return bool(min(records[: levels[0]].sum(), records[levels[-1] + 1 :].sum()) > strays)


def _log_chance(size: float, reported: float, rate: float) -> float:
    """The log of Chernoff's bound on the probability of so few respondents, at the given response rate."""
    share = reported / size
    if share >= rate:
        return 0.0
    return -size * sum(p * math.log(p / q) for p, q in ((share, rate), (1 - share, 1 - rate)) if p > 0)


def _sql_name(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not _SQL_WORDS.fullmatch(name)
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def _sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _sql_value(column: Column, level: int, *, ordered: bool = True) -> str:
    """A level as an SQL literal. A code of digits is written as a number only if it is to be `ordered`."""
    number = float(column.numbers[level])
    if column.form == "date":
        moment = datetime(1970, 1, 1) + timedelta(days=number)
        return _sql_text(str(moment if number % 1 else moment.date()))
    if math.isnan(number) or (column.form == "code" and not ordered):
        return _sql_text(column.label(level))
    return column.label(level) if column.form == "number" else repr(number).removesuffix(".0")


def _shell_text(text: str) -> str:
    """Text as one argument of a command, in double quotes if those are safe, since SQL has single ones."""
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'


def _python_text(text: str) -> str:
    return repr(text) if re.search(r'["\\]', text) else f'"{text}"'
