"""A job's settings, checked against each other before any data is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from donorpool.classes.methods import Cells, Langlet, Learned, Method
from donorpool.classes.saved import Definition
from donorpool.classes.training import Roles
from donorpool.errors import SettingsError, listed, printable, quoted
from donorpool.tables.names import loose
from donorpool.tables.reading import Names, as_names

MOST_AUXILIARIES = 200


@dataclass(frozen=True)
class Step:
    """One target, with saved classes to replay or a method to build them by."""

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
        return [roles.target, *roles.within, *by, *roles.also, *as_names(roles.weight)]


def _without(names: Iterable[str], others: Iterable[str | None]) -> tuple[str, ...]:
    """Each name once, and none of the others, however they are spelt."""
    seen = {loose(other) for other in others if other is not None}
    return tuple(name for name in dict.fromkeys(names) if loose(name) not in seen)


def plan_steps(
    target: Names,
    by: Names,
    within: Names,
    *,
    id: str | None,
    weight: str | None,
    method: Method,
    saved: Sequence[Definition] = (),
) -> list[Step]:
    """A step for each target. A target that serves in `within`, or else in `by`, is filled first."""
    targets, by, within = as_names(target), as_names(by), as_names(within)
    for role, column in (("id", id), ("weight", weight)):
        if not isinstance(column, str | None):
            raise SettingsError(f"{role} is {quoted(column)}. Give the name of one column, as text.")
    if not targets:
        raise SettingsError("No target is named. Name the column to fill.")
    if len(by) + len(within) + len(targets) > MOST_AUXILIARIES:
        raise SettingsError(f"The job names over {MOST_AUXILIARIES} columns. Keep those that matter most.")
    for role, names in (("the id", as_names(id)), ("the weight", as_names(weight))):
        if clash := set(targets) - set(_without(targets, names)):
            raise SettingsError(
                f"{listed(clash)} is both a target and {role}. Choose another column for one."
            )
    for role, names in (("by", by), ("within", within)):
        if len(targets) == 1 and not _without(targets, names):
            raise SettingsError(
                f"The target {quoted(targets[0])} is also in {role}, where it is unknown for just the "
                f"records that need it. Take it out of {role}."
            )
    by_target = {loose(name): d for d in saved for name in d.also} | {loose(d.target): d for d in saved}
    for definition in saved:
        if len(_without(targets, [definition.target, *definition.also])) == len(targets):
            raise SettingsError(
                f"The classes were built for {quoted(definition.target)}, not for {listed(targets)}. "
                "Pass that target's own classes."
            )
    all_saved = all(loose(name) in by_target for name in targets)
    bounds = [*within, *(name for definition in saved for name in definition.within)]
    ordered = sorted(targets, key=lambda name: (bool(_without([name], bounds)), bool(_without([name], by))))
    if all_saved:
        ordered.sort(key=lambda name: (bool(_without([name], bounds)), by_target[loose(name)].step))
    steps = []
    for index, name in enumerate(ordered):
        if loose(name) in by_target:
            steps.append(_replay(name, by_target[loose(name)], by if all_saved else (), within, weight))
        else:
            bounding = _without(within, ordered[index:])
            predictors, own = _approach(name, _without(by, [name, *bounding]), within, method, saved)
            if isinstance(own, Learned) and own is method:
                # Only the learned method can take in the other targets without shattering its cells.
                predictors = _without([*predictors, *ordered], [name, *bounding])
            also = _without(as_names(own.scoring.also), [name]) if isinstance(own, Langlet) else ()
            steps.append(Step(Roles(name, predictors, bounding, weight, index + 1, also), own))
    return steps


def _approach(
    target: str, by: tuple[str, ...], within: Sequence[str], method: Method, saved: Sequence[Definition]
) -> tuple[tuple[str, ...], Method]:
    """A target that bounds another, as sex does age, is drawn from the own shares of its `by` cell."""
    bounded = [definition for definition in saved if not _without([target], definition.within)]
    if _without([target], within) and not bounded:
        return by, method
    by = by or tuple(name for definition in bounded[:1] for name in definition.by)
    if not isinstance(method, Learned):
        return by, method if isinstance(method, Cells) else Cells()
    return by, Learned(min_donors=1, own_pool_donors=1) if len(by) == 1 else method


def _replay(
    target: str, saved: Definition, by: Sequence[str], within: Sequence[str], weight: str | None
) -> Step:
    for role, given, own in (("by", by, [*saved.by, *saved.within]), ("within", within, saved.within)):
        if _without(given, [*own, target]):
            raise SettingsError(
                f"The classes for {quoted(target)} were not built with {listed(_without(given, own))} "
                f"in {role}. They remember their columns: leave out {role}, or build new classes."
            )
    if weight is not None and saved.weight is not None and _without([weight], [saved.weight]):
        raise SettingsError(
            f"The classes for {quoted(target)} were built with the weight {quoted(saved.weight)}, not "
            f"{quoted(weight)}. Rename the column, or build new classes."
        )
    return Step(Roles(target, tuple(saved.by), tuple(saved.within), saved.weight or weight), saved)


def check_scope(saved: Sequence[Definition], where: str | None) -> None:
    """A condition may have chosen who was asked, or only the year to learn from, so the user must say."""
    for definition in saved:
        if where is None and definition.declared.where is not None:
            raise SettingsError(
                f"The classes for {quoted(definition.target)} were built only from records where "
                f"{printable(definition.declared.where)}. Say who is in scope now: repeat that condition, "
                "or give --where TRUE for everyone (Python: where=)."
            )
