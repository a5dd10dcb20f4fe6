"""The page of a set of classes."""

from donorpool.errors import counted
from donorpool.report.atlas import Atlas
from donorpool.report.pages.class_blocks import Room, class_charts, classes_table
from donorpool.report.pages.method import boundary_text, cells_text, classes_text
from donorpool.report.pages.page import Block, Page, Section, Table
from donorpool.report.pages.phrases import joined, percent
from donorpool.report.pages.settings import codes_text
from donorpool.report.text.class_tables import fit_rows
from donorpool.report.text.wording import classes_line, figure, useless_note
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Definition, ListRule

_SAVED = (
    "Saved classes do not record how common each code is, so codes are named only for classes whose cells "
    "are all large. Build the classes from the data for the other codes and for the map."
)


def classes_page(definition: Definition, atlas: Atlas, loaded: bool) -> Page:
    profiles, targets = definition.classes, joined([definition.target, *definition.also])
    donors, cells, own = (
        sum(getattr(p, name) for p in profiles) for name in ("donors", "cells", "own_pools")
    )
    facts = {"classes": len(profiles), "respondents": donors, "cells": cells}
    facts |= {"cells with their own pool": own} if definition.method == "learned" else {}
    blocks: list[Block] = [
        *class_charts(definition, atlas, definition.target, Room()),
        classes_table(definition, atlas, Room(), remark=_SAVED * loaded),
    ]
    if definition.fit:
        blocks.append(
            Table(
                f"Fit over {counted(definition.fit.cells, 'cell')}",
                [],
                fit_rows(definition.fit),
                left=(0, 1),
                wide=True,
            )
        )
    texts = cells_text(definition), classes_text(definition), boundary_text(definition, crossed=False)
    method = " ".join(filter(None, texts))
    return Page(
        "Imputation classes",
        f"Classes for {targets}",
        f"{counted(donors, 'respondent')} were sorted into classes, within which records share donors: "
        f"{classes_line(definition)}.",
        [(label, figure(count)) for label, count in facts.items()],
        [("", note) for note in _notes(definition, donors)],
        [
            Section("The classes", blocks),
            Section("Method and settings", [method, _settings(definition)]),
        ],
    )


def _notes(definition: Definition, donors: int) -> list[str]:
    notes, rule = useless_note(definition), definition.rule
    if thin := sum(profile.donors < FEWEST_TO_SHOW for profile in definition.classes):
        notes.append(f"{counted(thin, 'class has', 'classes have')} under five donors.")
    if (
        isinstance(rule, ListRule)
        and rule.otherwise
        and (rest := definition.classes[rule.otherwise - 1].donors)
    ):
        notes.append(
            f"The catch-all class, which says little, holds {percent(rest, donors)} of the respondents."
        )
    return notes


def _settings(definition: Definition) -> Table:
    declared = definition.declared
    rows = {
        "By": ", ".join(definition.by),
        "Within": ", ".join(definition.within),
        "Weight": definition.weight or "",
        "Method": definition.method,
        "Fewest donors in a pool": figure(definition.pooling.min_donors),
        # The definition does not say which column is the id, and a condition could name one.
        "Scope": "Limited by a condition, which the saved classes hold" if declared.where else "",
        "Codes for a gap": codes_text(declared.missing),
        "Not applicable": codes_text(declared.not_applicable),
    }
    return Table("", [], [row for row in rows.items() if row[1]], left=(0, 1), wide=True)
