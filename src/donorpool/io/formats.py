"""Which format a file's name stands for."""

import re
from pathlib import Path

from donorpool.errors import FileError, listed, quoted

PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
TABBED = (".tsv", ".tab")
_ENDINGS = {
    "text": (".csv", ".txt", *TABBED),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".feather", ".ipc"),
    "workbook": (".xlsx", ".xlsm"),
    "spss": (".sav", ".zsav"),
    "stata": (".dta",),
    "xport": (".xpt",),
    "sas": (".sas7bdat",),
    "foreign": (
        ".xls",
        ".xlsb",
        ".ods",
        ".json",
        ".rds",
        ".rdata",
        ".rda",
        ".por",
        ".sas7bcat",
        ".7z",
        ".tar",
    ),
}
_FORMATS = {ending: name for name, endings in _ENDINGS.items() for ending in endings}
STATISTICAL = ("spss", "stata", "xport", "sas")


def packing(path: Path) -> str | None:
    return path.suffix.lower() if path.suffix.lower() in PACKED else None


def ending(path: Path) -> str:
    """The last part of the name, but for any that says how it is compressed."""
    return (path.with_suffix("") if packing(path) else path).suffix.lower()


def input_format(path: Path) -> str:
    found = "folder" if path.is_dir() else _FORMATS.get(ending(path), "text")
    if found == "foreign" or (packing(path) and found not in ("text", "folder")):
        remedy = "Unpack it" if packing(path) else "Save it as .xlsx, .csv or .parquet"
        raise FileError(f"The format of {quoted(path)} cannot be read. {remedy}.")
    return found


def output_format(path: Path, source: Path | None = None) -> str:
    """By its ending. One that is unknown must be the source's own; a folder's copy needs none."""
    found = _FORMATS.get(ending(path))
    if found is None and source is not None:
        if source.is_dir():
            found = None if path.suffix else "folder"
        elif ending(path) == ending(source):
            found = "text"
    if found == "sas":
        raise FileError(
            f"{quoted(path)} cannot be written, since only SAS writes that format. End it in .xpt."
        )
    if found in (None, "foreign") or ending(path) == ".xlsm" or (packing(path) and found != "text"):
        endings = [".csv", ".tsv", ".csv.gz", ".parquet", ".arrow", ".xlsx", ".sav", ".dta", ".xpt"]
        raise FileError(
            f"The format of {quoted(path)} is unknown. End its name with one of {listed(endings, 9)}."
        )
    assert found is not None
    return found


def files_of(path: Path) -> list[Path]:
    """The file itself or, in order, a folder's parts. A name that starts with _ or . is no part."""
    if not path.is_dir():
        return [path] if path.exists() else []
    found = (file for file in path.rglob("*") if file.is_file())
    parts = [file for file in found if not any(name[0] in "_." for name in file.relative_to(path).parts)]
    return sorted(
        parts, key=lambda file: [int(x) if x.isdecimal() else x for x in re.split(r"(\d+)", str(file))]
    )
