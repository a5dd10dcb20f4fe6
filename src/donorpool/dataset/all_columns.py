"""Spelling out "*", which stands for all columns, so that a job names every column before it is planned."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from donorpool._util.names import among, as_names, name_key, without
from donorpool.columns.column import Column
from donorpool.columns.ids import ID_NAME, MOST_CATEGORIES, is_id, may_be_id
from donorpool.columns.spellings import GAP_WORDS
from donorpool.dataset.opening import is_same, is_spark, open_records
from donorpool.dataset.other_columns import design_columns, readable_names
from donorpool.dataset.records import Records
from donorpool.errors import DataError, SettingsError, listed
from donorpool.io.flags import flag_columns
from donorpool.io.opening import Data
from donorpool.io.table import Table
from donorpool.notes import Note
from donorpool.spec.job import ALL, Job, Step
from donorpool.spec.replay import built_for, load_classes

# Text is free if more than this share of its distinct values occur only once.
SINGLETONS = 0.9
# Values are sentences if they have this many words on average.
SENTENCE = 4
# The summary names at most this many columns for each reason to leave one out.
MOST_LISTED = 30


def spelt_out(data: Data, job: Job, others: Sequence[Data] = ()) -> tuple[Job, Table]:
    """The job with its columns named, and the table that was opened to find them.

    The table's notes say which columns were left out, and why.

    Args:
        others: Any tables of donors. A column must be in all of them, and the first shows what it holds.
    """
    if is_spark(data):
        raise SettingsError(
            'On Spark, "*" and a job without a target are not supported. Name the columns in target and by.'
        )
    named = [name for step in job.steps for name in (*step.target, *(step.within or ())) if name != ALL]
    records = open_records(data, [*named, *(job.within or ())], job)
    table = records.table
    if ALL in table.names and job.steps:
        return job, table
    sources = [open_records(other, [], job, lenient=True) for other in others if not is_same(other, data)]
    left_out = _by_role(table, job, sources)
    names = without(table.names, left_out)
    for name, reason in _by_content(sources[0] if sources else records, names, in_order=job.id is None):
        left_out[name] = reason
    usable = [name for name in names if name not in left_out]
    if job.has_all_targets:
        job = _with_all_targets(job, records, usable)
    # The targets serve each other as predictors in any case, unless the job says that they are independent.
    targets = [name for step in job.steps for name in step.target]
    predictors = without(usable, targets)
    table.notes += _notes({name: left_out[name] for name in without(left_out, targets)})

    def spelt(by: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if by is None or ALL not in by:
            return by
        given = [name for name in by if name != ALL]
        return (*given, *without(predictors, given))

    steps = [replace(step, by=spelt(step.by)) for step in job.steps]
    return replace(job, target=steps, by=spelt(job.by)), table


def _with_all_targets(job: Job, records: Records, usable: Sequence[str]) -> Job:
    """The job with a step for each further column that has gaps or saved classes, and a default `by`."""
    table = records.table
    replayed = {key for saved in load_classes(job.classes, table.names) for key in built_for(saved)}
    steps = [step for step in job.steps if step.target != (ALL,)]
    template = next((step for step in job.steps if step.target == (ALL,)), Step(ALL))
    unnamed = without(usable, [*(name for step in steps for name in step.target), *job.derive])
    table.load(unnamed, coded=unnamed)
    incomplete = [name for name in unnamed if name_key(name) in replayed or _has_gaps(records, name)]
    steps += [replace(template, target=name) for name in incomplete]
    # Steps are put in the table's order, so that giving a target a step of its own reorders nothing.
    position = {name_key(name): index for index, name in enumerate(table.names)}
    steps.sort(key=lambda step: position.get(name_key(step.target[0]), len(position)))
    learns = any(not step.classes and name_key(step.target[0]) not in replayed for step in steps)
    return replace(job, target=steps, by=ALL if job.by is None and learns else job.by)


def _by_role(table: Table, job: Job, sources: Sequence[Records]) -> dict[str, str]:
    """The columns that are left out whatever they hold, each with the reason."""
    readable = set(readable_names(table))
    reasons = {
        "as the id": among(table.names, as_names(job.id)),
        "as the weight": among(table.names, as_names(job.weight)),
        "as part of the design": among(table.names, design_columns(table, job)),
        "as imputation flags": flag_columns(table),
        "for a blank or repeated name": [name for name in table.names if name not in readable],
        "as absent from a table of donors": [
            name for source in sources for name in without(table.names, source.table.names)
        ],
    }
    left_out: dict[str, str] = {}
    for reason, names in reasons.items():
        for name in names:
            left_out.setdefault(name, reason)
    return left_out


def _by_content(records: Records, names: Sequence[str], *, in_order: bool) -> Iterator[tuple[str, str]]:
    """The columns that are left out for what they hold, each with the reason."""
    table = records.table
    # If some column cannot be read, the loop below finds which, since it reads one at a time.
    with suppress(DataError):
        table.load(names, coded=names)
    for name in names:
        try:
            dtype = table.dtype(name)
        except DataError:
            dtype = pl.Object()
        if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
            yield name, "as nested or binary"
            continue
        column = records.column(name, "by")
        if column.size == 1:
            yield name, "as empty"
        elif records.declared(name).kind:
            continue
        elif _is_free_text(column):
            yield name, "as free text"
        elif is_id(column, in_order=in_order) or (ID_NAME.search(name) and may_be_id(column, column.counts)):
            yield name, "as an id"


def _is_free_text(column: Column) -> bool:
    """Whether a column holds words that seldom repeat. One word that is always there and unique is an id."""
    if column.form != "code" or np.isnan(column.numbers[1:]).mean() < 0.5:
        return False
    if column.size <= 3 or np.mean(column.counts[1:] == 1) <= SINGLETONS:
        return False
    words = column.labels[1:].str.count_matches(r"\S+").to_numpy().mean()
    if words >= SENTENCE:
        return True
    # Codes, such as diagnoses in a short file, may be mostly unique too, but they are single words.
    is_unique = column.counts[1:].max() == 1
    return column.size - 1 > MOST_CATEGORIES and bool(words > 1.5 or (is_unique and not column.known.all()))


def _has_gaps(records: Records, name: str) -> bool:
    """Whether a column lacks a value in scope, or holds a word such as NA that may stand for one."""
    declared = records.declared(name)
    column = records.column(name, "by")
    is_gap = ~column.known
    if not column.is_quantity and not declared.exact:
        words = column.labels.str.to_uppercase().is_in([word for word in GAP_WORDS if word != "NONE"])
        is_gap |= words.fill_null(False).to_numpy()[column.codes]
    inapplicable = records.inapplicable(name)
    return bool((is_gap if inapplicable is None else is_gap & ~inapplicable).any())


def _notes(left_out: dict[str, str]) -> list[Note]:
    by_reason = defaultdict(list)
    for name, reason in left_out.items():
        by_reason[reason].append(name)
    return [Note.safe(f"Left out {why}: {listed(names, MOST_LISTED)}.") for why, names in by_reason.items()]
