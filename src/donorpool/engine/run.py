"""The engine's loop: each imputation runs the steps in one or more sweeps, and the result is `Fills`."""

from dataclasses import replace

import numpy as np

from donorpool._util.arrays import Bools, Ints
from donorpool._util.progress import announce
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.engine.fills import Fills, ImputationFills, SweepSummary, TargetFills
from donorpool.engine.filters.search import FilterSearch
from donorpool.engine.pooling import PoolBuilder
from donorpool.engine.refusals import ALLOW_GAPS, record_place, rule_text
from donorpool.engine.routing.branches import Routing
from donorpool.engine.routing.planning import route_plan
from donorpool.engine.rules import RuleFailures, failures_of
from donorpool.engine.scope import scope_of
from donorpool.engine.step import StepRun
from donorpool.engine.sweeps import Sweep, fewest_sweeps, largest_overlap, next_sweep
from donorpool.engine.values import derived_fills
from donorpool.errors import NoDonorsError, RuleError, listed
from donorpool.hotdeck.pools import DonorSource
from donorpool.spec.plan import Plan

# How often one sweep may run the steps, in search of donors that keep the edit rules.
MOST_ATTEMPTS = 6


def run_plan(dataset: Dataset, plan: Plan) -> Fills:
    count = plan.job.imputations
    builder = PoolBuilder(dataset, multiple_imputation=count > 1)
    plan, routing = route_plan(dataset, plan, builder.keys)
    sweeps = _planned_sweeps(dataset, plan)
    search = FilterSearch(dataset, plan, builder.keys)
    # A single draw runs while the search reads its sample, since nothing that is drawn can change the search.
    extrapolated = None if len(plan.targets) == count == 1 and not plan.rules else search.groups()
    imputations = []
    for number in range(1, count + 1):
        if count > 1:
            announce(f"Imputation {number} of {count}")
        imputations.append(_impute_once(dataset, plan, routing, builder, number, sweeps))
        # The first imputation finds how many sweeps it takes to settle, and the others follow it.
        sweeps = len(imputations[0].trace)
    groups = search.groups() if extrapolated is None else extrapolated
    first = imputations[0]
    noted = [replace(fills, extrapolated=tuple(groups.get(fills.target.name, ()))) for fills in first.targets]
    return Fills(plan, (replace(first, targets=tuple(noted)), *imputations[1:]))


def _planned_sweeps(dataset: Dataset, plan: Plan) -> int:
    """The fewest sweeps for the gaps that are in scope, as far as reported values show."""
    if len(plan.targets) == 1:
        return fewest_sweeps(plan, lambda _: (0, 0))
    gaps = {}
    for step in plan.steps:
        in_scope = scope_of(CompletedData(dataset, plan.derivations), step).recipients
        for name in step.columns:
            gaps[name] = dataset.gaps(name) if in_scope is None else dataset.gaps(name) & in_scope

    def gaps_and_reported(name: str) -> tuple[int, int]:
        return int(np.count_nonzero(gaps[name])), int(np.count_nonzero(dataset.reported(name)))

    return fewest_sweeps(plan, gaps_and_reported, largest_overlap(plan, gaps))


def _impute_once(
    dataset: Dataset, plan: Plan, routing: Routing, builder: PoolBuilder, imputation: int, sweeps: int
) -> ImputationFills:
    """Run at least so many sweeps. The last one's draws are the result."""
    look_ahead = np.zeros(dataset.main.size, np.bool_)
    data = CompletedData(dataset, plan.derivations)
    trace: list[tuple[SweepSummary, ...]] = []
    is_last = False
    while not is_last:
        explained = [[summary.explained for summary in summaries] for summaries in trace]
        sweep = next_sweep(plan, imputation, sweeps, explained)
        is_last = sweep.is_last
        if plan.job.imputations == 1 and not sweep.is_alone:
            announce(f"Sweep {sweep.number}")
        # The previous sweep's donor maps are large, and are not needed while this one runs.
        targets: tuple[TargetFills, ...] = ()
        data, targets, failures = _run_sweep(data, plan, routing, builder, sweep, look_ahead)
        trace.append(() if sweep.is_alone else tuple(fills.summary() for fills in targets))
    _check_donated(data, failures)
    data = _without_failing_derivations(data, plan, failures)
    derived = tuple(derived_fills(data, derivation) for derivation in plan.derivations)
    return ImputationFills(targets, derived, failures, tuple(trace))


