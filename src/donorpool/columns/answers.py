"""Telling the answers to a question from values that only record nonresponse."""

import re

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints
from donorpool.columns.column import UNKNOWN, Column
from donorpool.columns.ids import may_be_id
from donorpool.columns.spellings import GAP_WORDS

# Whole numbers may be weights if they take more distinct values than this, which hours and ages do not.
MOST_COUNTS = 150
# People report round amounts. Numbers are computed ones if at most this share are multiples of ten.
MOST_ROUND = 0.25
# The largest weight is more than this many times the median, which the largest of a list of codes is not.
SKEW = 4
# The customary codes for a refusal or "don't know". Each counts only if it stands apart from the answers.
_HIGH_CODES = (7, 8, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 7777, 8888, 9997, 9998, 9999, 99999)
_MOST_CODES = 4
_SHORTEST_SCALE = 5
_NONRESPONSE = (
    r"(?i)refus|missing|unknown|imputed|(non?|not)[\W_]*(respon|contact|answer|stated|reported|interview)"
    r"|(don.?t|not)[\W_]*know"
)
# An indicator of response splits the records exactly as a filter does, so only its name can give it away.
_INDICATOR_NAME = re.compile(
    r"(?i)respon(ded|ds)|(^|[\W_])(response|resp|respondent|answered|observed|reported|interviewed)$"
    r"|^response[\W_]|nonresp|missing|refus"
)
_MOST_OUTCOMES = 8


def answer_levels(column: Column, counts: Floats | Ints) -> Bools:
    """Which levels of a column could be answers to a question, given the records at each level.

    The unknown level is no answer, nor is a word or code for nonresponse, nor a weight of zero. An id and an
    indicator of response have no answers at all.
    """
    is_indicator = column.size <= _MOST_OUTCOMES and _INDICATOR_NAME.search(column.name)
    if is_indicator or may_be_id(column, counts):
        return np.zeros(column.size, np.bool_)
    answers = np.ones(column.size, np.bool_)
    answers[UNKNOWN] = False
    if column.kind == "category":
        answers &= ~_nonresponse_words(column)
    elif column.kind == "number":
        answers[1:] = ~_nonresponse_codes(column)
        if column.numbers[1] == 0 and may_be_weight(column, counts):
            answers[1] = False
    return answers


def may_be_weight(column: Column, counts: Floats | Ints) -> bool:
    """Whether a column is complete, is never negative, and holds computed rather than reported numbers.

    Those have fine fractions, or else are whole numbers that are many and seldom round. To be told from
    codes, they must also start at zero or be skewed.
    """
    if column.kind != "number" or counts[UNKNOWN] or column.numbers[1] < 0:
        return False
    levels = np.flatnonzero((counts > 0) & (column.numbers > 0))
    numbers = column.numbers[levels]
    running = np.cumsum(counts[levels])
    if len(levels) < 2:
        return False
    if counts[levels[numbers * 4 % 1 > 0]].sum() > running[-1] / 2:
        return True
    median = numbers[np.searchsorted(running, running[-1] / 2)]
    is_seldom_round = counts[levels[numbers % 10 == 0]].sum() <= MOST_ROUND * running[-1]
    has_zeros = column.numbers[1] == 0
    return bool(len(levels) > MOST_COUNTS and is_seldom_round and (has_zeros or numbers[-1] > SKEW * median))


def _nonresponse_words(column: Column) -> Bools:
    if "nonresponse words" not in column.memo:
        is_gap = column.labels.str.to_uppercase().is_in([word for word in GAP_WORDS if word != "NONE"])
        is_word = is_gap | column.labels.str.contains(_NONRESPONSE)
        column.memo["nonresponse words"] = is_word.fill_null(True).to_numpy()
    words: Bools = column.memo["nonresponse words"]
    return words


def _nonresponse_codes(column: Column) -> Bools:
    """Which known levels are codes such as -9 or 99, which lie apart from the answers at either end."""
    numbers = column.numbers[1:]
    codes = np.zeros(len(numbers), np.bool_)
    negative = numbers[numbers < 0]
    # A scale from -2 to 2 is symmetric, unlike answers with a few negative codes.
    if 0 < len(negative) <= _MOST_CODES and not (negative % 1).any() and numbers[-1] != -numbers[0]:
        codes[: len(negative)] = True
    for start in range(len(numbers) - 1, max(len(numbers) - 1 - _MOST_CODES, 0), -1):
        if numbers[start] not in _HIGH_CODES:
            break
        if numbers[start] - numbers[start - 1] > 1:
            codes[start:] = True
    # So do one or two codes beyond a gap at the end of an unbroken scale, as 12 does after deciles 0 to 10.
    if len(numbers) <= MOST_COUNTS and len(breaks := np.flatnonzero(np.diff(numbers) != 1)):
        scale = int(breaks[0]) + 1
        if scale >= _SHORTEST_SCALE and len(numbers) - scale <= 2:
            codes[scale:] = True
    return codes
