"""Saved imputation classes as data frames and as a text summary."""

import polars as pl

from donorpool.errors import counted, printable
from donorpool.report.text.wording import aligned, classes_line, format_value, shortened, useless_note
from donorpool.spec.saved_classes import ClusterFit, Definition

MOST_CLASSES_SHOWN = 44  # With more classes, a summary shows only the first ten and the last ten.
MOST_GROUPS_SHOWN = 4  # With more `within` groups, a summary does not count the donors in each.


def class_table(definition: Definition) -> pl.DataFrame:
    """A row for each class, with only the columns that apply to this target and method."""
    mean = pl.String if definition.kind == "date" else pl.Float64
    schema = {"name": pl.String, "donors": pl.Int64, "cells": pl.Int64, "own_pools": pl.Int64, "mean": mean}
    schema |= {"sd": pl.Float64, "mode": pl.String, "mode_share": pl.Float64, "codes": pl.String}
    columns = {name: [getattr(profile, name) for profile in definition.classes] for name in schema}
    table = pl.DataFrame(columns, schema, strict=False)
    if not table["name"].count():
        table = table.drop("name")
    if not definition.pooling.own_pool_donors:
        table = table.drop("own_pools")
    if definition.kind == "category":
        table = table.drop("mean", "sd")
    elif not table["mode"].count():
        table = table.drop("mode", "mode_share")
    return table.insert_column(0, pl.int_range(1, table.height + 1, eager=True).alias("class"))


def class_matrix(definition: Definition) -> pl.DataFrame:
    """The imputation matrix: each class's donors by `within` group, or in total if no groups were saved."""
    table = class_table(definition)
    by_group = {g: [p.by_group[i] for p in definition.classes] for i, g in enumerate(definition.groups)}
    donors = pl.DataFrame(by_group) if by_group else table.select("donors")
    return table.select(pl.col("^(class|name)$")).hstack(donors)


def classes_summary(definition: Definition) -> str:
    """Describes a set of classes in plain text, with their table and any statistics of fit."""
    targets = printable(", ".join([definition.target, *definition.also]))
    origin = f"From {counted(sum(profile.donors for profile in definition.classes), 'respondent')}"
    if definition.pooling.own_pool_donors:
        own_pools = sum(profile.own_pools for profile in definition.classes)
        origin += f"; {counted(own_pools, 'own pool')} besides the classes"
    lines = [f"Classes for {targets}: {classes_line(definition)}", f"{origin}.", *useless_note(definition)]
    lines += ["", *_table_lines(definition)]
    if fit := definition.fit:
        lines += ["", f"Fit over {counted(fit.cells, 'cell')}:", *aligned(fit_rows(fit), left=(0, 1))]
    return "\n".join(lines)


def _table_lines(definition: Definition) -> list[str]:
    table = class_table(definition)
    if definition.fit and 0 < len(definition.groups) <= MOST_GROUPS_SHOWN:
        table = class_matrix(definition).hstack(table.drop("class", "name", "donors", strict=False))
    rows = table.rows()
    if len(rows) > MOST_CLASSES_SHOWN:
        rows[10:-10] = [("...", *[""] * (table.width - 1))]
    texts = [[shortened(format_value(value), 50) for value in row] for row in rows]
    text_columns = [index for index, name in enumerate(table.columns) if name in ("name", "codes")]
    return aligned([table.columns, *texts], left=text_columns)


def fit_rows(fit: ClusterFit) -> list[tuple[str, str]]:
    """A label and a text for each statistic of fit that Langlet's classes or a grouping have."""
    statistics = {"pseudo F": fit.pseudo_f, "expected R²": fit.expected_r_squared, "CCC": fit.ccc}
    rows = {
        "R²": ", ".join(f"{name} {value:.4f}" for name, value in fit.r_squared.items()),
        "Statistics": ", ".join(
            f"{name} {format_value(x)}" for name, x in statistics.items() if x is not None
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
    return [(label, text) for label, text in rows.items() if text]
