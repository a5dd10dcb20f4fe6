"""The main job."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from donorpool.api.classes import Classes, FilePath
from donorpool.api.inputs import as_tables, open_records, open_several, side_files
from donorpool.api.job import check_scope, plan_steps
from donorpool.api.result import Imputation
from donorpool.api.step import run_step
from donorpool.api.workspace import Workspace
from donorpool.classes.methods import Method, as_method
from donorpool.errors import SettingsError, check_choice, check_count
from donorpool.progress import announce
from donorpool.tables.flags import check_flags_are_ours
from donorpool.tables.opening import Data
from donorpool.tables.reading import Missing, Names, Reading, as_names

GivenClasses = Classes | FilePath | Iterable[Classes | FilePath] | Mapping[str, Classes] | None


def impute(
    data: Data,
    target: Names,
    *,
    by: Names = None,
    within: Names = None,
    id: str | None = None,
    weight: str | None = None,
    method: str | Method | None = None,
    classes: GivenClasses = None,
    donors: "Data | Sequence[Data] | None" = None,
    seed: int = 0,
    where: str | None = None,
    missing: Missing = None,
    allow: Names = None,
    reading: Reading | None = None,
) -> Imputation:
    """Fill each gap with the reported value of a donor drawn at random from the record's class.

    Args:
        data: A Polars or pandas frame, or the path of a CSV or Parquet file. It is not changed.
        target: The column to fill, or several, which are filled in turn and inform each other.
        by: Columns that predict the target: codes or quantities, as many as help.
        within: Columns that a donor must share with its recipient.
        id: A column that identifies records. With it, the order of the rows has no effect.
        weight: A survey weight. Donors are drawn in proportion to it.
        method: "learned" (the default), "langlet" or "cells"; their settings, such as `Langlet(...)`;
            or an office's own `Grouping(...)`.
        classes: Classes to replay, or their file, in place of `by`, `within` and `method`.
        donors: Tables to learn from and draw from instead of `data`, which may be one of them.
        seed: The same data and seed give the same donors.
        where: An SQL condition. Records that fail it neither receive nor donate.
        missing: Codes that stand for a gap, by column, as in `{"age": 999}`.
        allow: "gaps" leaves a group without donors unfilled; "extrapolation" fills even those
            who were probably never asked. Otherwise both are errors.
        reading: Settles what the table leaves ambiguous.

    >>> import polars as pl
    >>> stays = pl.DataFrame({"sex": ["F", "M", "F", "M"], "age": [31, 64, None, None]})
    >>> impute(stays, "age", within="sex").data["age"].to_list()
    [31, 64, 31, 64]
    """
    allowed, given = as_names(allow), as_classes(classes)
    for leave in allowed:
        check_choice("allow", leave, ("gaps", "extrapolation"))
    check_count("The seed", seed, least=0)
    saved = [(item if isinstance(item, Classes) else Classes.load(item)).definition for item in given]
    steps = plan_steps(target, by, within, id=id, weight=weight, method=as_method(method), saved=saved)
    if method is not None and all(step.saved for step in steps):
        raise SettingsError(
            "The classes are given, so the method would have no effect. Leave out one of them."
        )
    check_scope(saved, where)

    if donors is not None and not as_tables(donors):
        raise SettingsError("The list of donor tables is empty. Name at least one, or leave it out.")

    announce("Reading")
    names = [name for step in steps for name in step.names]
    opener = partial(
        open_records, names=names, saved=saved, id=id, where=where, missing=missing, reading=reading
    )
    records = opener(data)
    for step in steps:
        check_flags_are_ours(records.table, step.roles.target)
    workspace = Workspace(records, open_several(as_tables(donors), opener, "donor table", [(data, records)]))
    outcomes = [run_step(workspace, step, int(seed), allowed) for step in steps]
    return Imputation(
        workspace, outcomes, int(seed), "gaps" in allowed, side_files([*given, as_method(method)])
    )


def as_classes(classes: GivenClasses) -> list[Classes | FilePath]:
    if isinstance(classes, Mapping):
        return list(classes.values())
    several = isinstance(classes, Iterable) and not isinstance(classes, str)
    items: list[object] = list(classes) if several else [] if classes is None else [classes]  # type: ignore[arg-type]
    for item in items:
        if not isinstance(item, Classes | str | os.PathLike):
            raise SettingsError(f"classes holds a {type(item).__name__}. Pass what build_classes returned.")
    return items  # type: ignore[return-value]
