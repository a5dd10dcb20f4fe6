"""Running a job on a Spark table: classes, donor pools and draws for each pattern of gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
lazy from pyspark import sql

from donorpool._util.arrays import Ints
from donorpool._util.names import without
from donorpool._util.progress import announce
from donorpool.engine.blocks import MOST_JOINT_PATTERNS, block_parts
from donorpool.engine.extrapolation import LowResponseGroup, check_extrapolation
from donorpool.engine.refusals import check_all_have_pools
from donorpool.engine.spark.batches import Batch, GroupedValues, sum_by_group
from donorpool.engine.spark.drawing import SparkPools
from donorpool.engine.spark.encoding import EncodedColumn, EncodedTable
from donorpool.engine.spark.fitting import fit_classes
from donorpool.engine.spark.table import SparkTable
from donorpool.engine.spark.variables import ClassVariables, count_donors
from donorpool.engine.training import saved_roles
from donorpool.errors import SettingsError, listed
from donorpool.hotdeck.draws import draw_stream
from donorpool.hotdeck.pools import NO_POOL, DonorSource
from donorpool.sampling.design import Design
from donorpool.sampling.weights import scaling_exponent
from donorpool.spec.draw import Draw
from donorpool.spec.job import Job
from donorpool.spec.plan import ClassPlan, Plan, StepPlan
from donorpool.spec.saved_classes import Definition


@dataclass(frozen=True)
class PatternFills:
    """The donors that were drawn for the recipients with one pattern of gaps.

    Attributes:
        columns: The targets that these recipients lack.
        donor_map: A row for each recipient, as `SparkPools.draw` returns it.
        source_counts: The number of recipients for each `DonorSource`.
        extrapolated: The groups that were filled although next to nobody in them responded.
    """

    columns: tuple[str, ...]
    definition: Definition
    donor_map: sql.DataFrame
    source_counts: Ints
    extrapolated: list[LowResponseGroup]


@dataclass(frozen=True)
class SparkRun:
    """A finished job on Spark, from which the filled table, the audit and the summary are made."""

    encoded: EncodedTable
    plan: Plan
    patterns: Sequence[PatternFills]


def run_on_spark(data: sql.DataFrame, plan: Plan) -> SparkRun:
    _check_supported(plan)
    (step,) = plan.steps
    table = SparkTable(data, plan.job, step.saved)
    encoded = EncodedTable(table, step.names, step.columns)
    try:
        for name in step.columns:
            table.check_flags(name)
        patterns = list(_fill_patterns(encoded, step, plan.job))
        # Caching the donor maps now means that the filled table and the audit come from the same draws.
        for pattern in patterns:
            pattern.donor_map.persist().count()
    finally:
        encoded.frame.unpersist()
    return SparkRun(encoded, plan, patterns)


def build_on_spark(data: sql.DataFrame, job: Job, plan: ClassPlan) -> Definition:
    """Build imputation classes from a Spark table, without drawing donors."""
    encoded = EncodedTable(SparkTable(data, job), plan.names)
    try:
        return fit_classes(encoded, plan)
    finally:
        encoded.frame.unpersist()


def _check_supported(plan: Plan) -> None:
    job = plan.job
    unsupported = {
        "Several steps in one call": len(plan.steps) > 1,
        "A capped, sequential or nearest draw": plan.steps[0].draw != Draw(),
        "A step's own condition": bool(plan.steps[0].conditions),
        "The option imputations": job.imputations > 1,
        "The option require": bool(job.require),
        "The option derive": bool(job.derive),
        "The option design": job.design != Design(),
        "The option donors": job.donors is not None,
    }
    if names := [name for name, is_used in unsupported.items() if is_used]:
        remedy = "Leave it out, or run the job on one machine."
        raise SettingsError(f"{names[0]} is not supported on Spark. {remedy}")
    if job.id is None:
        raise SettingsError("A Spark table's rows have no numbers, so draws need an id. Name one with id=.")


def _fill_patterns(table: EncodedTable, step: StepPlan, job: Job) -> Iterator[PatternFills]:
    fitted: dict[tuple[str, ...], Definition] = {}
    stream = draw_stream(job.seed, step.stream_label, job.period)
    first_pool = 0
    for columns in _gap_patterns(table, step.columns):
        announce(f"Forming classes and pools for {listed(columns)}")
        plan = _class_plan(table, step, columns)
        if plan.columns not in fitted:
            fitted[plan.columns] = fit_classes(table, plan)
        definition = fitted[plan.columns]
        plan = replace(plan, columns=columns)
        pools, extrapolated = _checked_pools(table, job, plan, definition, without(step.columns, columns))
        donor_map = pools.draw(table, columns, stream, first_pool)
        first_pool += int(pools.cell_pools.of_cell[pools.recipient_counts > 0].max(initial=NO_POOL)) + 1
        source_counts = np.bincount(pools.cell_pools.source, pools.recipient_counts, len(DonorSource))
        yield PatternFills(columns, definition, donor_map, source_counts.astype(np.int64), extrapolated)


def _gap_patterns(table: EncodedTable, columns: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Each set of a step's targets that some recipient lacks, in the order of filling."""
    if len(columns) == 1:
        return [columns]
    find_gaps = partial(_gaps, table.targets(columns))
    gaps, totals = sum_by_group(table.codes, find_gaps, len(columns), ["records"])
    patterns = np.array(gaps)
    gap_counts = patterns.sum(axis=0)
    if np.count_nonzero(gap_counts > 1) > MOST_JOINT_PATTERNS:
        raise SettingsError(
            f"A block with over {MOST_JOINT_PATTERNS} patterns of several gaps is not supported on Spark. "
            "Split it, or run the job on one machine."
        )
    parts = block_parts(columns, patterns[:, gap_counts > 0], totals["records"][gap_counts > 0])
    return [lacking for lacking, _ in parts] or [columns]


