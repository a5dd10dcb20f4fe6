"""The map, the fit and the table of a set of classes, for their own page and for an imputation's."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from statistics import median

from donorpool.errors import counted
from donorpool.report.atlas import MOST_POINTS, Atlas, Entry
from donorpool.report.codes import Codes
from donorpool.report.figures import charts
from donorpool.report.pages.page import Cell, Chart, Table
from donorpool.report.pages.phrases import WITHHELD, rounded
from donorpool.report.text.wording import figure, shortened
from donorpool.spec.saved_classes import Definition

MAIN_CODES = 5
LONGEST_CODE = 32
FEW_ROWS = 8


@dataclass(frozen=True)
class Room:
    """What a set of classes may take of a page. It bounds the page's size, whatever the file's."""

    rows: int = 1200
    points: int = MOST_POINTS
    code_bytes: int = 240_000

    def shared(self, among: int) -> Room:
        return Room(self.rows // among, self.points // among, self.code_bytes // among)


def class_charts(
    definition: Definition, atlas: Atlas, target: str, room: Room, prefix: str = ""
) -> list[Chart]:
    found = []
    if points := atlas.points:
        by = "their commonest values" if points.categories else "mean and spread"
        units = "classes" if points.unit == "class" else "cells"
        count = min(len(points.sizes), room.points)
        covered = points.covered * points.sizes[:count].sum() / points.sizes.sum()
        caption = (f"{count:,} {units} that hold {covered:.0%} of the respondents, drawn to size. ") + (
            "Colour shows the class, as in the table."
            if points.unit == "cell"
            else "Most cells are too small to show."
        )
        draw = partial(
            charts.cell_map, points, room.points, len(definition.classes), target, definition.kind == "date"
        )
        found.append(Chart(f"{prefix}map", f"{units.capitalize()} by {by}", caption, draw))
    if len(definition.held_out) > 1:
        caption = (
            "How much of the variation among held-out respondents their pools predict. Cells "
            "that keep their own pool count at every number. Of numbers that fit alike, the largest is taken."
        )
        curve = (definition.held_out, len(definition.classes), "classes", "Explained, held out")
    elif definition.fit and len(definition.fit.curve) > 1:
        caption = "The share of the scores' variance between cells that the clusters explain."
        pooled = definition.fit.r_squared["pooled"]
        used = min(definition.fit.curve, key=lambda point: abs(point[1] - pooled))[0]
        curve = (definition.fit.curve, used, "clusters", "Pooled R²")
    else:
        return found
    draw = partial(charts.fit_curve, *curve)
    return [*found, Chart(f"{prefix}fit", "Fit against the number of classes", caption, draw)]


def classes_table(
    definition: Definition, atlas: Atlas, room: Room, gaps: Mapping[int, int] | None = None, remark: str = ""
) -> Table | str:
    if not atlas.entries:
        return "The classes are too small to describe without giving their respondents away."
    largest = sorted(atlas.entries, key=lambda entry: -entry.donors)[: room.rows]
    entries = sorted(largest, key=lambda entry: entry.number)
    spread = median([entry.sd for entry in entries if entry.sd] or [0.0])
    shares = definition.kind == "category"
    heads = ["Class", "Donors", *["Gaps"] * (gaps is not None)]
    heads += ["Commonest value", "Its share"] if shares else ["Mean", "SD"]
    codes, whole = zip(*(_codes(e.codes, room.code_bytes // len(entries)) for e in entries), strict=True)
    coded = any(cell.text for cell in codes)
    rows: list[list[str | Cell]] = [
        [
            Cell(_name(definition, entry.number), charts.class_colour(entry.number, len(definition.classes))),
            figure(entry.donors),
            *([] if gaps is None else [figure(gaps.get(entry.number, 0))]),
            *(_commonest(entry) if shares else _moments(entry, spread, definition.kind == "date")),
            *[cell] * coded,
        ]
        for entry, cell in zip(entries, codes, strict=True)
    ]
    caption = ["Figures are of the donors, unweighted."]
    caption += ["A code is named only if five of a class's donors have it."] * coded
    caption += ["Long lists of codes are cut short."] * (not all(whole))
    if thin := len(definition.classes) - len(atlas.entries):
        caption.append(f"Withheld as too small: {counted(thin, 'class', 'classes')}.")
    if len(entries) < len(atlas.entries):
        caption.append(f"Only the {len(entries):,} largest of {len(atlas.entries):,} are listed.")
    left = [0, len(heads), *[len(heads) - 2] * shares]
    return Table(
        "Classes" + " and their main codes" * coded,
        heads + ["Main codes"] * coded,
        rows,
        " ".join([*caption, remark]).strip(),
        left,
        searchable=len(rows) > FEW_ROWS or any(cell.more for cell in codes),
        wide=True,
    )


def _name(definition: Definition, number: int) -> str:
    name = definition.classes[number - 1].name
    return f"{number} {shortened(name, LONGEST_CODE)}" if name else str(number)


def _moments(entry: Entry, spread: float, dated: bool) -> list[str]:
    if entry.mean is None or entry.sd is None:
        return [WITHHELD] * 2
    mean = entry.mean if isinstance(entry.mean, str) else rounded(entry.mean, spread, dated)
    return [mean, rounded(entry.sd, spread)]


def _commonest(entry: Entry) -> list[str]:
    if entry.mode is None or entry.mode_share is None:
        return [WITHHELD] * 2
    return [shortened(entry.mode, LONGEST_CODE), f"{entry.mode_share:.0%}"]


def _codes(columns: list[Codes], room: int) -> tuple[Cell, bool]:
    """The main codes, then the others for the search, in so many bytes; and whether all had room."""
    lead = MAIN_CODES if len(columns) == 1 else 2
    parts = []
    for start, end in ((0, lead), (lead, None)):
        lists = ((own.column, own.texts[start:end]) for own in columns if own.texts[start:end])
        parts.append(
            "; ".join(
                f"{shortened(name, LONGEST_CODE)}: "
                + ", ".join(shortened(text, LONGEST_CODE) for text in texts)
                if name
                else texts[0]
                for name, texts in lists
            )
        )
    main = _cut(parts[0], room)
    more = _cut(parts[1], room - len(main.encode()))
    return Cell(main, more=more), [main, more] == parts


def _cut(text: str, room: int) -> str:
    """At a comma, so that no part of a code passes for another code."""
    if len(text.encode()) <= room:
        return text
    return text.encode()[: max(room, 0)].decode(errors="ignore").rpartition(", ")[0]
