"""The record of a run, from which it repeats exactly."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Literal

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct

import donorpool
from donorpool.errors import FileError, printable, quoted
from donorpool.io.formats import files_of
from donorpool.spec.recipe import Recipe, recipe_of, relative


class Counts(Struct, frozen=True):
    gaps: int
    filled: int
    derived: int


class Manifest(Struct, frozen=True, kw_only=True):
    """`inputs` have each file's SHA-256, and `result` that of the audit's records, values and donors."""

    format: Literal["donorpool-manifest"]
    version: Literal[1]
    software: dict[str, str]
    seed: int
    recipe: Recipe
    inputs: dict[str, str]
    records: int
    counts: dict[str, Counts]
    result: str

    def write(self, file: IO[bytes]) -> None:
        file.write(msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n")

    @classmethod
    def decoded(cls, text: bytes, label: str) -> Manifest:
        try:
            return msgspec.json.decode(text.removeprefix(b"\xef\xbb\xbf"), type=cls)
        except msgspec.MsgspecError as error:
            raise FileError(
                f"{label} is no manifest that this donorpool reads: {printable(str(error))}. "
                "Restore it, or give a recipe in TOML."
            ) from None

    def check_inputs(self, folder: Path) -> None:
        for name, expected in self.inputs.items():
            if not (folder / name).exists() or checksum(folder / name) != expected:
                raise FileError(
                    f"{quoted(folder / name)} has changed or gone since the manifest was written, so the run "
                    "cannot be repeated. Restore that file, or run a recipe."
                )


def checksum(path: Path) -> str:
    """For a folder, that of a list of its parts' names and checksums."""
    if path.is_dir():
        parts = (f"{checksum(file)}  {file.relative_to(path).as_posix()}\n" for file in files_of(path))
        return hashlib.sha256("".join(parts).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def manifest_of(
    call: Mapping[str, Any],
    sources: Sequence[Path],
    audit: pl.DataFrame,
    records: int,
    path: Path,
    outputs: Mapping[str, Path],
) -> Manifest:
    derived = pl.col("source") == "derived"
    counts = audit.group_by("column", maintain_order=True).agg(
        gaps=pl.len(), filled=pl.col("donor").count(), derived=derived.sum()
    )
    result = audit.select("record", "column", "value", "donor").write_csv().encode()
    return Manifest(
        format="donorpool-manifest",
        version=1,
        software={"donorpool": donorpool.__version__, "polars": pl.__version__, "numpy": np.__version__},
        seed=call["seed"],
        recipe=recipe_of(call, path.parent, outputs),
        inputs={relative(source, path.parent): checksum(source) for source in sources},
        records=records,
        counts={name: Counts(*numbers) for name, *numbers in counts.iter_rows()},
        result=hashlib.sha256(result).hexdigest(),
    )
