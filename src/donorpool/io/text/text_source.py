"""A text file as Polars can scan it: uncompressed UTF-8, with lines that end in LF."""

import codecs
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from donorpool.errors import FileError, printable, quoted
from donorpool.io.formats import packing
from donorpool.io.text.packing import blocks, recoded, spooled, unpacked

HEAD_BYTES = 2**20
# Polars ends lines at LF. Swapping the two bytes lets it read CR-only files, and undoes itself.
_SWAP_CR_LF = bytes.maketrans(b"\r\n", b"\n\r")


class TextSource:
    """A plain file is scanned where it is, and any other from a copy."""

    def __init__(self, path: Path, encoding: str) -> None:
        self._label, self._encoding, self._cr_only = quoted(path), codecs.lookup(encoding).name, False
        self._content: Path | IO[bytes] = path.resolve()
        try:
            if packing(path) or self._encoding != "utf-8":
                with unpacked(path) as file:
                    self._copy(recoded(blocks(file), self._encoding, "utf-8"))
            self.head = self._head()
            returns, feeds = self.head.count("\r"), self.head.count("\n")
            if returns > 2 * feeds + 1 or (returns and not feeds):
                with self.opened() as file:
                    self._copy(block.translate(_SWAP_CR_LF) for block in blocks(file))
                self.head, self._cr_only = self._head(), True
        except UnicodeError as error:
            raise self.undecodable(error) from None
        except Exception as error:  # each kind of compression has errors of its own
            if not packing(path) or isinstance(error, FileError):
                raise
            raise FileError(
                f"{self._label} cannot be unpacked ({printable(str(error))}). Check it."
            ) from None

    @property
    def content(self) -> Path | IO[bytes]:
        if not isinstance(self._content, Path):
            self._content.seek(0)
        return self._content

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        content = self.content
        with (
            content.open("rb")
            if isinstance(content, Path)
            else open(content.fileno(), "rb", closefd=False) as file
        ):
            file.seek(0)
            yield file

    def write_alike(self, write: Callable[[IO[bytes]], object], file: IO[bytes]) -> None:
        """Have UTF-8 written in this file's own encoding and line ends."""
        if self._encoding == "utf-8" and not self._cr_only:
            write(file)
            return
        with spooled(write) as plain:
            content = (block.translate(_SWAP_CR_LF if self._cr_only else None) for block in blocks(plain))
            file.writelines(recoded(content, "utf-8", self._encoding))

    def undecodable(self, error: UnicodeError) -> FileError:
        byte = f" (byte {error.object[error.start]:#04x})" if isinstance(error, UnicodeDecodeError) else ""
        return FileError(
            f"{self._label} is not {self._encoding} text{byte}. Name its encoding, as in --encoding cp1252 "
            "or --encoding utf-16 (Python: Reading(encoding=))."
        )

    def _copy(self, content: Iterator[bytes]) -> None:
        self._content = spooled(lambda file: file.writelines(content))
        weakref.finalize(self, self._content.close)

    def _head(self) -> str:
        with self.opened() as file:
            head = codecs.getincrementaldecoder("utf-8")().decode(file.read(HEAD_BYTES))
        if "\0" in head[:4]:
            raise UnicodeError
        return head
