"""Running a job on a Spark table: classes, donor pools and draws for each pattern of gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce

import numpy as np
from msgspec import structs
lazy from pyspark import sql

from donorpool._util.arrays import Ints
from donorpool._util.names import among, without
from donorpool._util.progress import announce
from donorpool.engine.blocks import MOST_JOINT_PATTERNS, block_parts
from donorpool.engine.extrapolation import LowResponseGroup, check_extrapolation
from donorpool.engine.refusals import check_all_have_pools
from donorpool.engine.spark.batches import Batch, GroupedValues, sum_by_group
from donorpool.engine.spark.drawing import SparkPools
from donorpool.engine.spark.encoding import EncodedColumn, EncodedTable
from donorpool.engine.spark.fitting import fit_classes
from donorpool.engine.spark.routing import check_no_follow_ups
from donorpool.engine.spark.table import SparkTable
from donorpool.engine.spark.variables import DRAW_WEIGHT, ClassVariables, count_donors
from donorpool.engine.sweeps import Sweep, fewest_sweeps, next_sweep
from donorpool.engine.training import roles_of, saved_roles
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
    table = SparkTable(data, plan.job, step.names, step.saved)
    encoded = EncodedTable(table, step.columns)
    try:
        for name in step.columns:
            table.check_flags(name)
        check_no_follow_ups(encoded, plan)
        patterns = _run_sweeps(encoded, plan)
    finally:
        encoded.frame.unpersist()
    return SparkRun(encoded, plan, patterns)


def build_on_spark(data: sql.DataFrame, job: Job, plan: ClassPlan) -> Definition:
    """Build imputation classes from a Spark table, without drawing donors."""
    encoded = EncodedTable(SparkTable(data, job, plan.names))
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
        "Routing, which these saved classes were built with,": any(saved.withheld for saved in plan.saved),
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


def _run_sweeps(table: EncodedTable, plan: Plan) -> list[PatternFills]:
    """Fill every pattern of gaps in each sweep. The last sweep's draws are the result."""
    (step,) = plan.steps
    lacking_sets, fewest = _patterns_and_sweeps(table, plan)
    plans = {lacking: _class_plan(table, step, lacking) for lacking in lacking_sets}
    earlier: list[list[PatternFills]] = []
    donations = None
    while True:
        explained = [[_explained(patterns, name) for name in step.columns] for patterns in earlier]
        sweep = next_sweep(plan, 1, fewest, explained)
        if not sweep.is_alone:
            announce(f"Sweep {sweep.number}")
        with table.with_donations(donations) as latest:
            patterns = list(_fill_patterns(latest, step, plan.job, plans, sweep))
            if sweep.is_last:
                # Caching the donor maps now means that the filled table and the audit have the same draws.
                for pattern in patterns:
                    pattern.donor_map.persist().count()
                if step.saved:
                    return patterns
                return list(map(_with_earlier_sweeps, patterns, *earlier, strict=True))
            donations = _donations(table, patterns)
        earlier.append(patterns)


def _explained(patterns: Sequence[PatternFills], target: str) -> float:
    """The R² of the classes that served most of a target's recipients, or 0 if it has none."""
    serving = [pattern for pattern in patterns if target in pattern.columns]
    curve = max(serving, key=lambda p: p.source_counts.sum()).definition.explained if serving else []
    return max((r_squared for _, r_squared in curve), default=0.0)


def _with_earlier_sweeps(last: PatternFills, *earlier: PatternFills) -> PatternFills:
    definitions = [pattern.definition for pattern in earlier]
    return replace(last, definition=structs.replace(last.definition, earlier_sweeps=definitions))


def _donations(table: EncodedTable, patterns: Sequence[PatternFills]) -> sql.DataFrame:
    """The values that one sweep imputed, in the form that `EncodedTable.with_donations` takes."""
    parts = [p.donor_map.select("record", *map(table.index_field, p.columns)) for p in patterns]
    donations = reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), parts)
    # A sweep reads the one before it many times, so without a checkpoint the query would grow exponentially.
    return donations.localCheckpoint()


def _fill_patterns(
    table: EncodedTable, step: StepPlan, job: Job, plans: dict[tuple[str, ...], ClassPlan], sweep: Sweep
) -> Iterator[PatternFills]:
    """Run one sweep. `plans` has the classes to form for each set of targets that some recipient lacks."""
    fitted: dict[tuple[str, ...], Definition] = {}
    stream = sweep.stream(draw_stream(job.seed, step.stream_label, job.period))
    first_pool = 0
    for columns, plan in plans.items():
        if sweep.is_alone:
            announce(f"Forming classes and pools for {listed(columns)}")
        if plan.columns not in fitted:
            pending = among(plan.by, step.columns) if sweep.number == 1 and not sweep.is_last else ()
            in_sweep = replace(plan, pending=tuple(pending), is_provisional=not sweep.is_last)
            fitted[plan.columns] = sweep.replayed(fit_classes(table, in_sweep))
        definition = fitted[plan.columns]
        others = without(step.columns, columns)
        pools, extrapolated = _checked_pools(
            table, job, replace(plan, columns=columns), definition, others, sweep
        )
        donor_map = pools.draw(table, columns, stream, first_pool)
        first_pool += int(pools.cell_pools.of_cell[pools.recipient_counts > 0].max(initial=NO_POOL)) + 1
        source_counts = np.bincount(pools.cell_pools.source, pools.recipient_counts, len(DonorSource))
        yield PatternFills(columns, definition, donor_map, source_counts.astype(np.int64), extrapolated)


