"""A Spark table's named columns as small whole numbers, with their distinct values on the driver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pyspark.sql import functions as sql

from donorpool._util import names
from donorpool._util.arrays import Bools, Ints, gather
from donorpool._util.names import as_names
from donorpool.columns.column import Column, Form
from donorpool.columns.distinct import distinct_values
from donorpool.columns.meaning import Declared, Role, holds_any_code, interpret
from donorpool.dataset.opening import open_records
from donorpool.edits.formulas import Formula
from donorpool.edits.operands import Operand
from donorpool.engine.spark.batches import Batch, collected, field, mapped
from donorpool.errors import DataError, quoted
from donorpool.sampling.keys import ids_as_text, keys_of
from donorpool.spec.job import Job
from donorpool.spec.saved_classes import Definition

LABEL = "the Spark table"
_WHOLE_NUMBERS = ("byte", "short", "integer", "long")
_NUMBERS = (*_WHOLE_NUMBERS, "double")


@dataclass(frozen=True)
class Source:
    """A column for a role: the `slot` of its places among the distinct values, and what those mean."""

    slot: int
    column: Column
    inapplicable: Bools

    def codes(self, batch: Batch) -> Ints:
        return self.column.codes[batch[f"place{self.slot}"].to_numpy()]

    def imputed(self, batch: Batch) -> Bools:
        return batch[f"flag{self.slot}"].to_numpy(zero_copy_only=False)

    def reported(self, batch: Batch) -> Bools:
        return (self.codes(batch) > 0) & ~self.imputed(batch)

    def gaps(self, batch: Batch) -> Bools:
        return (self.codes(batch) == 0) & ~self.inapplicable[batch[f"place{self.slot}"].to_numpy()]


@dataclass(frozen=True)
class _Encoder:
    values: list[pl.Series]
    id: str

    def __call__(self, batch: Batch) -> Batch:
        found: Batch = {"rows": np.arange(len(batch["flag0"]))}
        found["key"] = keys_of(pl.Series(self.id, batch["id"]), lambda _: LABEL).values
        for slot, values in enumerate(self.values):
            found[f"place{slot}"] = _places(values, batch[f"value{slot}"])
        return found


def _places(values: pl.Series, array: Any) -> Ints:
    """Where each of a batch's values is among the distinct ones."""
    if not values.count():
        return np.zeros(len(array), np.int64)
    own, places = distinct_values(pl.Series(array))
    found = own.cast(values.dtype).replace_strict(values, pl.int_range(len(values), eager=True), default=0)
    return gather(found.to_numpy(), places)


def _meeting(formula: Formula, levels: dict[str, tuple[pl.Series, Operand]], batch: Batch) -> Batch:
    def read(name: str) -> Operand:
        array = batch[f"tested{formula.names.index(name)}"]
        if name in levels:
            return levels[name][1].take(_places(levels[name][0], array))
        return Operand.of_numbers(pl.Series(array)) or Operand(pl.Series(array))

    rows = np.flatnonzero(formula.holds(read, len(batch["id"])))
    return {"rows": rows, "met": rows}


