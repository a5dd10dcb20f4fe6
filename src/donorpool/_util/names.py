"""Finding a column by the name that a user gave."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from donorpool.errors import SettingsError, listed, printable, quoted, suggestion

type Names = str | Iterable[str] | None


@lru_cache(maxsize=2**16)
def name_key(name: str) -> str:
    """A name without the differences that saving and retyping introduce.

    >>> name_key(" Length of Stay") == name_key("length_of_stay")
    True
    """
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().strip('"').casefold())


def find(name: str, names: Sequence[str], table: str) -> str | None:
    """The table's own spelling of a name, if it has such a column."""
    matches = [name] * names.count(name)
    matches = matches or [known for known in names if name_key(known) == name_key(name)]
    if len(matches) > 1:
        raise SettingsError(
            f"In {table}, {quoted(name)} could be any of the columns {listed(matches)}. Rename all but one."
        )
    return matches[0] if matches else None


def require(name: str, names: Sequence[str], table: str) -> str:
    found = find(name, names, table)
    if found is None:
        raise SettingsError(f"There is no column {quoted(name)} in {table}. {_remedy(name, names)}")
    return found


def _remedy(name: str, names: Sequence[str]) -> str:
    if dotted := [known for known in names if name_key(known).startswith(f"{name_key(name)}.")]:
        return f'{suggestion(dotted[0], dotted)} In SQL, put it in double quotes: "{printable(dotted[0])}".'
    if "," in name and not without(name.split(","), names):
        return "Only one column can be named here. For an id, join them into one."
    return suggestion(name, names)


def without(names: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    """Each name once, and none of the others, however they are spelt."""
    seen = set(map(name_key, others))
    return tuple(name for name in dict.fromkeys(names) if name_key(name) not in seen)


def among(names: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    """Those that are among the others, however they are spelt."""
    seen = set(map(name_key, others))
    return tuple(name for name in dict.fromkeys(names) if name_key(name) in seen)


def distinct_names(names: Sequence[str]) -> list[str]:
    """For a frame, which cannot repeat a name as a header can."""
    return [name if names.count(name) == 1 else f"{name}_{place}" for place, name in enumerate(names, 1)]


def as_names(names: object) -> tuple[str, ...]:
    """One name or several, each once.

    >>> as_names("age"), as_names(["a", "b", "a"]), as_names(None)
    (('age',), ('a', 'b'), ())
    """
    if names is None:
        return ()
    if isinstance(names, str) or not isinstance(names, Iterable):
        return (str(names),)
    return tuple(dict.fromkeys(map(str, names)))
