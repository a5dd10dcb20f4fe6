"""Writing files whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from donorpool.errors import FileError, quoted
from donorpool.io.frames import PolarsTable
from donorpool.io.patch import Patch
from donorpool.io.table import Table
from donorpool.io.writers import FolderWriter, Writer, WriterWithSidecars
lazy from donorpool.io.file_formats import writer_factory_for

__all__ = ["FilePath", "Writer", "check_destinations", "check_table_name", "table_writer", "write_all"]

type FilePath = str | os.PathLike[str]


def table_writer(table: Table | pl.DataFrame, path: Path, patch: Patch | None = None) -> Writer:
    """Return a writer of the patched table, in the format that the ending of `path` names."""
    source = PolarsTable(table) if isinstance(table, pl.DataFrame) else table
    return writer_factory_for(path, source.path)(source, patch or Patch(), path)


def check_table_name(path: Path, source: Path | None = None) -> None:
    """Raise a `FileError` unless the ending of `path` names a format in which `source` can be written."""
    writer_factory_for(path, source)


def check_destinations(destinations: Sequence[Path], inputs: Iterable[Path | None]) -> None:
    """Raise a `FileError` if a destination cannot be written, or would replace an input or another output."""
    in_use = [(path, "an input") for path in inputs if path is not None]
    for path in destinations:
        for other, role in in_use:
            is_same_file = path.exists() and other.exists() and path.samefile(other)
            if is_same_file or path.resolve() == other.resolve():
                raise FileError(f"{quoted(path)} is already {role} of this run. Write to another file.")
            if other.resolve() in path.resolve().parents:
                raise FileError(f"{quoted(path)} is inside {role} of this run. Write elsewhere.")
        if path.exists() and not path.is_file():
            raise FileError(f"{quoted(path)} exists, and is not an ordinary file. Name a new one to write.")
        if not path.parent.is_dir():
            raise FileError(
                f"The folder {quoted(path.parent)} does not exist. Create it, or write elsewhere."
            )
        in_use.append((path, "an output"))


def write_all(outputs: Sequence[tuple[Path, Writer]], inputs: Iterable[Path | None] = ()) -> None:
    """Write a draft of each output beside its destination, and move the drafts there once all are whole."""
    sidecars = [write.sidecars for _, write in outputs if isinstance(write, WriterWithSidecars)]
    outputs = [*outputs, *(output for files in sidecars for output in files.items())]
    check_destinations([path for path, _ in outputs], inputs)
    finals = {path: path.resolve() for path, _ in outputs}
    drafts = {path: _draft_path(final) for path, final in finals.items()}
    try:
        with ExitStack() as stack:
            unnamed_files: dict[Path, str] = {}
            for path, write in outputs:
                if isinstance(write, FolderWriter):
                    write.write(drafts[path])
                    continue
                if handle := _open_unnamed_file(finals[path].parent, stack):
                    unnamed_files[path] = handle
                with Path(handle or drafts[path]).open("wb" if handle else "xb") as file:
                    if finals[path].exists():
                        shutil.copymode(finals[path], file.name)
                    write(file)
            for path, handle in unnamed_files.items():
                # Passing src_dir_fd makes Python call linkat, which can give an unnamed file a name.
                os.link(handle, drafts[path], src_dir_fd=0, follow_symlinks=True)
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
            if draft.is_dir():
                shutil.rmtree(draft)
            else:
                draft.unlink(missing_ok=True)


def _draft_path(final: Path) -> Path:
    """Return a hidden, unique path beside an output. The name is cut short to suit any file system."""
    return final.with_name(f".{final.name[:100]}.{os.urandom(4).hex()}.part")


def _open_unnamed_file(folder: Path, stack: ExitStack) -> str | None:
    """Create a file that vanishes if the process is killed, and return a path by which it can be opened.

    Only Linux has such files (`O_TMPFILE`), so on other systems the result is None.
    """
    try:
        descriptor = os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    except AttributeError, OSError:
        return None
    stack.callback(os.close, descriptor)
    handle = f"/proc/self/fd/{descriptor}"
    return handle if Path(handle).exists() else None
