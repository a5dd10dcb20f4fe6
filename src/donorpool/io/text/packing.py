"""Text on its way in and out: compression, encodings and line ends, a block at a time."""

import codecs
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from donorpool.errors import FileError, listed, quoted
from donorpool.io.formats import packing

BLOCK = 2**22
_MODULES = {".bz2": "bz2", ".xz": "lzma"}


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    kind = packing(path)
    if kind == ".zip":
        with import_module("zipfile").ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
            if len(names) != 1:
                raise FileError(f"{quoted(path)} holds {listed(names) or 'no file'}. Unpack the one to read.")
            with archive.open(names[0]) as file:
                yield file
        return
    with _opener(kind)(path) as file:
        yield file


def _opener(kind: str | None) -> Callable[[Path], Any]:
    if kind == ".zst":
        return lambda path: import_module("pyarrow").input_stream(path, compression="zstd")
    return import_module(_MODULES.get(kind, "gzip")).open if kind else lambda path: path.open("rb")


def pack(content: IO[bytes], path: Path, file: IO[bytes]) -> None:
    """Without a time stamp, so that a run repeats byte for byte."""
    kind = packing(path)
    if kind == ".zip":
        zipfile = import_module("zipfile")
        member = zipfile.ZipInfo(path.stem if Path(path.stem).suffix else f"{path.stem}.csv")
        member.compress_type = zipfile.ZIP_DEFLATED
        with zipfile.ZipFile(file, "w") as archive, archive.open(member, "w", force_zip64=True) as packed:
            packed.writelines(blocks(content))
    elif kind == ".zst":
        file.writelines(
            import_module("pyarrow").compress(block, "zstd", asbytes=True) for block in blocks(content)
        )
    elif kind == ".gz":
        with import_module("gzip").GzipFile("", "wb", 6, file, mtime=0) as packed:
            packed.writelines(blocks(content))
    else:
        with import_module(_MODULES[str(kind)]).open(file, "wb") as packed:
            packed.writelines(blocks(content))


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(BLOCK), b"")


def recoded(content: Iterator[bytes], source: str, target: str) -> Iterator[bytes]:
    return content if source == target else codecs.iterencode(codecs.iterdecode(content, source), target)


def spooled(write: Callable[[IO[bytes]], object]) -> IO[bytes]:
    """A temporary file without a name, so that no copy of the data outlives the process."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        write(file)
        file.seek(0)
    except BaseException:
        file.close()
        raise
    return file
