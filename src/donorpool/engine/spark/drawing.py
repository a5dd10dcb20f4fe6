"""Drawing donors on a cluster, so that each recipient gets the donor that it would get on one machine.

A draw is a position in the cumulative weight of the donor list, in which donors are sorted by cell and then
by record key. That list is never collected. It is cut into shards of consecutive donors, and the driver knows
only each shard's total weight. Each recipient is sent to the shard that holds its position, where one Spark
task sorts the donors and looks the position up.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
lazy from pyspark import sql
lazy from pyspark.sql import functions

from donorpool._util.arrays import Bools, Ints, offsets
from donorpool.classes.placement import cells_for, place_in_saved
from donorpool.engine.spark.batches import Batch, GroupedValues, map_batches, nullable_schema, sum_by_group
from donorpool.engine.spark.encoding import EncodedTable
from donorpool.engine.spark.variables import BatchRecords, ClassVariables
from donorpool.hotdeck.cell_order import CellOrder
from donorpool.hotdeck.donor_list import DonorList
from donorpool.hotdeck.draws import draw_positions
from donorpool.hotdeck.pools import NO_POOL, form_pools
from donorpool.sampling.keys import RecordKeys, ids_as_text
from donorpool.sampling.mixer import uniform
from donorpool.sampling.ordering import order_by_key
from donorpool.sampling.weights import to_integer_weights
from donorpool.spec.saved_classes import Definition

# One Spark task handles about this many donors, and at most about this many recipients.
TASK_ROWS = 500_000
# The audit's columns that say which class and donor pool a recipient drew from.
POOL_FIELDS = ("class", "source", "pool", "pool_size")
# The shard of the recipients that have no donor pool. It holds no donors.
NO_SHARD = -1


class SparkPools:
    """One set of classes applied to a Spark table, with a donor pool for each cell that has a recipient.

    It is broadcast to the workers, so it holds only arrays by cell, and never a Spark table.

    Args:
        exponent: The power of two that scales the weights to integers, or None if there are no weights.

    Attributes:
        recipient_counts: The number of recipients in each cell.
    """

    def __init__(
        self, table: EncodedTable, definition: Definition, variables: ClassVariables, exponent: int | None
    ) -> None:
        self._variables = variables
        self._cell_rule = partial(cells_for, definition)
        self._exponent = exponent
        integers = ["donors", "recipients", "weight"]
        # A worker finds a record's cell by a binary search among these hashes.
        (self._hashes,), totals = sum_by_group(
            table.codes, self._cell_totals, 1, integers, ["squares"], variables.level_fields
        )
        self.cells = self._cell_rule(variables.columns(totals), len(self._hashes))
        by_cell = np.argsort(self.cells.of_record)
        donor_counts, self.recipient_counts, weights, squares = (
            totals[name][by_cell] for name in (*integers, "squares")
        )

        placement = place_in_saved(definition, self.cells)
        order = CellOrder(self.cells.crossed(definition.within), placement.labels, donor_counts)
        if exponent is not None:
            order.weigh(weights, squares)
        self.cell_pools = form_pools(order, placement, definition, self.recipient_counts > 0)
        self._labels = placement.labels

        # A cell's rank is its index in the order of the donor list. The next three arrays are by rank.
        self._rank = order.rank
        self._weight_before = offsets(weights[order.cells])
        self._first_shard, self._shard_bits = _shard_cells(order.starts)

    def draw(
        self, table: EncodedTable, columns: Sequence[str], stream: int, first_pool: int
    ) -> sql.DataFrame:
        """Return a row for each recipient: "record", the `POOL_FIELDS`, "donor" and the donor's values.

        Each value is given both as it is stored and by its index, in the fields that `table` has for those.

        Args:
            first_pool: How many pools the step has numbered already, for other patterns of gaps.
        """
        (shards,), totals = sum_by_group(table.codes, self._shard_weights, 1, ["weight"])
        draw = partial(self._draw_positions, shards, offsets(totals["weight"]), stream, first_pool)
        recipients = map_batches(table.frame, draw, ["key", "shard", "position", *POOL_FIELDS], keep=["id"])
        values = [*map(table.value_field, columns), *map(table.index_field, columns)]
        donated = ["id", *values]
        donors = map_batches(table.frame, self._donors, ["key", "shard", "rank", "weight"], keep=donated)
        return _join_by_shard(recipients, donors, donated).toDF("record", *POOL_FIELDS, "donor", *values)

    # The methods below run on the workers.

    def has_pool(self, batch: Batch) -> Bools:
        cells = self._cells_of(self._variables.read(batch))
        return np.not_equal(self.cell_pools.of_cell[cells], NO_POOL)

    def _cell_totals(self, batch: Batch) -> GroupedValues:
        """The values to sum by cell, and the levels from which the driver can form the same cell."""
        records = self._variables.read(batch)
        weights = self._donor_weights(records)
        counts = {"donors": records.donors, "recipients": records.recipients}
        sums = {"weight": weights, "squares": np.square(weights, dtype=np.float64)}
        hashes = self._variables.cell_hashes(self._cell_rule, records)
        return [hashes], counts | sums | self._variables.named_levels(records)

    def _donor_weights(self, records: BatchRecords) -> Ints:
        """Each donor's weight as an integer, and zero for every other record."""
        if self._exponent is None:
            return records.donors.astype(np.int64)
        # The exponent suits the donors' weights only, so a heavier recipient's weight could overflow.
        weights = np.where(records.donors, records.weights, 0.0)
        return np.where(records.donors, to_integer_weights(weights, self._exponent), 0)

    def _cells_of(self, records: BatchRecords) -> Ints:
        hashes = self._variables.cell_hashes(self._cell_rule, records)
        return self.cells.of_record[np.searchsorted(self._hashes, hashes)]

    def _donors(self, batch: Batch) -> Batch:
        """The donors in a batch, with each one's key, shard, rank of cell and integer weight."""
        records = self._variables.read(batch)
        rows = np.flatnonzero(records.donors)
        ranks = self._rank[self._cells_of(records)[rows]]
        keys = records.keys[rows]
        # In NumPy a shift by all 64 bits gives zero, which is right for a cell that has a single shard.
        leading_bits = keys >> (64 - self._shard_bits[ranks]).astype(np.uint64)
        shards = self._first_shard[ranks] + leading_bits.astype(np.int64)
        weights = self._donor_weights(records)[rows]
        return {"rows": rows, "key": keys, "shard": shards, "rank": ranks, "weight": weights}

    def _shard_weights(self, batch: Batch) -> GroupedValues:
        donors = self._donors(batch)
        return [donors["shard"]], {"weight": donors["weight"]}

    def _draw_positions(
        self, shards: Ints, starts: Ints, stream: int, first_pool: int, batch: Batch
    ) -> Batch:
        """Draw a shard for each recipient in a batch, and a position in that shard's cumulative weight.

        Args:
            shards: The shards that have donors, in order.
            starts: For each of those, the total weight of the donors in earlier shards.
        """
        records = self._variables.read(batch)
        rows = np.flatnonzero(records.recipients)
        cells = self._cells_of(records)[rows]
        keys = records.keys[rows]
        pool = self.cell_pools.of_cell[cells]
        has_pool = pool != NO_POOL
        fractions = uniform(keys[has_pool], stream)
        drawn, _ = draw_positions(self._weight_before.take, self.cell_pools.pools, pool[has_pool], fractions)
        index = np.searchsorted(starts, drawn, "right") - 1
        shard, position = np.full((2, len(rows)), NO_SHARD)
        shard[has_pool] = shards[index]
        position[has_pool] = drawn - starts[index]
        return {
            "rows": rows,
            "key": keys,
            "shard": shard,
            "position": position,
            "class": self._labels[cells],
            "source": self.cell_pools.source[cells],
            "pool": first_pool + pool + 1,
            "pool_size": self.cell_pools.sizes_of(pool),
        }


