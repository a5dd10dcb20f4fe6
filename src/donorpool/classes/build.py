"""Building classes: every method shares the same cells before it, and the same description after."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from donorpool._util.arrays import Floats
from donorpool.classes.cells import CellTable, form_cells, plan_auxiliary
from donorpool.classes.learned.fitting import draft_learned
from donorpool.classes.listed.categorising import categorised
from donorpool.classes.listed.grouping import draft_grouping
from donorpool.classes.listed.langlet import draft_langlet
from donorpool.classes.listed.plain import draft_plain
from donorpool.classes.placement import Placement, place
from donorpool.classes.profiles import profiles
from donorpool.classes.training import Draft, Training
from donorpool.spec.methods import Cells, Grouping, Langlet, Learned, Method
from donorpool.spec.saved_classes import FORMAT, VERSION, Auxiliary, Definition

_DRAFTS: dict[type, Callable[..., Draft]] = {
    Learned: draft_learned,
    Langlet: draft_langlet,
    Cells: draft_plain,
    Grouping: draft_grouping,
}


class Built(NamedTuple):
    """Classes, the place in them of every record of the training file, and what a resample would give."""

    definition: Definition
    placement: Placement
    refit: Callable[[Floats], Definition] | None


def plan_auxiliaries(training: Training, method: Method) -> list[Auxiliary]:
    roles = training.roles
    role_of = dict.fromkeys(roles.within, "within")
    role_of |= dict.fromkeys(roles.by, "listed" if isinstance(method, Grouping) else "by")
    for name in roles.by if isinstance(method, Langlet) else ():
        if not (training.columns[name].numbers % 1 > 0).any():
            role_of[name] = "listed"  # whole numbers may be rare codes, which belong in the catch-all
    patterned = roles.by[:1] if isinstance(method, Langlet) and method.special else ()
    role_of |= dict.fromkeys(patterned, "listed")
    if roles.weight is not None and isinstance(method, Learned):
        role_of.setdefault(roles.weight, "weight")
    if roles.unit is not None:
        role_of[roles.unit] = "listed"
    auxiliaries = [
        plan_auxiliary(training.columns[name], training.level_counts, role) for name, role in role_of.items()
    ]
    if isinstance(method, Langlet) and method.bands and len(roles.by) > 1:
        auxiliaries = [
            a if a.name in patterned else categorised(a, training, method.bands) for a in auxiliaries
        ]
    return auxiliaries


def build(training: Training, method: Method, on_cells: Callable[[CellTable], object] | None = None) -> Built:
    """`on_cells` hears of the cells before the fit, which will most likely keep them."""
    roles, target = training.roles, training.target
    auxiliaries = plan_auxiliaries(training, method)
    cells = form_cells(auxiliaries, training.columns, len(training.responds))
    if on_cells:
        on_cells(cells)
    draft = _DRAFTS[type(method)](training, cells, auxiliaries, method)
    placement = place(draft.cells, draft.auxiliaries, draft.rule, draft.centres)
    described, groups = profiles(training, draft, placement)
    definition = Definition(
        format=FORMAT,
        version=VERSION,
        method=method.name,
        target=roles.target,
        also=list(roles.also),
        kind=target.kind,
        by=list(roles.by),
        within=list(roles.within),
        weight=roles.weight,
        step=roles.step,
        declared=training.declared,
        pooling=draft.pooling,
        auxiliaries=draft.auxiliaries,
        useless=list(draft.useless),
        classes=described,
        groups=groups,
        fit=draft.fit,
        held_out=list(draft.held_out),
        rule=draft.rule,
    )

    if isinstance(method, Langlet):
        quick = replace(method, curve=())
        return Built(definition, placement, lambda times: build(training.resampled(times), quick).definition)
    rule = draft.refit
    return Built(
        definition, placement, rule and (lambda times: structs.replace(definition, rule=rule(times)))
    )
