"""Finding large parts of a file that were probably never asked the question."""

import math
from dataclasses import dataclass

import numpy as np

from donorpool.arrays import Floats
from donorpool.errors import quoted
from donorpool.tables.columns import NEARLY_ALL, Column

LARGE_COUNT, LARGE_SHARE = 50, 0.005  # a part is large with both this many gaps and this share of the file
NEXT_TO_NONE = 0.05  # of the respondents that the rest of the file would lead one to expect
CHANCE = 1e-9
RARE = 10  # records to a code


@dataclass(frozen=True)
class Unasked:
    description: str
    records: int
    respondents: int
    rate_elsewhere: float


def find_unasked(column: Column, respondents: Floats, recipients: Floats) -> Unasked | None:
    """The worst known level or range of a column, given the respondents and recipients at each level."""
    records = respondents + recipients
    all_records, all_respondents = records.sum(), respondents.sum()
    large = max(LARGE_COUNT, LARGE_SHARE * all_records)
    candidates = [(level, level) for level in (np.flatnonzero(recipients[1:] >= large) + 1).tolist()]
    numbered = ~np.isnan(column.numbers)
    if numbered.any() and records[numbered].sum() >= NEARLY_ALL * records[1:].sum():
        # The stretch of levels that falls furthest short even of next to no response.
        shortfall = np.cumsum(
            (2 * NEXT_TO_NONE * all_respondents / max(all_records, 1) * records - respondents)[numbered]
        )
        shortfall = np.concatenate([[0], shortfall])
        high = int((shortfall - np.minimum.accumulate(shortfall)).argmax())
        low = high - int(shortfall[high::-1].argmin()) + 1
        rare_codes = column.form == "code" and records[low : high + 1].sum() < RARE * (high - low + 1)
        if high >= low and not rare_codes:
            candidates.append((low, high))
    found = []
    for low, high in candidates:
        size, reported = records[low : high + 1].sum(), respondents[low : high + 1].sum()
        rate = (all_respondents - reported) / max(all_records - size, 1)
        unlikely = _log_chance(size, reported, all_respondents / all_records) < math.log(CHANCE)
        if size - reported >= large and reported <= NEXT_TO_NONE * rate * size and unlikely:
            found.append(Unasked(_describe(column, low, high), int(size), int(reported), rate))
    return max(found, key=lambda part: part.records, default=None)


def _log_chance(size: float, reported: float, rate: float) -> float:
    """Chernoff's bound on the chance of so few respondents, at the file's own rate."""
    share = reported / size
    if share >= rate:
        return 0.0
    return -size * sum(p * math.log(p / q) for p, q in ((share, rate), (1 - share, 1 - rate)) if p > 0)


def _describe(column: Column, low: int, high: int) -> str:
    if low == high:
        return column.describe(low)
    return f"{quoted(column.name)[1:-1]} from {column.labels[low]} to {column.labels[high]}"
