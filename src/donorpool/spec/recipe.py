"""A whole job as a file. Its fields are those of `impute`, and its paths start from its own folder."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from donorpool._util.names import as_names
from donorpool.clustering.fastclus import KMeans
from donorpool.edits.formulas import Formula
from donorpool.errors import SettingsError, check_choice, printable
from donorpool.io.reading import Reading
from donorpool.sampling.design import Design, as_design
from donorpool.spec.draw import Draw, as_draw
from donorpool.spec.job import Step
from donorpool.spec.methods import METHODS, Grouping, Scores, as_method

Names = str | list[str] | None
Code = str | int | float
Table = dict[str, Any]
_FILES = ("table", "layout", "catalog")


class Section(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Shared(Section, frozen=True, kw_only=True):
    """What both the job and a step can set."""

    target: Names = None
    by: Names = None
    within: Names = None
    method: str | Table | None = None
    classes: Names = None
    draw: str | Table | None = None
    where: str | None = None
    independent: bool | None = None


class RecipeStep(Shared, frozen=True, kw_only=True):
    target: str | Annotated[list[str], Meta(min_length=1)]
    recipients_where: str | None = None
    donors_where: str | None = None


class Output(Section, frozen=True, kw_only=True):
    file: str | None = None
    release: str | None = None
    audit: str | None = None
    long: str | None = None
    manifest: str | None = None
    report: str | None = None


class Recipe(Shared, frozen=True, kw_only=True):
    format: Literal[1] = 1
    input: str
    id: str | None = None
    weight: str | None = None
    seed: Annotated[int, Meta(ge=0)] = 0
    imputations: Annotated[int, Meta(ge=1)] = 1
    design: str | Table | None = None
    period: str | int | None = None
    donors: Names = None
    require: Names = None
    allow: Literal["gaps", "extrapolation"] | list[Literal["gaps", "extrapolation"]] | None = None
    missing: dict[str, Code | list[Code]] | None = None
    not_applicable: dict[str, Code | list[Code]] | None = None
    derive: dict[str, str] | None = None
    reading: Table | None = None
    step: list[RecipeStep] = []
    output: Output = Output()


def decoded(text: bytes, label: str) -> Recipe:
    try:
        return msgspec.toml.decode(text.removeprefix(b"\xef\xbb\xbf"), type=Recipe)
    except (msgspec.MsgspecError, UnicodeError) as error:
        fact = re.sub(r" - at `\$\.(.*)`", r", at \1", str(error))
        raise SettingsError(f"In {label}: {printable(fact)}. Correct the recipe.") from None


def arguments(recipe: Recipe, folder: Path, label: str) -> dict[str, Any]:
    """The call of `impute` that a recipe stands for, with each setting and formula checked."""

    def converted(section: Shared, path: str) -> dict[str, Any]:
        found = {name: value for name, value in msgspec.structs.asdict(section).items() if value is not None}
        for name, convert in _converters(folder).items():
            if name in found:
                try:
                    found[name] = convert(found[name])
                except (SettingsError, TypeError, AttributeError) as error:
                    raise SettingsError(f"In {label}, at {path}{name}: {error}") from None
        return found

    call = converted(recipe, "")
    steps = [Step(**converted(step, f"step[{index}].")) for index, step in enumerate(recipe.step)]
    call |= {"data": call["input"], "target": [*as_names(recipe.target), *steps]}
    return {name: value for name, value in call.items() if name not in ("format", "input", "step", "output")}


def _converters(folder: Path) -> dict[str, Callable[[Any], object]]:
    def located(name: str) -> Path:
        return folder / Path(name).expanduser()

    def with_paths(settings: Table) -> Table:
        return {
            n: located(own) if n in _FILES and isinstance(own, str) else own for n, own in settings.items()
        }

    def method(given: str | Table) -> object:
        if isinstance(given, str):
            return as_method(given)
        settings = dict(given)
        name = settings.pop("name", "learned")
        check_choice("The method's name", name, [*METHODS, Grouping.name])
        for part, kind in (("scores", Scores), ("clustering", KMeans)):
            if isinstance(settings.get(part), dict):
                settings[part] = _built(kind, settings[part])
        return _built(METHODS.get(name, Grouping), with_paths(settings))

    return {
        "input": located,
        **dict.fromkeys(("classes", "donors"), lambda names: [located(name) for name in as_names(names)]),
        **dict.fromkeys(("where", "recipients_where", "donors_where", "require", "derive"), _parsed),
        "method": method,
        "draw": lambda given: as_draw(given) if isinstance(given, str) else _built(Draw, given),
        "design": lambda given: as_design(given) if isinstance(given, str) else _built(Design, given),
        "reading": lambda given: _built(Reading, with_paths(given)),
    }


def _built(kind: Any, settings: Table) -> object:
    for name in settings:
        check_choice("A field", name, [field.name for field in fields(kind)])
    return kind(**settings)


def _parsed(given: Any) -> object:
    for text in given.values() if isinstance(given, dict) else as_names(given):
        Formula.parse(text)
    return given


def recipe_of(call: Mapping[str, Any], folder: Path, outputs: Mapping[str, Path]) -> Recipe:
    """The recipe for a call of `impute`, with every field of its settings spelt out."""

    def plain(name: str, value: Any) -> Any:
        if name == "data" or (name in _FILES and not isinstance(value, Mapping)):
            return relative(value, folder)
        if name in ("classes", "donors"):
            return [
                relative(item, folder) for item in (value if isinstance(value, list | tuple) else [value])
            ]
        if is_dataclass(value):
            named = {"name": vars(type(value))["name"]} if name == "method" else {}
            return named | section({field.name: getattr(value, field.name) for field in fields(value)})
        if isinstance(value, Mapping):
            return {str(key): plain("", item) for key, item in value.items()}
        if isinstance(value, Iterable) and not isinstance(value, str):
            return [plain("", item) for item in value]
        value = value.item() if hasattr(value, "item") else value
        return (
            value if isinstance(value, Code) and not (name == "" and isinstance(value, bool)) else str(value)
        )

    def section(given: Mapping[str, Any]) -> Table:
        found = {name: plain(name, value) for name, value in given.items() if value is not None}
        return {
            name: value for name, value in found.items() if value != [] or name in ("by", "within", "curve")
        }

    found = section(call)
    found |= {"input": found.pop("data"), "step": found.pop("target")}
    found["output"] = {role: relative(path, folder) for role, path in outputs.items()}
    return msgspec.convert(found, Recipe)


def relative(path: object, folder: Path) -> str:
    if not isinstance(path, str | os.PathLike):
        raise SettingsError(
            f"A manifest repeats a run from files, and this run was given a {type(path).__name__}. "
            "Save that, and pass its path."
        )
    return Path(os.path.relpath(Path(path).expanduser().resolve(), folder.resolve())).as_posix()
