"""Who reports each target and who lacks it, and the sample of those records in which filters are sought."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Ints
from donorpool._util.names import name_key
from donorpool._util.threads import BLOCK, LONG
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.engine.extrapolation import Limits
from donorpool.engine.scope import scope_of
from donorpool.sampling.keys import RecordKeys
from donorpool.spec.plan import Plan, StepPlan

# The sample has about this many records from each scope, so the smallest group that counts has about 80.
SAMPLE = 2**14
# One stretch of a file has more gaps than another if the difference is this many standard deviations.
BEYOND_CHANCE = 6
# This is 2**32 divided by the golden ratio, whose multiples spread consecutive ids evenly.
_SPREAD = np.uint32(0x9E3779B1)


@dataclass(frozen=True, eq=False)
class Response:
    """The respondents and recipients of one target, within its step's scope.

    Attributes:
        named: The `name_key` of each column in the step's `within` and `by`.
        named_only: Whether only those may be filters. That is so if the user has set donors apart from
            recipients, since any other difference between the two is then intended.
    """

    target: str
    step: StepPlan
    respondents: Bools
    recipients: Bools
    records: int
    named: frozenset[str]
    named_only: bool


def responses_of(dataset: Dataset, plan: Plan) -> list[Response]:
    """The responses to each target that has enough gaps to hold a large group. Conditions see no fills."""
    data = CompletedData(dataset, plan.derivations)
    responses = []
    for step in plan.steps:
        scope = scope_of(data, step)
        are_apart = dataset.has_other_donors or step.step.recipients_where is not None
        for target in step.columns:
            recipients = dataset.gaps(target)
            recipients[dataset.main.size :] = False
            if scope.recipients is not None:
                recipients &= scope.recipients
            if data.is_derived(target):
                recipients[data.derived(target)[0]] = False
            respondents = dataset.respondents([target], scope.donors if are_apart else scope.recipients)
            gaps = np.count_nonzero(recipients)
            records = int(gaps + np.count_nonzero(respondents))
            if Limits.among(records).gaps <= gaps < records:
                classes = step.class_plan(step.columns)
                named = frozenset(map(name_key, (*classes.within, *classes.by)))
                responses.append(Response(target, step, respondents, recipients, records, named, are_apart))
    return responses


def sample_of(dataset: Dataset, responses: Sequence[Response], keys: Callable[[], RecordKeys]) -> Ints:
    """The records in which filters are sought, in order. They are chosen by key, with one exception.

    Scattered rows of a long file cannot be read without decoding all of it, which would take longer than
    imputing one target. Such a job reads a few stretches of consecutive rows instead.
    """
    if all(response.records <= SAMPLE for response in responses) and dataset.size <= 2 * SAMPLE:
        return np.arange(dataset.size)
    if len(responses) == 1 and dataset.size > LONG and dataset.main.table.path is not None:
        return _telling_stretches(responses[0])
    stored = keys().stored
    # Each step's scope is sampled at a rate of its own, so that a small scope still yields enough records.
    by_scope = {tuple(test.text for test in response.step.conditions): response for response in responses}
    chosen = []
    for start in range(0, dataset.size, BLOCK):
        spread = stored[start : start + BLOCK].astype(np.uint32)
        spread *= _SPREAD
        for response in by_scope.values():
            limit = min(2**32 * SAMPLE // response.records, 2**32 - 1)
            records = start + np.flatnonzero(spread <= limit)
            if response.records < dataset.size // 2:
                records = records[response.respondents[records] | response.recipients[records]]
            chosen.append(records)
    return np.unique(np.concatenate(chosen))


def _telling_stretches(response: Response) -> Ints:
    """The first stretch of records, and those with most gaps and most respondents if they differ from it.

    A group that was not asked is either spread through the file, and so is in the first stretch, or else it
    shows as a stretch with more gaps than chance allows.
    """
    size = len(response.recipients)
    length = min(SAMPLE * size // response.records, size)
    starts = [*range(0, size - length, length), size - length]
    chosen = {0}
    for marks in (response.recipients, response.respondents):
        counts = [np.count_nonzero(marks[start : start + length]) for start in starts]
        most = max(counts)
        if most - counts[0] > BEYOND_CHANCE * math.sqrt(most):
            chosen.add(starts[counts.index(most)])
    records = np.unique(np.concatenate([np.arange(start, start + length) for start in chosen]))
    in_scope: Ints = records[response.respondents[records] | response.recipients[records]]
    return in_scope
