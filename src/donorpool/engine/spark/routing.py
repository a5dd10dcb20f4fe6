"""Refusing a job that needs routing, which is detected in a sample on the driver by one machine's code."""

from dataclasses import replace
from functools import partial, reduce
from operator import or_

import numpy as np
import polars as pl
lazy from pyspark.sql import functions

from donorpool._util.names import name_key
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.opening import open_records
from donorpool.engine.routing.planning import route_plan
from donorpool.engine.spark.encoding import EncodedTable
from donorpool.engine.spark.table import LABEL
from donorpool.errors import SettingsError, listed, quoted
from donorpool.sampling.keys import RecordKeys
from donorpool.spec.plan import Plan

# The sample has at most this many recipients and as many other records, so that rare gaps are in it too.
MOST_SAMPLED = 20_000


def check_no_follow_ups(table: EncodedTable, plan: Plan) -> None:
    """Refuse a job in which one machine would withhold a predictor, as a follow-up to a target."""
    (step,) = plan.steps
    if step.saved or not step.follows_routes:
        return
    predictors = [table.column(name, "by") for name in step.predictors]
    if all(encoded.column.known.all() and not encoded.inapplicable.any() for encoded in predictors):
        return
    sample = _sample(table, step.columns)
    # The other columns stay as blanks, because the job may declare codes for them.
    blanks = {name: pl.repeat(None, sample.height, eager=True) for name in table.table.frame.columns}
    values = pl.DataFrame(blanks | {name: table.stored_values(name, sample) for name in table.table.names})
    records = open_records(values, step.names, replace(plan.job, id=None, where=None), label=LABEL)
    keys = sample["key"].to_numpy().view(np.uint64)
    _, routing = route_plan(Dataset(records), plan, partial(RecordKeys, keys))
    for target in step.columns:
        if follow_ups := routing.withheld.get(name_key(target)):
            raise SettingsError(
                f"Routing is not supported on Spark. In {LABEL}, {quoted(target)} seems to be a filter for "
                f"{listed(follow_ups)}: they tend to be blank together, and such a blank would bias the "
                f"choice of donors. Leave {listed(follow_ups)} out of by, or run the job on one machine."
            )


def _sample(table: EncodedTable, targets: tuple[str, ...]) -> pl.DataFrame:
    """The encoded rows of the recipients with the lowest keys, and of the other records with the lowest."""
    gaps = []
    for name, target in zip(targets, table.targets(targets), strict=True):
        gap_indices = np.flatnonzero(~target.column.known & ~target.inapplicable)
        gaps.append(functions.col(table.index_field(name)).isin(gap_indices.tolist()))
    is_recipient = reduce(or_, gaps)
    recipients = table.codes.filter(is_recipient).orderBy("key").limit(MOST_SAMPLED)
    others = table.codes.filter(~is_recipient).orderBy("key").limit(MOST_SAMPLED)
    return pl.concat([pl.DataFrame(part.toArrow()) for part in (recipients, others)])
