"""The user's Spark table: its column names, flags and ids, and which of its records are in scope."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
lazy from pyspark import sql
lazy from pyspark.sql import functions, types

from donorpool._util.arrays import Ints, gather, offsets
from donorpool._util.names import find, require
from donorpool.columns.column import Column, Form
from donorpool.columns.distinct import distinct_values
from donorpool.columns.meaning import Declared, Role, interpret
from donorpool.dataset.opening import open_records
from donorpool.dataset.records import is_plain_number
from donorpool.edits.formulas import Formula
from donorpool.edits.operands import Operand
from donorpool.engine.spark.batches import Batch, collect, column_named, map_batches
from donorpool.errors import DataError, SettingsError, quoted
from donorpool.io.flags import flag_names
from donorpool.sampling.keys import ids_as_text, keys_of
from donorpool.spec.job import Job
from donorpool.spec.saved_classes import Definition

# Spark's rows have no numbers, so messages name the table where they would otherwise name a row.
LABEL = "the Spark table"

type _Meanings = dict[str, tuple[pl.Series, Operand]]
"""For each column of a condition that is not plain numbers, its distinct values and how SQL sees them."""


class SparkTable:
    """A Spark table, read as the job declares.

    The columns `names`, which the classes need, are also read as was declared when any `saved` classes were
    built. A column that only a condition tests is not.
    """

    def __init__(
        self, frame: sql.DataFrame, job: Job, names: Sequence[str], saved: Sequence[Definition] = ()
    ) -> None:
        self.frame = frame
        self.id = None if job.id is None else self.require(job.id)
        self.where = job.where
        self.names = list(dict.fromkeys(map(self.require, names)))
        # Declarations need no rows, so an empty table with the same columns serves.
        empty = pl.DataFrame({name: [] for name in frame.columns})
        self._declarations = open_records(empty, names, replace(job, id=None, where=None), saved, label=LABEL)

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column's name, or None if it has no such column."""
        return find(name, self.frame.columns, LABEL)

    def require(self, name: str) -> str:
        """The table's own spelling of a column's name. It is an error if it has no such column."""
        return require(name, self.frame.columns, LABEL)

    def imputed_earlier(self, name: str) -> sql.Column:
        """An expression that is true where an earlier run imputed a column's value."""
        flag = flag_names(self, name).imputed
        if flag not in self.frame.columns:
            return functions.lit(False)
        return functions.coalesce(column_named(flag).try_cast("boolean"), functions.lit(False))

    def declared(self, name: str, form: Form | None = None) -> Declared:
        return self._declarations.declared(name, form)

    def row_numbers(self) -> sql.Column:
        """An expression that numbers the rows from 1, in the order in which Spark would collect them."""
        partition = functions.spark_partition_id()
        sizes = dict(self.frame.select(partition.alias("partition")).groupBy("partition").count().collect())
        starts = offsets(np.array([sizes.get(number, 0) for number in range(max(sizes, default=0) + 1)]))
        # The low 33 bits of Spark's own ids count the rows within each partition.
        in_partition = functions.monotonically_increasing_id() % 2**33
        return functions.get(functions.lit(starts.tolist()), partition) + in_partition + 1

    def interpret(self, name: str, frequencies: pl.DataFrame, role: Role, form: Form | None = None) -> Column:
        """Read a column's frequency table as a `Column` that has one code for each distinct value."""
        values = frequencies.to_series().alias(name)
        repeats = frequencies["count"].to_numpy().astype(np.float64)
        return interpret(values, role, self.declared(name, form), lambda _: LABEL, repeats)

    def select_in_scope(self, columns: dict[str, sql.Column]) -> sql.DataFrame:
        """Select named expressions for the records that meet `where`.

        The workers test the condition with `Formula`, because Spark's own SQL knows nothing of the codes
        declared missing, and would not always choose the same records as one machine does.
        """
        selected = [column.alias(name) for name, column in columns.items()]
        if self.where is None:
            return self.frame.select(selected)
        condition = Formula.parse(self.where)
        aliases = {name: f"operand{index}" for index, name in enumerate(condition.names)}
        selected += [column_named(self.require(name)).alias(alias) for name, alias in aliases.items()]
        frame = self.frame.select(selected)
        first_row = frame.limit(1).toArrow()
        meanings: _Meanings = {}
        for name, alias in aliases.items():
            if not is_plain_number(pl.Series(first_row[alias]).dtype, self.declared(name)):
                frequencies = frequency_table(frame, alias, name)
                operand = Operand.of(self.interpret(name, frequencies, "condition"))
                meanings[name] = frequencies.to_series(), operand
        test = partial(_rows_meeting, condition, aliases, meanings)
        # A faulty condition fails here with its own message, which a worker would bury in a Java traceback.
        test({name: first_row[name].combine_chunks() for name in frame.columns})
        return map_batches(frame, test, [], keep=list(columns))

    def check_flags(self, target: str) -> None:
        """Refuse to write over a column that is named like a flag, unless it is an earlier run's flag."""
        dtypes = dict(self.frame.dtypes)
        flags = flag_names(self, target)
        are_ours = dtypes.get(flags.imputed) == dtypes.get(flags.unfilled, "boolean") == "boolean"
        present = [name for name in (flags.imputed, flags.donor, flags.unfilled) if name in dtypes]
        if present and not are_ours:
            raise SettingsError(
                f"The flags of {quoted(target)} need the column {quoted(present[0])}, which {LABEL} already "
                "uses for something else. Rename that column, or if it is an earlier run's flag, cast it to "
                "boolean."
            )

    def check_ids(self) -> None:
        """Refuse empty or repeated ids. Two ids are the same if their record keys and their text agree."""
        if self.id is None:
            return
        ids = self.frame.select(column_named(self.id).alias("id"))
        remedy = "Give each record its own id."
        # Ids of an unusable type fail here on the driver, where the message is readable.
        batch_keys(self.id, {"id": ids.limit(1).toArrow()["id"]})
        text = functions.trim(functions.col("id").cast("string"))
        if ids.filter(text.isNull() | text.isin("", "NaN")).take(1):
            raise DataError(f"In {LABEL}, {quoted(self.id)} is empty for some record. {remedy}")
        if isinstance(ids.schema["id"].dataType, types.IntegralType):
            keyed = ids.withColumn("key", functions.col("id"))
        else:
            keyed = map_batches(ids, partial(batch_keys, self.id), ["key"], keep=["id"])
        if shared_keys := [row.key for row in keyed.groupBy("key").count().filter("count > 1").take(1000)]:
            suspects = keyed.filter(functions.col("key").isin(shared_keys)).limit(100_000).toArrow()
            texts = ids_as_text(pl.Series(suspects["id"]))
            if len(repeated := texts.filter(texts.is_duplicated())):
                raise DataError(f"In {LABEL}, {quoted(self.id)} repeats {quoted(repeated[0])}. {remedy}")


