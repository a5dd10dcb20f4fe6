"""Writing files whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import IO

import polars as pl

from donorpool.errors import FileError, listed, quoted
from donorpool.tables.frames import PolarsTable
from donorpool.tables.opening import PARQUET_SUFFIXES
from donorpool.tables.table import Patch, Table

Writer = Callable[[IO[bytes]], object]
_TABBED = (".tsv", ".tab")


def check_destinations(destinations: Sequence[Path], inputs: Iterable[Path | None]) -> None:
    taken = [(path, "an input") for path in inputs if path is not None]
    for path in destinations:
        for other, role in taken:
            if path.resolve() == other.resolve() or (
                path.exists() and other.exists() and path.samefile(other)
            ):
                raise FileError(f"{quoted(path)} is already {role} of this run. Write to another file.")
        if path.exists() and not path.is_file():
            raise FileError(f"{quoted(path)} is not an ordinary file. Name a file to write.")
        if not path.parent.is_dir():
            raise FileError(
                f"The folder {quoted(path.parent)} does not exist. Create it, or write elsewhere."
            )
        taken.append((path, "an output"))


def check_table_name(path: Path, source: Path | None = None) -> None:
    """A table is written as Parquet or text, or under whatever ending its source has."""
    endings = [".csv", ".txt", *_TABBED, *PARQUET_SUFFIXES]
    if path.suffix.lower() not in endings and (source is None or path.suffix != source.suffix):
        raise FileError(
            f"The format of {quoted(path)} is unknown. End its name with one of {listed(endings)}."
        )


def table_writer(table: Table | pl.DataFrame, path: Path, patch: Patch | None = None) -> Writer:
    source = PolarsTable(table) if isinstance(table, pl.DataFrame) else table
    check_table_name(path, source.path)
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return lambda file: source.write_parquet(patch or Patch(), file)
    tabbed, was_tabbed = (p is not None and p.suffix.lower() in _TABBED for p in (path, source.path))
    separator = None if tabbed == was_tabbed else "\t" if tabbed else ","
    return lambda file: source.write_text(patch or Patch(), file, separator)


def write_all(outputs: Sequence[tuple[Path, Writer]], inputs: Iterable[Path | None] = ()) -> None:
    """Write each file beside its destination, and move them into place only when all are complete."""
    check_destinations([path for path, _ in outputs], inputs)
    drafts: list[tuple[Path, Path]] = []
    try:
        for path, write in outputs:
            final = path.resolve()
            draft = final.with_name(f".{final.name[:100]}.{os.urandom(4).hex()}.part")
            drafts.append((draft, final))
            with draft.open("xb") as file:
                if final.exists():
                    shutil.copymode(final, draft)
                write(file)
        for draft, path in drafts:
            draft.replace(path)
    except (OSError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise FileError(
            f"{quoted(path)} could not be written ({reason}), and is as it was. "
            "Remove the cause, or write to another place or format."
        ) from error
    finally:
        for draft, _ in drafts:
            draft.unlink(missing_ok=True)
