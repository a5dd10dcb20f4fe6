"""The text summary of an imputation: what was done, what it changed, and what needs attention.

Every run of the command line prints it, so this module must import nothing heavy.
"""

import numpy as np

from donorpool.classes.vectors import FEW_VALUES
from donorpool.columns.column import Column
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.engine.fills import Fills, TargetFills
from donorpool.engine.refusals import record_place
from donorpool.errors import counted, listed, printable
from donorpool.hotdeck.pools import DonorSource
from donorpool.report.text.notes import derived_notes, failures_by_cause, target_notes, unsettled_note
from donorpool.report.text.wording import (
    aligned,
    classes_line,
    draw_line,
    format_value,
    quantity_text,
    shortened,
)
from donorpool.report.value_counts import (
    ValueCounts,
    before_and_after,
    count_asked,
    count_source,
    donor_uses,
    is_continuous,
)

MOST_BLOCKS = 12  # With more targets than this, each gets a row of a table instead of a block of lines.
_SOURCE_NAMES = {
    DonorSource.OWN_CELL: "own cell",
    DonorSource.CLASS: "class",
    DonorSource.KNOWN_COLUMNS: "match on known columns",
    DonorSource.ANY_GROUP: "any group (group unknown)",
}
_STATISTICS = ["mean", "sd", "min", "25%", "median", "75%", "max"]


def imputation_summary(dataset: Dataset, fills: Fills) -> str:
    """Describes a run's first imputation. The text may name records, so it is not for publication."""
    data = fills.first.completed(dataset)
    lines = _heading(dataset, fills)
    if not fills.first.targets and not fills.first.derived:
        remedy = "If a code such as 999 stands for a gap, declare it with --missing COLUMN=999"
        lines += ["", f"There are no gaps to fill, so the table is unchanged. {remedy} (Python: missing=)."]
    if len(fills.first.targets) > MOST_BLOCKS:
        lines += ["", *_target_table(fills, dataset.main.size), *_shared_notes(data, fills)]
    else:
        for target in fills.first.targets:
            lines += ["", *_target_block(data, target)]
    for derived in fills.first.derived:
        formula = printable(f"{derived.derivation.name} = {derived.derivation.formula.text}")
        lines += ["", f"{formula}: {counted(len(derived.records), 'value')} derived"]
        lines += [f"  Note: {note}" for note in derived_notes(data, derived)]
    if fills.first.failures:
        lines += ["", "No value filled by this run breaks a rule:"]
    for failures in fills.first.failures:
        lines.append(f"  {printable(failures.rule.text)}")
        for cause, records in failures_by_cause(failures):
            first = record_place(dataset.main, int(records[0]))
            lines.append(f"    {cause} break it in {counted(len(records), 'record')}, first in {first}.")
    return "\n".join(lines)


def _heading(dataset: Dataset, fills: Fills) -> list[str]:
    job = fills.plan.job
    table = dataset.main.table
    scope = "" if dataset.main.size == table.height else f", {dataset.main.size:,} in scope"
    period = "" if job.period is None else f"; period {printable(job.period)}"
    lines = [f"{counted(table.height, 'record')}{scope}; seed {job.seed}{period}", *table.notes]
    if job.imputations > 1:
        lines.append(f"{job.imputations:,} imputations. The filled table and what follows are the first.")
    if (sweeps := len(fills.first.trace)) > 1:
        lines.append(f"{sweeps} chained sweeps, in which the targets' imputed values served as predictors.")
        lines += [f"  Note: {note}" for note in unsettled_note(sweeps)]
    if dataset.has_other_donors:
        names = ", ".join(records.table.name for records in dataset.donor_tables)
        lines.append(f"Donors come only from {printable(names)}.")
    return lines


def _target_table(fills: Fills, size: int) -> list[str]:
    """A table with a row for each target, in a table of `size` records, and a key to it."""
    rows = [["column", "gaps", "share", "filled", "widened", "classes", "reported", "imputed", ""]]
    for target in fills.first.targets:
        gaps = len(target.recipients)
        counts = [int(target.filled.sum()), count_source(DonorSource.WIDENED, target)]
        classes = format_value(len(target.main_classes.definition.classes)) if gaps and target.classes else ""
        share = f"{gaps / (count_asked(target, size) or 1):.1%}"
        name = shortened(target.target.name, 32)
        rows.append(
            [name, format_value(gaps), share, *map(format_value, counts), classes, *_means(target, size)]
        )
    gaps = sum(len(target.recipients) for target in fills.first.targets)
    filled = sum(int(target.filled.sum()) for target in fills.first.targets)
    headline = f"{len(fills.first.targets):,} columns: {counted(gaps, 'gap')}, {filled:,} filled"
    if filled < gaps:
        headline += f", {gaps - filled:,} left empty and flagged"
    weighted = "weighted " if any(target.weights is not None for target in fills.first.targets) else ""
    key = f"'reported' and 'imputed' are {weighted}means, or shares of the value that follows them."
    return [headline, *aligned(rows, left=(0, 8)), "", key]


def _means(fills: TargetFills, size: int) -> list[str]:
    """The means of the reported and the imputed values, or the shares of the commonest one and its label."""
    target = fills.target
    series = before_and_after(fills, size)
    level = int(series["after"].weights.argmax())
    texts = []
    for counts in (series["reported"], series["imputed"]):
        if not counts.weights.any():
            texts.append("")
        elif target.is_quantity:
            texts.append(quantity_text(counts.mean_and_sd(target)[0], target.form == "date"))
        else:
            texts.append(f"{counts.weights[level] / counts.weights.sum():.1%}")
    return [*texts, "" if target.is_quantity or not level else shortened(target.label(level), 20)]


