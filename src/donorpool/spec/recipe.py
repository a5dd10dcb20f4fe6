"""A recipe: a job as a TOML file, with its input and outputs. Its paths start from its own folder."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from donorpool._util.names import as_names
from donorpool.clustering.fastclus import KMeans
from donorpool.errors import SettingsError, check_choice, printable
from donorpool.io.reading import Reading
from donorpool.sampling.design import Design
from donorpool.spec import value_types as types
from donorpool.spec.draw import Draw
from donorpool.spec.job import Job, Step
from donorpool.spec.methods import METHODS, Grouping, Method, Scores
from donorpool.spec.saved_classes import Definition
from donorpool.spec.setting import Setting, settings_of

_FILE_LISTS = (types.CLASS_FILES, types.DONOR_FILES)
# The fields of `Grouping` and `Reading` that may name a file.
_FILE_FIELDS = ("table", "layout", "catalog")
# The class that a TOML table stands for, by the type of the setting that it is given for.
_CLASS_OF_TABLE: dict[object, type] = {types.DRAW: Draw, types.DESIGN: Design, types.READING: Reading}


class RecipeTable(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """A table in a recipe. A misspelt field is an error."""


class Outputs(RecipeTable, frozen=True, kw_only=True):
    file: str | None = None
    release: str | None = None
    audit: str | None = None
    long: str | None = None
    manifest: str | None = None
    report: str | None = None


def _struct(name: str, owner: type, own_fields: list[Any]) -> Any:
    """A table with an optional field for each of the owner's settings, and some fields of its own."""
    settings = {key: (key, setting.type.toml | None, None) for key, setting in settings_of(owner).items()}
    every = settings | {field[0]: field for field in own_fields}
    return msgspec.defstruct(name, list(every.values()), bases=(RecipeTable,), kw_only=True, module=__name__)


RecipeStep = _struct("RecipeStep", Step, [("target", str | Annotated[list[str], Meta(min_length=1)])])
Recipe = _struct(
    "Recipe",
    Job,
    [
        ("format", Literal[1], 1),
        ("input", str),
        ("step", list[RecipeStep], []),  # type: ignore[valid-type]
        ("output", Outputs, Outputs()),
    ],
)


def decode_recipe(text: bytes, label: str) -> Any:
    try:
        return msgspec.toml.decode(text, type=Recipe)
    except (msgspec.MsgspecError, UnicodeError) as error:
        fact = re.sub(r" - at `\$\.(.*)`", r", at \1", str(error))
        raise SettingsError(f"In {label}: {printable(fact)}. Correct the recipe.") from None


def located(name: str, folder: Path) -> Path:
    """The path that a recipe in this folder means by a name."""
    return folder / Path(name).expanduser()


def job_of(recipe: Any, folder: Path, label: str) -> Job:
    """The job in a recipe. An error names the field at fault."""

    def read(table: RecipeTable, owner: type, place: str) -> dict[str, Any]:
        settings = {}
        for name, setting in settings_of(owner).items():
            if (value := getattr(table, name)) is not None:
                try:
                    settings[name] = setting.type.convert(name, _from_toml(setting, value, folder))
                except (SettingsError, TypeError, AttributeError) as error:
                    raise SettingsError(f"In {label}, at {place}{name}: {error}") from None
        return settings

    settings = read(recipe, Job, "")
    steps = [Step(**read(step, Step, f"step[{index}].")) for index, step in enumerate(recipe.step)]
    return Job([*settings.pop("target", ()), *steps], **settings)


def _from_toml(setting: Setting[Any, Any], value: Any, folder: Path) -> object:
    """What a Python caller would pass for a recipe's value."""
    if setting.type in _FILE_LISTS:
        return [located(name, folder) for name in as_names(value)]
    if isinstance(value, dict) and setting.type in _CLASS_OF_TABLE:
        return _instance(_CLASS_OF_TABLE[setting.type], value, folder)
    if isinstance(value, dict) and setting.type is types.METHOD:
        table = dict(value)
        name = table.pop("name", "learned")
        check_choice("The method's name", name, [*METHODS, Grouping.name])
        for field, kind in (("scores", Scores), ("clustering", KMeans)):
            if isinstance(table.get(field), dict):
                table[field] = _instance(kind, table[field], folder)
        return _instance(METHODS.get(name, Grouping), table, folder)
    return value


def _instance(kind: Any, table: dict[str, Any], folder: Path) -> object:
    arguments = {}
    for name, value in table.items():
        check_choice("A field", name, [field.name for field in fields(kind)])
        arguments[name] = located(value, folder) if name in _FILE_FIELDS and isinstance(value, str) else value
    return kind(**arguments)


def recipe_of(job: Job, data: object, outputs: Mapping[str, Path], folder: Path) -> Any:
    """The recipe for a job, as it would be saved in a folder. Nested settings are spelt out in full."""
    table = {"input": relative(data, folder), **_to_toml(job, folder)}
    table["step"] = table.pop("target")
    table["output"] = {role: relative(path, folder) for role, path in outputs.items()}
    return msgspec.convert(table, Recipe)


def _to_toml(value: Any, folder: Path) -> Any:
    if is_dataclass(value):
        table: dict[str, object] = {"name": value.name} if isinstance(value, Method) else {}
        settings = settings_of(type(value)) if isinstance(value, Job | Step) else {}
        for field in fields(value):
            item = getattr(value, field.name)
            if item is None:
                continue
            if field.name in settings and settings[field.name].type in _FILE_LISTS:
                table[field.name] = [relative(file, folder) for file in item] or None
            elif field.name in _FILE_FIELDS and not isinstance(item, Mapping):
                table[field.name] = relative(item, folder)
            else:
                table[field.name] = _to_toml(item, folder)
        return table
    if isinstance(value, Mapping):
        return {str(key): _to_toml(item, folder) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_to_toml(item, folder) for item in value]
    plain = value.item() if hasattr(value, "item") else value  # a NumPy scalar becomes a Python one
    return plain if isinstance(plain, str | int | float) else str(plain)


def relative(path: object, folder: Path) -> str:
    """A file's path from a folder, as a recipe writes it."""
    if not isinstance(path, str | os.PathLike):
        given = "classes" if isinstance(path, Definition) else "a table"
        raise SettingsError(
            f"A manifest repeats a run from files, and this run was given {given} in memory. "
            "Save that, and pass its path."
        )
    return Path(os.path.relpath(Path(path).expanduser().resolve(), folder.resolve())).as_posix()
