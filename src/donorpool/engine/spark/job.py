"""One step of a job on a Spark table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from donorpool._util.arrays import Ints
from donorpool._util.names import without
from donorpool._util.progress import announce
from donorpool.engine import refusals
from donorpool.engine.blocks import MOST_JOINT_PATTERNS, block_parts
from donorpool.engine.extrapolation import LowResponseGroup, check_extrapolation
from donorpool.engine.spark import coding
from donorpool.engine.spark.batches import Batch, summed
from donorpool.engine.spark.coding import Coded
from donorpool.engine.spark.drawing import Dealing
from donorpool.engine.spark.fitting import classes_on_spark, margins, no_respondents, weight_source
from donorpool.engine.spark.sides import Sides
from donorpool.errors import SettingsError, listed
from donorpool.hotdeck.draws import draw_stream
from donorpool.hotdeck.pools import NO_POOL, DonorSource
from donorpool.sampling.design import Design
from donorpool.spec.draw import Draw
from donorpool.spec.job import Job
from donorpool.spec.plan import ClassPlan, Plan, StepPlan
from donorpool.spec.saved_classes import Definition


@dataclass(frozen=True)
class Drawn:
    """One set of classes, its recipients' rows, and how many drew from each kind of pool."""

    columns: tuple[str, ...]
    definition: Definition
    rows: Any
    sources: Ints
    unasked: list[LowResponseGroup]


def check_supported(plan: Plan) -> None:
    job, step = plan.job, plan.steps[0]
    unsupported = {
        "Several steps in one call": len(plan.steps) > 1,
        "A capped, sequential or nearest draw": step.draw != Draw(),
        "A step's own condition": bool(step.conditions),
        "The option imputations": job.imputations > 1,
        "The option require": bool(job.require),
        "The option derive": bool(job.derive),
        "The option design": job.design != Design(),
        "The option donors": job.donors is not None,
    }
    for name in (name for name, used in unsupported.items() if used):
        raise SettingsError(f"{name} is not supported on Spark. Leave it out, or run the job on one machine.")
    if job.id is None:
        raise SettingsError("A Spark table's rows have no numbers, so draws need an id. Name one with id=.")


def _patterns(block: Sequence[coding.Source], batch: Batch) -> Batch:
    found = {f"c{slot}": source.gaps(batch) for slot, source in enumerate(block)}
    return found | {"n": np.ones(len(found["c0"]))}


def _parts(coded: Coded, stage: StepPlan) -> list[tuple[str, ...]]:
    block, keys = (
        [coded.source(name, "target") for name in stage.columns],
        [f"c{n}" for n in range(len(stage.columns))],
    )
    if len(block) == 1:
        return [stage.columns]
    found = summed(coded.frame, partial(_patterns, block), keys, {"n": "long"}).to_numpy().T
    found = found[:, found[:-1].any(axis=0)]
    if (found[:-1].sum(axis=0) > 1).sum() > MOST_JOINT_PATTERNS:
        raise SettingsError(
            f"A block with over {MOST_JOINT_PATTERNS} patterns of several gaps is not supported on Spark. "
            "Split it, or run the job on one machine."
        )
    return [columns for columns, _ in block_parts(stage.columns, found[:-1], found[-1])] or [stage.columns]


def run_stage(coded: Coded, stage: StepPlan, job: Job) -> Iterator[Drawn]:
    fitted: dict[tuple[str, ...], Definition] = {}
    first_pool, stream = 0, draw_stream(job.seed, stage.stream_label, job.period)
    for columns in _parts(coded, stage):
        announce(f"Forming classes and pools for {listed(columns)}")
        others = without(stage.columns, columns)
        given, rest = ([coded.source(name, "target") for name in names] for names in (columns, others))
        task = stage.class_plan(stage.columns)
        if stage.companions or stage.saved:
            known = [coded.source(name, "by") for name in others]
            asks = margins(coded, Sides(given, rest, known, None))["asks"] if others else {}
            task = stage.class_plan(columns, [name for name in others if asks[name][1:].any()])
        if task.columns not in fitted:
            fitted[task.columns] = classes_on_spark(coded, task)
        definition, task = fitted[task.columns], replace(task, columns=columns)

        roles = [
            (a.name, "within" if a.name in definition.within else "by", a.form)
            for a in definition.auxiliaries
        ]
        weight = weight_source(coded, task.weight)
        sides = Sides(given, rest, [coded.source(*role) for role in roles], weight)  # type: ignore[arg-type]
        counted = margins(coded, replace(sides, auxiliaries=[*sides.auxiliaries, *filter(None, [weight])]))
        if not (donors := int(counted["responds"][columns[0]].sum())):
            raise no_respondents(columns)
        heaviest = (
            1.0
            if weight is None
            else weight.column.numbers[counted["responds"][weight.column.name] > 0].max()
        )
        dealing = Dealing(coded, definition, sides, donors, float(heaviest))
        pools, asks_by_cell = dealing.cell_pools, dealing.asks
        if asks_by_cell[pools.of_cell == NO_POOL].any() and "gaps" not in job.allow:
            raise refusals.no_donors(task, dealing.placement.cells, asks_by_cell * (pools.of_cell == NO_POOL))
        unasked = check_extrapolation(
            job,
            task,
            [own.column for own in sides.auxiliaries],
            lambda column, counted=counted: (counted["offered"][column.name], counted["asks"][column.name]),
        )

        rows = dealing.drawn(stream, first_pool, [coded.value_field(name) for name in columns])
        first_pool += int(pools.of_cell[asks_by_cell > 0].max(initial=NO_POOL)) + 1
        yield Drawn(
            columns,
            definition,
            rows,
            np.bincount(pools.source, asks_by_cell, len(DonorSource)).astype(np.int64),
            unasked,
        )


def build_on_spark(data: Any, job: Job, task: ClassPlan) -> Definition:
    coded = Coded(data, task.names, [], [], job)
    try:
        return classes_on_spark(coded, task)
    finally:
        coded.frame.unpersist()
