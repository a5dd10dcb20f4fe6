"""Dictionary encoding of a Spark table's columns.

The driver holds each column's distinct values and works out what they mean, as it would on one machine. The
workers hold only each record's index among those values.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
lazy from pyspark import sql
lazy from pyspark.sql import functions

from donorpool._util.arrays import Bools, Ints, group_sum
from donorpool.columns.column import UNKNOWN, Column, Form
from donorpool.columns.meaning import Role, holds_any_code
from donorpool.engine.spark.batches import Batch, column_named, map_batches
from donorpool.engine.spark.table import LABEL, SparkTable, batch_keys, frequency_table, indices_in
from donorpool.errors import DataError
from donorpool.sampling.weights import checked_weights


@dataclass(frozen=True)
class EncodedColumn:
    """What a worker needs to read one column from a batch of an `EncodedTable`.

    Attributes:
        number: The number that ends the names of this column's fields in a batch.
        column: The column's levels, with a code for each distinct value instead of each record.
        inapplicable: Which distinct values are codes for "not applicable".
    """

    number: int
    column: Column
    inapplicable: Bools

    def codes(self, batch: Batch) -> Ints:
        return self.column.codes[self._indices(batch)]

    def latest_codes(self, batch: Batch) -> Ints:
        """The codes with the previous sweep's imputed values in the gaps, if there has been a sweep."""
        indices: Ints = np.asarray(batch.get(f"latest_index{self.number}", self._indices(batch)))
        return self.column.codes[indices]

    def imputed_earlier(self, batch: Batch) -> Bools:
        return np.asarray(batch[f"imputed{self.number}"])

    def reported(self, batch: Batch) -> Bools:
        return (self.codes(batch) != UNKNOWN) & ~self.imputed_earlier(batch)

    def gaps(self, batch: Batch) -> Bools:
        return (self.codes(batch) == UNKNOWN) & ~self.inapplicable[self._indices(batch)]

    def recoded(self, new_levels: Ints) -> EncodedColumn:
        """This column with each level replaced by the one that `new_levels` gives for it."""
        return replace(self, column=self.column.with_codes(new_levels[self.column.codes]))

    def _indices(self, batch: Batch) -> Ints:
        return np.asarray(batch[f"index{self.number}"])


class EncodedTable:
    """The records in scope, with the named columns encoded. Spark caches them until `frame` is unpersisted.

    Attributes:
        size: The number of records in scope.
        frame: Each record's id and key; for each column, the value's index and whether an earlier run imputed
            it; and the stored values of the `donated` columns.
        codes: The same without ids and stored values, which are slow to send and not needed to count.
        filled: The columns that have an earlier sweep's imputed values beside them.
    """

    def __init__(self, table: SparkTable, donated: Sequence[str] = ()) -> None:
        self.table = table
        self.filled: Sequence[str] = ()
        self._donated = donated
        self._names = table.names
        ids = table.row_numbers() if table.id is None else column_named(table.id)
        values = {self.value_field(name): column_named(name) for name in self._names}
        flags = {f"imputed{number}": table.imputed_earlier(name) for number, name in enumerate(self._names)}
        in_scope = table.select_in_scope({"id": ids} | values | flags)
        self._frequencies = [frequency_table(in_scope, self.value_field(name), name) for name in self._names]
        self.size = int(self._frequencies[0]["count"].sum())
        if not self.size:
            raise DataError(f"There are no records in scope in {LABEL}. Check it, and any condition.")
        table.check_ids()
        encode = partial(_encode, table.id or "id", [counts.to_series() for counts in self._frequencies])
        integers = ["key", *(f"index{number}" for number in range(len(self._names)))]
        keep = ["id", *flags, *map(self.value_field, donated)]
        self.frame = map_batches(in_scope, encode, integers, keep=keep).persist()
        self.codes = self.frame.select(*integers, *flags)

    def value_field(self, name: str) -> str:
        """The name under which `frame` holds a column's stored values."""
        return f"value{self._names.index(self.table.require(name))}"

    def index_field(self, name: str) -> str:
        """The name under which `frame` holds the indices of a column's values."""
        return f"index{self._names.index(self.table.require(name))}"

    @contextmanager
    def with_donations(self, donations: sql.DataFrame | None) -> Iterator[EncodedTable]:
        """This table with a sweep's imputed values beside the stored ones. Spark caches it meanwhile.

        `donations` has each recipient's id as "record", and the `index_field` of each target with gaps.
        """
        if donations is None:
            yield self
            return
        fields = [name for name in donations.columns if name != "record"]
        donated = donations.select("record", *(functions.col(f).alias(f"donated_{f}") for f in fields))
        latest = {f"latest_{name}": functions.coalesce(f"donated_{name}", name) for name in fields}
        joined = self.frame.join(donated, functions.col("id") == functions.col("record"), "left")
        swept = copy(self)
        swept.filled = self._donated
        swept.frame = joined.withColumns(latest).select(*self.frame.columns, *latest).persist()
        swept.codes = swept.frame.select(*self.codes.columns, *latest)
        try:
            yield swept
        finally:
            swept.frame.unpersist()

    def column(self, name: str, role: Role, form: Form | None = None) -> EncodedColumn:
        """A column, read as its role in the job requires."""
        number = self._names.index(self.table.require(name))
        frequencies = self._frequencies[number]
        column = self.table.interpret(name, frequencies, role, form)
        declared = self.table.declared(name, form)
        inapplicable = np.zeros(frequencies.height, np.bool_)
        if codes := declared.not_applicable:
            inapplicable = holds_any_code(frequencies.to_series().alias(name), codes, declared)
        return EncodedColumn(number, column, inapplicable)

    def stored_counts(self, encoded: EncodedColumn) -> Ints:
        """The number of records at each level of a column, without any sweep's imputed values."""
        frequencies = self._frequencies[encoded.number]["count"].to_numpy().astype(np.float64)
        return group_sum(encoded.column.codes, frequencies, encoded.column.size).astype(np.int64)

    def stored_values(self, name: str, rows: pl.DataFrame) -> pl.Series:
        """A column's values as the table stores them, for some collected rows of `codes`."""
        distinct = self._frequencies[self._names.index(self.table.require(name))].to_series()
        return distinct.gather(rows[self.index_field(name)])

    def targets(self, names: Sequence[str]) -> list[EncodedColumn]:
        return [self.column(name, "target") for name in names]

    def weight(self, name: str | None) -> EncodedColumn | None:
        """The survey weight, if there is one. A missing or negative weight is an error."""
        if name is None:
            return None
        weight = self.column(name, "weight")
        checked_weights(weight.column, lambda _: LABEL)
        return weight


def _encode(id_name: str, distinct: Sequence[pl.Series], batch: Batch) -> Batch:
    indices = {f"index{n}": indices_in(values, batch[f"value{n}"]) for n, values in enumerate(distinct)}
    return batch_keys(id_name, batch) | indices
