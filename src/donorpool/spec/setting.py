"""How a setting is declared once, for Python's keywords, recipes and the command line alike."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from textwrap import fill
from typing import Any, Protocol

from donorpool.errors import SettingsError, quoted, suggestion
from donorpool.io.opening import Data

REQUIRED = sentinel("REQUIRED")


@dataclass(frozen=True, eq=False)
class ValueType[Given, Held]:
    """A type of setting, such as a list of columns or an SQL condition.

    Attributes:
        convert: Takes the setting's name, for messages, and what the user gave. It checks that and returns it
            in one standard form. It must also accept its own result, so that a job can be copied.
        toml: The type that a recipe may give.
    """

    convert: Callable[[str, Given], Held]
    toml: Any


class Setting[Given, Held]:
    """A field of a frozen dataclass that takes whatever a user may give, and holds it in one standard form.

    Args:
        summary: One sentence on the setting, for `--help` and the reference.
        details: Further sentences, for the reference alone.
        heading: The heading under which `--help` lists the option, if not the usual one for its type.
    """

    def __init__(
        self,
        type: ValueType[Given, Held],
        summary: str,
        details: str = "",
        *,
        default: object = None,
        heading: str = "",
    ) -> None:
        self.type = type
        self.summary = summary
        self.details = details
        self.default = default
        self.heading = heading

    def __set_name__(self, owner: object, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: object = None) -> Held:
        if instance is not None:
            return vars(instance)[self.name]  # type: ignore[no-any-return]
        # A dataclass reads a field's default from the class, and takes this error to mean that it has none.
        if self.default is REQUIRED:
            raise AttributeError(self.name)
        return self.default  # type: ignore[return-value]

    def __set__(self, instance: object, value: Given) -> None:
        vars(instance)[self.name] = self.type.convert(self.name, value)


def settings_of(owner: Any) -> dict[str, Setting[Any, Any]]:
    """The settings that a dataclass declares, by name and in order."""
    return {field.name: vars(owner)[field.name] for field in fields(owner)}


def document(documented: Any, owner: object, names: list[str]) -> None:
    """Describe some of the owner's settings in a docstring, in place of its line `{settings}`."""
    settings = settings_of(owner)
    entries = (f"{name}: {settings[name].summary} {settings[name].details}" for name in names)
    text = "\n".join(fill(entry, 106, initial_indent=" " * 4, subsequent_indent=" " * 8) for entry in entries)
    documented.__doc__ = (documented.__doc__ or "").replace("    {settings}", text)


def documents_settings_of[Verb: Callable[..., Any]](owner: object) -> Callable[[Verb], Verb]:
    """Decorate a function whose keywords include some of the owner's settings.

    The settings that its docstring does not describe are added there, and a misspelt keyword raises a
    `SettingsError` that suggests the right one.
    """

    def decorate(verb: Any) -> Any:
        keywords = list(inspect.signature(verb, annotation_format=Format.STRING).parameters)

        @wraps(verb)
        def checked(*arguments: object, **given: object) -> object:
            for name in given:
                if name not in keywords:
                    raise SettingsError(f"There is no option {quoted(name)}. {suggestion(name, keywords)}")
            return verb(*arguments, **given)

        shared = [name for name in keywords if name in settings_of(owner)]
        document(checked, owner, [name for name in shared if f"\n    {name}: " not in (verb.__doc__ or "")])
        return checked

    return decorate


class VerbWithSettings[**Settings, Result](Protocol):
    """For type checkers: a function of a table and of all of a dataclass's settings."""

    def __call__(self, data: Data, *first: Settings.args, **settings: Settings.kwargs) -> Result: ...


def takes_settings_of[**Settings, Result](
    owner: Callable[Settings, object],
) -> Callable[[Callable[..., Result]], VerbWithSettings[Settings, Result]]:
    """Decorate a function of `(data, *first, **settings)`, so that it shows and documents every setting."""

    def decorate(verb: Any) -> Any:
        parameters = [inspect.Parameter("data", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
        for field in fields(owner):  # type: ignore[arg-type]
            kind = inspect.Parameter.KEYWORD_ONLY if field.kw_only else parameters[0].kind
            parameters.append(inspect.Parameter(field.name, kind, default=field.default))
        verb.__signature__ = inspect.Signature(parameters)
        return documents_settings_of(owner)(verb)

    return decorate
