"""Compressing, decompressing and re-encoding text a block at a time, so that no file is held in memory."""

import codecs
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any
lazy import bz2
lazy import gzip
lazy import lzma
lazy import zipfile

lazy import pyarrow as pa

from donorpool.errors import FileError, listed
from donorpool.io.paths import compression
from donorpool.io.writers import Writer

BLOCK_BYTES = 2**22
"""The number of bytes that are read at a time, which limits the memory that a conversion takes."""


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, BLOCK_BYTES), b"")


def decompressed_blocks(path: Path, method: str | None, label: str) -> Iterator[bytes]:
    """Yield a file's content. `method` is an ending such as `.gz`, or None if it is not compressed."""
    if method == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(names) != 1:
                raise FileError(f"{label} holds {listed(names) or 'no file'}. Unpack the one to read.")
            with archive.open(names[0]) as file:
                yield from blocks(file)
    elif method == ".zst":
        with pa.input_stream(path, compression="zstd") as file:
            yield from blocks(file)
    else:
        openers: dict[str | None, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, None: open}
        with openers[method](path, "rb") as file:
            yield from blocks(file)


def compressing(write: Writer, path: Path) -> Writer:
    """Return a writer that compresses the output of `write`, if the ending of `path` asks for that."""
    return partial(_write_compressed, write, path) if compression(path) else write


def _write_compressed(write: Writer, path: Path, file: IO[bytes]) -> None:
    """Compress without a time stamp, so that a repeated run gives the same bytes."""
    method = compression(path)
    with spooled(write) as content:
        if method == ".zip":
            member = zipfile.ZipInfo(path.stem if Path(path.stem).suffix else f"{path.stem}.csv")
            member.compress_type = zipfile.ZIP_DEFLATED
            with zipfile.ZipFile(file, "w") as archive, archive.open(member, "w", force_zip64=True) as entry:
                entry.writelines(blocks(content))
        elif method == ".zst":
            file.writelines(pa.compress(block, "zstd", asbytes=True) for block in blocks(content))
        elif method == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as gzip_file:
                gzip_file.writelines(blocks(content))
        else:
            with bz2.open(file, "wb") if method == ".bz2" else lzma.open(file, "wb") as stream:
                stream.writelines(blocks(content))


def recoded(content: Iterator[bytes], source: str, target: str) -> Iterator[bytes]:
    """Convert blocks of text from the encoding `source` to the encoding `target`."""
    return content if source == target else codecs.iterencode(codecs.iterdecode(content, source), target)


def spooled(write: Writer) -> IO[bytes]:
    """Write to a temporary file and return it. It has no name, so that no data outlives the process."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        write(file)
        file.seek(0)
    except BaseException:
        file.close()
        raise
    return file