def _shard_cells(starts: Ints) -> tuple[Ints, Ints]:
    """Return each cell's first shard, and the number of key bits that choose among its shards.

    `starts` gives where each cell begins in the donor list. Small cells share a shard. A cell of more than
    `TASK_ROWS` donors is split by the leading bits of their keys, which keeps the donors in order.
    """
    sizes = np.maximum(np.diff(starts), 1)
    _, bits = np.frexp((sizes - 1) // TASK_ROWS)
    passes_limit = np.diff(starts[:-1] // TASK_ROWS, prepend=-1) > 0
    begins_shard = passes_limit | (bits > 0)
    earlier_splits = offsets(2**bits - 1)[:-1]
    return np.cumsum(begins_shard) - 1 + earlier_splits, bits


def _join_by_shard(recipients: sql.DataFrame, donors: sql.DataFrame, donated: list[str]) -> sql.DataFrame:
    """Return each recipient's id and `POOL_FIELDS`, and the `donated` fields of the donor at its position."""
    # A shard with very many recipients is copied, and they are divided among the copies.
    copies = recipients.groupBy("shard").agg(functions.ceil(functions.count("*") / TASK_ROWS).alias("copies"))
    copies = functions.broadcast(donors.sparkSession.createDataFrame(copies.collect(), copies.schema))
    recipients = recipients.join(copies, "shard").withColumn("copy", functions.pmod("key", "copies"))
    every_copy = functions.expr("explode(sequence(0L, copies - 1))")
    donors = donors.join(copies, "shard").withColumn("copy", every_copy)
    # Both sides derive from one table, so Spark could not tell apart two columns of the same name.
    donors = donors.toDF(*(f"donor_{name}" for name in donors.columns))
    donor_fields = [f"donor_{name}" for name in donated]
    fields = [*recipients.select("id", *POOL_FIELDS).schema, *donors.select(donor_fields).schema]
    pairs = recipients.groupBy("shard", "copy").cogroup(donors.groupBy("donor_shard", "donor_copy"))
    return pairs.applyInArrow(
        lambda left, right: _look_up_donors(left, right, donor_fields), nullable_schema(fields)
    )


def _look_up_donors(recipients: pa.Table, donors: pa.Table, donor_fields: list[str]) -> pa.Table:
    """Sort one shard's donors as on one machine, and give each recipient the donor at its position."""
    chosen = pa.nulls(recipients.num_rows, pa.int64())
    if donors.num_rows and recipients.num_rows:
        ranks = donors["donor_rank"].to_numpy()
        ids = ids_as_text(pl.Series(donors["donor_id"]))
        keys = RecordKeys(donors["donor_key"].to_numpy().view(np.uint64), ids)
        order = order_by_key(ranks - ranks.min(), keys)
        cumulative = offsets(donors["donor_weight"].to_numpy()[order])
        donor_list = DonorList(order, np.array([0, len(order)]), cumulative)
        chosen = donor_list.record_at(recipients["position"].to_numpy())
    donated = {name: donors[name].take(chosen) for name in donor_fields}
    return pa.table({name: recipients[name] for name in ("id", *POOL_FIELDS)} | donated)
