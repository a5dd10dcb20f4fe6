"""Finding large parts of a file that were probably never asked the question."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool.columns.column import NEARLY_ALL, UNKNOWN, Column
from donorpool.errors import printable, quoted

LARGE_COUNT, LARGE_SHARE = 50, 0.005  # a part is large with both this many gaps and this share of the file
NEXT_TO_NONE = 0.05  # of the respondents that the rest of the file would lead one to expect
CHANCE = 1e-9


@dataclass(frozen=True)
class LowResponseGroup:
    description: str
    records: int
    respondents: int
    rate_elsewhere: float


def find_unasked(counted: Iterable[tuple[Column, Floats | Ints, Floats | Ints]]) -> list[LowResponseGroup]:
    """Largest first, from some columns with the respondents and the recipients at each level."""
    found = (_worst(column, *(np.asarray(own, np.float64) for own in counts)) for column, *counts in counted)
    return sorted(filter(None, found), key=lambda part: -part.records)


def _worst(column: Column, respondents: Floats, recipients: Floats) -> LowResponseGroup | None:
    """Of the known levels, prefixes and ranges."""
    all_records, all_respondents = (respondents + recipients).sum(), respondents.sum()
    large = max(LARGE_COUNT, LARGE_SHARE * all_records)
    found = []
    for description, levels in _suspects(column, respondents, recipients):
        reported, gaps = respondents[levels].sum(), recipients[levels].sum()
        size = reported + gaps
        rate = (all_respondents - reported) / max(all_records - size, 1)
        only_rare_codes = column.form == "code" and recipients[levels].max() < LARGE_COUNT
        few = gaps >= large and not only_rare_codes and reported <= NEXT_TO_NONE * rate * size
        if few and _log_chance(size, reported, all_respondents / all_records) < math.log(CHANCE):
            found.append(LowResponseGroup(description, int(size), int(reported), rate))
    return max(found, key=lambda part: part.records, default=None)


def _suspects(column: Column, respondents: Floats, recipients: Floats) -> Iterator[tuple[str, Ints]]:
    records, name = respondents + recipients, quoted(column.name)[1:-1]
    expected = 2 * NEXT_TO_NONE * respondents.sum() / max(records.sum(), 1) * records
    shortfall = expected - respondents  # positive where there are next to no respondents
    empty = np.flatnonzero((shortfall > 0) & (recipients >= LARGE_COUNT))
    for level in empty[empty != UNKNOWN].tolist():
        yield column.describe(level), np.array([level])
    if column.form == "code":
        largest = empty[np.argsort(-recipients[empty], kind="stable")[:20]]
        keys = column.keys.gather(largest).drop_nulls()
        for prefix in sorted({key[:length] for key in keys for length in range(1, min(len(key), 5))}):
            levels = column.keys.str.starts_with(prefix).fill_null(False).arg_true().to_numpy()
            yield f"{name} starting with {quoted(prefix)}", levels
    numbered = np.flatnonzero(~np.isnan(column.numbers))
    if len(numbered) and records[numbered].sum() >= NEARLY_ALL * records[1:].sum():
        running = np.concatenate([[0], np.cumsum(shortfall[numbered])])
        end = int((running - np.minimum.accumulate(running)).argmax())
        stretch = numbered[end - int(running[end::-1].argmin()) : end]
        if len(stretch) > 1:
            low, high = (printable(column.label(level)) for level in stretch[[0, -1]])
            yield f"{name} from {low} to {high}", stretch


def _log_chance(size: float, reported: float, rate: float) -> float:
    """Chernoff's bound on the chance of so few respondents, at the file's own rate."""
    share = reported / size
    if share >= rate:
        return 0.0
    return -size * sum(p * math.log(p / q) for p, q in ((share, rate), (1 - share, 1 - rate)) if p > 0)
