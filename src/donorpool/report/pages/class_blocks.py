"""The charts and the table that describe a set of classes, in their own report or in an imputation's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

from donorpool.errors import counted
from donorpool.report.class_statistics import MOST_POINTS, ClassRow, ClassStatistics, has_named_cells
from donorpool.report.figures import charts
from donorpool.report.pages.page import Chart, PageTable, TableCell
from donorpool.report.pages.phrases import WITHHELD, paragraph
from donorpool.report.text.wording import format_value, rounded, shortened
from donorpool.report.typical_codes import TypicalCodes
from donorpool.spec.saved_classes import Definition

MAIN_CODES = 5  # A class that is described by one column shows this many codes, and folds the rest away.
LONGEST_CODE = 32  # A code or a name is cut to this many characters.
FEW_ROWS = 8  # A table of no more rows than this needs no search box.


@dataclass(frozen=True)
class SizeLimits:
    """Limits on one set of classes in a report, which keep the page small however large the file is.

    Attributes:
        rows: The most rows in the table of classes.
        points: The most points on the map.
        code_bytes: The most bytes for the codes of all the classes together.
    """

    rows: int = 1200
    points: int = MOST_POINTS
    code_bytes: int = 240_000

    def divided(self, among: int) -> SizeLimits:
        return SizeLimits(self.rows // among, self.points // among, self.code_bytes // among)


def class_charts(
    definition: Definition, statistics: ClassStatistics, target: str, limits: SizeLimits, prefix: str = ""
) -> Iterator[Chart]:
    """The map of cells or classes, and the curve of fit by number of classes, where each can be drawn."""
    class_count = len(definition.classes)
    if statistics.points:
        points = statistics.points.largest(limits.points)
        units = "cells" if points.unit == "cell" else "classes"
        axes = "their commonest values" if points.categories else "mean and spread"
        share = points.sizes.sum() / points.respondents
        caption = f"{len(points.sizes):,} {units} that hold {share:.0%} of the respondents, drawn to size."
        if points.unit == "cell":
            caption += " Colour shows the class, as in the table."
        elif has_named_cells(definition):
            caption += " Most cells are too small to show."
        draw = partial(charts.cell_map, points, class_count, target, definition.kind == "date")
        yield Chart(f"{prefix}map", f"{units.capitalize()} by {axes}", caption, draw)
    if len(definition.explained) > 1:
        caption = (
            "How much of the variation among the respondents their pools explain. They are the respondents "
            "to whom the model was fitted, so new records may be explained less well. The number used "
            "balances this gain against the noise of smaller pools."
        )
        measure = "R² among respondents"
        draw = partial(charts.fit_curve, definition.explained, class_count, "classes", measure)
    elif len(definition.held_out) > 1:
        caption = (
            "How much of the variation among held-out respondents their pools predict. Own pools are "
            "included at every number of classes. Of the numbers that fit equally well, the largest is used."
        )
        draw = partial(charts.fit_curve, definition.held_out, class_count, "classes", "Explained, held out")
    elif (fit := definition.fit) and len(fit.curve) > 1:
        caption = "The share of the scores' variance between cells that the clusters explain."
        # The saved form does not record the number of clusters, so it is found from their R².
        clusters, _ = min(fit.curve, key=lambda point: abs(point[1] - fit.r_squared["pooled"]))
        draw = partial(charts.fit_curve, fit.curve, clusters, "clusters", "Pooled R²")
    else:
        return
    yield Chart(f"{prefix}fit", "Fit against the number of classes", caption, draw)


def classes_table(
    definition: Definition,
    statistics: ClassStatistics,
    limits: SizeLimits,
    gaps: Sequence[int] = (),
    remark: str = "",
) -> PageTable | str:
    """The table of classes, or a sentence if none is large enough to publish.

    `gaps` counts the gaps by class number, if they are to be shown. `remark` is added to the caption.
    """
    if not statistics.rows:
        return "The classes are too small to describe without giving their respondents away."
    largest = sorted(statistics.rows, key=lambda row: -row.donors)[: limits.rows]
    rows = sorted(largest, key=lambda row: row.number)
    columns: dict[str, Sequence[str | TableCell]] = {"Class": [_class_cell(definition, row) for row in rows]}
    columns["Donors"] = [format_value(row.donors) for row in rows]
    if gaps:
        columns["Gaps"] = [format_value(gaps[row.number]) for row in rows]
    if definition.kind == "category":
        columns["Commonest value"], columns["Its share"] = zip(*map(_mode, rows), strict=True)
    else:
        spread = median([row.sd for row in rows if row.sd] or [0.0])
        moments = [_mean_and_sd(row, spread, definition.kind == "date") for row in rows]
        columns["Mean"], columns["SD"] = zip(*moments, strict=True)
    codes, fitted = zip(*(_codes_cell(r.codes, limits.code_bytes // len(rows)) for r in rows), strict=True)
    if has_codes := any(cell.text for cell in codes):
        columns["Typical values"] = codes
    publishable = len(statistics.rows)
    withheld = len(definition.classes) - publishable
    caption = paragraph(
        "Figures are of the donors, unweighted.",
        "A code is named only if five of a class's donors have it." if has_codes else "",
        "A range holds about the middle half of them." if any("mostly" in c.text for c in codes) else "",
        "" if all(fitted) else "Long lists of codes are cut short.",
        f"Withheld as too small: {counted(withheld, 'class', 'classes')}." if withheld else "",
        f"Only the {len(rows):,} largest of {publishable:,} are listed." if len(rows) < publishable else "",
        remark,
    )
    title = "Classes and their typical values" if has_codes else "Classes"
    left = [
        index for index, name in enumerate(columns) if name in ("Class", "Commonest value", "Typical values")
    ]
    searchable = len(rows) > FEW_ROWS or any(cell.more for cell in codes)
    body = list(zip(*columns.values(), strict=True))
    return PageTable(title, list(columns), body, caption, left, searchable, wide=True)


def _class_cell(definition: Definition, row: ClassRow) -> TableCell:
    """A class's number and any name, with the colour that it has in the charts."""
    name = definition.classes[row.number - 1].name
    text = f"{row.number} {shortened(name, LONGEST_CODE)}" if name else str(row.number)
    return TableCell(text, charts.class_colour(row.number, len(definition.classes)))


