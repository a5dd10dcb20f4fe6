"""From a job to its plan: settle each step's settings, check them, and put the steps in order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from donorpool._util.arrays import Ints
from donorpool._util.names import among, as_names, name_key, without
from donorpool.edits.derivations import Derivation, with_inputs
from donorpool.edits.formulas import Formula
from donorpool.errors import SettingsError, listed, quoted
from donorpool.spec.draw import Draw
from donorpool.spec.job import INHERITED, Job, Step
from donorpool.spec.methods import Cells, Learned
from donorpool.spec.plan import ClassPlan, Plan, StepPlan
from donorpool.spec.replay import check_replay, check_scope_is_stated, load_classes, serves
from donorpool.spec.saved_classes import Definition

MOST_COLUMNS = 2000  # that one step may name as targets, in `by` and in `within`


def plan_job(job: Job) -> Plan:
    targets = [name for step in job.steps for name in step.target]
    derivations = _derivations(job)
    _check_targets(job, targets)
    saved = load_classes(job.classes, targets)
    steps = [_settled(step, job, saved) for step in job.steps]
    for step in steps:
        _check_step(step, job, targets)
    _check_saved_classes(job, steps, targets)

    ordered = _in_order(steps, derivations)
    companions = tuple(name for step in ordered for name in step.columns)
    bounded_by = defaultdict(list)
    for step in steps:
        for key in set(map(name_key, step.boundaries)):
            bounded_by[key].append(step)
    planned = [
        _placed(step, number, bounded_by[name_key(step.columns[0])], companions)
        for number, step in enumerate(ordered, 1)
    ]
    return Plan(job, tuple(planned), tuple(map(Formula.parse, job.require)), derivations)


def plan_classes(job: Job) -> ClassPlan:
    """The one set of classes for a job of one step."""
    steps = plan_job(job).steps
    if len(steps) != 1:
        raise SettingsError("Classes are built for one target or block. Name it.")
    (step,) = steps
    return step.class_plan(step.columns)


def _settled(step: Step, job: Job, saved_for_job: Sequence[Definition]) -> StepPlan:
    inherited = {name: getattr(job, name) for name in INHERITED if getattr(step, name) is None}
    shared = tuple(saved for saved in saved_for_job if serves(saved, step.target))
    return StepPlan(replace(step, **inherited), job.weight, load_classes(step.classes, step.target) or shared)


def _in_order(steps: Sequence[StepPlan], derivations: Sequence[Derivation]) -> list[StepPlan]:
    """The steps in the order of filling.

    A target that another step needs for its `within` or its conditions goes before that step. Then so does a
    target that is among another's predictors, unless saved classes remember an order. Ties stay as given.
    """
    all_saved = all(step.saved for step in steps)
    step_of = {name_key(name): index for index, step in enumerate(steps) for name in step.columns}

    def targets_among(names: Sequence[str]) -> Ints:
        """How many of each step's targets these columns are, or are derived from."""
        keys = step_of.keys() & map(name_key, with_inputs(names, derivations))
        return np.bincount([step_of[key] for key in keys], minlength=len(steps))

    # Each matrix has a row for a step, which counts the targets that it awaits from each other step.
    needed = np.zeros((len(steps), len(steps)), np.int64)
    helpful = np.zeros_like(needed)
    for index, step in enumerate(steps):
        tested = [name for formula in step.conditions for name in formula.names]
        needed[index] = targets_among([*step.boundaries, *tested])
        if not all_saved:
            helpful[index] = targets_among([*step.by, *as_names(step.draw.nearest), *step.columns])
    np.fill_diagonal(needed, 0)
    np.fill_diagonal(helpful, 0)
    first = needed.sum(axis=1)
    second = helpful.sum(axis=1)
    if all_saved:
        second = np.array([min(saved.step for saved in step.saved) for step in steps])
    waiting = np.arange(len(steps))
    ordered = []
    while len(waiting):
        place = np.lexsort((second[waiting], first[waiting]))[0]
        index = int(waiting[place])
        ordered.append(steps[index])
        waiting = np.delete(waiting, place)
        first -= needed[:, index]
        second -= helpful[:, index]
    return ordered


