"""The page of a study."""

from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from donorpool.report.figures import charts
from donorpool.report.pages.page import Block, Chart, Page, Section, Table
from donorpool.report.pages.safe_notes import safe_notes

if TYPE_CHECKING:
    from donorpool.api.study import Study

FEW_REPLICATES = 50
_METHOD = (
    "In each replicate a complete sample was drawn and its variables were clustered. Values were then "
    "removed at each rate, the gaps were treated in each way, and the variables were clustered again. A "
    "tree counts as kept if it has the same merges in the same order as that of the complete sample. Every "
    "treatment saw the same samples and the same gaps."
)
_LINKAGES = "AL, SL and CL are average, single and complete linkage."


def study_page(study: Study) -> Page:
    table, paper = study.table, "published" in study.table.columns
    tables: list[Block] = [
        Table(
            grid.title,
            [head[:1].upper() + head[1:] for head in grid.rows[0]],
            grid.rows[1:],
            f"{_LINKAGES} {'Brackets hold the published figures. ' * paper}{grid.remark}".strip(),
            range(grid.keys),
            wide=True,
        )
        for grid in study.grids
    ]
    means = table.group_by("treatment", maintain_order=True).agg(pl.col("same").mean())
    best = means.filter(pl.col("same") == pl.col("same").max())
    facts = [
        ("best on average", ", ".join(best["treatment"])),
        ("of its trees kept", f"{best['same'][0]:.0f}%"),
    ]
    error = 50 / study.replicates**0.5
    noisy = [f"With so few replicates, a percentage has a standard error of up to {error:.0f} points."]
    notes = safe_notes(study.notes) + noisy * (study.replicates < FEW_REPLICATES)
    return Page(
        "Study",
        "Which treatment of gaps keeps the tree",
        study.lead.replace(":", "."),
        [*([] if paper else facts), ("replicates", f"{study.replicates:,}")],
        [("", note) for note in notes],
        [
            Section("Trees kept", [*_charts(table, "case" if paper else "similarity"), *tables]),
            Section(
                "Method and settings",
                [_METHOD, Table("", [], list(study.settings.items()), left=(0, 1), wide=True)],
            ),
        ],
    )


def _charts(table: pl.DataFrame, panel: str) -> list[Chart]:
    found = []
    for (name,), part in table.group_by(panel, maintain_order=True):
        series = {}
        for (treatment,), own in part.group_by("treatment", maintain_order=True):
            means = own.group_by("rate").agg(pl.col("same").mean() / 100).sort("rate")
            series[str(treatment)] = means["rate"].to_numpy(), means["same"].to_numpy()
        caption = f"Averaged over {'similarities and ' * (panel == 'case')}linkages."
        draw = partial(charts.lines, series, "Share missing", "Trees kept", whole=True)
        found.append(Chart(str(name), f"{panel.capitalize()}: {name}", caption, draw))
    return found
