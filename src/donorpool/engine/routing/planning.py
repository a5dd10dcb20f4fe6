"""From a plan and its data to the routes between its columns, and to an order of steps that follows them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from donorpool._util.arrays import Bools
from donorpool._util.names import name_key
from donorpool.columns.column import UNKNOWN, Column
from donorpool.dataset.auxiliaries import auxiliaries
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.edits.derivations import with_inputs
from donorpool.edits.formulas import Formula
from donorpool.engine.routing.branches import Branches, Routing
from donorpool.engine.routing.detection import (
    NEARLY_EVERYONE,
    Route,
    answers,
    blank_shares,
    declared_route,
    detected_routes,
)
from donorpool.engine.scope import all_of
from donorpool.sampling.keys import RecordKeys
from donorpool.spec.plan import Plan, StepPlan

# A column that is blank whenever a target is counts as its follow-up only if the target has at most this many
# values. An amount is more likely missing for the same reason as that column, which is then worth knowing.
MOST_FILTER_LEVELS = 20


def route_plan(dataset: Dataset, plan: Plan, keys: Callable[[], RecordKeys]) -> tuple[Plan, Routing]:
    """The plan with each follow-up right after its filter, and the routing that its steps must obey."""
    finder = RouteFinder(CompletedData(dataset, plan.derivations), plan)
    finder.add_declared()
    finder.add_detected(keys)
    finder.add_remembered()
    if not any(finder.followers.values()):
        return plan, Routing()
    return replace(plan, steps=finder.ordered_steps()), finder.routing()


class RouteFinder:
    """Collects the columns that follow from each target. Columns go by their `name_key`.

    Attributes:
        followers: By column, its follow-ups and the columns that are derived from it.
    """

    def __init__(self, data: CompletedData, plan: Plan) -> None:
        self._data = data
        self._dataset = data.dataset
        self._plan = plan
        self._step_of = {name_key(name): step for step in plan.steps for name in step.columns}
        self._routes: list[Route] = []
        self.followers: dict[str, set[str]] = defaultdict(set)
        self._filters = {
            name_key(name): name
            for step in plan.steps
            if step.follows_routes
            for name in step.columns
            if self._dataset.gaps(name).any()
        }

    def add_declared(self) -> None:
        """Add what the job's formulas and conditions state."""
        for derivation in self._plan.derivations if self._filters else ():
            for name in derivation.formula.names:
                self.followers[name_key(name)].add(name_key(derivation.name))
        for step in self._plan.steps:
            if (text := all_of([formula.text for formula in step.recipient_conditions])) is None:
                continue
            condition = Formula.parse(text)
            for key in map(name_key, self._data.inputs(condition.names)):
                if key in self._filters and self._step_of[key] is not step:
                    for name in step.columns:
                        follow_up = self._dataset.column(name, "target")
                        self._add(declared_route(self._data, self._filters[key], follow_up, condition))

    def add_detected(self, keys: Callable[[], RecordKeys]) -> None:
        """Add the routes that the answers show, between targets and from targets to their predictors."""
        chained = {key: name for key, name in self._filters.items() if self._step_of[key].is_chained}
        if len({self._step_of[key].number for key in chained}) < 2:
            chained = {}
        follow_ups = {key: self._dataset.column(name, "target") for key, name in chained.items()}
        pairs = self._blank_together(follow_ups)
        filters = [self._dataset.column(self._filters[key], "target") for key in {*chained, *pairs}]

        def may_follow(filter_name: str, key: str) -> bool:
            start = name_key(filter_name)
            if not (key in pairs.get(start, ()) or (start in chained and key in chained)):
                return False
            step = self._step_of[start]
            if self._step_of.get(key) is step or key in self.followers[start]:
                return False
            return start not in self._descendants(key) and key not in self._needs(step)

        # Where each of two columns could be the other's filter, the one with fewer values is taken for it.
        filters.sort(key=lambda column: (column.size, name_key(column.name)))
        for route in detected_routes(filters, follow_ups, may_follow, keys()) if filters else ():
            self._add(route)
        for start, shares in pairs.items():
            has_few_levels = self._dataset.column(self._filters[start], "target").size <= MOST_FILTER_LEVELS
            for key, share in shares.items():
                if has_few_levels and share >= NEARLY_EVERYONE and may_follow(start, key):
                    self.followers[start].add(key)

    def add_remembered(self) -> None:
        """Add the predictors that saved classes withheld, which a small batch of records could not show."""
        for key in self._filters:
            for saved in self._step_of[key].saved:
                self.followers[key].update(map(name_key, saved.withheld))

    def _blank_together(self, follow_ups: dict[str, Column]) -> dict[str, dict[str, float]]:
        """By target, the predictors that tend to be blank in its gaps, each with its share of those gaps.

        The predictors that are in `follow_ups` already are left out, and those found are added to it.
        """
        by_step = {self._step_of[key].number: self._step_of[key].predictors for key in self._filters}
        names = {name_key(name): name for name in dict.fromkeys(n for ns in by_step.values() for n in ns)}
        wanted = [name for key, name in names.items() if key not in follow_ups and self._data.is_stored(name)]
        # Reading them all at once lets a long table's columns be read in parallel.
        auxiliaries(CompletedData(self._dataset), [(name, "by", None) for name in wanted], None)
        pairs: dict[str, dict[str, float]] = defaultdict(dict)
        for name in wanted:
            column = answers(self._dataset, self._dataset.column(name, "by"))
            # A column with one answer is a mark, in which a blank means "no", and so is no follow-up.
            if column.size <= 2 or column.codes.min(initial=1) != UNKNOWN:
                continue
            for key, target in self._filters.items():
                if key != name_key(name) and name in by_step[self._step_of[key].number]:
                    share, is_beyond_chance = blank_shares(column, self._dataset.gaps(target))
                    if is_beyond_chance:
                        pairs[key][name_key(name)] = share
                        follow_ups[name_key(name)] = column
        return pairs

    def ordered_steps(self) -> tuple[StepPlan, ...]:
        """The steps as planned, except that a follow-up comes as soon after its filters as it can."""
        filters_of = {step.number: set[str]() for step in self._plan.steps}
        for route in self._routes:
            if (step := self._step_of.get(name_key(route.follow_up.name))) is not None:
                filters_of[step.number].add(name_key(route.filter))
        needs = {step.number: filters_of[step.number] | self._needs(step) for step in self._plan.steps}
        waiting = list(self._plan.steps)
        unfilled = set(self._step_of)
        ordered: list[StepPlan] = []
        while waiting:
            ready = [step for step in waiting if unfilled.isdisjoint(needs[step.number])] or waiting
            step = next((step for step in ready if filters_of[step.number]), ready[0])
            waiting = [other for other in waiting if other is not step]
            unfilled -= set(map(name_key, step.columns))
            ordered.append(replace(step, number=len(ordered) + 1))
        return tuple(ordered)

    def routing(self) -> Routing:
        withheld = {}
        informed = {}
        for key in self._filters.keys() & self.followers.keys():
            later = self._descendants(key) - {key}
            names = {name_key(name): name for name in self._step_of[key].predictors}
            if following := tuple(names[other] for other in sorted(later & names.keys())):
                withheld[key] = following
                informed[key] = self._reporting(following)
        as_filter = defaultdict(list)
        as_follow_up = defaultdict(list)
        for route in self._routes:
            key = name_key(route.follow_up.name)
            later = {key, *self._descendants(key)}
            branches = Branches.of(route, [r for r in self._routes if name_key(r.filter) in later])
            as_filter[name_key(route.filter)].append(branches)
            if route.condition is None and route.skip_level != UNKNOWN and key in self._filters:
                as_follow_up[key].append(branches)
        return Routing(withheld, informed, dict(as_filter), dict(as_follow_up))

    def _reporting(self, names: Sequence[str]) -> Bools:
        """The records that report all those of these columns that the job fills, and any of the others."""
        dataset = self._dataset
        reporting = np.ones(dataset.size, np.bool_)
        unfilled = []
        for name in names:
            if not self._data.is_stored(name):
                return np.zeros(dataset.size, np.bool_)
            if name_key(name) in self._step_of:
                reporting &= dataset.column(name, "target").known
            elif self._data.is_derived(name):
                reporting &= dataset.column(name, "by").known
            else:
                unfilled.append(answers(dataset, dataset.column(name, "by")).known)
        return reporting & np.logical_or.reduce(unfilled) if unfilled else reporting

    def _add(self, route: Route) -> None:
        self._routes.append(route)
        self.followers[name_key(route.filter)].add(name_key(route.follow_up.name))

    def _descendants(self, key: str) -> set[str]:
        reached: set[str] = set()
        frontier: Iterable[str] = [key]
        while frontier := {other for one in frontier for other in self.followers.get(one, ())} - reached:
            reached.update(frontier)
        return reached

    def _needs(self, step: StepPlan) -> set[str]:
        """The other columns that must be filled before a step: those in its `within` and its conditions."""
        names = [*step.boundaries, *(name for formula in step.conditions for name in formula.names)]
        return set(map(name_key, with_inputs(names, self._plan.derivations))) - set(
            map(name_key, step.columns)
        )
