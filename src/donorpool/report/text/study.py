"""The text summary of a study, and the tables that it shares with the study's page."""

from dataclasses import dataclass

import polars as pl

from donorpool.errors import counted
from donorpool.report.text.variables import with_notes
from donorpool.report.text.wording import aligned
from donorpool.varclus.paper import TABLES
from donorpool.varclus.study import StudyDesign, StudyResult

_ABBREVIATIONS = {"average": "AL", "single": "SL", "complete": "CL"}


@dataclass(frozen=True)
class RecoveryTable:
    """The percentages of trees recovered, as text, with a column for each similarity and linkage.

    Attributes:
        rows: The headings, followed by the body of the table.
        label_columns: The positions of the columns that label the rows.
    """

    title: str
    rows: list[list[str]]
    label_columns: range
    footnote: str = ""


def study_summary(study: StudyResult) -> str:
    lines = [study_heading(study)]
    for table in recovery_tables(study):
        lines += ["", table.title] if table.title else [""]
        lines += aligned(table.rows, left=table.label_columns)
        if table.footnote:
            lines.append(f"  {table.footnote}")
    return with_notes(lines, study.notes, spaced=True)


def study_heading(study: StudyResult) -> str:
    """The sentence that says what the percentages in a study's tables are."""
    count = f"{study.replicates:,}"
    if study.design is None:
        return f"Percent of trees the same as from complete data, in {count} samples (published)."
    samples = f"{count} {describe_samples(study.design)}"
    return f"Percent of {samples} that keep their tree, under {study.design.amputation.mechanism.upper()}:"


def describe_samples(design: StudyDesign) -> str:
    if design.resampled:
        return f"resamples of {counted(design.rows, 'complete row')}"
    return f"samples of {design.rows:,}"


def recovery_tables(study: StudyResult) -> list[RecoveryTable]:
    """One table for a study of the user's own design, or five to match those of the paper."""
    if study.design is not None:
        return [RecoveryTable("", _rows(study.table, ["treatment"]), range(2))]
    tables = []
    for number, paper in enumerate(TABLES, 1):
        title = f"Table {number}: case {paper.case}, {paper.treatment}"
        footnote = f"As printed, {paper.misprint} do not add up to 100." if paper.misprint else ""
        tables.append(RecoveryTable(title, _rows(study.table.filter(table=number), []), range(1), footnote))
    return tables


def _rows(results: pl.DataFrame, factors: list[str]) -> list[list[str]]:
    """The headings, and a row of percentages for each combination of the rate with the other `factors`."""
    methods = results.select("similarity", "linkage").unique(maintain_order=True).rows()
    rows = [["missing", *factors, *(f"{name} {_ABBREVIATIONS[linkage]}" for name, linkage in methods)]]
    for (rate, *levels), group in results.group_by(["rate", *factors], maintain_order=True):
        if "published" in group.columns:
            figures = [f"{same:.0f} ({published})" for same, published in group["same", "published"].rows()]
        else:
            figures = [f"{same:.0f}" for same in group["same"]]
        rows.append([f"{100 * rate:g}%", *levels, *figures])
    return rows