def _mean_and_sd(row: ClassRow, spread: float, dated: bool) -> tuple[str, str]:
    if row.mean is None or row.sd is None:
        return WITHHELD, WITHHELD
    mean = row.mean if isinstance(row.mean, str) else rounded(row.mean, spread, dated)
    return mean, rounded(row.sd, spread)


def _mode(row: ClassRow) -> tuple[str, str]:
    if row.mode is None or row.mode_share is None:
        return WITHHELD, WITHHELD
    return shortened(row.mode, LONGEST_CODE), f"{row.mode_share:.0%}"


def _codes_cell(columns: list[TypicalCodes], most_bytes: int) -> tuple[TableCell, bool]:
    """A table cell with a class's main codes shown and the rest folded away, and whether they all fitted."""
    shown = MAIN_CODES if len(columns) == 1 else 2
    main = "; ".join(_code_list(name, texts[:shown]) for name, texts in columns)
    more = "; ".join(_code_list(name, texts[shown:]) for name, texts in columns if len(texts) > shown)
    text = _cut_at_comma(main, most_bytes)
    cell = TableCell(text, more=_cut_at_comma(more, most_bytes - len(text.encode())))
    return cell, cell.text == main and cell.more == more


def _code_list(column: str, texts: list[str]) -> str:
    """Lists a column's codes after its name. Saved classes give one finished text, with no column name."""
    codes = ", ".join(shortened(text, LONGEST_CODE) for text in texts)
    return f"{shortened(column, LONGEST_CODE)}: {codes}" if column else texts[0]


def _cut_at_comma(text: str, most_bytes: int) -> str:
    """Shortens a list of codes by whole codes, since part of a code could be mistaken for another code."""
    if len(text.encode()) <= most_bytes:
        return text
    return text.encode()[: max(most_bytes, 0)].decode(errors="ignore").rpartition(", ")[0]
