"""The summary of an imputation: what was done, what it changed, and what needs attention."""

from dataclasses import replace

import numpy as np

from donorpool.api.step import Outcome
from donorpool.api.wording import aligned, classes_line, figure, shortened, useless_note
from donorpool.api.workspace import Workspace
from donorpool.arrays import Bools, Floats, Ints, total
from donorpool.classes.bands import spelt
from donorpool.classes.saved import Listed
from donorpool.classes.vectors import FEW_VALUES
from donorpool.errors import counted, printable, quoted
from donorpool.hotdeck.pools import Source
from donorpool.tables.columns import Column
from donorpool.tables.records import Records

LARGE_CELL = 30
MOST_NAMED = 3
_ORIGINS = {
    Source.OWN_CELL: "own cell",
    Source.CLASS: "class",
    Source.KNOWN_COLUMNS: "match on known columns",
    Source.ANY_GROUP: "any group (own unknown)",
}


def imputation_summary(workspace: Workspace, outcomes: list[Outcome], seed: int) -> str:
    records = workspace.main
    scope = "" if records.size == records.table.height else f", {records.size:,} in scope"
    lines = [f"{counted(records.table.height, 'record')}{scope}; seed {seed}", *records.table.notes]
    if workspace.donors != [records]:
        lines.append(
            f"Donors come only from {printable(', '.join(part.table.name for part in workspace.donors))}."
        )
    for whole in outcomes:
        # Before and after describe the table that was filled, whose records come first.
        own = slice(records.size)
        outcome = replace(
            whole, target=whole.target.with_codes(whole.target.codes[own]), reported=whole.reported[own]
        )
        lines += ["", *_account(outcome)]
        if outcome.filled.any():
            lines += ["", *_before_and_after(outcome, whole.target.codes[whole.donors[whole.filled]])]
        notes = _notes(records, outcome)
        lines += ["", *(f"  Note: {note}" for note in notes)] if notes else []
    return "\n".join(lines)


def _account(outcome: Outcome) -> list[str]:
    name, gaps, filled = printable(outcome.target.name), len(outcome.recipients), int(outcome.filled.sum())
    if not gaps:
        return [
            f"{name}: no gaps, so nothing was filled. If a code such as 999 stands for a gap, "
            f"declare it with --missing {name}=999 (Python: missing=)."
        ]
    source = outcome.pools.source[outcome.cells]
    drawn = np.bincount(source, minlength=len(Source))
    widened = len(np.unique(outcome.pools.of_cell[outcome.cells[source == Source.WIDENED]]))
    uses = np.unique(outcome.donors[outcome.filled], return_counts=True)[1]
    most = int(uses.max(initial=0))
    heaviest = counted(int((uses == most).sum()), "donor was", "donors were")
    rows = [
        ["Classes", classes_line(outcome.definition)],
        [
            "Drawn from",
            ", ".join(f"{text} {drawn[key]:,}" for key, text in _ORIGINS.items() if drawn[key]) or "-",
        ],
        [
            "Widened pools",
            f"{widened:,}, for {counted(int(drawn[Source.WIDENED]), 'gap')}" if widened else "none",
        ],
        ["Donors used", f"{len(uses):,} of {int(outcome.responds.sum()):,}"],
        ["Heaviest use", f"{heaviest} used {counted(most, 'time')}" if most else "-"],
    ]
    left = f", {gaps - filled:,} left empty and flagged" if filled < gaps else ""
    headline = f"{name} ({outcome.target.kind}): {counted(gaps, 'gap')} ({gaps / len(outcome.reported):.1%})"
    return [f"{headline}, {filled:,} filled{left}", *aligned(rows, left=(0, 1))]


