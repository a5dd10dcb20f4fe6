"""Matching the column names that a user typed to those of a table, ignoring case and spacing."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from donorpool.errors import SettingsError, listed, printable, quoted, suggestion

type Names = str | Iterable[str] | None


@lru_cache(maxsize=2**16)
def name_key(name: str) -> str:
    """Return the form in which names are compared, which ignores case, spacing and surrounding quotes.

    >>> name_key(" Length of Stay") == name_key("length_of_stay")
    True
    """
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().strip('"').casefold())


def find(name: str, names: Sequence[str], table: str) -> str | None:
    """Return the table's spelling of a column name, or None. An exact match beats a loose one.

    `table` names the table in the error that is raised if several columns match.
    """
    matches = [known for known in names if known == name]
    if not matches:
        matches = [known for known in names if name_key(known) == name_key(name)]
    if len(matches) > 1:
        raise SettingsError(
            f"In {table}, {quoted(name)} could be any of the columns {listed(matches)}. Rename all but one."
        )
    return matches[0] if matches else None


def require(name: str, names: Sequence[str], table: str) -> str:
    """Return the table's spelling of a column name, or raise a `SettingsError` that suggests a remedy."""
    spelling = find(name, names, table)
    if spelling is None:
        raise SettingsError(f"There is no column {quoted(name)} in {table}. {_remedy(name, names)}")
    return spelling


def _remedy(name: str, names: Sequence[str]) -> str:
    if dotted := [known for known in names if name_key(known).startswith(f"{name_key(name)}.")]:
        return f'{suggestion(dotted[0], dotted)} In SQL, put it in double quotes: "{printable(dotted[0])}".'
    if "," in name and not without(name.split(","), names):
        return "Only one column can be named here. For an id, join them into one."
    return suggestion(name, names)


def without(names: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    """Return the names that are not among `others`, each once, comparing them by `name_key`."""
    excluded = set(map(name_key, others))
    return tuple(name for name in dict.fromkeys(names) if name_key(name) not in excluded)


def among(names: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    """Return the names that are also among `others`, each once, comparing them by `name_key`."""
    included = set(map(name_key, others))
    return tuple(name for name in dict.fromkeys(names) if name_key(name) in included)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Append its column number to each repeated name in a header, since a data frame forbids repeats."""
    return [name if names.count(name) == 1 else f"{name}_{number}" for number, name in enumerate(names, 1)]


def as_names(names: object) -> tuple[str, ...]:
    """Return a setting that holds no name, one name or several as a tuple without repeats.

    >>> as_names("age"), as_names(["a", "b", "a"]), as_names(None)
    (('age',), ('a', 'b'), ())
    """
    if names is None:
        return ()
    if isinstance(names, str) or not isinstance(names, Iterable):
        return (str(names),)
    return tuple(dict.fromkeys(map(str, names)))
