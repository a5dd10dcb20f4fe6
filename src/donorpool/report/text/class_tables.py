"""Saved classes as tables, and as text for a person."""

import polars as pl

from donorpool.errors import counted, printable
from donorpool.report.text.wording import aligned, classes_line, figure, shortened, useless_note
from donorpool.spec.saved_classes import ClusterFit, Definition

MOST_CLASSES_SHOWN = 44
MOST_GROUPS_SHOWN = 4


def class_table(definition: Definition) -> pl.DataFrame:
    profiles = definition.classes
    mean = pl.String if definition.kind == "date" else pl.Float64
    schema = {"name": pl.String, "donors": pl.Int64, "cells": pl.Int64, "own_pools": pl.Int64, "mean": mean}
    schema |= {"sd": pl.Float64, "mode": pl.String, "mode_share": pl.Float64, "codes": pl.String}
    table = pl.DataFrame(
        {name: [getattr(p, name) for p in profiles] for name in schema}, schema, strict=False
    )
    unused = [] if table["name"].count() else ["name"]
    unused += [] if definition.pooling.own_pool_donors else ["own_pools"]
    if definition.kind == "category":
        unused += ["mean", "sd"]
    elif not table["mode"].count():
        unused += ["mode", "mode_share"]
    return table.drop(unused).insert_column(0, pl.int_range(1, len(profiles) + 1, eager=True).alias("class"))


def class_matrix(definition: Definition) -> pl.DataFrame:
    """Without saved groups, the one column is all donors."""
    table = class_table(definition)
    by_group = {g: [p.by_group[i] for p in definition.classes] for i, g in enumerate(definition.groups)}
    return table.select(pl.col("^(class|name)$")).hstack(
        pl.DataFrame(by_group or {"donors": table["donors"]})
    )


def classes_summary(definition: Definition) -> str:
    donors, pools = (sum(getattr(p, name) for p in definition.classes) for name in ("donors", "own_pools"))
    own = f"; {counted(pools, 'own pool')} besides the classes" if definition.method == "learned" else ""
    table = class_table(definition)
    if definition.fit and 0 < len(definition.groups) <= MOST_GROUPS_SHOWN:
        matrix = class_matrix(definition)
        table = matrix.hstack(table.drop("class", "name", "donors", strict=False))
    rows = [[shortened(figure(value), 50) for value in row] for row in table.head(MOST_CLASSES_SHOWN).rows()]
    if table.height > MOST_CLASSES_SHOWN:
        last = [[shortened(figure(value), 50) for value in row] for row in table.tail(10).rows()]
        rows = [*rows[:10], ["..."] + [""] * (table.width - 1), *last]
    texts = [index for index, name in enumerate(table.columns) if name in ("name", "codes")]
    targets = printable(", ".join([definition.target, *definition.also]))
    return "\n".join(
        [
            f"Classes for {targets}: {classes_line(definition)}",
            f"From {counted(donors, 'respondent')}{own}.",
            *useless_note(definition),
            "",
            *aligned([table.columns, *rows], left=texts),
            *(["", *_fit_lines(definition.fit)] if definition.fit else []),
        ]
    )


def fit_rows(fit: ClusterFit) -> list[tuple[str, str]]:
    others = {"pseudo F": fit.pseudo_f, "expected R²": fit.expected_r_squared, "CCC": fit.ccc}
    rows = {
        "R²": ", ".join(f"{name} {value:.4f}" for name, value in fit.r_squared.items()),
        "Statistics": ", ".join(
            f"{name} {figure(value)}" for name, value in others.items() if value is not None
        ),
        "Best seeding": fit.seeding if fit.seeding != "ward" else "",
        "R² by clusters": ", ".join(f"{count}: {value:.4f}" for count, value in fit.curve),
    }
    if fit.components:
        shares = ", ".join(f"{component.share:.1%}" for component in fit.components)
        rows["Components"] = f"{shares} of the variance of standardised mean, sd and skewness"
    if fit.agreement:
        differing = sum(test.differs for test in fit.agreement)
        rows["Groups differ"] = f"in {differing:,} of {counted(len(fit.agreement), 'cell')} tested"
    return [row for row in rows.items() if row[1]]


def _fit_lines(fit: ClusterFit) -> list[str]:
    return [f"Fit over {counted(fit.cells, 'cell')}:", *aligned(fit_rows(fit), left=(0, 1))]
