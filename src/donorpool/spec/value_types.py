"""The types of setting that a job has: what a user may give for each, and the form in which it is held."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from donorpool._util.names import Names, as_names
from donorpool.edits.formulas import Formula
from donorpool.errors import SettingsError, check_choice, check_count, quoted
from donorpool.io.opening import Data
from donorpool.io.reading import Missing, Reading, as_codes
from donorpool.sampling.design import Design, as_design
from donorpool.spec.draw import as_draw
from donorpool.spec.methods import as_method
from donorpool.spec.saved_classes import Definition
from donorpool.spec.setting import ValueType

MOST_IMPUTATIONS = 1000
PERMISSIONS = ("gaps", "extrapolation")


@runtime_checkable
class HasDefinition(Protocol):
    """The public `Classes`, which this layer may not import."""

    @property
    def definition(self) -> Definition: ...


type Columns = tuple[str, ...]
type Codes = frozendict[str, tuple[str, ...]]
type Tables = Data | Sequence[Data] | None
type SavedClasses = tuple[Definition | Path, ...]
type OneSetOfClasses = HasDefinition | Definition | str | os.PathLike[str]
type GivenClasses = OneSetOfClasses | Iterable[OneSetOfClasses] | Mapping[str, HasDefinition] | None


def _optional[Given, Held](convert: Callable[[Given], Held]) -> Callable[[str, Given | None], Held | None]:
    """Keep None as it is, since a step that does not give a setting takes the job's."""
    return lambda _, given: None if given is None else convert(given)


def _column(setting: str, name: str | None) -> str | None:
    if not isinstance(name, str | None):
        raise SettingsError(f"{setting} is {quoted(name)}. Give the name of one column, as text.")
    return name


def _count(setting: str, count: int, least: int) -> int:
    check_count(setting, count, least)
    return int(count)


def _imputations(setting: str, count: int) -> int:
    if _count(setting, count, least=1) > MOST_IMPUTATIONS:
        raise SettingsError(f"{setting} is over {MOST_IMPUTATIONS:,}. Twenty to a hundred serve most needs.")
    return int(count)


def _sql(text: str, *, by_record: bool = True) -> str:
    """The text, once it is known to parse, so that a mistake is reported before any data is read."""
    if not isinstance(text, str):
        raise SettingsError(
            f"{quoted(text)} is not SQL. Give it as text, as in 'age >= 16'. "
            'For one target\'s scope, write dp.Step("wage", where="age >= 16").'
        )
    Formula.parse(text, by_record=by_record)
    return text


def _rules(_: str, rules: Names) -> tuple[str, ...]:
    return tuple(map(_sql, as_names(rules)))


def _formulas(setting: str, formulas: Mapping[str, str] | None) -> frozendict[str, str]:
    if not isinstance(formulas or {}, Mapping):
        raise SettingsError(
            f"{setting} is {quoted(formulas)}. Give SQL by column, as in {{'total': 'a + b'}}."
        )
    return frozendict({str(name): _sql(text) for name, text in (formulas or {}).items()})


def _codes(_: str, codes: Missing) -> Codes:
    return frozendict(as_codes(codes))


def _permissions(setting: str, given: Names) -> tuple[str, ...]:
    for permission in as_names(given):
        check_choice(setting, permission, PERMISSIONS)
    return as_names(given)


def _reading(setting: str, reading: Reading | None) -> Reading:
    if not isinstance(reading or Reading(), Reading):
        raise SettingsError(f"{setting} is a {type(reading).__name__}. Pass donorpool.Reading(...).")
    return reading or Reading()


def _saved_classes(setting: str, given: GivenClasses) -> SavedClasses:
    if given is None:
        return ()
    if isinstance(given, str | os.PathLike):
        return (Path(given),)
    if isinstance(given, Definition):
        return (given,)
    if isinstance(given, HasDefinition):
        return (given.definition,)
    if not isinstance(given, Iterable):
        raise SettingsError(f"{setting} holds a {type(given).__name__}. Pass what build_classes returned.")
    items = given.values() if isinstance(given, Mapping) else given
    return tuple(saved for item in items for saved in _saved_classes(setting, item))


def as_tables(tables: Tables) -> tuple[Data, ...]:
    """One table or several, as a tuple."""
    if tables is None:
        return ()
    return tuple(tables) if isinstance(tables, list | tuple) else (tables,)


def _donor_tables(tables: Tables) -> tuple[Data, ...]:
    if not as_tables(tables):
        raise SettingsError("The list of donor tables is empty. Name at least one, or leave it out.")
    return as_tables(tables)


_TEXTS = str | list[str]
_TABLE = dict[str, Any]
_CODE = str | int | float
_PERMISSION = Literal[PERMISSIONS]  # type: ignore[valid-type]

TARGET: ValueType[Names, Columns] = ValueType(lambda _, names: as_names(names), _TEXTS)
COLUMN = ValueType(_column, str)
COLUMNS = ValueType(_optional(as_names), _TEXTS)
FLAG = ValueType(_optional(bool), bool)
LABEL = ValueType(_optional(str), str | int)
SEED: ValueType[int, int] = ValueType(lambda _, seed: _count("The seed", seed, least=0), int)
IMPUTATIONS = ValueType(_imputations, int)
CONDITION = ValueType(_optional(_sql), str)
# The job's scope is tested once on the whole table, so it may compare a record with the others.
TABLE_CONDITION = ValueType(_optional(partial(_sql, by_record=False)), str)
RULES = ValueType(_rules, _TEXTS)
FORMULAS = ValueType(_formulas, dict[str, str])
CODES = ValueType(_codes, dict[str, _CODE | list[_CODE]])
PERMISSION_LIST = ValueType(_permissions, _PERMISSION | list[_PERMISSION])
CLASS_FILES = ValueType(_saved_classes, _TEXTS)
DONOR_FILES = ValueType(_optional(_donor_tables), _TEXTS)
METHOD = ValueType(_optional(as_method), str | _TABLE)
DRAW = ValueType(_optional(as_draw), str | _TABLE)
DESIGN: ValueType[Design | str | None, Design] = ValueType(lambda _, design: as_design(design), str | _TABLE)
READING = ValueType(_reading, _TABLE)
