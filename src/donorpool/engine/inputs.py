"""Opening the tables that a job names."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from donorpool._util.names import as_names
from donorpool.dataset.records import Records
from donorpool.errors import SettingsError
from donorpool.io.opening import Data
from donorpool.io.reading import Reading, as_codes
from donorpool.spec.job import TableOptions
from donorpool.spec.methods import Grouping
from donorpool.spec.saved_classes import Definition


def open_records(
    data: Data,
    names: Sequence[str],
    saved: Sequence[Definition],
    id: str | None,
    options: TableOptions,
    *,
    label: str | None = None,
    lenient: bool = False,
) -> Records:
    """The records, read as the caller declares now and as was declared for any saved classes."""
    reading = options.get("reading") or Reading()
    if not isinstance(reading, Reading):
        raise SettingsError(f"reading is a {type(reading).__name__}. Pass donorpool.Reading(...).")
    missing, inapplicable = as_codes(options.get("missing")), as_codes(options.get("not_applicable"))
    kind, exact = dict(reading.kind), list(as_names(reading.exact))
    for declared in (definition.declared for definition in saved):
        for name in names:
            for codes, before in ((missing, declared.missing), (inapplicable, declared.not_applicable)):
                if name in before:
                    codes[name] = as_names([*codes.get(name, ()), *before[name]])
            if name in declared.kind:
                kind.setdefault(name, declared.kind[name])
        exact += [name for name in declared.exact if name in names]
    reading, where = replace(reading, kind=kind, exact=exact), options.get("where")
    return Records(
        data,
        names,
        id=id,
        where=where,
        missing=missing,
        not_applicable=inapplicable,
        reading=reading,
        label=label,
        lenient=lenient,
    )


def is_spark(data: object) -> bool:
    return any(kind.__module__.startswith("pyspark.sql") for kind in type(data).__mro__)


def as_tables(data: Data | Sequence[Data] | None) -> list[Data]:
    """One table or several."""
    return list(data) if isinstance(data, list | tuple) else [] if data is None else [cast(Data, data)]


def open_several(
    tables: Sequence[Data],
    opener: Callable[..., Records],
    role: str,
    opened: Sequence[tuple[Data, Records]] = (),
) -> list[Records]:
    """Each table once. One that is already `opened` is not read again; frames are named by their place."""
    known, found = {_identity(data): records for data, records in opened}, {}
    for number, data in enumerate(tables, 1):
        if _identity(data) not in known:
            known[_identity(data)] = opener(data, label=f"{role} {number}" if opened or tables[1:] else None)
        found[_identity(data)] = known[_identity(data)]
    return list(found.values())


def _identity(data: Data) -> object:
    return Path(data).expanduser().resolve() if isinstance(data, str | os.PathLike) else id(data)


def side_files(settings: Iterable[object]) -> tuple[Path, ...]:
    """The files that some classes or methods are read from, which no output may replace."""
    sources = (item.table if isinstance(item, Grouping) else item for item in settings)
    return tuple(Path(source).resolve() for source in sources if isinstance(source, str | os.PathLike))