def _shared_notes(data: CompletedData, fills: Fills) -> list[str]:
    """The notes on all the targets. A note that several targets have is given once, after their names."""
    names_by_note: dict[str, list[str]] = {}
    for target in fills.first.targets:
        for note in target_notes(data, target, brief=True):
            names_by_note.setdefault(note, []).append(target.target.name)
    lines = [f"  Note on {listed(names)}: {note}" for note, names in names_by_note.items()]
    return ["", *lines] if lines else []


def _target_block(data: CompletedData, fills: TargetFills) -> list[str]:
    size = data.dataset.main.size
    lines = _how_filled(fills, size)
    if fills.filled.any():
        lines += ["", *_comparison(fills, size)]
    if notes := target_notes(data, fills):
        lines += ["", *(f"  Note: {note}" for note in notes)]
    return lines


def _how_filled(fills: TargetFills, size: int) -> list[str]:
    """Lines that count a target's gaps in a table of `size` records, and say where its donors came from."""
    name = printable(fills.target.name)
    gaps = len(fills.recipients)
    if not gaps and fills.out_of_scope:
        return [f"{name}: no gaps in scope, so nothing was filled."]
    if not gaps:
        remedy = f"declare it with --missing {name}=999 (Python: missing=)"
        return [f"{name}: no gaps, so nothing was filled. If a code such as 999 stands for a gap, {remedy}."]
    filled = int(fills.filled.sum())
    asked = count_asked(fills, size)
    share = f"{gaps / asked:.1%}" if asked == size else f"{gaps / asked:.1%} of {asked:,} in scope"
    headline = f"{name} ({fills.target.kind}): {counted(gaps, 'gap')} ({share}), {filled:,} filled"
    if filled < gaps:
        headline += f", {gaps - filled:,} left empty and flagged"
    draws = np.bincount(fills.donor_map.source, minlength=len(DonorSource))
    sources = [f"{text} {draws[source]:,}" for source, text in _SOURCE_NAMES.items() if draws[source]]
    widened = fills.donor_map.pool[fills.donor_map.source == DonorSource.WIDENED]
    widened_pools = len(np.unique(widened))
    available = max((np.count_nonzero(used.donors) for used in fills.classes), default=0)
    _, uses = donor_uses(fills)
    most_uses = int(uses.max(initial=0))
    most_used = counted(int((uses == most_uses).sum()), "donor was", "donors were")
    rows = {
        "Block": ", ".join(fills.step.columns) if len(fills.step.columns) > 1 else "",
        "Classes": _classes(fills) if fills.classes else "",
        "Draws": draw_line(fills.step.draw),
        "Drawn from": ", ".join(sources) if sources else "-",
        "Widened pools": f"{widened_pools:,}, for {counted(len(widened), 'gap')}" if len(widened) else "none",
        "Donors used": f"{len(uses):,} of {available:,}",
        "Heaviest use": f"{most_used} used {'once' if most_uses == 1 else counted(most_uses, 'time')}"
        if most_uses
        else "-",
    }
    return [headline, *aligned([(label, text) for label, text in rows.items() if text], left=(0, 1))]


def _classes(fills: TargetFills) -> str:
    """Describes the classes that served most recipients, and counts the target's other sets of classes."""
    line = classes_line(fills.main_classes.definition)
    # Several patterns of gaps may share one set. Definitions cannot be hashed, so they are compared in turn.
    definitions = [used.definition for used in fills.classes]
    others = sum(definition not in definitions[:index] for index, definition in enumerate(definitions)) - 1
    return f"{line}; {counted(others, 'more set')} for other patterns of gaps" if others else line


def _comparison(fills: TargetFills, size: int) -> list[str]:
    """A table that compares the reported values, the imputed values, and all values after imputation."""
    target = fills.target
    series = before_and_after(fills, size)
    levels = np.zeros(0, np.int64)
    statistics = _STATISTICS
    if not is_continuous(target):
        levels = np.sort(np.argsort(-series["after"].weights[1:], kind="stable")[:FEW_VALUES] + 1)
        statistics = ["mean"] if target.is_quantity else []
    labels = [shortened(target.labels[int(level)], 14) for level in levels]
    rows = [["" if fills.weights is None else "weighted", "records", *labels, *statistics]]
    for name, counts in series.items():
        shares = [f"{share:.1%}" for share in counts.weights[levels] / (counts.weights.sum() or 1)]
        texts = _statistics(target, counts) if target.is_quantity and counts.weights.any() else {}
        rows.append(
            [name, format_value(counts.records), *shares, *(texts.get(key, "") for key in statistics)]
        )
    return aligned(rows)


def _statistics(target: Column, counts: ValueCounts) -> dict[str, str]:
    """The text of each summary statistic of a quantity, by its heading."""
    dated = target.form == "date"
    mean, sd = counts.mean_and_sd(target)
    five_numbers = [quantity_text(value, dated) for value in counts.five_numbers(target)]
    return dict(zip(_STATISTICS, [quantity_text(mean, dated), format_value(sd), *five_numbers], strict=True))
