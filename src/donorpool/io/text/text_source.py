"""Access to a text file in the only form that Polars can scan: uncompressed UTF-8 with LF or CRLF."""

import codecs
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from donorpool.errors import FileError, printable, quoted
from donorpool.io.paths import compression
from donorpool.io.text.streams import blocks, decompressed_blocks, recoded, spooled
from donorpool.io.writers import Writer

HEAD_BYTES = 2**20
"""The number of bytes at the start of a file from which its header and line ends are detected."""
BYTE_ORDER_MARK = "\ufeff"
# Swapping CR and LF lets Polars read a file whose lines end in CR alone, and a second swap restores it.
_SWAP_CR_LF = bytes.maketrans(b"\r\n", b"\n\r")


class TextSource:
    """A text file. Plain UTF-8 is scanned where it is, and any other file through a temporary copy.

    Attributes:
        head: The start of the text.
    """

    def __init__(self, path: Path, encoding: str) -> None:
        self._path = path.resolve()
        self._label = quoted(path)
        self._compression = compression(path)
        self._encoding = codecs.lookup(encoding).name
        self._swaps_line_ends = False
        self._copy: IO[bytes] | None = None
        try:
            self.head = self._read_head()
            returns = self.head.count("\r")
            feeds = self.head.count("\n")
            if returns > 2 * feeds + 1 or (returns and not feeds):
                self._swaps_line_ends = True
                self._copy = None
                self.head = self._read_head()
        except UnicodeError as error:
            raise self.encoding_error(error) from None
        except Exception as error:  # Each compression library raises its own types of error.
            if not self._compression or isinstance(error, FileError):
                raise
            raise FileError(
                f"{self._label} cannot be unpacked ({printable(str(error))}). Check it."
            ) from None

    def __getstate__(self) -> dict[str, Any]:
        """Leave the temporary copy out of a pickle. It is made again from the file when it is needed."""
        return vars(self) | {"_copy": None}

    @property
    def content(self) -> Path | IO[bytes]:
        """What Polars should scan: the path of the file, or else the temporary copy, rewound."""
        if self._is_plain_utf8 and not self._compression:
            return self._path
        if self._copy is None:
            original = decompressed_blocks(self._path, self._compression, self._label)
            converted = self._swapped(recoded(original, self._encoding, "utf-8"))
            self._copy = spooled(lambda file: file.writelines(converted))
            weakref.finalize(self, self._copy.close)
        self._copy.seek(0)
        return self._copy

    def scan_lines(self) -> pl.LazyFrame:
        return pl.scan_lines(self.content, glob=False)

    def open(self) -> IO[bytes]:
        """Open the UTF-8 text at its start. Closing the result does not close the temporary copy."""
        content = self.content
        if isinstance(content, Path):
            return content.open("rb")
        file = open(content.fileno(), "rb", closefd=False)  # noqa: SIM115
        file.seek(0)
        return file

    def write_alike(self, write_utf8: Writer, file: IO[bytes]) -> None:
        """Write the output of `write_utf8` to a file, in the encoding and line ends of this source."""
        if self._is_plain_utf8:
            write_utf8(file)
            return
        with spooled(write_utf8) as utf8:
            file.writelines(recoded(self._swapped(blocks(utf8)), "utf-8", self._encoding))

    def encoding_error(self, error: UnicodeError) -> FileError:
        """Return the error that asks the user to name the file's encoding."""
        byte = f" (byte {error.object[error.start]:#04x})" if isinstance(error, UnicodeDecodeError) else ""
        return FileError(
            f"{self._label} is not {self._encoding} text{byte}. Name its encoding, as in --encoding cp1252 "
            "or --encoding utf-16 (Python: Reading(encoding=))."
        )

    @property
    def _is_plain_utf8(self) -> bool:
        return self._encoding == "utf-8" and not self._swaps_line_ends

    def _swapped(self, content: Iterator[bytes]) -> Iterator[bytes]:
        return (block.translate(_SWAP_CR_LF) for block in content) if self._swaps_line_ends else content

    def _read_head(self) -> str:
        with self.open() as file:
            # An incremental decoder tolerates a character that is cut in two at the end of the head.
            head = codecs.getincrementaldecoder("utf-8")().decode(file.read(HEAD_BYTES))
        # A null among the first characters means that the file is really UTF-16 or UTF-32.
        if "\0" in head[:4]:
            raise UnicodeError
        return head
