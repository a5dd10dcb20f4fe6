"""What a path says about a table: the ending of its name, its compression, and the files of a folder."""

import re
from pathlib import Path

COMPRESSED_ENDINGS = (".gz", ".bz2", ".xz", ".zst", ".zip")
TAB_ENDINGS = (".tsv", ".tab")
DELIMITED_ENDINGS = (".csv", *TAB_ENDINGS)
"""A file with one of these endings is delimited text, even if the job gives a fixed-width layout."""


def compression(path: Path) -> str | None:
    """Return the ending that names a file's compression, such as `.gz`, or None if it has none."""
    suffix = path.suffix.lower()
    return suffix if suffix in COMPRESSED_ENDINGS else None


def ending(path: Path) -> str:
    """Return the ending that names a file's format, which is `.csv` for both `a.CSV` and `a.csv.gz`."""
    return (path.with_suffix("") if compression(path) else path).suffix.lower()


def files_of(path: Path) -> list[Path]:
    """List the files that hold a table: the file itself, or the files under a folder in natural order.

    Names that start with `_` or `.` are skipped, because Spark and others use them for their own records.
    """
    if not path.is_dir():
        return [path] if path.exists() else []
    files = (file for file in path.rglob("*") if file.is_file())
    visible = [file for file in files if not any(name[0] in "_." for name in file.relative_to(path).parts)]
    return sorted(visible, key=_natural_order)


def _natural_order(path: Path) -> list[int | str]:
    """Return a sort key under which `part-2` comes before `part-10`."""
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(path))]
