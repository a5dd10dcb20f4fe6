"""A manifest: the record of a run, from which it can be repeated exactly."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Literal

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct

from donorpool._util.version import __version__
from donorpool.dataset.dataset import Dataset
from donorpool.engine.audit import audit_of
from donorpool.engine.fills import Fills
from donorpool.errors import DataError, FileError, printable, quoted
from donorpool.io.paths import files_of
from donorpool.spec.recipe import Recipe, recipe_of, relative


class ColumnCounts(Struct, frozen=True):
    gaps: int
    filled: int
    derived: int


class Manifest(Struct, frozen=True, kw_only=True):
    """The saved form.

    Attributes:
        inputs: The SHA-256 checksum of each file that the run read.
        result: The SHA-256 checksum of the audit's records, columns, values and donors.
    """

    format: Literal["donorpool-manifest"]
    version: Literal[1]
    software: dict[str, str]
    seed: int
    recipe: Recipe
    inputs: dict[str, str]
    records: int
    counts: dict[str, ColumnCounts]
    result: str

    def write(self, file: IO[bytes]) -> None:
        file.write(msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n")

    def check_inputs(self, folder: Path) -> None:
        for name, expected in self.inputs.items():
            if not (folder / name).exists() or _checksum(folder / name) != expected:
                raise FileError(
                    f"{quoted(folder / name)} has changed or gone since the manifest was written, so the run "
                    "cannot be repeated. Restore that file, or run a recipe."
                )

    def check_result(self, audit: pl.DataFrame, label: str) -> None:
        if _audit_checksum(audit) != self.result:
            if (written_by := self.software.get("donorpool", __version__)) != __version__:
                raise DataError(
                    f"The run in {label} was made with donorpool {printable(written_by)}, and donorpool "
                    f"{__version__} draws other donors for it, so nothing was written. To repeat it exactly, "
                    f"use pip install donorpool=={printable(written_by)}. For new donors, run its job again."
                )
            versions = ", ".join(f"{name} {version}" for name, version in self.software.items())
            raise DataError(
                f"The run in {label} now gives other values, so nothing was written. Check that the manifest "
                f"is unedited, and repeat it with {quoted(versions)}."
            )


def decode_manifest(text: bytes, label: str) -> Manifest:
    try:
        return msgspec.json.decode(text, type=Manifest)
    except msgspec.MsgspecError as error:
        raise FileError(
            f"{label} is no manifest that this donorpool reads: {printable(str(error))}. "
            "Restore it, or give a recipe in TOML."
        ) from None


def manifest_of(dataset: Dataset, fills: Fills, outputs: Mapping[str, Path], folder: Path) -> Manifest:
    """The record of a run, with its paths as seen from the folder in which it will be saved."""
    job = fills.plan.job
    table = dataset.main.table
    recipe = recipe_of(job, table.path, outputs, folder)
    audit = audit_of(dataset, fills)
    counts = audit.group_by("column", maintain_order=True).agg(
        gaps=pl.len(), filled=pl.col("donor").count(), derived=(pl.col("source") == "derived").sum()
    )
    return Manifest(
        format="donorpool-manifest",
        version=1,
        software={"donorpool": __version__, "polars": pl.__version__, "numpy": np.__version__},
        seed=job.seed,
        recipe=recipe,
        inputs={relative(file, folder): _checksum(file) for file in (*dataset.paths, *job.files)},
        records=table.height,
        counts={name: ColumnCounts(*numbers) for name, *numbers in counts.iter_rows()},
        result=_audit_checksum(audit),
    )


def _audit_checksum(audit: pl.DataFrame) -> str:
    return hashlib.sha256(audit.select("record", "column", "value", "donor").write_csv().encode()).hexdigest()


def _checksum(path: Path) -> str:
    """A file's SHA-256. For a folder, it is that of a list of its files' names and checksums."""
    if path.is_dir():
        lines = (f"{_checksum(file)}  {file.relative_to(path).as_posix()}\n" for file in files_of(path))
        return hashlib.sha256("".join(lines).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
