"""The notes on an imputation: what a methodologist should look at after a run.

The text summary shows every note in full. A report shows only their publishable wording.
"""

from collections.abc import Iterator

import numpy as np

from donorpool._util.arrays import Bools, Ints, group_counts
from donorpool._util.names import as_names
from donorpool.columns.column import Column, as_text
from donorpool.columns.ids import looks_like_id
from donorpool.dataset.auxiliaries import UNIT
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.records import Records
from donorpool.engine.classes_used import ClassesUsed
from donorpool.engine.fills import DerivedFills, TargetFills
from donorpool.engine.rules import RuleFailures
from donorpool.engine.sweeps import MOST_SWEEPS
from donorpool.errors import counted, listed, printable, quoted
from donorpool.hotdeck.pools import DonorSource
from donorpool.notes import Note
from donorpool.report.indices import indexed_curves, indices_of
from donorpool.report.text.wording import useless_note
from donorpool.report.value_counts import count_source
from donorpool.spec.saved_classes import ListRule

LARGE_CELL = 30  # A cell with fewer records gets no note for being mostly imputed.
MOST_CELLS_NAMED = 3  # A note names at most this many of the cells that are mostly imputed.
MOST_KINDS_OF_GAP = 28  # A note lists at most this many missing-value codes, which is as many as SAS has.


def unsettled_note(sweeps: int) -> list[Note]:
    """A warning if the sweeps were ended by their limit, and not because they had settled."""
    if sweeps < MOST_SWEEPS:
        return []
    fact = f"The sweeps reached their limit of {MOST_SWEEPS}, and may not have converged."
    remedy = "See the figure of convergence in the report: --report report.html (Python: .report())."
    return [Note(f"{fact} {remedy}", publishable=f"{fact} See the figure of convergence.")]


def target_notes(data: CompletedData, fills: TargetFills, *, brief: bool = False) -> list[Note]:
    """The notes on one target, each given once. If they are to be `brief`, useless predictors go unnamed."""
    main = data.dataset.main
    # The user did not choose these predictors, so there is nothing to correct if they fail.
    automatic = {UNIT, *fills.step.companions}.difference(fills.step.by)
    notes = list(_extrapolation_notes(fills))
    for used in fills.classes:
        if len(used.recipients):
            if len(fills.classes) == 1 and not brief:
                notes += useless_note(used.definition, automatic)
            notes += _unseen_values(data, used, automatic)
            notes += [*_class_notes(fills, used), *_mostly_imputed(fills, used, main.size)]
    if earlier := int(np.count_nonzero(fills.target.known[: main.size] & ~fills.reported[: main.size])):
        values = counted(earlier, "value")
        notes.append(Note.safe(f"{values} imputed by an earlier run kept the flag and did not donate."))
    notes += [*_ids_among_predictors(data, fills), *_kinds_of_gap(main, fills), *_gap_notes(data, fills)]
    return list(dict.fromkeys(notes))


def _unseen_values(data: CompletedData, used: ClassesUsed, ignored: set[str]) -> Iterator[Note]:
    """Notes on recipients with a value that no donor has, and on which the classes have no information."""
    cells = used.placement.cells
    recipient_cells = used.recipient_cells
    for name in (auxiliary.name for auxiliary in used.definition.auxiliaries):
        if name in used.placement.uninformative and name not in ignored:
            column = cells.columns[name]
            is_new = used.placement.uninformative[name] & column.known
            if is_new[recipient_cells].any():
                has_donors = group_counts(cells.of_record, cells.size, used.donors) > 0
                yield from _unseen_note(column, recipient_cells[is_new[recipient_cells]], has_donors)
    for curve in indexed_curves(used.definition):
        name = curve.column
        if curve.categories and name not in ignored and name not in cells.columns and data.is_stored(name):
            column = data.dataset.column(name, "by")
            if column.size - 1 > len(curve.categories):
                recipients = used.recipients[column.known[used.recipients]]
                yield from _unseen_note(column, recipients, used.donors)


