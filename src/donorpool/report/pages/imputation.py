"""The page of an imputation."""

from functools import partial

from donorpool.dataset.dataset import Dataset
from donorpool.engine.fills import Fills, TargetFills
from donorpool.errors import counted
from donorpool.hotdeck.pools import DonorSource
from donorpool.report.disclosure import is_thin
from donorpool.report.figures import charts
from donorpool.report.gaps import patterns_of
from donorpool.report.pages.class_blocks import Room
from donorpool.report.pages.page import Block, Chart, Page, Section, Table
from donorpool.report.pages.phrases import joined, percent
from donorpool.report.pages.run import Run, drawn_from
from donorpool.report.pages.safe_notes import safe_notes
from donorpool.report.pages.settings import settings_tables
from donorpool.report.pages.statement import statement
from donorpool.report.pages.target import target_section
from donorpool.report.sides import donor_uses
from donorpool.report.text.notes import derived_notes
from donorpool.report.text.summary import own_notes
from donorpool.report.text.wording import figure

MOST_IN_FULL = 12
MANY_GAPS = 0.3
HEAVY_USE = 10
MUCH_WIDENING = 0.02
MANY_THIN = 0.1
# These say what was asked for, so they stand in the overview and raise no alarm.
_ROUTINE = ("Out of scope", "Not applicable")


def imputation_page(dataset: Dataset, fills: Fills) -> Page:
    run = Run(dataset, fills)
    outcomes, records = run.outcomes, run.records
    holed = [outcome for outcome in outcomes if len(outcome.recipients)]
    full = {id(o) for o in sorted(holed, key=lambda outcome: -len(outcome.recipients))[:MOST_IN_FULL]}
    room = Room().shared(max(len(full), 1))
    notes = _notes(run)
    routine = [(name, note) for name, note in notes if note.startswith(_ROUTINE)]
    gaps, filled = sum(len(o.recipients) for o in holed), sum(int(o.filled.sum()) for o in holed)
    facts = {
        "records" if records.size == records.table.height else "records in scope": records.size,
        "gaps": gaps,
        "filled by a donor": filled,
        "from a widened pool": drawn_from(DonorSource.WIDENED, *holed),
        "left empty": gaps - filled,
    }
    facts |= {"derived": sum(len(column.records) for column in run.derived)} if run.derived else {}
    names = [outcome.target.name for outcome in outcomes]
    return Page(
        "Quality report",
        "Imputation of "
        + (joined(names) if len(names) <= 3 else f"{len(names)} columns")
        + (f" in {records.table.path.name}" if records.table.path else ""),
        _lead(run, holed, gaps, filled),
        [(label, figure(count)) for label, count in facts.items()],
        [(name * (names != [name]), note) for name, note in notes if not note.startswith(_ROUTINE)],
        [
            *([_overview(run, holed, routine)] if len(outcomes) > 1 or routine else []),
            *(target_section(run, outcome, room, id(outcome) not in full) for outcome in holed),
            Section("Method", statement(run)),
            Section("Settings", settings_tables(run)),
        ],
    )


def _lead(run: Run, holed: list[TargetFills], gaps: int, filled: int) -> str:
    if not gaps:
        return "There were no gaps for a donor to fill."
    where = f"in {joined((outcome.target.name for outcome in holed), most=3)}"
    share = f" ({percent(gaps, run.records.size)} of the records)" if len(holed) == 1 else ""
    every = {1: "The one gap", 2: "Both gaps"}.get(gaps, f"All {gaps:,} gaps")
    which = f"{filled:,} of {counted(gaps, 'gap')}" if filled < gaps else every
    several = f" This is the first of {run.job.imputations:,} imputations." * (run.job.imputations > 1)
    return (
        f"{which} {where}{share} {'was' if filled == 1 else 'were'} filled with "
        f"{'a value that a donor' if filled == 1 else 'values that donors'} reported. "
        f"No reported value was changed.{several}"
    )


def _notes(run: Run) -> list[tuple[str, str]]:
    """What was left undone comes first."""
    workspace = run.fills.first.completed(run.dataset)
    notes = [
        (outcome.target.name, f"{counted(left, 'gap was', 'gaps were')} left empty and flagged.")
        for outcome in run.outcomes
        if (left := int((~outcome.filled).sum()))
    ]
    for breach in run.fills.first.failures:
        for cause, found in (("Reported values", breach.reported), ("Earlier imputations", breach.earlier)):
            if len(found):
                note = f"{cause} break this rule in {counted(len(found), 'record')}, left as found."
                notes.append((run.sql(breach.rule), note))
    for outcome in run.outcomes:
        own = [*_warnings(outcome, run.records.size), *safe_notes(own_notes(workspace, outcome))]
        notes += [(outcome.target.name, note) for note in own]
    for column in run.derived:
        notes += [(column.derivation.name, note) for note in safe_notes(derived_notes(workspace, column))]
    return notes + [("", note) for note in safe_notes(run.records.table.notes)]


def _warnings(outcome: TargetFills, size: int) -> list[str]:
    gaps, found = len(outcome.recipients), []
    if not gaps and not outcome.out_of_scope:
        return ["No gaps were found. If a code such as 999 stands for a gap, it has to be declared."]
    if gaps > MANY_GAPS * (asked := gaps + int(outcome.reported[:size].sum())):
        found.append(
            f"{percent(gaps, asked)} of the values were missing, so estimates lean on the imputation."
        )
    if (widened := drawn_from(DonorSource.WIDENED, outcome)) > MUCH_WIDENING * gaps:
        found.append(f"The pool was widened for {counted(widened, 'gap')} ({percent(widened, gaps)}).")
    if (thin := int(is_thin(outcome.donor_map.pool_size[outcome.filled]).sum())) > MANY_THIN * gaps:
        found.append(f"{counted(thin, 'gap was', 'gaps were')} filled from a pool of under five donors.")
    if crossed := drawn_from(DonorSource.ANY_GROUP, outcome):
        found.append(f"{counted(crossed, 'record')} of unknown group drew from any group.")
    if (most := int(donor_uses(outcome)[1].max(initial=0))) >= HEAVY_USE:
        found.append(f"One donor was used {most:,} times.")
    return found


def _overview(run: Run, holed: list[TargetFills], routine: list[tuple[str, str]]) -> Section:
    size = run.records.size
    rows = [
        [
            o.target.name,
            figure(len(o.recipients)),
            percent(len(o.recipients), size),
            figure(int(o.filled.sum())),
            figure(drawn_from(DonorSource.WIDENED, o)),
        ]
        for o in run.outcomes
    ]
    heads = ["Column", "Gaps", "Of records", "Filled", "Widened"]
    blocks: list[Block] = [Table("By column", heads, rows, "In the order of filling.")]
    if len(holed) > 1 and len((patterns := patterns_of(holed, size)).records):
        caption = "Each row is a set of columns that records lack together, with the number of such records."
        caption += f" Another {patterns.others:,} have rarer patterns." * bool(patterns.others)
        caption += f" Of the {len(patterns.names)} columns with most gaps." * (
            len(patterns.names) < len(holed)
        )
        blocks.append(Chart("patterns", "Patterns of gaps", caption, partial(charts.gap_patterns, patterns)))
    if routine:
        blocks.append(Table("Not to be filled", [], routine, left=(0, 1), wide=True))
    if len(holed) > MOST_IN_FULL:
        blocks.append(
            f"The {MOST_IN_FULL} columns with most gaps are shown in full below, and the rest in brief."
        )
    return Section("Overview", blocks)