def _patterns_and_sweeps(table: EncodedTable, plan: Plan) -> tuple[list[tuple[str, ...]], int]:
    """Each set of the targets that some recipient lacks, in the order of filling, and the fewest sweeps."""
    columns = plan.steps[0].columns
    if len(columns) == 1:
        # Saved classes may have earlier sweeps, but a lone target's last sweep does not depend on them.
        return [columns], 1
    reported = [f"reported{number}" for number in range(len(columns))]
    find_gaps = partial(_gaps, dict(zip(reported, table.targets(columns), strict=True)))
    gaps, totals = sum_by_group(table.codes, find_gaps, len(columns), ["records", *reported])
    patterns = np.array(gaps)
    gap_counts = patterns.sum(axis=0)
    if np.count_nonzero(gap_counts > 1) > MOST_JOINT_PATTERNS:
        raise SettingsError(
            f"A block with over {MOST_JOINT_PATTERNS} patterns of several gaps is not supported on Spark. "
            "Split it, or run the job on one machine."
        )
    parts = block_parts(columns, patterns[:, gap_counts > 0], totals["records"][gap_counts > 0])
    counts = {
        name: (int(lacks @ totals["records"]), int(totals[field].sum()))
        for name, lacks, field in zip(columns, gaps, reported, strict=True)
    }
    return [lacking for lacking, _ in parts] or [columns], fewest_sweeps(plan, counts.__getitem__)


def _gaps(targets: dict[str, EncodedColumn], batch: Batch) -> GroupedValues:
    """Group records by their gaps. Each target's reported values are counted under its key in `targets`."""
    reported = {field: target.reported(batch) for field, target in targets.items()}
    gaps = [target.gaps(batch) for target in targets.values()]
    return gaps, {"records": np.ones(len(batch["key"]))} | reported


def _class_plan(table: EncodedTable, step: StepPlan, lacking: tuple[str, ...]) -> ClassPlan:
    """The classes for the recipients that lack these targets. It scans the table at most once."""
    others = without(step.columns, lacking)
    predictors = [table.column(name, "by") for name in others]
    variables = ClassVariables(table.targets(lacking), table.targets(others), predictors)
    margins = cache(partial(variables.margins, table))
    # Level 0 holds the unknown values.
    return step.plan_for_gaps(lacking, lambda name: bool(margins()[name].recipients[1:].any()))


def _checked_pools(
    table: EncodedTable,
    job: Job,
    plan: ClassPlan,
    definition: Definition,
    rest_of_block: Sequence[str],
    sweep: Sweep,
) -> tuple[SparkPools, list[LowResponseGroup]]:
    """Form the donor pools. Stop for want of donors, or before extrapolation, unless the job allows it."""
    weight = table.weight(plan.weight)
    auxiliaries = [table.column(name, role, form) for name, role, form in saved_roles(definition)]
    variables = ClassVariables(table.targets(plan.columns), table.targets(rest_of_block), auxiliaries, weight)
    # A column that the classes found useless may still be the filter of those who were not asked.
    named = auxiliaries if plan.saved else [table.column(name, role) for name, role in roles_of(plan).items()]
    margins = replace(variables, auxiliaries=named).margins(table)
    donor_count = count_donors(margins, plan.columns)
    exponent = None
    if weight is not None:
        heaviest = weight.column.numbers[margins[DRAW_WEIGHT].donors > 0].max()
        exponent = scaling_exponent(float(heaviest), donor_count)
    pools = SparkPools(table, definition, variables, exponent)
    without_pool = np.where(pools.cell_pools.of_cell == NO_POOL, pools.recipient_counts, 0)
    check_all_have_pools(job, plan, pools.cells, without_pool)
    if not sweep.is_last:
        return pools, []
    if without_pool.any():
        # Nothing is extrapolated to the recipients that stay unfilled.
        margins = replace(variables, auxiliaries=named, is_served=pools.has_pool).margins(table)
    counts = {name: (margin.respondents, margin.recipients) for name, margin in margins.items()}
    columns = [encoded.column for encoded in named]
    return pools, check_extrapolation(job, plan, columns, lambda column: counts[column.name])
