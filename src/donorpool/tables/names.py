"""Finding a column by the name that a user gave."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from donorpool.errors import SettingsError, listed, printable, quoted, suggestion


@lru_cache(maxsize=2**16)
def loose(name: str) -> str:
    """A name without the differences that saving and retyping introduce.

    >>> loose(" Length of Stay") == loose("length_of_stay")
    True
    """
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().strip('"').casefold())


def find(name: str, names: Sequence[str], table: str) -> str | None:
    """The table's own spelling of a name, if it has such a column."""
    matches = [name] * names.count(name)
    matches = matches or [known for known in names if loose(known) == loose(name)]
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
    if dotted := [known for known in names if loose(known).startswith(f"{loose(name)}.")]:
        return f'{suggestion(dotted[0], dotted)} In SQL, put it in double quotes: "{printable(dotted[0])}".'
    if "," in name and not without(name.split(","), names):
        return "Only one column can be named here. For an id, join them into one."
    return suggestion(name, names)


def without(names: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    """Each name once, and none of the others, however they are spelt."""
    seen = set(map(loose, others))
    return tuple(name for name in dict.fromkeys(names) if loose(name) not in seen)


def among(names: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    """Those that are among the others, however they are spelt."""
    seen = set(map(loose, others))
    return tuple(name for name in dict.fromkeys(names) if loose(name) in seen)


def distinct_names(names: Sequence[str]) -> list[str]:
    """For a frame, which cannot repeat a name as a header can."""
    return [name if names.count(name) == 1 else f"{name}_{place}" for place, name in enumerate(names, 1)]