def _run_sweep(
    previous: CompletedData,
    plan: Plan,
    routing: Routing,
    builder: PoolBuilder,
    sweep: Sweep,
    look_ahead: Bools,
) -> tuple[CompletedData, tuple[TargetFills, ...], tuple[RuleFailures, ...]]:
    """Run the steps, and run them again if an early draw left a later step no way to keep an edit rule.

    Each such record is marked in `look_ahead`. From then on it takes only donors whose own values would keep
    the rules in its later gaps too. It also has first claim on a donor whose uses are capped.
    """
    for _ in range(MOST_ATTEMPTS):
        data, targets, refusal = _run_steps(previous, plan, routing, builder, sweep, look_ahead)
        failures = tuple(failures_of(data, rule) for rule in plan.rules)
        curable = _curable(data, plan, targets, failures)
        if look_ahead[curable].all():
            break
        look_ahead[curable] = True
    if refusal is not None and sweep.is_last:
        raise refusal
    return data, targets, failures


def _run_steps(
    previous: CompletedData,
    plan: Plan,
    routing: Routing,
    builder: PoolBuilder,
    sweep: Sweep,
    look_ahead: Bools,
) -> tuple[CompletedData, tuple[TargetFills, ...], NoDonorsError | None]:
    """The completed data, each target's fills, and the error for the first record that no donor suited."""
    data = CompletedData(previous.dataset, plan.derivations)
    latest = previous
    targets = []
    refusal = None
    for step in plan.steps:
        run = StepRun(data, latest, plan, routing, step, builder, sweep, look_ahead)
        for fills in run.fill():
            donations = fills.donations
            data = data.with_donations(fills.target.name, *donations)
            latest = latest.with_donations(fills.target.name, *donations)
            targets.append(fills)
        refusal = refusal or run.refusal
    return data if sweep.is_last else latest, tuple(targets), refusal


def _curable(
    data: CompletedData, plan: Plan, targets: tuple[TargetFills, ...], failures: tuple[RuleFailures, ...]
) -> Ints:
    """The records that got no donor or fail a rule, and that another choice of donors might save."""
    if not plan.rules:
        return np.zeros(0, np.int64)
    stuck = [fills.recipients[fills.donor_map.source == DonorSource.RULED_OUT] for fills in targets]
    stuck += [failure.donated for failure in failures]
    records: Ints = np.concatenate(stuck)
    if any(step.draw.max_uses for step in plan.steps):
        return records
    return records[data.depends_on_donors([name for rule in plan.rules for name in rule.names], records)]


def _check_donated(data: CompletedData, failures: tuple[RuleFailures, ...]) -> None:
    for failure in failures:
        if len(failure.donated):
            place = record_place(data.dataset.main, int(failure.donated[0]))
            raise RuleError(
                f"In {place}, the rule {rule_text(failure.rule.text)} is broken, because a gap that it tests "
                "was left. Fill that column too, or let the rule allow it."
            )


def _without_failing_derivations(
    data: CompletedData, plan: Plan, failures: tuple[RuleFailures, ...]
) -> CompletedData:
    """Leave empty the derived values that would break a rule. Any is an error, unless the job allows gaps."""
    for failure in failures:
        records = failure.derived
        if not len(records):
            continue
        names = [name for name in data.inputs(failure.rule.names) if data.is_derived(name)]
        if "gaps" not in plan.job.allow:
            raise RuleError(
                f"In {record_place(data.dataset.main, int(records[0]))}, the value derived for "
                f"{listed(names)} would break the rule {rule_text(failure.rule.text)}. Check the record, or "
                f"leave such gaps {ALLOW_GAPS}."
            )
        for name in names:
            data = data.withholding(name, records[data.left_to_derive(name, records)])
    return data
