"""Building imputation classes: form the cells, let a method group them, and describe the result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from msgspec import structs

from donorpool._util.arrays import Floats
from donorpool._util.names import among
from donorpool.classes.cells import AuxiliaryRole, CellTable, form_cells, plan_auxiliary
from donorpool.classes.learned.fitting import draft_learned
from donorpool.classes.learned.reduction import Reduction, reduce_columns
from donorpool.classes.placement import Placement, place
from donorpool.classes.profiles import profiles
from donorpool.classes.training import DraftClasses, Training
from donorpool.columns.column import Column
from donorpool.spec.methods import Cells, Grouping, Langlet, Learned, Method
from donorpool.spec.saved_classes import FORMAT, VERSION, Auxiliary, Definition, ScoreRule
lazy from donorpool.classes.listed.categorising import categorised
lazy from donorpool.classes.listed.grouping import draft_grouping
lazy from donorpool.classes.listed.langlet import draft_langlet
lazy from donorpool.classes.listed.plain import draft_plain

type Refit = Callable[[Floats, Mapping[str, Column] | None], Definition]
"""Fits classes again to a resample, given how often each record is in it, and any changed auxiliaries."""


class BuiltClasses(NamedTuple):
    """Classes that have just been built.

    Attributes:
        definition: The classes in their saved form.
        placement: The class of each cell of the training data.
        refit: It is None for classes that are not fitted to the target. Results keep it, so it must pickle.
    """

    definition: Definition
    placement: Placement
    refit: Refit | None


def plan_auxiliaries(
    training: Training, method: Method, chosen: Sequence[str] | None = None
) -> list[Auxiliary]:
    """Decides which columns are cut into bands, among those `chosen` to define cells or else among all."""
    plan = training.plan
    role_of: dict[str, AuxiliaryRole] = dict.fromkeys(plan.within, "within")
    # Special groups are named by codes of the first `by` column, so its codes must stay as they are.
    special_column = plan.by[:1] if isinstance(method, Langlet) and method.special else ()
    for name in plan.by if chosen is None else among(plan.by, chosen):
        # In Langlet's method, whole numbers may be rare codes, which belong in the catch-all class.
        whole = isinstance(method, Langlet) and not (training.columns[name].numbers % 1 > 0).any()
        role_of[name] = "codes" if whole or name in special_column or isinstance(method, Grouping) else "by"
    if plan.weight is not None and chosen is not None and plan.weight in chosen:
        role_of.setdefault(plan.weight, "weight")
    if plan.unit is not None:
        role_of[plan.unit] = "codes"
    auxiliaries = []
    for name, role in role_of.items():
        auxiliary = plan_auxiliary(training.columns[name], training.level_counts, role)
        if isinstance(method, Langlet) and method.bands and len(plan.by) > 1 and name not in special_column:
            auxiliary = categorised(auxiliary, training, method.bands)
        auxiliaries.append(
            structs.replace(auxiliary, unknown_is_level=False) if name in plan.pending else auxiliary
        )
    return auxiliaries


def build(
    training: Training,
    method: Method,
    on_cells: Callable[[CellTable], object] | None = None,
) -> BuiltClasses:
    """Builds imputation classes from the training data.

    `on_cells` is called with the cells before the method runs, so that the caller can start other work on
    them. The final cells differ from those only if the method drops a column.
    """
    plan = training.plan
    reduction = reduce_columns(training) if isinstance(method, Learned) else Reduction(None, None)
    auxiliaries = plan_auxiliaries(training, method, reduction.in_cells)
    cells = form_cells(auxiliaries, training.columns, len(training.responds), reduction.indices)
    if on_cells:
        on_cells(cells)
    draft = _draft(training, cells, auxiliaries, method, reduction)
    placement = place(draft.cells, draft.auxiliaries, draft.rule, draft.centres)
    classes, groups = profiles(training, draft, placement, reduction.ranking)
    definition = Definition(
        format=FORMAT,
        version=VERSION if isinstance(method, Learned) else 1,
        method=method.name,
        target=plan.target,
        also=list(plan.also),
        kind=training.target.kind,
        by=list(plan.by),
        within=list(plan.within),
        weight=plan.weight,
        step=plan.step,
        declared=training.declared,
        pooling=draft.pooling,
        auxiliaries=draft.auxiliaries,
        useless=list(draft.useless),
        classes=classes,
        groups=groups,
        fit=draft.fit,
        explained=list(draft.explained),
        rule=draft.rule,
    )
    if isinstance(method, Langlet):
        # The curve of R² is only for reports, so a resample need not spend time on it.
        return BuiltClasses(definition, placement, partial(_rebuilt, training, replace(method, curve=())))
    refit = None if draft.refit is None else partial(_with_refitted_rule, definition, draft.refit)
    return BuiltClasses(definition, placement, refit)


def _draft(
    training: Training, cells: CellTable, auxiliaries: list[Auxiliary], method: Method, reduction: Reduction
) -> DraftClasses:
    match method:
        case Learned():
            return draft_learned(training, cells, auxiliaries, method, reduction)
        case Langlet():
            return draft_langlet(training, cells, auxiliaries, method)
        case Cells():
            return draft_plain(training, cells, auxiliaries, method)
        case Grouping():
            return draft_grouping(training, cells, auxiliaries, method)


def _rebuilt(training: Training, method: Method, times: Floats, _: object) -> Definition:
    return build(training.resampled(times), method).definition


def _with_refitted_rule(
    definition: Definition,
    refit: Callable[[Floats, Mapping[str, Column] | None], ScoreRule],
    times: Floats,
    columns: Mapping[str, Column] | None,
) -> Definition:
    return structs.replace(definition, rule=refit(times, columns))