class Coded:
    """`frame` has each record in scope: its id, key, places, flags, and the values that it could give."""

    def __init__(
        self,
        table: Any,
        wanted: Sequence[str],
        given: Sequence[str],
        saved: Sequence[Definition],
        job: Job,
    ) -> None:
        self.table, self.id, self.where = (
            table,
            job.id and names.require(job.id, table.columns, LABEL),
            job.where,
        )
        self._saved, self._job = saved, replace(job, id=None, where=None)
        reading = job.reading
        declared = [*job.missing, *job.not_applicable]
        for name in {*declared, *reading.kind, *as_names(reading.exact)} - {"*"}:
            self.own(name)
        self._slots = {own: slot for slot, own in enumerate(dict.fromkeys(map(self.own, wanted)))}
        narrow = self._in_scope(
            [
                (field(self.id) if self.id else sql.monotonically_increasing_id()).alias("id"),
                *(field(own).alias(f"value{slot}") for own, slot in self._slots.items()),
                *(self.earlier(own).alias(f"flag{slot}") for own, slot in self._slots.items()),
            ]
        )
        self._distinct = {
            own: collected(narrow.groupBy(f"value{slot}").count(), f"values of {quoted(own)}").sort(
                f"value{slot}"
            )
            for own, slot in self._slots.items()
        }
        self.size = int(next(iter(self._distinct.values()))["count"].sum())
        if not self.size:
            raise DataError(f"There are no records in scope in {LABEL}. Check it, and any condition.")
        if self.id:
            self._check_ids(self.id)
        schema = ", ".join(
            f"{name} long" for name in ("key", *(f"place{slot}" for slot in self._slots.values()))
        )
        kept = ["id", *(f"flag{slot}" for slot in self._slots.values()), *map(self.value_field, given)]
        encoder = _Encoder([values.to_series() for values in self._distinct.values()], self.id or "id")
        self.frame = mapped(narrow, encoder, schema, kept).persist()

    def own(self, name: str) -> str:
        return names.require(name, self.table.columns, LABEL)

    def flag(self, name: str, ending: str) -> str:
        wanted = f"{self.own(name).strip()}_{ending}"
        return names.find(wanted, self.table.columns, LABEL) or wanted

    def earlier(self, name: str) -> Any:
        """Whether an earlier run imputed a column's value."""
        flag = self.flag(name, "imputed")
        return (
            sql.coalesce(field(flag).try_cast("boolean"), sql.lit(False))
            if flag in self.table.columns
            else sql.lit(False)
        )

    def value_field(self, name: str) -> str:
        return f"value{self._slots[self.own(name)]}"

    def declared(self, name: str, form: Form | None = None) -> Declared:
        empty = pl.DataFrame({self.own(name): []})
        return open_records(empty, [name], self._job, self._saved, lenient=True).declared(name, form)

    def source(self, name: str, role: Role, form: Form | None = None) -> Source:
        distinct, declared = self._distinct[self.own(name)], self.declared(name, form)
        values, repeats = distinct.to_series().alias(name), distinct["count"].to_numpy().astype(np.float64)
        column = interpret(values, role, declared, lambda _: LABEL, repeats)
        codes = declared.not_applicable
        inapplicable = holds_any_code(values, codes, declared) if codes else np.zeros(len(values), np.bool_)
        return Source(self._slots[self.own(name)], column, inapplicable)

    def _in_scope(self, columns: list[Any]) -> Any:
        """These columns of the records that meet the condition, which is tested as on one machine."""
        if self.where is None:
            return self.table.select(columns)
        formula = Formula.parse(self.where)
        tested = [field(self.own(name)).alias(f"tested{slot}") for slot, name in enumerate(formula.names)]
        frame, kept = self.table.select(*columns, *tested), self.table.select(columns).columns
        levels = {}
        for slot, name in enumerate(formula.names):
            declared = self.declared(name)
            if (
                not (declared.gaps or declared.not_applicable)
                and frame.schema[f"tested{slot}"].dataType.typeName() in _NUMBERS
            ):
                continue
            distinct = collected(frame.groupBy(f"tested{slot}").count(), f"values of {quoted(name)}")
            values, repeats = (
                distinct.to_series().alias(name),
                distinct["count"].to_numpy().astype(np.float64),
            )
            levels[name] = (
                values,
                Operand.of(interpret(values, "condition", declared, lambda _: LABEL, repeats)),
            )
        test = partial(_meeting, formula, levels)
        test(
            {
                name: own.combine_chunks()
                for name, own in zip(frame.columns, frame.limit(1).toArrow(), strict=True)
            }
        )  # fails here, plainly
        return mapped(frame, test, "met long", kept).drop("met")

    def _check_ids(self, name: str) -> None:
        """Ids that Spark tells apart may still be one to us, as 7 and 7.0 are."""
        ids, remedy = self.table.select(field(name).alias("id")), "Give each record its own id."
        keys_of(pl.DataFrame(ids.limit(1).toArrow()).to_series().alias(name), lambda _: LABEL)
        if ids.filter(sql.coalesce(sql.trim(sql.col("id").cast("string")), sql.lit("")).isin("", "NaN")).take(
            1
        ):
            raise DataError(f"In {LABEL}, {quoted(name)} is empty for some record. {remedy}")
        keyed = ids.withColumn("key", sql.col("id"))
        if ids.schema["id"].dataType.typeName() not in _WHOLE_NUMBERS:
            keyed = mapped(ids.withColumn("flag0", sql.lit(False)), _Encoder([], name), "key long", ["id"])
        shared = [row[0] for row in keyed.groupBy("key").count().filter("count > 1").take(1000)]
        if not shared:
            return
        suspects = ids_as_text(
            pl.Series(keyed.filter(sql.col("key").isin(shared)).limit(100_000).toArrow()["id"])
        )
        if len(repeated := suspects.filter(suspects.is_duplicated())):
            raise DataError(f"In {LABEL}, {quoted(name)} repeats {quoted(repeated[0])}. {remedy}")
