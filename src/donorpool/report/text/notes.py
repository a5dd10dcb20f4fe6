"""What needs a methodologist's attention after a run."""

import numpy as np

from donorpool._util.arrays import group_counts
from donorpool._util.names import as_names
from donorpool.columns.column import as_text
from donorpool.dataset.auxiliaries import UNIT
from donorpool.dataset.completed import CompletedData
from donorpool.engine.classes_used import ClassesUsed
from donorpool.engine.fills import DerivedFills, TargetFills
from donorpool.engine.refusals import record_place
from donorpool.engine.rules import RuleFailures
from donorpool.errors import counted, listed, printable, quoted
from donorpool.hotdeck.pools import DonorSource
from donorpool.report.text.wording import useless_note
from donorpool.spec.saved_classes import ListRule

LARGE_CELL = 30
MOST_NAMED = 3
MOST_KINDS = 28  # as many as SAS has


def target_notes(workspace: CompletedData, outcome: TargetFills) -> list[str]:
    main, name = workspace.dataset.main, outcome.target.name
    notes = [
        note
        for part in outcome.classes
        if len(part.recipients)
        for note in _part_notes(outcome, part, main.size)
    ]
    earlier = np.count_nonzero((outcome.target.known & ~outcome.reported)[: main.size])
    if earlier:
        notes.append(
            f"{counted(int(earlier), 'value')} imputed by an earlier run kept the flag and did not donate."
        )
    notes += _ids_in_by(workspace, outcome) + _kinds_of_gap(workspace, outcome)
    if outside := main.gaps_out_of_scope(name) + outcome.out_of_scope:
        notes.append(f"Out of scope, and left as found: {counted(outside, 'gap')}.")
    if (inapplicable := workspace.dataset.inapplicable(name)) is not None:
        notes.append(
            f"Not applicable, and left as found: {counted(int(inapplicable[: main.size].sum()), 'value')}."
        )
    if ruled_out := int((outcome.donor_map.source == DonorSource.RULED_OUT).sum()):
        notes.append(f"No donor suited {counted(ruled_out, 'gap')} under the rules, the block or the cap.")
    if nearest := as_names(outcome.step.draw.nearest):
        read = workspace.reader(nearest, outcome.recipients)
        blind = int(np.all([read(column).gaps for column in nearest], axis=0).sum())
        if blind:
            notes.append(f"{counted(blind, 'recipient')} had none of the columns to be near on.")
    return list(dict.fromkeys(notes))


def _ids_in_by(workspace: CompletedData, outcome: TargetFills) -> list[str]:
    """Bands of a numeric id can pass for signal, by chance or because the file was sorted."""
    banded = {a.name for part in outcome.classes for a in part.definition.auxiliaries if a.edges}
    names = (name for name in outcome.step.by if name in banded and workspace.is_stored(name))
    columns = (workspace.dataset.column(name, "by") for name in names)
    ids = [
        c.name
        for c in columns
        if c.size > len(c.codes) and c.form != "date" and not (c.numbers[1:] % 1).any()
    ]
    return [f"Used, though they look like ids: {listed(ids)}. If so, leave them out of by."] * bool(ids)


def _kinds_of_gap(workspace: CompletedData, outcome: TargetFills) -> list[str]:
    main, name = workspace.dataset.main, outcome.target.name
    if not main.declared(name).gaps:
        return []
    stored = main.table.column(name, main.rows(outcome.recipients))
    counts = (
        as_text(stored)
        .fill_null("blank")
        .alias("kind")
        .value_counts()
        .sort("count", "kind", descending=[True, False])
    )
    kinds = []
    for code, count in counts.head(MOST_KINDS).iter_rows():
        label = main.table.dictionary.value_label(main.table.require(name), code)
        kinds.append(f"{code}{f' ({label})' if label else ''}: {count:,}")
    return (
        [printable(f"Gaps by kind. {'; '.join(kinds)}{'; others' * (counts.height > MOST_KINDS)}.")]
        if kinds[1:] or (kinds and main.declared(name).special)
        else []
    )


def _part_notes(outcome: TargetFills, part: ClassesUsed, size: int) -> list[str]:
    placement, cells, asking, stage = part.placement, part.placement.cells, part.recipient_cells, outcome.step
    # Another target that says nothing about this one is no news: the user did not choose it.
    unchosen = [UNIT, *(name for name in stage.companions if name not in stage.by)]
    notes = useless_note(part.definition, unchosen) if len(outcome.classes) == 1 else []
    for column, blind in placement.uninformative.items():
        levels = cells.columns[column]
        unseen = asking[blind[asking] & levels.known[asking]]
        if len(unseen) and column not in unchosen:
            gaps = counted(len(unseen), "gap has", "gaps have")
            example = quoted(levels.labels[int(levels.codes[unseen[0]])])
            notes.append(f"{gaps} a code in {quoted(column)} unlike any respondent's, such as {example}.")
    rule = part.definition.rule
    if isinstance(rule, ListRule) and (rest := int((placement.labels[asking] == rule.otherwise).sum())):
        notes.append(f"The catch-all class, which says little about a record, served {counted(rest, 'gap')}.")
    notes += [
        f"Extrapolated: only {unasked.respondents:,} of the {unasked.records:,} records with "
        f"{unasked.description} report {quoted(outcome.target.name)}."
        for unasked in part.extrapolated
    ]
    served = outcome.filled_by(part)
    filled, sizes = (group_counts(cells.of_record[some], cells.size) for some in (served, slice(size)))
    # In a file that is mostly gaps, only cells well beyond its own rate are news.
    limit = max(0.5, (1 + len(outcome.recipients) / size) / 2)
    mostly = np.flatnonzero((sizes >= LARGE_CELL) & (filled > limit * sizes)).tolist()
    if mostly and cells.columns:
        worst = sorted(mostly, key=lambda cell: -filled[cell])[:MOST_NAMED]
        named = "".join(
            f"\n    {cells.describe(cell)} ({filled[cell]:,} of {sizes[cell]:,})" for cell in worst
        )
        notes.append(
            f"{counted(len(mostly), 'large cell is', 'large cells are')} mostly imputed, above all:{named}"
        )
    return notes


def derived_notes(workspace: CompletedData, derived: DerivedFills) -> list[str]:
    completed, derivation, everyone = workspace, derived.derivation, np.arange(workspace.dataset.main.size)
    gaps, notes = completed.left_to_derive(derivation.name, everyone), []
    if left := int(gaps.sum()) - len(derived.records):
        notes.append(f"The formula has no result for {counted(left, 'gap')}, left as found.")
    if len(derived.withheld):
        notes.append(
            f"Left empty and flagged, since it would break a rule: {counted(len(derived.withheld), 'gap')}."
        )
    stated = (
        np.flatnonzero(~workspace.dataset.operand(derivation.name).gaps[everyone])
        if not gaps.all()
        else everyone[:0]
    )
    if kept := int(completed.depends_on_donors(derivation.formula.names, stated).sum()):
        notes.append(
            f"{counted(kept, 'given value')} stayed beside a filled input, and may disagree with it. "
            "To avoid that, derive the input where it can be, too."
        )
    return notes


def rule_line(workspace: CompletedData, breach: RuleFailures) -> str:
    line = printable(breach.rule.text)
    for cause, records in (("Reported values", breach.reported), ("Earlier imputations", breach.earlier)):
        if len(records):
            first = record_place(workspace.dataset.main, int(records[0]))
            line += f"\n    {cause} break it in {counted(len(records), 'record')}, first in {first}."
    return line
