"""Running NumPy code on a Spark table one batch of rows at a time, and collecting totals on the driver."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
lazy from pyspark import sql
lazy from pyspark.sql import functions, types

from donorpool.errors import DataError

# The most rows of a frequency table that are collected, so that the driver does not run out of memory.
MOST_ON_DRIVER = 10_000_000
# Spark's batches are joined up to this many rows, because short ones cost more in overhead than in work.
BATCH_ROWS = 200_000

type Batch = dict[str, Any]
"""Some rows of a table, as an array for each column name."""

type GroupedValues = tuple[list[NDArray[Any]], Batch]
"""The columns that define some groups, and the named values that are summed within those groups."""


def column_named(name: str) -> sql.Column:
    """Refer to a column by its literal name, which Spark would otherwise split at dots."""
    return functions.col(f"`{name.replace('`', '``')}`")


def nullable_schema(fields: Iterable[types.StructField]) -> types.StructType:
    return types.StructType([types.StructField(field.name, field.dataType) for field in fields])


def collect(summary: sql.DataFrame, what: str) -> pl.DataFrame:
    """Bring a summary to the driver. If it is too long, the error calls its rows `what`."""
    frame = pl.DataFrame(summary.limit(MOST_ON_DRIVER + 1).toArrow())
    if frame.height > MOST_ON_DRIVER:
        raise DataError(
            f"There are over {MOST_ON_DRIVER:,} {what}, too many for the driver. Round or group them."
        )
    return frame


def map_batches(
    frame: sql.DataFrame,
    work: Callable[[Batch], Batch],
    integers: Sequence[str],
    *,
    floats: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> sql.DataFrame:
    """Return the table that results from applying a function to each batch of a table, on the workers.

    Args:
        work: The function. It is broadcast to the workers, so it must pickle.
        integers: The integer columns that it returns.
        floats: The floating-point columns that it returns.
        keep: Columns of `frame` to carry over, at the indices that the function returns as "rows".
    """
    dtypes = dict.fromkeys(integers, "int64") | dict.fromkeys(floats, "float64")
    fields = [types.StructField(name, types.LongType()) for name in integers]
    fields += [types.StructField(name, types.DoubleType()) for name in floats]
    broadcast = frame.sparkSession.sparkContext.broadcast(work)

    def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in _joined(batches):
            result = broadcast.value(dict(zip(batch.schema.names, batch.columns, strict=True)))
            columns = {name: np.asarray(result[name]).astype(dtype) for name, dtype in dtypes.items()}
            yield pa.record_batch(columns | {name: batch[name].take(result["rows"]) for name in keep})

    return frame.mapInArrow(run, nullable_schema([*fields, *(frame.schema[name] for name in keep)]))


def sum_by_group(
    frame: sql.DataFrame,
    work: Callable[[Batch], GroupedValues],
    group_columns: int,
    integers: Sequence[str],
    floats: Sequence[str] = (),
    examples: Sequence[str] = (),
) -> GroupedValues:
    """Return the groups that `work` finds in a table, in sorted order, and the totals of its values in each.

    Args:
        group_columns: How many columns define the groups.
        integers: The values that are summed as integers.
        floats: The values that are summed as floating-point numbers.
        examples: Integer values that are not summed, but are all taken from any one row of the group.
    """
    keys = [f"group{index}" for index in range(group_columns)]
    by_batch = map_batches(
        frame, partial(_sum_batch, work, keys, examples), [*keys, *integers, *examples], floats=floats
    )
    sums = [functions.sum(name).alias(name) for name in (*integers, *floats)]
    firsts = [functions.first(name).alias(name) for name in examples]
    totals = collect(by_batch.groupBy(*keys).agg(*sums, *firsts), "cells").sort(keys)
    names = [*integers, *floats, *examples]
    return [totals[key].to_numpy() for key in keys], {name: totals[name].to_numpy() for name in names}


def _sum_batch(
    work: Callable[[Batch], GroupedValues], keys: Sequence[str], examples: Sequence[str], batch: Batch
) -> Batch:
    groups, values = work(batch)
    totals = [pl.first(name) if name in examples else pl.sum(name) for name in values]
    return pl.DataFrame(dict(zip(keys, groups, strict=True)) | values).group_by(keys).agg(totals).to_dict()


def _joined(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join consecutive batches until each has at least `BATCH_ROWS` rows, or none are left."""
    pending = []
    rows = 0
    for batch in batches:
        pending.append(batch)
        rows += batch.num_rows
        if rows >= BATCH_ROWS:
            yield from pa.Table.from_batches(pending).combine_chunks().to_batches()
            pending = []
            rows = 0
    if pending:
        yield from pa.Table.from_batches(pending).combine_chunks().to_batches()
