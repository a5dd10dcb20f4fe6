"""The search for filters, once in each run: screen every column in a sample, and confirm on all records."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from donorpool._util.arrays import Bools, Ints, cross_classify, group_counts
from donorpool._util.names import as_names, name_key, without
from donorpool._util.threads import LONG, in_background
from donorpool.columns.column import Column
from donorpool.columns.meaning import Role
from donorpool.dataset.auxiliaries import auxiliary
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.other_columns import design_columns, readable_names
from donorpool.engine.extrapolation import Limits, LowResponseGroup, low_response_levels, stop_unless_allowed
from donorpool.engine.filters.responses import Response, responses_of, sample_of
from donorpool.engine.filters.screening import Screen
from donorpool.errors import DataError
from donorpool.io.flags import flag_columns
from donorpool.sampling.keys import RecordKeys
from donorpool.spec.plan import Plan

# For each target, at most this many columns are read in full, and at most this many groups are named.
MOST_SUSPECTS = 8

type Suspects = list[tuple[Response, int, str]]
"""Each target with a column that may be its filter: the response, the group's strength and the name."""


class FilterSearch:
    """Seeks large groups that were probably not asked a target, in any column that could be a question.

    The columns that the job does not name are sampled and screened in the background from the start.
    """

    def __init__(self, dataset: Dataset, plan: Plan, keys: Callable[[], RecordKeys]) -> None:
        self._dataset = dataset
        self._data = CompletedData(dataset, plan.derivations)
        self._job = plan.job
        self._keys = keys
        self._responses = responses_of(dataset, plan)
        self._saved_forms = {used.name: used.form for saved in plan.saved for used in saved.auxiliaries}
        self._roles = _named_roles(plan) if self._responses else {}
        self._screened = in_background(self._screen_others, worthwhile=bool(self._responses))

    def groups(self) -> dict[str, list[LowResponseGroup]]:
        """The groups, by target. Any is an error, unless the job allows extrapolation."""
        if not self._responses:
            return {}
        screen, others = self._screened()
        named = ((column, column.codes[screen.sample]) for column in map(self._whole, self._roles))
        by_target = defaultdict(list)
        # The sort is stable, so among equally strong filters, one that the job names comes first.
        for response, _, name in sorted(_suspects(screen, named) + others, key=lambda suspect: -suspect[1]):
            by_target[response].append(name)
        groups = {}
        for response, names in by_target.items():
            if confirmed := list(self._confirmed(response, names[:MOST_SUSPECTS])):
                groups[response.target] = confirmed
        stop_unless_allowed(self._job, groups, own_donors=self._dataset.main in self._dataset.donor_tables)
        return groups

    def _screen_others(self) -> tuple[Screen, Suspects]:
        dataset = self._dataset
        job = self._job
        screen = Screen(self._responses, sample_of(dataset, self._responses, self._keys))
        # With leave to extrapolate, a filter yields only a note, which is not worth a pass over a long file.
        is_needless = "extrapolation" in job.allow and dataset.size > LONG
        if is_needless or all(response.named_only for response in self._responses):
            return screen, []
        table = dataset.main.table
        known = [*self._roles, *as_names(job.id), *design_columns(table, job), *flag_columns(table)]
        known += [response.target for response in self._responses if len(self._responses) == 1]
        names = without(readable_names(table), known)
        columns = dataset.main.sampled(names, screen.sample, screen.may_hold_filter)
        return screen, _suspects(screen, ((column, column.codes) for column in columns))

    def _whole(self, name: str) -> Column:
        if name in self._roles:
            # Saved classes state a column's form, and asking for the same one shares their reading of it.
            return auxiliary(self._data, name, self._roles[name], self._saved_forms.get(name))
        self._dataset.main.table.load([name], coded=[name])
        return self._dataset.column(name, "by")

    def _confirmed(self, response: Response, names: Sequence[str]) -> Iterator[LowResponseGroup]:
        """The strongest group on all records, then the strongest among the rest of them, and so on."""
        columns = []
        for name in names:
            try:
                columns.append(self._whole(name))
            except DataError:
                continue  # A column that the job does not name must not fail it by being unreadable.
        respondents = response.respondents
        recipients = self._with_donors(response)
        for _ in range(MOST_SUSPECTS):
            limits = Limits.among(int(np.count_nonzero(respondents) + np.count_nonzero(recipients)))
            candidates = []
            for column in columns:
                reported = group_counts(column.codes, column.size, respondents)
                gaps = group_counts(column.codes, column.size, recipients)
                candidates.append(low_response_levels(column, reported, gaps, limits))
            strongest = max(filter(None, candidates), key=lambda group: group.strength, default=None)
            if strongest is None:
                return
            yield strongest.described()
            is_asked = strongest.column.known & ~np.isin(strongest.column.codes, strongest.levels)
            respondents = respondents & is_asked
            recipients = recipients & is_asked

    def _with_donors(self, response: Response) -> Bools:
        """The recipients, less those whose `within` group has no respondent, since they are never filled."""
        within = response.step.class_plan(response.step.columns).within
        if not within:
            return response.recipients
        columns = [auxiliary(self._data, name, "within") for name in within]
        _, group = cross_classify([column.codes for column in columns], self._dataset.size)
        has_donors = group_counts(group, int(group.max()) + 1, response.respondents) > 0
        is_unknown = np.logical_or.reduce([~column.known for column in columns])
        served: Bools = response.recipients & (has_donors[group] | is_unknown)
        return served


def _named_roles(plan: Plan) -> dict[str, Role]:
    """The columns that the job reads as predictors anyway, each once, with the role in which it does."""
    roles: dict[str, Role] = {}
    for step in plan.steps:
        classes = step.class_plan(step.columns)
        by = classes.by if classes.saved is None else [column.name for column in classes.saved.auxiliaries]
        roles |= dict.fromkeys(by, "by")
        roles |= dict.fromkeys(classes.within, "within")
    for companions in {step.companions for step in plan.steps if len(step.companions) > 1}:
        as_predictors: dict[str, Role] = dict.fromkeys(companions, "by")
        roles = as_predictors | roles
    names = {name_key(name): name for name in without(roles, as_names(plan.job.weight))}
    return {name: roles[name] for name in names.values()}


def _suspects(screen: Screen, columns: Iterable[tuple[Column, Ints]]) -> Suspects:
    return [
        (*suspect, column.name) for column, codes in columns for suspect in screen.suspects(column, codes)
    ]
