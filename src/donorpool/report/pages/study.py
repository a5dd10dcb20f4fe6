"""The report page of a study that compares treatments of gaps."""

from functools import partial

import polars as pl

from donorpool.errors import listed
from donorpool.notes import Note, for_publication
from donorpool.report.figures import charts
from donorpool.report.pages.page import Chart, Page, PageTable, Section
from donorpool.report.text.study import RecoveryTable, describe_samples, recovery_tables, study_heading
from donorpool.varclus.study import StudyResult

# With fewer replicates than this, the page warns that its percentages are imprecise.
FEW_REPLICATES = 50
_METHOD = (
    "In each replicate a complete sample was drawn and its variables were clustered. Values were then "
    "removed at each rate, the gaps were treated in each way, and the variables were clustered again. A "
    "tree counts as kept if it has the same merges in the same order as that of the complete sample. Every "
    "treatment saw the same samples and the same gaps."
)


def study_page(study: StudyResult) -> Page:
    is_paper = study.design is None
    facts = [] if is_paper else _best_treatments(study.table)
    notes = for_publication(study.notes)
    if study.replicates < FEW_REPLICATES:
        error = 50 / study.replicates**0.5
        warning = f"With so few replicates, a percentage has a standard error of up to {error:.0f} points."
        notes.append(Note.safe(warning))
    tables = [_table(table, is_paper) for table in recovery_tables(study)]
    results = Section("Trees kept", [*_charts(study.table, "case" if is_paper else "similarity"), *tables])
    settings = PageTable("", [], _settings(study), left=(0, 1), wide=True)
    return Page(
        "Study",
        "Which treatment of gaps keeps the tree",
        study_heading(study).replace(":", "."),
        [*facts, ("replicates", f"{study.replicates:,}")],
        [("", note) for note in notes],
        [results, Section("Method and settings", [_METHOD, settings])],
    )


def _best_treatments(results: pl.DataFrame) -> list[tuple[str, str]]:
    """The headline facts: which treatments recover the most trees on average, and what share they recover."""
    means = results.group_by("treatment", maintain_order=True).agg(pl.col("same").mean())
    best = means.filter(pl.col("same") == pl.col("same").max())
    treatments = ", ".join(best["treatment"])
    return [("best on average", treatments), ("of its trees kept", f"{best['same'][0]:.0f}%")]


def _table(table: RecoveryTable, is_paper: bool) -> PageTable:
    headings, *body = table.rows
    caption = "AL, SL and CL are average, single and complete linkage."
    if is_paper:
        caption += f" Brackets hold the published figures. {table.footnote}".rstrip()
    headings = [heading[:1].upper() + heading[1:] for heading in headings]
    return PageTable(table.title, headings, body, caption, table.label_columns, wide=True)


def _settings(study: StudyResult) -> list[tuple[str, str]]:
    if study.design is None:
        return [("Data", "the paper's populations"), ("Seed", str(study.seed))]
    how = study.design.amputation
    gaps = f"{how.mechanism.upper()}, at a rate per {how.per}"
    if how.mechanism != "mcar":
        gaps += f", of strength {how.strength:g}"
    if how.together:
        gaps += ", in the same rows"
    return [
        ("Data", describe_samples(study.design)),
        ("Variables", listed(study.design.variables, 30)),
        ("Losing values", listed(study.design.amputed, 30) or "all"),
        ("Seed", str(study.seed)),
        ("Gaps", gaps),
    ]


def _charts(results: pl.DataFrame, factor: str) -> list[Chart]:
    """For each level of `factor`, a chart of trees recovered against the rate, with a line per treatment."""
    caption = "Averaged over similarities and linkages." if factor == "case" else "Averaged over linkages."
    panels = []
    for (level,), of_level in results.group_by(factor, maintain_order=True):
        series = {}
        for (treatment,), of_treatment in of_level.group_by("treatment", maintain_order=True):
            means = of_treatment.group_by("rate").agg(pl.col("same").mean() / 100).sort("rate")
            series[str(treatment)] = means["rate"].to_numpy(), means["same"].to_numpy()
        draw = partial(charts.lines, series, "Share missing", "Trees kept", whole=True)
        panels.append(Chart(str(level), f"{factor.capitalize()}: {level}", caption, draw))
    return panels
