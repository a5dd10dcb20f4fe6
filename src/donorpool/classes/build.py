"""Building classes: every method shares the same cells before it, and the same description after."""

from donorpool.classes.cells import form_cells, plan_auxiliary
from donorpool.classes.learned import draft_learned
from donorpool.classes.methods import Learned, Method
from donorpool.classes.placement import Placement, place
from donorpool.classes.plain import draft_plain
from donorpool.classes.profiles import profiles
from donorpool.classes.saved import FORMAT, VERSION, Definition
from donorpool.classes.training import Training


def build(training: Training, method: Method) -> tuple[Definition, Placement]:
    """The classes, and the place in them of every record of the training file."""
    roles, target = training.roles, training.target
    role_of = dict.fromkeys(roles.within, "within") | {n: "by" for n in roles.by if n not in roles.within}
    if roles.weight is not None and isinstance(method, Learned):
        role_of.setdefault(roles.weight, "weight")
    auxiliaries = [
        plan_auxiliary(training.columns[name], training.responds, role) for name, role in role_of.items()
    ]
    cells = form_cells(auxiliaries, training.columns, len(training.responds))
    if isinstance(method, Learned):
        draft = draft_learned(training, cells, auxiliaries, method)
    else:
        draft = draft_plain(training, cells, auxiliaries, method)
    placement = place(draft.cells, draft.auxiliaries, draft.rule, draft.centres)
    definition = Definition(
        format=FORMAT,
        version=VERSION,
        method=method.name,
        target=roles.target,
        kind="category" if not target.is_quantity else "date" if target.form == "date" else "number",
        by=list(roles.by),
        within=list(roles.within),
        weight=roles.weight,
        step=roles.step,
        declared=training.declared,
        pooling=draft.pooling,
        auxiliaries=draft.auxiliaries,
        useless=draft.useless,
        classes=profiles(training, draft, placement),
        rule=draft.rule,
    )
    return definition, placement