def frequency_table(frame: sql.DataFrame, alias: str, name: str) -> pl.DataFrame:
    """The sorted distinct values of the column `alias`, and their counts. Messages call the column `name`."""
    return collect(frame.groupBy(alias).count(), f"values of {quoted(name)}").sort(alias)


def batch_keys(id_name: str, batch: Batch) -> Batch:
    """The record key of each id in a batch."""
    keys = keys_of(pl.Series(id_name, batch["id"]), lambda _: LABEL).values
    return {"rows": np.arange(len(keys)), "key": keys}


def indices_in(distinct: pl.Series, values: pa.Array) -> Ints:
    """The index of each of a batch's values among the distinct values of the whole column."""
    if not distinct.count():
        return np.zeros(len(values), np.int64)
    in_batch, indices = distinct_values(pl.Series(values))
    numbering = pl.int_range(len(distinct), eager=True)
    in_column = in_batch.cast(distinct.dtype).replace_strict(distinct, numbering, default=0)
    return gather(in_column.to_numpy(), indices)


def _rows_meeting(condition: Formula, aliases: dict[str, str], meanings: _Meanings, batch: Batch) -> Batch:
    """The rows of a batch that meet a condition. `aliases` gives the batch's name for each of its columns."""

    def read(name: str) -> Operand:
        values = batch[aliases[name]]
        if name not in meanings:
            return Operand.of_numbers(pl.Series(values)) or Operand(pl.Series(values))
        distinct, operand = meanings[name]
        return operand.take(indices_in(distinct, values))

    return {"rows": np.flatnonzero(condition.holds(read, len(batch["id"])))}
