"""The filled Spark table and its audit, from the recipients' rows."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from pyspark.sql import functions as sql

from donorpool.engine.spark.batches import field
from donorpool.engine.spark.coding import LABEL, Coded
from donorpool.engine.spark.job import Drawn
from donorpool.errors import SettingsError, quoted
from donorpool.hotdeck.pools import DonorSource


def check_flags(coded: Coded, name: str) -> None:
    """A column under a flag's name must be ours, which on Spark means true or false."""
    types = dict(coded.table.dtypes)
    imputed, donor, unfilled = (coded.flag(name, ending) for ending in ("imputed", "donor", "unfilled"))
    for flag in (imputed, donor, unfilled):
        if flag in types and (types.get(imputed) != "boolean" or types.get(unfilled, "boolean") != "boolean"):
            raise SettingsError(
                f"The flags of {quoted(name)} need the column {quoted(flag)}, which {LABEL} already uses for "
                "something else. Rename that column, or if it is an earlier run's flag, cast it to boolean."
            )


def _rows_for(coded: Coded, parts: Sequence[Drawn], name: str) -> Any:
    value = sql.col(coded.value_field(name)).alias("value")
    shown = [sql.col("id").alias("record"), value, "donor", "class", "source", "pool", "pool_size"]
    own = [part.rows.select(shown) for part in parts if name in part.columns]
    if not own:
        nothing = coded.frame.limit(0).withColumns(
            {"donor": sql.col("id"), **{n: sql.col("key") for n in shown[3:]}}
        )
        return nothing.select(shown)
    return reduce(lambda first, second: first.unionByName(second), own)


def filled(coded: Coded, parts: Sequence[Drawn], columns: Sequence[str], gaps_allowed: bool) -> Any:
    table = coded.table
    for name in columns:
        own, (imputed, donor, unfilled) = (
            coded.own(name),
            (coded.flag(name, e) for e in ("imputed", "donor", "unfilled")),
        )
        record, value, giver = (f"({part} from donorpool)" for part in ("record", "value", "donor"))
        rows = _rows_for(coded, parts, name).select("record", "value", "donor").toDF(record, value, giver)
        asked, served = field(record).isNotNull(), field(giver).isNotNull()
        changes = {
            own: sql.when(served, field(value)).otherwise(field(own)),
            imputed: sql.when(asked, served).otherwise(coded.earlier(name)),
            donor: sql.when(asked, field(giver)).otherwise(field(donor) if donor in table.columns else None),
        }
        if gaps_allowed or unfilled in table.columns:
            changes[unfilled] = asked & ~served
        joined = table.join(rows, field(str(coded.id)) == field(record), "left")
        metadata = {column.name: column.metadata for column in table.schema}
        table = joined.select(
            *(
                changes.get(n, field(n)).alias(n, metadata=metadata.get(n, {}))
                for n in dict.fromkeys([*table.columns, *changes])
            )
        )
    return table


def audit(coded: Coded, parts: Sequence[Drawn], columns: Sequence[str]) -> Any:
    types = {coded.table.schema[coded.own(name)].dataType for name in columns}
    words = sql.array(*(sql.lit(source.text) for source in DonorSource))
    each = (
        _rows_for(coded, parts, name).select(
            "record",
            sql.lit(coded.own(name)).alias("column"),
            sql.col("value").cast("string") if len(types) > 1 else "value",
            "donor",
            sql.nullif("class", sql.lit(0)).alias("class"),
            words[sql.col("source").cast("int")].alias("source"),
            sql.when(sql.col("donor").isNotNull(), sql.col("pool")).alias("pool"),
            "pool_size",
        )
        for name in columns
    )
    return reduce(lambda first, second: first.unionByName(second), each)
