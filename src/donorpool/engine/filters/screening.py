"""Screening a column against all targets at once, in a sample, for groups that may not have been asked."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from donorpool._util.arrays import Ints, factorize, offsets
from donorpool._util.names import name_key
from donorpool.columns.column import UNKNOWN, Column
from donorpool.engine.extrapolation import LARGE_COUNT, NEXT_TO_NONE, Limits, low_response_levels
from donorpool.engine.filters.responses import Response

# A sample is held to limits that are looser by this factor, so that chance hides no group from it.
SLACK = 2.5
SAMPLE_CHANCE = 1e-4
# A target is examined level by level if some range of bins reaches this log likelihood ratio.
LEAST_EVIDENCE = 7
MOST_BINS = 512


class Screen:
    """The targets' responses in a sample of records, against which any column can be tested."""

    def __init__(self, responses: Sequence[Response], sample: Ints) -> None:
        self.sample = sample
        self._responses = responses
        self._respondents = np.array([response.respondents[sample] for response in responses])
        self._recipients = np.array([response.recipients[sample] for response in responses])
        # Gaps and records out of scope are few, so they are counted, and the respondents are the rest.
        self._gaps = np.nonzero(self._recipients)
        self._out_of_scope = np.nonzero(~(self._respondents | self._recipients))
        reported = self._respondents.sum(axis=1)
        records = reported + self._recipients.sum(axis=1)
        self._limits = [
            _sample_limits(response.records, size) for response, size in zip(responses, records, strict=True)
        ]
        rate = ((reported + 0.5) / (records + 1))[:, None]
        low_rate = SLACK * NEXT_TO_NONE * rate
        self._gap_evidence = np.log((1 - low_rate) / (1 - rate))
        self._respondent_evidence = np.log(low_rate / rate)
        self._bin_size = max(min(limits.gaps for limits in self._limits), len(sample) / MOST_BINS)

    def suspects(self, column: Column, codes: Ints) -> Iterator[tuple[Response, int]]:
        """Each target that a column may filter, with its group's strength, given the sample's `codes`."""
        key = name_key(column.name)
        for index in self._with_evidence(_bins(column, codes, self._bin_size)).tolist():
            response = self._responses[index]
            if key == name_key(response.target) or (response.named_only and key not in response.named):
                continue
            respondents = np.bincount(codes[self._respondents[index]], minlength=column.size)
            recipients = np.bincount(codes[self._recipients[index]], minlength=column.size)
            if group := low_response_levels(column, respondents, recipients, self._limits[index]):
                yield response, group.strength

    def may_hold_filter(self, values: pl.Series) -> bool:
        """A quick test of a sampled column as it is stored, which spares most columns being interpreted."""
        indices: Ints | slice = slice(None)
        if values.dtype == pl.String:
            # Text is slow to sort and parse, so only its distinct values are.
            distinct = values.unique().drop_nulls()
            physical = values.cast(pl.Enum(distinct)).to_physical().to_numpy()
            indices = np.nan_to_num(physical, nan=len(distinct)).astype(np.intp)
            values = distinct.extend_constant(None, 1)
        orderings = _orderings(values)
        for ordering in orderings:
            codes = _dense_ranks(ordering)[indices]
            counts = np.bincount(codes)
            bins = np.concatenate([[UNKNOWN], _bin_numbers(counts[1:], self._bin_size)])
            if len(self._with_evidence(bins[codes])):
                return True
        return not orderings

    def _with_evidence(self, bins: Ints) -> Ints:
        """The targets with a very low response rate in some range of a column, by a scan statistic.

        The statistic is the largest log likelihood ratio of any range of bins (Kulldorff, 1997).
        """
        width = int(bins.max(initial=0)) + 1
        count = len(self._responses)

        def by_bin(targets: Ints, records: Ints) -> Ints:
            return np.bincount(targets * width + bins[records], minlength=count * width).reshape(count, width)

        gaps = by_bin(*self._gaps)
        respondents = np.bincount(bins, minlength=width) - gaps - by_bin(*self._out_of_scope)
        evidence = gaps * self._gap_evidence + respondents * self._respondent_evidence
        evidence[:, UNKNOWN] = 0
        running = np.cumsum(evidence, axis=1)
        best = running - np.minimum.accumulate(running, axis=1)
        return np.flatnonzero(best.max(axis=1) >= LEAST_EVIDENCE)


def _sample_limits(records: int, sampled: int) -> Limits:
    share = max(sampled, 1) / records / SLACK
    gaps = Limits.among(records).gaps
    return Limits(share * gaps, share * LARGE_COUNT, SLACK * NEXT_TO_NONE, SAMPLE_CHANCE)


def _bins(column: Column, codes: Ints, size: float) -> Ints:
    """Each record's bin of about `size` records, or 0 if it is unknown. A large level has a bin to itself.

    Codes are taken in the order of their spelling, so that those with one prefix form a range.
    """
    levels, place = factorize(codes, column.size)
    order = np.flatnonzero(levels != UNKNOWN)
    if column.form == "code":
        order = order[column.keys.gather(levels[order]).arg_sort().to_numpy()]
    bins = np.zeros(len(levels), np.int64)
    bins[order] = _bin_numbers(np.bincount(place)[order], size)
    return bins[place]


def _bin_numbers(counts: Ints, size: float) -> Ints:
    """The bin, from 1, of each of some consecutive levels with these numbers of records."""
    stretch = offsets(counts)[:-1] // size
    starts_bin = (np.diff(stretch, prepend=-1) > 0) | (counts >= size)
    return np.cumsum(starts_bin)


def _dense_ranks(values: pl.Series) -> Ints:
    """Each value's rank among the distinct ones, from 1, or 0 if it is null."""
    if values.dtype == pl.String:
        text_ranks: Ints = np.nan_to_num(values.rank("dense").to_numpy()).astype(np.intp)
        return text_ranks
    numbers = values.to_numpy()
    _, ranks = np.unique(numbers, return_inverse=True)
    number_ranks: Ints = np.where(np.isnan(numbers), UNKNOWN, ranks + 1)
    return number_ranks


def _orderings(values: pl.Series) -> list[pl.Series]:
    """A stored column in each form by which its groups may be ranges, or none if only parsing could tell."""
    if values.dtype.is_numeric():
        return [values.cast(pl.Float64)]
    if values.dtype != pl.String:
        return []
    numbers = values.cast(pl.Float64, strict=False)
    if numbers.count() == values.count():
        # Digits with leading zeros are codes, whose prefixes count too.
        return [numbers, values] if values.str.contains(r"^0\d").any() else [numbers]
    # Dates and numbers with separators do not sort as their text does.
    if values.str.contains(r"\d[-/.,: ']\w|\d\p{L}{3}\d|^\s").any():
        return []
    return [numbers, values] if numbers.count() else [values]
