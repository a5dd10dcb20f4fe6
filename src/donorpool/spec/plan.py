"""A job's steps, put in order and checked against each other before any data is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

from donorpool._util.names import Names, among, as_names, name_key, without
from donorpool.classes.training import Roles
from donorpool.dataset.completed import Derivation, sources
from donorpool.edits.formulas import Formula
from donorpool.errors import SettingsError, listed, printable, quoted
from donorpool.spec.draw import Draw, as_draw
from donorpool.spec.job import Step
from donorpool.spec.methods import Cells, Langlet, Learned, Method, as_method
from donorpool.spec.saved_classes import Definition

MOST_AUXILIARIES = 200


@dataclass(frozen=True)
class Task:
    """Columns that one donor is to give, with saved classes to replay or a method to build them by."""

    columns: tuple[str, ...]
    roles: Roles
    classes: Definition | Method

    @property
    def saved(self) -> Definition | None:
        return self.classes if isinstance(self.classes, Definition) else None

    @property
    def names(self) -> list[str]:
        roles = self.roles
        saved = None if self.saved is None else {auxiliary.name for auxiliary in self.saved.auxiliaries}
        by = [name for name in roles.by if saved is None or name in saved]
        return [*self.columns, *roles.within, *by, *roles.also, *as_names(roles.weight)]


@dataclass(frozen=True)
class Stage:
    """A step with everything settled. Its `companions` are the targets whose values may guide its draws."""

    columns: tuple[str, ...]
    by: tuple[str, ...]
    within: tuple[str, ...]
    weight: str | None
    method: Method
    saved: tuple[Definition, ...]
    draw: Draw
    recipients: tuple[Formula, ...]
    donors: tuple[Formula, ...]
    where: Formula | None = None
    companions: tuple[str, ...] = ()
    number: int = 1

    @property
    def key(self) -> str:
        """What its draws go by, however its columns are spelt or ordered."""
        return "+".join(sorted(map(name_key, self.columns)))

    @property
    def conditioned_on(self) -> list[str]:
        return [name for formula in (*self.recipients, *self.donors) for name in formula.names]

    @property
    def drawn_by(self) -> str | None:
        """The weight, which saved classes may bring."""
        return self.task(self.columns).roles.weight

    @property
    def names(self) -> list[str]:
        tasks = [_replay(self.columns, saved, self) for saved in self.saved] or [self.task(self.columns)]
        return [*(name for task in tasks for name in task.names), *as_names(self.draw.nearest)]

    def task(self, columns: tuple[str, ...], guides: Sequence[str] = ()) -> Task:
        """For some of its columns. Of saved classes, those that were built for the most nearly the same."""
        if self.saved:
            wanted = set(map(name_key, columns))
            best = min(self.saved, key=lambda d: (len(wanted - _served(d)), len(_served(d) - wanted)))
            return _replay(columns, best, self)
        scored = as_names(self.method.scoring.also) if isinstance(self.method, Langlet) else ()
        by, also = (
            without([*self.by, *guides], [*columns, *self.within]),
            without([*columns, *scored], columns[:1]),
        )
        return Task(columns, Roles(columns[0], by, self.within, self.weight, self.number, also), self.method)


def plan_stages(
    steps: Sequence[Step],
    job: Step,
    *,
    id: str | None,
    weight: str | None,
    derivations: Sequence[Derivation] = (),
) -> list[Stage]:
    """The `job` has the settings that a step leaves out. Classes must have been loaded as definitions."""
    for role, column in (("id", id), ("weight", weight)):
        if not isinstance(column, str | None):
            raise SettingsError(f"{role} is {quoted(column)}. Give the name of one column, as text.")
    targets = [name for step in steps for name in as_names(step.target)]
    if not all(as_names(step.target) for step in steps) or not targets:
        raise SettingsError("No target is named. Name the column to fill.")
    _check_targets(targets, id, weight)
    _check_served(job.classes or (), targets)
    settled = [_settled(step, job) for step in steps]
    stages = [_stage(step, targets, weight) for step in settled]
    if job.method is not None and all(stage.saved for stage in stages):
        raise SettingsError(
            "The classes are given, so the method would have no effect. Leave out one of them."
        )
    for stage, given, step in zip(stages, steps, settled, strict=True):
        alone = given.by is not None or all(other.saved for other in stages)
        _check_replay(stage, without(as_names(step.by), targets) if alone else ())

    order, planned = _order(stages, derivations), []
    filled_in_turn = [name for index in order for name in stages[index].columns]
    for number, index in enumerate(order, 1):
        stage = stages[index]
        bounded = [other for other in stages if other is not stage and among(_bounds(other), stage.columns)]
        stage = replace(stage, within=without(stage.within, stage.columns), number=number)
        own = _for_a_boundary(stage, bounded) if bounded and len(stage.columns) == 1 else stage
        # Only the learned method can take in the other targets without shattering its cells.
        informed = (
            isinstance(own.method, Learned) and own.method is stage.method and not settled[index].independent
        )
        planned.append(replace(own, companions=tuple(filled_in_turn)) if informed else own)
    return planned


def plan_task(target: Names, job: Step, *, id: str | None, weight: str | None) -> Task:
    """One set of classes, for a target or a block."""
    (stage,) = plan_stages([Step(target)], job, id=id, weight=weight)
    return stage.task(stage.columns)


def _served(definition: Definition) -> set[str]:
    return set(map(name_key, [definition.target, *definition.also]))


def _bounds(stage: Stage) -> list[str]:
    return [name for definition in stage.saved for name in definition.within] or list(stage.within)


def _settled(step: Step, job: Step) -> Step:
    columns = as_names(step.target)
    _check_served(step.classes or (), columns)
    shared = [d for d in job.classes or () if _served(d) & set(map(name_key, columns))]
    unsaid = {f.name: getattr(job, f.name) for f in fields(Step) if getattr(step, f.name) is None}
    return replace(replace(step, **unsaid), classes=step.classes or shared)


def _stage(step: Step, targets: Sequence[str], weight: str | None) -> Stage:
    columns, by, within, draw = (
        as_names(step.target),
        as_names(step.by),
        as_names(step.within),
        as_draw(step.draw),
    )
    if len(without([*by, *within, *targets], [])) > MOST_AUXILIARIES:
        raise SettingsError(f"The job names over {MOST_AUXILIARIES} columns. Keep those that matter most.")
    for role, names in (("by", by), ("within", within), ("nearest", as_names(draw.nearest))):
        if len(targets) == 1 and among(columns, names):
            raise SettingsError(
                f"The target {quoted(columns[0])} is also in {role}, where it is unknown for just the "
                f"records that need it. Take it out of {role}."
            )
    if len(columns) > 1 and among(columns, within):
        raise SettingsError(
            f"{listed(among(columns, within))} is both in a block and in within, but a block has one donor. "
            "Fill it in a step of its own."
        )
    recipients, donors = (
        tuple(Formula.parse(text) for text in (step.where, own) if text is not None)
        for own in (step.recipients_where, step.donors_where)
    )
    method = as_method(step.method)
    return Stage(
        columns,
        by,
        within,
        weight,
        method,
        tuple(step.classes),
        draw,
        recipients,
        donors,
        None if step.where is None else recipients[0],
    )


def _order(stages: Sequence[Stage], derivations: Sequence[Derivation]) -> list[int]:
    """A target that bounds or scopes another goes before it, then one that is in its `by`, else as given."""
    left, order, replayed = list(range(len(stages))), [], all(stage.saved for stage in stages)

    def turn(index: int) -> tuple[int, int, int]:
        stage, unfilled = stages[index], [n for i in left if i != index for n in stages[i].columns]
        must = len(among(unfilled, sources([*_bounds(stage), *stage.conditioned_on], derivations)))
        if replayed:
            return must, min(definition.step for definition in stage.saved), index
        return (
            must,
            len(
                among(
                    unfilled, sources([*stage.by, *as_names(stage.draw.nearest), *stage.columns], derivations)
                )
            ),
            index,
        )

    while left:
        order.append(min(left, key=turn))
        left.remove(order[-1])
    return order


def _for_a_boundary(stage: Stage, bounded: Sequence[Stage]) -> Stage:
    """A target that bounds another, as sex does age, is drawn from the own shares of its `by` cell."""
    inherited = [name for other in bounded for definition in other.saved[:1] for name in definition.by]
    by = without(stage.by, [*stage.columns, *stage.within]) or without(inherited, stage.columns)
    if not isinstance(stage.method, Learned):
        return replace(stage, by=by, method=stage.method if isinstance(stage.method, Cells) else Cells())
    return replace(
        stage, by=by, method=Learned(min_donors=1, own_pool_donors=1) if len(by) == 1 else stage.method
    )


def _replay(columns: tuple[str, ...], saved: Definition, stage: Stage) -> Task:
    roles = Roles(
        columns[0], tuple(saved.by), tuple(saved.within), saved.weight or stage.weight, stage.number
    )
    return Task(columns, roles, saved)


def _check_targets(targets: Sequence[str], id: str | None, weight: str | None) -> None:
    for role, name in (("the id", id), ("the weight", weight)):
        if clash := among(targets, as_names(name)):
            raise SettingsError(
                f"{listed(clash)} is both a target and {role}. Choose another column for one."
            )
    for index, name in enumerate(targets):
        if among([name], targets[:index]):
            raise SettingsError(f"{quoted(name)} is named as a target twice. Keep it in one step.")


def _check_served(saved: Iterable[Definition], targets: Sequence[str]) -> None:
    for definition in saved:
        if not _served(definition) & set(map(name_key, targets)):
            raise SettingsError(
                f"The classes were built for {quoted(definition.target)}, not for {listed(targets)}. "
                "Pass that target's own classes."
            )


def _check_replay(stage: Stage, by: Sequence[str]) -> None:
    for saved in stage.saved:
        whose = f"The classes for {listed(stage.columns)}"
        for role, given, own in (
            ("by", by, [*saved.by, *saved.within]),
            ("within", stage.within, saved.within),
        ):
            if others := without(given, [*own, *stage.columns]):
                raise SettingsError(
                    f"{whose} were not built with {listed(others)} in {role}. "
                    f"They remember their columns: leave out {role}, or build new classes."
                )
        if (
            stage.weight is not None
            and saved.weight is not None
            and name_key(stage.weight) != name_key(saved.weight)
        ):
            raise SettingsError(
                f"{whose} were built with the weight {quoted(saved.weight)}, not {quoted(stage.weight)}. "
                "Rename the column, or build new classes."
            )


def check_scope(saved: Sequence[Definition], stated: bool) -> None:
    """A condition may have chosen who was asked, or only the year to learn from, so the user must say."""
    for definition in saved:
        if not stated and definition.declared.where is not None:
            raise SettingsError(
                f"The classes for {quoted(definition.target)} were built only from records where "
                f"{printable(definition.declared.where)}. Say who is in scope now: repeat that condition, "
                "or give --where TRUE for everyone (Python: where=)."
            )
