"""The Spark tables that a run gives: the filled table, its release without donors, and the audit."""

from functools import reduce

lazy from pyspark import sql
lazy from pyspark.sql import functions

from donorpool.engine.spark.batches import column_named
from donorpool.engine.spark.drawing import POOL_FIELDS
from donorpool.engine.spark.job import SparkRun
from donorpool.hotdeck.pools import DonorSource
from donorpool.io.flags import donor_columns_among, flag_names


def filled_table(run: SparkRun) -> sql.DataFrame:
    """The user's table with the donated values and their flags. Every column keeps its metadata."""
    table = run.encoded.table
    frame = table.frame
    # These names are unlikely to be those of any of the user's columns.
    aliases = [f"({name} from donorpool)" for name in ("record", "value", "donor")]
    record, value, donor = map(column_named, aliases)
    is_recipient = record.isNotNull()
    is_filled = donor.isNotNull()
    for target in map(table.require, run.plan.targets):
        flags = flag_names(table, target)
        imputed_earlier = table.imputed_earlier(target)
        earlier_donor = column_named(flags.donor) if flags.donor in frame.columns else None
        columns = {name: column_named(name) for name in frame.columns}
        columns[target] = functions.when(is_filled, value).otherwise(columns[target])
        columns[flags.imputed] = functions.when(is_recipient, is_filled).otherwise(imputed_earlier)
        columns[flags.donor] = functions.when(is_recipient, donor).otherwise(earlier_donor)
        if "gaps" in run.plan.job.allow or flags.unfilled in frame.columns:
            columns[flags.unfilled] = is_recipient & ~is_filled
        metadata = {field.name: field.metadata for field in frame.schema}
        donations = _donor_map(run, target).select("record", "value", "donor").toDF(*aliases)
        joined = frame.join(donations, column_named(str(table.id)) == record, "left")
        frame = joined.select([c.alias(name, metadata=metadata.get(name, {})) for name, c in columns.items()])
    return frame


def without_donors(run: SparkRun, filled: sql.DataFrame) -> sql.DataFrame:
    """The filled table without the columns that name donors, whether of this run or of earlier ones."""
    names = filled.columns
    table = run.encoded.table
    return filled.drop(*donor_columns_among(names, lambda name: flag_names(table, name).imputed in names))


def audit_table(run: SparkRun) -> sql.DataFrame:
    """A row for each gap. The values are given as text if the targets are of different types."""
    table = run.encoded.table
    targets = [table.require(name) for name in run.plan.targets]
    has_mixed_types = len({table.frame.schema[name].dataType for name in targets}) > 1
    source_texts = functions.array(*(functions.lit(source.text) for source in DonorSource))
    audits = (
        _donor_map(run, target).select(
            "record",
            functions.lit(target).alias("column"),
            functions.col("value").cast("string") if has_mixed_types else "value",
            "donor",
            functions.nullif("class", functions.lit(0)).alias("class"),
            source_texts[functions.col("source").cast("int")].alias("source"),
            functions.when(functions.col("donor").isNotNull(), functions.col("pool")).alias("pool"),
            "pool_size",
        )
        for target in targets
    )
    return reduce(lambda first, second: first.unionByName(second), audits)


def _donor_map(run: SparkRun, target: str) -> sql.DataFrame:
    """A row for each gap in one target, from all the patterns of gaps that include it."""
    encoded = run.encoded
    maps = [fills.donor_map for fills in run.patterns if target in map(encoded.table.require, fills.columns)]
    if not maps:
        # A target of a block may have no gaps, and its empty map must still have columns of the right types.
        placeholders = [f"key AS {name}" for name in POOL_FIELDS]
        maps = [encoded.frame.limit(0).selectExpr("*", "id AS record", "id AS donor", *placeholders)]
    value = functions.col(encoded.value_field(target)).alias("value")
    selected = [donor_map.select("record", value, "donor", *POOL_FIELDS) for donor_map in maps]
    return reduce(lambda first, second: first.unionByName(second), selected)
