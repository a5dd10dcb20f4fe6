"""Imputation classes as a value that can be reviewed, saved and replayed."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from donorpool.api.job import open_records, plan_steps
from donorpool.api.wording import classes_summary
from donorpool.api.workspace import Workspace
from donorpool.classes import saved
from donorpool.classes.build import build
from donorpool.classes.methods import Method, as_method
from donorpool.errors import FileError, SettingsError, listed, quoted
from donorpool.progress import announce
from donorpool.tables.opening import Data
from donorpool.tables.output import Writer, table_writer, write_all
from donorpool.tables.reading import Missing, Names, Reading, as_names

FilePath = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Classes:
    """A rule that puts every record in a class by its `by` and `within` values. It holds no record."""

    definition: saved.Definition
    sources: tuple[Path, ...] = field(default=(), compare=False)

    @property
    def target(self) -> str:
        return self.definition.target

    @property
    def by(self) -> tuple[str, ...]:
        return tuple(self.definition.by)

    @property
    def within(self) -> tuple[str, ...]:
        return tuple(self.definition.within)

    @property
    def table(self) -> pl.DataFrame:
        """A row for each class: its size, its donors' values and its main codes."""
        profiles = self.definition.classes
        mean = pl.String if self.definition.kind == "date" else pl.Float64
        schema = {
            "donors": pl.Int64,
            "cells": pl.Int64,
            "own_pools": pl.Int64,
            "mean": mean,
            "sd": pl.Float64,
        }
        schema |= {"mode": pl.String, "mode_share": pl.Float64, "codes": pl.String}
        table = pl.DataFrame(
            {name: [getattr(p, name) for p in profiles] for name in schema}, schema, strict=False
        )
        unused = ["mean", "sd"] if self.definition.kind == "category" else []
        if self.definition.kind != "category" and not table["mode"].count():
            unused = ["mode", "mode_share"]
        return table.drop(unused).insert_column(
            0, pl.int_range(1, len(profiles) + 1, eager=True).alias("class")
        )

    def assign(self, data: Data, *, missing: Missing = None, reading: Reading | None = None) -> Any:
        """Each record's class, as a series of the data's own kind. Null where a list of cells lacks it."""
        names = [auxiliary.name for auxiliary in self.definition.auxiliaries]
        records = open_records(data, names, [self.definition], missing=missing, reading=reading)
        _, placement = Workspace(records).replay(self.definition)
        labels = pl.Series("class", placement.labels[placement.cells.of_record], pl.Int64)
        return records.table.series_like(labels.replace(0, None))

    def summary(self) -> str:
        return classes_summary(self.definition, self.table)

    def to_json(self) -> str:
        return saved.to_json(self.definition)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Classes":
        return cls(saved.from_json(text, "The text"))

    def save(self, path: FilePath | None, *, table: FilePath | None = None) -> None:
        """Write the classes as JSON and, if asked, their table as CSV or Parquet."""
        outputs: list[tuple[Path, Writer]] = []
        if path is not None:
            outputs.append((Path(path), lambda file: file.write(self.to_json().encode())))
        if table is not None:
            outputs.append((Path(table), table_writer(self.table, Path(table))))
        write_all(outputs, self.sources)

    @classmethod
    def load(cls, path: FilePath) -> "Classes":
        try:
            text = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf")
        except OSError as error:
            raise FileError(f"{quoted(path)} cannot be opened ({error.strerror}). Check the path.") from None
        return cls(saved.from_json(text, quoted(path)))

    def __len__(self) -> int:
        return len(self.definition.classes)

    def __repr__(self) -> str:
        return self.summary()


def build_classes(
    data: Data,
    target: Names,
    *,
    by: Names = None,
    within: Names = None,
    id: str | None = None,
    weight: str | None = None,
    method: str | Method = "learned",
    where: str | None = None,
    missing: Missing = None,
    reading: Reading | None = None,
) -> Classes:
    """Form imputation classes for one target from the records that report it.

    The arguments mean the same as in `impute`.

    >>> import polars as pl
    >>> stays = pl.DataFrame({"ward": ["birth", "stroke"] * 20, "age": [0, 70] * 20})
    >>> build_classes(stays, "age", by="ward").table["mean"].to_list()
    [0.0, 70.0]
    """
    if len(as_names(target)) > 1:
        raise SettingsError(f"Classes serve one target, not {listed(as_names(target))}. Build them for each.")
    chosen = as_method(method)
    (step,) = plan_steps(target, by, within, id=id, weight=weight)
    announce("Reading")
    records = open_records(data, step.names, [], id=id, where=where, missing=missing, reading=reading)
    workspace = Workspace(records)
    training = workspace.training(step, workspace.responds(step))
    announce(f"Forming classes for {quoted(step.roles.target)}")
    source = records.table.path
    return Classes(build(training, chosen)[0], () if source is None else (source,))