def _placed(step: StepPlan, number: int, steps: Sequence[StepPlan], targets: tuple[str, ...]) -> StepPlan:
    """The step with its number, and with the other targets as predictors if its method can use them.

    Args:
        steps: The steps that have this one's first target in their `within`.
    """
    bounded = [other for other in steps if other is not step]
    step = replace(step.with_settings(within=without(step.within, step.columns)), number=number)
    if bounded and len(step.columns) == 1:
        # This target is in another's `within`, as sex is for age. It is drawn from the respondents of its own
        # `by` cell, since a pooled class could give it a value that the cell never has.
        saved_by = [name for other in bounded for saved in other.saved[:1] for name in saved.by]
        by = without(step.by, [*step.columns, *step.within]) or without(saved_by, step.columns)
        step = step.with_settings(by=by)
        if not isinstance(step.method, Learned | Cells):
            return step.with_settings(method=Cells())
        if isinstance(step.method, Learned) and len(by) == 1:
            return step.with_settings(method=Learned(min_donors=1, own_pool_donors=1))
    # The other methods cross their predictors, so each further one would make their cells thinner.
    if isinstance(step.method, Learned) and not step.step.independent:
        return replace(step, companions=targets)
    return step


def _derivations(job: Job) -> tuple[Derivation, ...]:
    derivations: list[Derivation] = []
    for name, text in job.derive.items():
        formula = Formula.parse(text)
        earlier = [derivation.name for derivation in derivations]
        if among([name], [*as_names(job.id), *as_names(job.weight), *formula.names, *earlier]):
            raise SettingsError(
                f"{quoted(name)} cannot be derived: it is the id, the weight, derived already or "
                "in its own formula. Derive another column."
            )
        derivations.append(Derivation(name, formula))
    return tuple(derivations)


def _check_targets(job: Job, targets: Sequence[str]) -> None:
    if not all(step.target for step in job.steps):
        raise SettingsError("No target is named. Name the column to fill.")
    for role, name in (("the id", job.id), ("the weight", job.weight)):
        if clash := among(targets, as_names(name)):
            raise SettingsError(
                f"{listed(clash)} is both a target and {role}. Choose another column for one."
            )
    seen = set()
    for name in targets:
        if name_key(name) in seen:
            raise SettingsError(f"{quoted(name)} is named as a target twice. Keep it in one step.")
        seen.add(name_key(name))


def _check_step(step: StepPlan, job: Job, targets: Sequence[str]) -> None:
    if len({*step.by, *step.within, *targets}) > MOST_COLUMNS:
        raise SettingsError(f"The job names over {MOST_COLUMNS} columns. Keep those that matter most.")
    for role, names in (("by", step.by), ("within", step.within), ("nearest", as_names(step.draw.nearest))):
        if len(targets) == 1 and among(targets, names):
            raise SettingsError(
                f"The target {quoted(targets[0])} is also in {role}, where it is unknown for just the "
                f"records that need it. Take it out of {role}."
            )
    if len(step.columns) > 1 and (clash := among(step.columns, step.within)):
        raise SettingsError(
            f"{listed(clash)} is both in a block and in within, but a block has one donor. "
            "Fill it in a step of its own."
        )
    if job.imputations > 1 and step.draw != Draw():
        raise SettingsError(
            f"{listed(step.columns)} is drawn with a cap, in sequence or by nearness. Such draws vary "
            "too little between imputations, so the standard errors would be too small. "
            "For several imputations, draw at random with replacement."
        )


def _check_saved_classes(job: Job, steps: Sequence[StepPlan], targets: Sequence[str]) -> None:
    all_saved = all(step.saved for step in steps)
    if job.method is not None and steps and all_saved:
        raise SettingsError(
            "The classes are given, so the method would have no effect. Leave out one of them."
        )
    for given, step in zip(job.steps, steps, strict=True):
        # The job's `by` may be meant for its other steps, if any of them builds classes.
        by = without(step.by, targets) if given.by is not None or all_saved else ()
        for saved in step.saved:
            check_replay(saved, step.step, by, job.weight)
            if job.where is None and not step.conditions:
                check_scope_is_stated(saved)