def _before_and_after(outcome: Outcome, donated: Ints) -> list[str]:
    target, weights = outcome.target, outcome.weights
    recipients = outcome.recipients[outcome.filled]

    def tally(levels: Ints, records: Ints | Bools) -> Floats:
        return total(levels, None if weights is None else weights[: len(target.codes)][records], target.size)

    imputed = tally(donated, recipients)
    known = target.known
    sides = {
        "reported": (int(outcome.reported.sum()), tally(target.codes[outcome.reported], outcome.reported)),
        "imputed": (len(recipients), imputed),
    }
    kept = sides["reported"][1] if known.sum() == sides["reported"][0] else tally(target.codes[known], known)
    sides["after"] = (int(known.sum()) + len(recipients), kept + imputed)
    corner = "" if weights is None else "weighted"
    if target.is_quantity and (target.size - 1 > FEW_VALUES or target.form == "date"):
        heads = ["mean", "sd", "min", "25%", "median", "75%", "max"]
        rows = [[side, figure(n), *_moments(target, counts)] for side, (n, counts) in sides.items()]
    else:
        shown = np.sort(np.argsort(-sides["after"][1][1:], kind="stable")[:FEW_VALUES] + 1)
        heads = [shortened(target.labels[int(level)], 14) for level in shown] + ["mean"] * target.is_quantity
        rows = [
            [side, figure(n), *(f"{share:.1%}" for share in counts[shown] / (counts.sum() or 1))]
            + (_moments(target, counts)[:1] if target.is_quantity else [])
            for side, (n, counts) in sides.items()
        ]
    return aligned([[corner, "records", *heads], *rows])


def _moments(target: Column, counts: Floats) -> list[str]:
    if not counts.any():
        return [""] * 7
    values, share = target.numbers[counts > 0], counts[counts > 0] / counts.sum()
    scale = np.abs(values).max() or 1.0  # keeps squares finite
    mean = (values * share).sum()
    sd = np.sqrt(((values / scale - mean / scale) ** 2 * share).sum()) * scale
    quartiles = values[np.searchsorted(np.cumsum(share), np.array([0.25, 0.5, 0.75]) - 1e-12)]
    places = [mean, values[0], *quartiles, values[-1]]
    texts = [spelt(x // 1, dated=True) if target.form == "date" else figure(float(x)) for x in places]
    return [texts[0], figure(float(sd)), *texts[1:]]


def _notes(records: Records, outcome: Outcome) -> list[str]:
    name, cells = outcome.target.name, outcome.placement.cells
    notes = useless_note(outcome.definition) if len(outcome.recipients) else []
    if earlier := int(outcome.target.known.sum() - outcome.reported.sum()):
        notes.append(
            f"{counted(earlier, 'value')} imputed by an earlier run kept the flag and did not donate."
        )
    for column, blind in outcome.placement.blind.items():
        levels = cells.columns[column]
        unseen = outcome.cells[blind[outcome.cells] & levels.known[outcome.cells]]
        if len(unseen):
            gaps = counted(len(unseen), "gap has", "gaps have")
            example = quoted(levels.labels[int(levels.codes[unseen[0]])])
            notes.append(f"{gaps} a code in {quoted(column)} unlike any respondent's, such as {example}.")
    rule = outcome.definition.rule
    if isinstance(rule, Listed) and (
        rest := int((outcome.placement.labels[outcome.cells] == rule.otherwise).sum())
    ):
        notes.append(f"The catch-all class, which says little about a record, served {counted(rest, 'gap')}.")
    if outside := records.gaps_out_of_scope(name):
        notes.append(f"Out of scope, and left as found: {counted(outside, 'gap')}.")
    notes += [
        f"Extrapolated: only {part.respondents:,} of the {part.records:,} records with {part.description} "
        f"report {quoted(name)}."
        for part in outcome.unasked
    ]
    filled = np.bincount(outcome.cells[outcome.filled], minlength=cells.size)
    sizes = np.bincount(cells.of_record[: records.size], minlength=cells.size)
    # In a file that is mostly gaps, only cells well beyond its own rate are news.
    limit = max(0.5, (1 + len(outcome.recipients) / len(outcome.reported)) / 2)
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