def _unseen_note(column: Column, recipients: Ints, donors: Bools) -> Iterator[Note]:
    """A note on the recipients whose level no donor has. Both are given as entries of the column."""
    levels = column.codes[recipients]
    unseen = levels[group_counts(column.codes, column.size, donors)[levels] == 0]
    if len(unseen):
        gaps = counted(len(unseen), "gap has", "gaps have")
        if column.is_quantity and column.form != "code":
            fact = f"{gaps} a value of {quoted(column.name)} that no respondent has"
        else:
            fact = f"{gaps} a code in {quoted(column.name)} unlike any respondent's"
        yield Note(f"{fact}, such as {quoted(column.label(unseen[0]))}.", publishable=f"{fact}.")


def _class_notes(fills: TargetFills, used: ClassesUsed) -> Iterator[Note]:
    """Notes on the recipients about whom one set of classes says little."""
    cells = used.recipient_cells
    rule = used.definition.rule
    if isinstance(rule, ListRule) and (served := int((used.placement.labels[cells] == rule.otherwise).sum())):
        gaps = counted(served, "gap")
        yield Note.safe(f"The catch-all class, which says little about a record, served {gaps}.")


def _extrapolation_notes(fills: TargetFills) -> Iterator[Note]:
    for group in fills.extrapolated:
        yield Note(
            f"Extrapolated: only {group.respondents:,} of the {group.records:,} records with "
            f"{group.description} report {quoted(fills.target.name)}.",
            publishable=f"Values were extrapolated to a part of the file, of {group.records:,} records, "
            "in which next to nobody reports one.",
        )


def _mostly_imputed(fills: TargetFills, used: ClassesUsed, size: int) -> Iterator[Note]:
    """A note on the large cells in which most values are imputed, in a table of `size` records.

    An index means nothing to the user, so cells are taken by their other columns alone. If none of those
    cells is noted, the classes that the indices form are examined instead.
    """
    cells = used.placement.cells
    asked = fills.asked(size)
    filled = group_counts(cells.of_record[fills.filled_by(used)], cells.size)
    sizes = group_counts(cells.of_record[:size], cells.size, None if asked.all() else asked)
    # The limit is halfway from the overall share of gaps to 1, so only groups well above that are noted.
    limit = (1 + len(fills.recipients) / sizes.sum()) / 2
    names = [auxiliary.name for auxiliary in used.definition.auxiliaries if auxiliary.in_cells]
    groupings = {}
    has_indices = bool(indices_of(used.definition))
    if names:
        groupings["cell"] = cells.crossed(names) if has_indices else np.arange(cells.size)
    if has_indices:
        groupings["class"] = used.placement.labels
    for unit, group in groupings.items():
        imputed = np.bincount(group, filled).astype(np.int64)
        totals = np.bincount(group, sizes).astype(np.int64)
        noted = np.flatnonzero((totals >= LARGE_CELL) & (imputed > limit * totals)).tolist()
        if not noted:
            continue
        lines = []
        for number in sorted(noted, key=lambda number: -imputed[number])[:MOST_CELLS_NAMED]:
            if unit == "cell":
                title = cells.describe(int((group == number).argmax()), names)
            else:
                typical, _, _ = used.definition.classes[number - 1].codes.partition("; ")
                title = printable(f"class {number}, with {typical}")
            lines.append(f"\n    {title} ({imputed[number]:,} of {totals[number]:,})")
        plural = "cells" if unit == "cell" else "classes"
        fact = f"{counted(len(noted), f'large {unit} is', f'large {plural} are')} mostly imputed"
        yield Note(f"{fact}, above all:{''.join(lines)}", publishable=f"{fact}. See the text summary.")
        return


