"""Writing files whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from donorpool.errors import FileError, quoted
from donorpool.tables.formats import output_format as check_table_name
from donorpool.tables.writers import Accompanied, Folder, Writer, table_writer

__all__ = ["Writer", "check_destinations", "check_table_name", "table_writer", "write_all"]


def check_destinations(destinations: Sequence[Path], inputs: Iterable[Path | None]) -> None:
    taken = [(path, "an input") for path in inputs if path is not None]
    for path in destinations:
        for other, role in taken:
            if path.resolve() == other.resolve() or (
                path.exists() and other.exists() and path.samefile(other)
            ):
                raise FileError(f"{quoted(path)} is already {role} of this run. Write to another file.")
            if other.resolve() in path.resolve().parents:
                raise FileError(f"{quoted(path)} is inside {role} of this run. Write elsewhere.")
        if path.exists() and not path.is_file():
            raise FileError(f"{quoted(path)} exists, and is not an ordinary file. Name a new one to write.")
        if not path.parent.is_dir():
            raise FileError(
                f"The folder {quoted(path.parent)} does not exist. Create it, or write elsewhere."
            )
        taken.append((path, "an output"))


def write_all(outputs: Sequence[tuple[Path, Writer]], inputs: Iterable[Path | None] = ()) -> None:
    """Write each file beside its destination, and move them into place only when all are complete."""
    beside = [pair for _, write in outputs if isinstance(write, Accompanied) for pair in write.others.items()]
    outputs = [*outputs, *beside]
    check_destinations([path for path, _ in outputs], inputs)
    drafts: list[tuple[Path, Path]] = []
    try:
        for path, write in outputs:
            final = path.resolve()
            draft = final.with_name(f".{final.name[:100]}.{os.urandom(4).hex()}.part")
            drafts.append((draft, final))
            if isinstance(write, Folder):
                write.write(draft)
                continue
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
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)
