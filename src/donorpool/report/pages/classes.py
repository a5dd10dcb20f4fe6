"""The report on a set of imputation classes."""

from donorpool.errors import counted
from donorpool.notes import Note
from donorpool.report.class_statistics import ClassStatistics, has_named_cells, saved_class_statistics
from donorpool.report.pages.class_blocks import SizeLimits, class_charts, classes_table
from donorpool.report.pages.method import (
    cells_text,
    classes_text,
    index_text,
    own_pools_text,
    strongest_text,
    within_text,
)
from donorpool.report.pages.page import Block, Page, PageTable, Section, labelled_table
from donorpool.report.pages.phrases import joined, paragraph, percent
from donorpool.report.pages.settings import codes_text
from donorpool.report.text.class_tables import fit_rows
from donorpool.report.text.wording import classes_line, format_value, useless_note
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Definition, ListRule

_SAVED_REMARK = (
    "Saved classes do not record how common each code is, so codes are named only for classes whose cells "
    "are all large. Build the classes from the data for the other codes and for the map."
)


def classes_page(definition: Definition, statistics: ClassStatistics | None) -> Page:
    """The report on some classes. Without `statistics` from the data, it shows what the saved form holds."""
    profiles = definition.classes
    donors = sum(profile.donors for profile in profiles)
    facts = {"classes": len(profiles), "respondents": donors}
    if has_named_cells(definition):
        facts["cells"] = sum(profile.cells for profile in profiles)
    if definition.pooling.own_pool_donors:
        facts["cells with their own pool"] = sum(profile.own_pools for profile in profiles)
    remark = "" if statistics else _SAVED_REMARK
    statistics = statistics or saved_class_statistics(definition)
    blocks: list[Block] = [*class_charts(definition, statistics, definition.target, SizeLimits())]
    blocks.append(classes_table(definition, statistics, SizeLimits(), remark=remark))
    if fit := definition.fit:
        blocks.append(labelled_table(fit_rows(fit), f"Fit over {counted(fit.cells, 'cell')}"))
    topics = (index_text, strongest_text, cells_text, classes_text, own_pools_text, within_text, _sweeps_text)
    method = paragraph(*(text_of(definition) for text_of in topics))
    return Page(
        "Imputation classes",
        f"Classes for {joined([definition.target, *definition.also])}",
        f"{counted(donors, 'respondent')} were sorted into classes, within which records share donors: "
        f"{classes_line(definition)}.",
        [(label, format_value(count)) for label, count in facts.items()],
        [("", note) for note in _notes(definition, donors)],
        [Section("The classes", blocks), Section("Method and settings", [method, _settings(definition)])],
    )


def _sweeps_text(definition: Definition) -> str:
    if not definition.earlier_sweeps:
        return ""
    return (
        f"These are the classes of the last of {len(definition.earlier_sweeps) + 1} chained sweeps, in which "
        "other columns' imputed values served as predictors. Those of the earlier sweeps are saved with them."
    )


def _notes(definition: Definition, donors: int) -> list[Note]:
    notes = useless_note(definition)
    if small := sum(profile.donors < FEWEST_TO_SHOW for profile in definition.classes):
        notes.append(Note.safe(f"{counted(small, 'class has', 'classes have')} under five donors."))
    catch_all = definition.rule.otherwise if isinstance(definition.rule, ListRule) else None
    if catch_all and (size := definition.classes[catch_all - 1].donors):
        share = percent(size, donors)
        notes.append(Note.safe(f"The catch-all class, which says little, holds {share} of the respondents."))
    return notes


def _settings(definition: Definition) -> PageTable:
    declared = definition.declared
    rows = {
        "By": ", ".join(definition.by),
        "Within": ", ".join(definition.within),
        "Weight": definition.weight or "",
        "Method": definition.method,
        "Fewest donors in a pool": format_value(definition.pooling.min_donors),
        # The condition is not shown, because it could name records by an id that the classes do not know of.
        "Scope": "Limited by a condition, which the saved classes hold" if declared.where else "",
        "Codes for a gap": codes_text(declared.missing),
        "Not applicable": codes_text(declared.not_applicable),
    }
    return labelled_table(rows.items())
