"""Work on a Spark table a batch of arrays at a time, and its totals on the driver."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import functions as sql

from donorpool.errors import DataError

MOST_ON_DRIVER = 10_000_000  # distinct values of a column, or rows of a summary
BATCH_ROWS = 200_000
Batch = dict[str, Any]


def field(name: str) -> Any:
    """A column whatever its name, which Spark would otherwise split at dots."""
    return sql.col(f"`{name.replace('`', '``')}`")


def collected(summary: Any, what: str) -> pl.DataFrame:
    frame = pl.DataFrame(summary.limit(MOST_ON_DRIVER + 1).toArrow())
    if frame.height > MOST_ON_DRIVER:
        raise DataError(
            f"There are over {MOST_ON_DRIVER:,} {what}, too many for the driver. Round or group them."
        )
    return frame


def _enlarged(batches: Iterator[Any]) -> Iterator[Any]:
    """Spark's batches are so short that starting on each would cost more than the work."""
    held, rows = [], 0
    for batch in batches:
        held.append(batch)
        rows += batch.num_rows
        if rows >= BATCH_ROWS:
            yield from pa.Table.from_batches(held).combine_chunks().to_batches()
            held, rows = [], 0
    if held:
        yield from pa.Table.from_batches(held).combine_chunks().to_batches()


def mapped(frame: Any, work: Callable[[Batch], Batch], schema: str, kept: Sequence[str] = ()) -> Any:
    """`work` sees each batch as arrays. Its "rows" choose which of the `kept` columns' values go along."""
    types = frame.sparkSession.createDataFrame([], schema).schema
    fields = [*types.fields, *(frame.schema[name] for name in kept)]
    shared = frame.sparkSession.sparkContext.broadcast(work)
    arrow_types = {f.name: {"long": pa.int64(), "double": pa.float64()}[f.dataType.typeName()] for f in types}

    def run(batches: Iterator[Any]) -> Iterator[Any]:
        for batch in _enlarged(batches):
            found = shared.value(dict(zip(batch.schema.names, batch.columns, strict=True)))
            columns = [
                pa.array(np.asarray(found[name]).astype(own.to_pandas_dtype()))
                for name, own in arrow_types.items()
            ]
            columns += [batch.column(name).take(found["rows"]) for name in kept]
            yield pa.RecordBatch.from_arrays(columns, [*arrow_types, *kept])

    return frame.mapInArrow(run, type(types)([type(own)(own.name, own.dataType) for own in fields]))


def _batch_totals(
    work: Callable[[Batch], Batch], keys: Sequence[str], sums: Sequence[str], batch: Batch
) -> Batch:
    found = work(batch)
    return pl.DataFrame({name: found[name] for name in (*keys, *sums)}).group_by(keys).sum().to_dict()


def summed(
    frame: Any, work: Callable[[Batch], Batch], keys: Sequence[str], sums: Mapping[str, str]
) -> pl.DataFrame:
    """The totals, as longs or doubles, for each combination of keys that `work` gives, in their order."""
    schema = ", ".join([*(f"{key} long" for key in keys), *(f"{name} {kind}" for name, kind in sums.items())])
    narrow = frame.select([name for name in frame.columns if name != "id" and not name.startswith("value")])
    totals = (
        mapped(narrow, partial(_batch_totals, work, keys, list(sums)), schema)
        .groupBy(*keys)
        .agg(*(sql.sum(name).alias(name) for name in sums))
    )
    return collected(totals, "cells").sort(keys)
