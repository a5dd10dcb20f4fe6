"""Reading the saved classes that a job names, and checking that they suit it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from donorpool._util.names import name_key, without
from donorpool.errors import FileError, SettingsError, listed, printable, quoted
from donorpool.spec.job import Step
from donorpool.spec.saved_classes import Definition, from_json


def read_definition(path: Path) -> Definition:
    try:
        text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise FileError(f"{quoted(path)} cannot be opened ({error.strerror}). Check the path.") from None
    return from_json(text, quoted(path))


def built_for(saved: Definition) -> set[str]:
    """The keys of the targets for which these classes were built."""
    return set(map(name_key, [saved.target, *saved.also]))


def serves(saved: Definition, targets: Sequence[str]) -> bool:
    return not built_for(saved).isdisjoint(map(name_key, targets))


def load_classes(given: Iterable[Definition | Path], targets: Sequence[str]) -> tuple[Definition, ...]:
    """Read the classes that were given as files. Every set must have been built for one of the targets."""
    loaded = tuple(read_definition(saved) if isinstance(saved, Path) else saved for saved in given)
    for saved in loaded:
        if not serves(saved, targets):
            raise SettingsError(
                f"The classes were built for {quoted(saved.target)}, not for {listed(targets)}. "
                "Pass that target's own classes."
            )
    return loaded


def check_replay(saved: Definition, step: Step, by: Sequence[str], weight: str | None) -> None:
    """Refuse a `by`, `within` or weight that the saved classes would silently ignore."""
    subject = f"The classes for {listed(step.target)}"
    for role, given, known in (("by", by, [*saved.by, *saved.withheld]), ("within", step.within or (), [])):
        if ignored := without(given, [*known, *saved.within, *step.target]):
            raise SettingsError(
                f"{subject} were not built with {listed(ignored)} in {role}. "
                f"They remember their columns: leave out {role}, or build new classes."
            )
    if weight is not None and saved.weight is not None and name_key(weight) != name_key(saved.weight):
        raise SettingsError(
            f"{subject} were built with the weight {quoted(saved.weight)}, not {quoted(weight)}. "
            "Rename the column, or build new classes."
        )


def check_scope_is_stated(saved: Definition) -> None:
    """Refuse classes that were built under a condition, for a job that states none.

    That condition may have said who was asked the question, or merely which year to learn from. Only the user
    knows whether it applies again.
    """
    if saved.declared.where is not None:
        raise SettingsError(
            f"The classes for {quoted(saved.target)} were built only from records where "
            f"{printable(saved.declared.where)}. Say who is in scope now: repeat that condition, "
            "or give --where TRUE for everyone (Python: where=)."
        )
