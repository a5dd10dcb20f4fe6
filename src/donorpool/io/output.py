"""Writing files whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from donorpool.errors import FileError, quoted
from donorpool.io.formats import output_format as check_table_name
from donorpool.io.writers import Accompanied, Folder, Writer, table_writer

__all__ = ["Writer", "check_destinations", "check_table_name", "table_writer", "write_all"]

type FilePath = str | os.PathLike[str]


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
    finals = {path: path.resolve() for path, _ in outputs}
    drafts = {
        path: own.with_name(f".{own.name[:100]}.{os.urandom(4).hex()}.part") for path, own in finals.items()
    }
    try:
        with ExitStack() as stack:
            unnamed: dict[Path, str] = {}
            for path, write in outputs:
                if isinstance(write, Folder):
                    write.write(drafts[path])
                    continue
                name = _unnamed(finals[path].parent, stack)
                unnamed |= {path: name} if name else {}
                with Path(name or drafts[path]).open("wb" if name else "xb") as file:
                    if finals[path].exists():
                        shutil.copymode(finals[path], file.name)
                    write(file)
            for path, name in unnamed.items():
                os.link(name, drafts[path], src_dir_fd=0, follow_symlinks=True)  # so Python calls linkat
        for path, draft in drafts.items():
            draft.replace(finals[path])
    except (OSError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise FileError(
            f"{quoted(path)} could not be written ({reason}), and is as it was. "
            "Remove the cause, or write to another place or format."
        ) from error
    finally:
        for draft in drafts.values():
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)


def _unnamed(folder: Path, stack: ExitStack) -> str | None:
    """Where the system has them, a file that vanishes with the process unless it is given a name."""
    try:
        descriptor = os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    except AttributeError, OSError:
        return None
    stack.callback(os.close, descriptor)
    return name if Path(name := f"/proc/self/fd/{descriptor}").exists() else None
