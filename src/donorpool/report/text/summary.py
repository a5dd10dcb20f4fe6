"""The summary of an imputation: what was done, what it changed, and what needs attention."""

from dataclasses import replace

import numpy as np

from donorpool.classes.bands import number_label
from donorpool.classes.vectors import FEW_VALUES
from donorpool.columns.column import Column
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.engine.fills import Fills, TargetFills
from donorpool.errors import counted, printable
from donorpool.hotdeck.pools import DonorSource
from donorpool.report.sides import Side, donor_uses, is_spread_out, sides_of
from donorpool.report.text.notes import derived_notes, rule_line, target_notes
from donorpool.report.text.wording import aligned, classes_line, draw_line, figure, shortened

_ORIGINS = {
    DonorSource.OWN_CELL: "own cell",
    DonorSource.CLASS: "class",
    DonorSource.KNOWN_COLUMNS: "match on known columns",
    DonorSource.ANY_GROUP: "any group (own unknown)",
}


def imputation_summary(dataset: Dataset, fills: Fills) -> str:
    workspace, outcomes, records = fills.first.completed(dataset), fills.first.targets, dataset.main
    terms, derived, imputations = fills.plan.job, fills.first.derived, len(fills.imputations)
    scope = "" if records.size == records.table.height else f", {records.size:,} in scope"
    period = "" if terms.period is None else f"; period {printable(terms.period)}"
    lines = [
        f"{counted(records.table.height, 'record')}{scope}; seed {terms.seed}{period}",
        *records.table.notes,
    ]
    if imputations > 1:
        lines.append(f"{imputations:,} imputations. The filled table and what follows are the first.")
    if dataset.has_other_donors:
        lines.append(
            f"Donors come only from {printable(', '.join(part.table.name for part in dataset.donor_tables))}."
        )
    for outcome in outcomes:
        lines += ["", *_account(outcome, records.size)]
        if outcome.filled.any():
            lines += ["", *_before_and_after(outcome, sides_of(outcome, records.size))]
        notes = own_notes(workspace, outcome)
        lines += ["", *(f"  Note: {note}" for note in notes)] if notes else []
    for column in derived:
        formula = f"{column.derivation.name} = {column.derivation.formula.text}"
        lines += ["", f"{printable(formula)}: {counted(len(column.records), 'value')} derived"]
        lines += [f"  Note: {note}" for note in derived_notes(workspace, column)]
    if fills.first.failures:
        lines += [
            "",
            "No value filled by this run breaks a rule:",
            *(f"  {rule_line(workspace, b)}" for b in fills.first.failures),
        ]
    return "\n".join(lines)


def own_notes(workspace: CompletedData, outcome: TargetFills) -> list[str]:
    """On the table that was filled, whose records come first."""
    own = slice(workspace.dataset.main.size)
    target = outcome.target.with_codes(outcome.target.codes[own])
    return target_notes(workspace, replace(outcome, target=target, reported=outcome.reported[own]))


def _account(outcome: TargetFills, size: int) -> list[str]:
    name, gaps, filled = printable(outcome.target.name), len(outcome.recipients), int(outcome.filled.sum())
    if not gaps and outcome.out_of_scope:
        return [f"{name}: no gaps in scope, so nothing was filled."]
    if not gaps:
        return [
            f"{name}: no gaps, so nothing was filled. If a code such as 999 stands for a gap, "
            f"declare it with --missing {name}=999 (Python: missing=)."
        ]
    source, stage = outcome.donor_map.source, outcome.step
    drawn = np.bincount(source, minlength=len(DonorSource))
    widened = len(np.unique(outcome.donor_map.pool[source == DonorSource.WIDENED]))
    uses = donor_uses(outcome)[1]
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
            f"{widened:,}, for {counted(int(drawn[DonorSource.WIDENED]), 'gap')}" if widened else "none",
        ],
        [
            "Donors used",
            f"{len(uses):,} of {max((np.count_nonzero(p.donors) for p in outcome.classes), default=0):,}",
        ],
        ["Heaviest use", f"{heaviest} used {counted(most, 'time')}" if most else "-"],
    ]
    left = f", {gaps - filled:,} left empty and flagged" if filled < gaps else ""
    headline = f"{name} ({outcome.target.kind}): {counted(gaps, 'gap')} ({gaps / size:.1%})"
    return [f"{headline}, {filled:,} filled{left}", *aligned([row for row in rows if row[1]], left=(0, 1))]


def _classes(outcome: TargetFills) -> str:
    if not outcome.classes:
        return ""
    others = len({id(part.definition.classes) for part in outcome.classes}) - 1
    return classes_line(outcome.main_classes.definition) + (
        f"; {counted(others, 'more set')} for other patterns of gaps" if others else ""
    )


def _before_and_after(outcome: TargetFills, sides: dict[str, Side]) -> list[str]:
    target, corner = outcome.target, "" if outcome.weights is None else "weighted"
    if is_spread_out(target):
        heads = ["mean", "sd", "min", "25%", "median", "75%", "max"]
        rows = [[name, figure(side.records), *_moments(target, side)] for name, side in sides.items()]
    else:
        shown = np.sort(np.argsort(-sides["after"].mass[1:], kind="stable")[:FEW_VALUES] + 1)
        heads = [shortened(target.labels[int(level)], 14) for level in shown] + ["mean"] * target.is_quantity
        rows = [
            [name, figure(side.records), *(f"{s:.1%}" for s in side.mass[shown] / (side.mass.sum() or 1))]
            + (_moments(target, side)[:1] if target.is_quantity else [])
            for name, side in sides.items()
        ]
    return aligned([[corner, "records", *heads], *rows])


def _moments(target: Column, side: Side) -> list[str]:
    if not side.mass.any():
        return [""] * 7
    mean, sd, least, quartiles, most = side.moments(target)
    texts = [quantity(x, target.form == "date") for x in (mean, least, *quartiles, most)]
    return [texts[0], figure(sd), *texts[1:]]


def quantity(value: float, dated: bool) -> str:
    return number_label(value // 1, dated=True) if dated else figure(value)