def _ids_among_predictors(data: CompletedData, fills: TargetFills) -> Iterator[Note]:
    """A note on numeric ids in `by`, whose bands or curves can predict the target if the file is sorted."""
    dataset = data.dataset
    ordered = {a.name for used in fills.classes for a in used.definition.auxiliaries if a.edges}
    ordered |= {c.column for used in fills.classes for c in indexed_curves(used.definition) if c.knots}
    columns = [dataset.column(n, "by") for n in fills.step.by if n in ordered and data.is_stored(n)]
    # Counting the levels first spares most columns a pass over the records.
    if ids := [column.name for column in columns if column.size > dataset.size and looks_like_id(column)]:
        yield Note.safe(f"Used, though they look like ids: {listed(ids)}. If so, leave them out of by.")


def _kinds_of_gap(main: Records, fills: TargetFills) -> Iterator[Note]:
    """A note that counts the gaps by missing-value code. A code may be rare, so reports withhold the note."""
    name = fills.target.name
    if not main.declared(name).gaps:
        return
    stored = as_text(main.table.column(name, main.rows(fills.recipients))).fill_null("blank")
    counts = stored.alias("kind").value_counts().sort("count", "kind", descending=[True, False])
    kinds = []
    for code, count in counts.head(MOST_KINDS_OF_GAP).iter_rows():
        label = main.table.dictionary.value_label(main.table.require(name), code)
        kinds.append(f"{code} ({label}): {count:,}" if label else f"{code}: {count:,}")
    if counts.height > MOST_KINDS_OF_GAP:
        kinds.append("others")
    if len(kinds) > 1 or (kinds and main.declared(name).special):
        yield Note(printable(f"Gaps by kind. {'; '.join(kinds)}."))


def _gap_notes(data: CompletedData, fills: TargetFills) -> Iterator[Note]:
    """Notes on the gaps that were not filled, or that had no value by which to find the nearest donor."""
    main = data.dataset.main
    if outside := main.gaps_out_of_scope(fills.target.name) + fills.out_of_scope:
        yield Note.safe(f"Out of scope, and left as found: {counted(outside, 'gap')}.", routine=True)
    if (inapplicable := data.dataset.inapplicable(fills.target.name)) is not None:
        values = counted(int(inapplicable[: main.size].sum()), "value")
        yield Note.safe(f"Not applicable, and left as found: {values}.", routine=True)
    if ruled_out := count_source(DonorSource.RULED_OUT, fills):
        yield Note.safe(f"No donor suited {counted(ruled_out, 'gap')} under the rules, the block or the cap.")
    if nearest := as_names(fills.step.draw.nearest):
        read = data.reader(nearest, fills.recipients)
        if lacking := int(np.all([read(column).gaps for column in nearest], axis=0).sum()):
            yield Note.safe(f"{counted(lacking, 'recipient')} had no value for finding the nearest donor.")


def derived_notes(data: CompletedData, fills: DerivedFills) -> Iterator[Note]:
    """The notes on one derived column."""
    name = fills.derivation.name
    records = np.arange(data.dataset.main.size)
    gaps = data.left_to_derive(name, records)
    if unfilled := int(gaps.sum()) - len(fills.records):
        yield Note.safe(f"The formula has no result for {counted(unfilled, 'gap')}, left as found.")
    if withheld := len(fills.withheld):
        yield Note.safe(f"Left empty and flagged, since it would break a rule: {counted(withheld, 'gap')}.")
    if gaps.all():
        return
    given = np.flatnonzero(~data.dataset.operand(name).gaps[records])
    if doubtful := int(data.depends_on_donors(fills.derivation.formula.names, given).sum()):
        yield Note.safe(
            f"{counted(doubtful, 'given value')} stayed beside a filled input, and may disagree with it. "
            "To avoid that, derive the input where it can be, too."
        )


def failures_by_cause(failures: RuleFailures) -> list[tuple[str, Ints]]:
    """The records that fail an edit rule on values that this run did not fill, with each cause in words."""
    causes = [("Reported values", failures.reported), ("Earlier imputations", failures.earlier)]
    return [(cause, records) for cause, records in causes if len(records)]
