"""The kinds of writer that `write_all` accepts: of one file, of a file with sidecars, and of a folder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

type Writer = Callable[[IO[bytes]], object]
"""A function that writes the content of one output to an open file."""


@dataclass(frozen=True)
class FolderWriter:
    """The writer of an output that is a folder. Its `write` creates the folder at the path it is given."""

    write: Callable[[Path], object]

    def __call__(self, file: IO[bytes]) -> None:
        raise TypeError("a folder is no file")


@dataclass(frozen=True)
class WriterWithSidecars:
    """The writer of a file that needs other files beside it, as fixed-width text needs its layout."""

    write: Writer
    sidecars: dict[Path, Writer]

    def __call__(self, file: IO[bytes]) -> None:
        self.write(file)
