"""The summary of an imputation: what was done, what it changed, and what needs attention."""

from dataclasses import replace

import numpy as np

from donorpool.api.notes import derived_notes, rule_line, target_notes
from donorpool.api.wording import aligned, classes_line, draw_line, figure, shortened
from donorpool.arrays import Bools, Floats, Ints, total
from donorpool.classes.bands import spelt
from donorpool.classes.vectors import FEW_VALUES
from donorpool.errors import counted, printable
from donorpool.hotdeck.pools import Source
from donorpool.jobs.chain import Completion
from donorpool.jobs.derived import Derived
from donorpool.jobs.outcome import Outcome
from donorpool.jobs.step import Terms
from donorpool.tables.columns import Column

_ORIGINS = {
    Source.OWN_CELL: "own cell",
    Source.CLASS: "class",
    Source.KNOWN_COLUMNS: "match on known columns",
    Source.ANY_GROUP: "any group (own unknown)",
}


def imputation_summary(completion: Completion, derived: list[Derived], terms: Terms, imputations: int) -> str:
    workspace, outcomes, records = completion.workspace, completion.outcomes, completion.workspace.main
    scope = "" if records.size == records.table.height else f", {records.size:,} in scope"
    period = "" if terms.period is None else f"; period {printable(terms.period)}"
    lines = [
        f"{counted(records.table.height, 'record')}{scope}; seed {terms.seed}{period}",
        *records.table.notes,
    ]
    if imputations > 1:
        lines.append(f"{imputations:,} imputations. The filled table and what follows are the first.")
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
        notes = target_notes(workspace, outcome)
        lines += ["", *(f"  Note: {note}" for note in notes)] if notes else []
    for column in derived:
        formula = f"{column.derivation.name} = {column.derivation.formula.text}"
        lines += ["", f"{printable(formula)}: {counted(len(column.records), 'value')} derived"]
        lines += [f"  Note: {note}" for note in derived_notes(workspace, column)]
    if completion.breaches:
        lines += [
            "",
            "No value filled by this run breaks a rule:",
            *(f"  {rule_line(workspace, b)}" for b in completion.breaches),
        ]
    return "\n".join(lines)


def _account(outcome: Outcome) -> list[str]:
    name, gaps, filled = printable(outcome.target.name), len(outcome.recipients), int(outcome.filled.sum())
    if not gaps and outcome.out_of_scope:
        return [f"{name}: no gaps in scope, so nothing was filled."]
    if not gaps:
        return [
            f"{name}: no gaps, so nothing was filled. If a code such as 999 stands for a gap, "
            f"declare it with --missing {name}=999 (Python: missing=)."
        ]
    source, stage = outcome.matches.source, outcome.stage
    drawn = np.bincount(source, minlength=len(Source))
    widened = len(np.unique(outcome.matches.pool[source == Source.WIDENED]))
    uses = np.unique(outcome.donors[outcome.filled], return_counts=True)[1]
    most = int(uses.max(initial=0))
    heaviest = counted(int((uses == most).sum()), "donor was", "donors were")
    rows = [
        ["Block", ", ".join(stage.columns[1:] and stage.columns)],
        ["Classes", _classes(outcome)],
        ["Draws", draw_line(stage.draw)],
        [
            "Drawn from",
            ", ".join(f"{text} {drawn[key]:,}" for key, text in _ORIGINS.items() if drawn[key]) or "-",
        ],
        [
            "Widened pools",
            f"{widened:,}, for {counted(int(drawn[Source.WIDENED]), 'gap')}" if widened else "none",
        ],
        [
            "Donors used",
            f"{len(uses):,} of {max((int(p.responds.sum()) for p in outcome.parts), default=0):,}",
        ],
        ["Heaviest use", f"{heaviest} used {counted(most, 'time')}" if most else "-"],
    ]
    left = f", {gaps - filled:,} left empty and flagged" if filled < gaps else ""
    headline = f"{name} ({outcome.target.kind}): {counted(gaps, 'gap')} ({gaps / len(outcome.reported):.1%})"
    return [f"{headline}, {filled:,} filled{left}", *aligned([row for row in rows if row[1]], left=(0, 1))]


def _classes(outcome: Outcome) -> str:
    """Of a block's sets of classes, the one that served most."""
    if not outcome.parts:
        return ""
    main = max(outcome.parts, key=lambda part: len(part.recipients)).definition
    others = len({id(part.definition) for part in outcome.parts}) - 1
    return classes_line(main) + (
        f"; {counted(others, 'more set')} for other patterns of gaps" if others else ""
    )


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
