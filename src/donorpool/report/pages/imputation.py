"""The quality report on an imputation. Of several imputations, it describes the first."""

from collections.abc import Iterable, Iterator
from functools import partial

from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.engine.fills import Fills, TargetFills
from donorpool.errors import counted
from donorpool.hotdeck.pools import DonorSource
from donorpool.notes import Note, for_publication
from donorpool.report.convergence import mean_traces
from donorpool.report.disclosure import is_small
from donorpool.report.figures import charts
from donorpool.report.gap_patterns import gap_patterns
from donorpool.report.pages.class_blocks import SizeLimits
from donorpool.report.pages.page import Block, Chart, Page, PageTable, Section, labelled_table
from donorpool.report.pages.phrases import joined, percent
from donorpool.report.pages.settings import publishable_sql, settings_tables
from donorpool.report.pages.statement import method_statement
from donorpool.report.pages.target import target_section
from donorpool.report.text.notes import derived_notes, failures_by_cause, target_notes, unsettled_note
from donorpool.report.text.wording import format_value
from donorpool.report.value_counts import count_asked, count_source, donor_uses

MOST_IN_FULL = 12  # This many targets, those with most gaps, get a full section. The others get a brief one.
MANY_GAPS = 0.3  # The report warns if over this share of a target's values were missing.
MANY_WIDENED = 0.02  # The report warns if over this share of a target's gaps needed a widened pool.
MANY_SMALL_POOLS = 0.1  # The report warns if over this share of a target's gaps drew from a small pool.
HEAVY_USE = 10  # The report warns if one donor served at least this many recipients.


def imputation_page(dataset: Dataset, fills: Fills) -> Page:
    """The content of a run's report, with disclosure control applied."""
    targets = fills.first.targets
    incomplete = [target for target in targets if len(target.recipients)]
    notes = _merged(_notes(dataset, fills))
    routine = [(subject, note) for subject, note in notes if note.routine]
    sections = [_overview(dataset, fills, incomplete, routine)] if len(targets) > 1 or routine else []
    most_gaps = sorted(incomplete, key=lambda target: -len(target.recipients))[:MOST_IN_FULL]
    limits = SizeLimits().divided(among=max(len(most_gaps), 1))
    data = CompletedData(dataset, fills.plan.derivations)
    for target in incomplete:
        brief = not any(target is other for other in most_gaps)
        sections.append(target_section(data, target, limits, only_target=len(targets) == 1, brief=brief))
    sections.append(Section("Method", method_statement(dataset, fills)))
    sections.append(Section("Settings", settings_tables(dataset, fills)))

    table = dataset.main.table
    gaps = sum(len(target.recipients) for target in incomplete)
    filled = sum(int(target.filled.sum()) for target in incomplete)
    facts = {
        "records" if dataset.main.size == table.height else "records in scope": dataset.main.size,
        "gaps": gaps,
        "filled by a donor": filled,
        "from a widened pool": count_source(DonorSource.WIDENED, *incomplete),
        "left empty": gaps - filled,
    }
    if fills.first.derived:
        facts["derived"] = sum(len(derived.records) for derived in fills.first.derived)
    names = [target.target.name for target in targets]
    columns = joined(names) if len(names) <= 3 else f"{len(names)} columns"
    return Page(
        "Quality report",
        f"Imputation of {columns} in {table.path.name}" if table.path else f"Imputation of {columns}",
        _lead(incomplete, gaps, filled, dataset.main.size, len(fills.imputations)),
        [(label, format_value(count)) for label, count in facts.items()],
        # If there is only one target, the title names it, so its notes need not.
        [("" if names == [subject] else subject, note) for subject, note in notes if not note.routine],
        sections,
    )


def _lead(incomplete: list[TargetFills], gaps: int, filled: int, records: int, imputations: int) -> str:
    """The report's opening paragraph."""
    if not gaps:
        return "There were no gaps for a donor to fill."
    names = joined((fills.target.name for fills in incomplete), most=3)
    asked = count_asked(incomplete[0], records)
    base = "the records" if asked == records else "the records in scope"
    share = f" ({percent(gaps, asked)} of {base})" if len(incomplete) == 1 else ""
    all_gaps = {1: "The one gap", 2: "Both gaps"}.get(gaps, f"All {gaps:,} gaps")
    subject = f"{filled:,} of {counted(gaps, 'gap')}" if filled < gaps else all_gaps
    verb = "was filled with a value that a donor" if filled == 1 else "were filled with values that donors"
    several = f" This is the first of {imputations:,} imputations." if imputations > 1 else ""
    return f"{subject} in {names}{share} {verb} reported. No reported value was changed.{several}"