def _gaps(targets: Sequence[EncodedColumn], batch: Batch) -> GroupedValues:
    return [target.gaps(batch) for target in targets], {"records": np.ones(len(batch["key"]))}


def _class_plan(table: EncodedTable, step: StepPlan, lacking: tuple[str, ...]) -> ClassPlan:
    """The classes for the recipients that lack these targets. It scans the table at most once."""
    others = without(step.columns, lacking)
    predictors = [table.column(name, "by") for name in others]
    variables = ClassVariables(table.targets(lacking), table.targets(others), predictors)
    margins = cache(partial(variables.margins, table))
    # Level 0 holds the unknown values.
    return step.plan_for_gaps(lacking, lambda name: bool(margins()[name].recipients[1:].any()))


def _checked_pools(
    table: EncodedTable, job: Job, plan: ClassPlan, definition: Definition, rest_of_block: Sequence[str]
) -> tuple[SparkPools, list[LowResponseGroup]]:
    """Form the donor pools. Stop for want of donors, or before extrapolation, unless the job allows it."""
    weight = table.weight(plan.weight)
    auxiliaries = [table.column(name, role, form) for name, role, form in saved_roles(definition)]
    variables = ClassVariables(table.targets(plan.columns), table.targets(rest_of_block), auxiliaries, weight)
    # The weight's own margin shows the heaviest donor, which decides how weights are scaled to integers.
    margins = replace(variables, auxiliaries=[*auxiliaries, weight] if weight else auxiliaries).margins(table)
    donor_count = count_donors(margins, plan.columns)
    exponent = None
    if weight is not None:
        heaviest = weight.column.numbers[margins[weight.column.name].donors > 0].max()
        exponent = scaling_exponent(float(heaviest), donor_count)
    pools = SparkPools(table, definition, variables, exponent)
    without_pool = np.where(pools.cell_pools.of_cell == NO_POOL, pools.recipient_counts, 0)
    check_all_have_pools(job, plan, pools.cells, without_pool)
    counts = {name: (margin.respondents, margin.recipients) for name, margin in margins.items()}
    columns = [encoded.column for encoded in auxiliaries]
    return pools, check_extrapolation(job, plan, columns, lambda column: counts[column.name])