def _notes(dataset: Dataset, fills: Fills) -> Iterator[tuple[str, Note]]:
    """Each publishable note with its subject, starting with unfilled gaps and failed edit rules."""
    data = fills.first.completed(dataset)
    for target in fills.first.targets:
        if unfilled := int((~target.filled).sum()):
            gaps = counted(unfilled, "gap was", "gaps were")
            yield target.target.name, Note.safe(f"{gaps} left empty and flagged.")
    for failures in fills.first.failures:
        for cause, records in failures_by_cause(failures):
            text = f"{cause} break this rule in {counted(len(records), 'record')}, left as found."
            yield publishable_sql(failures.rule, dataset.main.id), Note.safe(text)
    for note in for_publication(unsettled_note(len(fills.first.trace))):
        yield "", note
    brief = len(fills.first.targets) > MOST_IN_FULL
    for target in fills.first.targets:
        warnings = map(Note.safe, _warnings(target, dataset.main.size))
        for note in for_publication([*warnings, *target_notes(data, target, brief=brief)]):
            yield target.target.name, note
    for derived in fills.first.derived:
        for note in for_publication(derived_notes(data, derived)):
            yield derived.derivation.name, note
    for note in for_publication(dataset.main.table.notes):
        yield "", note


def _merged(notes: Iterable[tuple[str, Note]]) -> list[tuple[str, Note]]:
    """Each different note once, with all the subjects that have it."""
    subjects: dict[Note, list[str]] = {}
    for subject, note in notes:
        subjects.setdefault(note, []).append(subject)
    return [(joined(filter(None, names)), note) for note, names in subjects.items()]


def _warnings(fills: TargetFills, size: int) -> Iterator[str]:
    """Warnings on the quality of a target's imputation, in a table of `size` records. They hold no values."""
    gaps = len(fills.recipients)
    if not gaps and not fills.out_of_scope:
        yield "No gaps were found. If a code such as 999 stands for a gap, it has to be declared."
    asked = count_asked(fills, size)
    if gaps > MANY_GAPS * asked:
        yield f"{percent(gaps, asked)} of the values were missing, so estimates lean on the imputation."
    if (widened := count_source(DonorSource.WIDENED, fills)) > MANY_WIDENED * gaps:
        yield f"The pool was widened for {counted(widened, 'gap')} ({percent(widened, gaps)})."
    if (small := int(is_small(fills.donor_map.pool_size[fills.filled]).sum())) > MANY_SMALL_POOLS * gaps:
        yield f"{counted(small, 'gap was', 'gaps were')} filled from a pool of under five donors."
    if ungrouped := count_source(DonorSource.ANY_GROUP, fills):
        yield f"{counted(ungrouped, 'record')} of unknown group drew from any group."
    _, uses = donor_uses(fills)
    if uses.max(initial=0) >= HEAVY_USE:
        yield f"One donor was used {uses.max():,} times."


def _overview(
    dataset: Dataset, fills: Fills, incomplete: list[TargetFills], routine: list[tuple[str, Note]]
) -> Section:
    """The section that counts the gaps in every target, and shows their patterns and the routine notes."""
    rows = []
    for target in fills.first.targets:
        gaps = len(target.recipients)
        counts = [
            format_value(int(target.filled.sum())),
            format_value(count_source(DonorSource.WIDENED, target)),
        ]
        asked = count_asked(target, dataset.main.size)
        rows.append(
            [target.target.name, format_value(asked), format_value(gaps), percent(gaps, asked), *counts]
        )
    headings = ["Column", "In scope", "Gaps", "Share", "Filled", "Widened"]
    is_long = len(rows) > 2 * MOST_IN_FULL
    blocks: list[Block] = [
        PageTable("By column", headings, rows, "In the order of filling.", searchable=is_long)
    ]
    if len(incomplete) > 1 and len((patterns := gap_patterns(incomplete, dataset.main.size)).records):
        caption = "Each row is a set of columns that records lack together, with the number of such records."
        if patterns.others:
            caption += f" Another {patterns.others:,} have rarer patterns."
        if len(patterns.names) < len(incomplete):
            caption += f" Of the {len(patterns.names)} columns with most gaps."
        blocks.append(Chart("patterns", "Patterns of gaps", caption, partial(charts.pattern_grid, patterns)))
    blocks += _convergence_chart(fills)
    if routine:
        blocks.append(labelled_table(routine, "Not to be filled"))
    if len(incomplete) > MOST_IN_FULL:
        remark = f"The {MOST_IN_FULL} columns with most gaps are shown in full below, and the rest in brief."
        blocks.append(remark)
    return Section("Overview", blocks)


def _convergence_chart(fills: Fills) -> Iterator[Chart]:
    """The trace plots, if the job ran in sweeps and any target has enough donors to publish one."""
    if not (traces := mean_traces(fills)):
        return
    chains = len(traces[0].means)
    caption = (
        "The unweighted mean of the imputed values after each sweep, or the share with the commonest "
        "category, in the columns with most gaps. "
    )
    if chains > 1:
        caption += "Each line is one imputation"
        caption += f", of the first {chains}. " if chains < len(fills.imputations) else ". "
        caption += "After the first sweeps, the lines should mingle and show no trend. Lines that stay apart "
        caption += "or drift together to the end have not converged."
    else:
        caption += "Every sweep draws afresh, so a line should wander by chance. One that rises or falls "
        caption += "steadily to the end has not converged. Several imputations show how large chance is."
    caption += " A point that rests on under five donors is left out."
    yield Chart("convergence", "Convergence of the sweeps", caption, partial(charts.trace_plots, traces))
