"""Draws on a cluster. The driver forms pools from cells' totals, and workers find who holds each position.

Donors are cut into stretches of their one-machine order, by cell and then by key, so that a huge class is
many tasks. A stretch with very many recipients is copied, and they are shared out among the copies.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import functions as sql

from donorpool._util.arrays import Ints, Keys, offsets
from donorpool.classes.cells import form_cells
from donorpool.classes.placement import place_in_saved
from donorpool.engine.spark.batches import Batch, mapped, summed
from donorpool.engine.spark.coding import Coded
from donorpool.engine.spark.sides import Read, Sides, band_stand_ins
from donorpool.hotdeck.cell_order import CellOrder
from donorpool.hotdeck.donor_list import DonorList
from donorpool.hotdeck.draws import draw_positions
from donorpool.hotdeck.pools import NO_POOL, CellPools, form_pools
from donorpool.sampling.keys import RecordKeys, ids_as_text
from donorpool.sampling.mixer import mix, uniform
from donorpool.sampling.ordering import order_by_key
from donorpool.sampling.weights import scaling_exponent, to_integer_weights
from donorpool.spec.saved_classes import Definition

TASK_ROWS = 500_000


@dataclass(frozen=True)
class _Cells:
    """Finds a record's cell, by a digest of the levels that stand for its own."""

    sides: Sides
    stand_in: list[Ints]
    power: int | None
    digests: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    cell: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def whole(self, read: Read) -> Ints:
        return read.responds * (
            1 if self.power is None else to_integer_weights(read.weights * read.responds, self.power)
        )

    def totals(self, batch: Batch) -> Batch:
        read = self.sides.read(batch)
        found = {
            f"c{slot}": own[codes]
            for slot, (own, codes) in enumerate(zip(self.stand_in, read.codes, strict=True))
        }
        whole = self.whole(read)
        sums = {
            "donors": read.responds,
            "asks": read.asks,
            "whole": whole,
            "squares": whole.astype(float) ** 2,
        }
        return found | sums | {"all": np.zeros(len(whole))}

    def of(self, read: Read) -> Ints:
        levels = [own[codes] for own, codes in zip(self.stand_in, read.codes, strict=True)]
        return self.cell[np.searchsorted(self.digests, _digests(levels, len(read.keys)))]


def _digests(levels: list[Ints], size: int) -> Keys:
    digests = np.zeros(size, np.uint64)
    for own in levels:
        digests = mix(digests ^ own.astype(np.uint64))
    return digests


class Dealing:
    """One set of classes over a Spark table: its cells, their donors' totals and their pools."""

    def __init__(
        self, coded: Coded, definition: Definition, sides: Sides, donors: int, heaviest: float
    ) -> None:
        columns = {
            a.name: source.column for a, source in zip(definition.auxiliaries, sides.auxiliaries, strict=True)
        }
        stand_in = [
            band_stand_ins(auxiliary, columns[auxiliary.name]) for auxiliary in definition.auxiliaries
        ]
        finder = _Cells(sides, stand_in, None if sides.weight is None else scaling_exponent(heaviest, donors))
        keys = [f"c{slot}" for slot in range(len(columns))]
        sums = {"donors": "long", "asks": "long", "whole": "long", "squares": "double"}
        found = summed(coded.frame, finder.totals, [*keys, "all"], sums)
        levels = [found[key].to_numpy() for key in keys]
        summarised = {
            name: own.with_codes(codes) for (name, own), codes in zip(columns.items(), levels, strict=True)
        }
        cells = form_cells(definition.auxiliaries, summarised, found.height)
        self.placement = place_in_saved(definition, cells)
        counts, self.asks, whole, squares = (
            found[name].to_numpy()[np.argsort(cells.of_record)] for name in sums
        )
        self._deck = CellOrder(cells.crossed(definition.within), self.placement.labels, counts)
        if sides.weight is not None:
            self._deck.weigh(whole, squares)
        self.cell_pools = form_pools(self._deck, self.placement, definition, self.asks > 0)
        self._coded, self._before = coded, offsets(whole[self._deck.cells])
        digests = _digests(levels, found.height)
        self._finder = _Cells(
            sides, stand_in, finder.power, np.sort(digests), cells.of_record[np.argsort(digests)]
        )

    @cached_property
    def _stretches(self) -> tuple[Ints, Keys]:
        """By rank, a cell's first stretch, and the shift that leaves a key's number among its own."""
        starts = self._deck.starts
        bits = np.frexp((np.maximum(np.diff(starts), 1) - 1) // TASK_ROWS)[1]
        opens = (np.diff(starts[:-1] // TASK_ROWS, prepend=-1) > 0) | (bits > 0)
        return np.cumsum(opens) - 1 + offsets(2**bits - 1)[:-1], (63 - bits).astype(np.uint64)

    def drawn(self, stream: int, first_pool: int, values: list[str]) -> Any:
        """A row for each recipient: its id, class, source, pool, pool_size, donor, and the `values`."""
        frame = self._coded.frame
        place_donors = partial(_donors, self._finder, self._deck.rank, *self._stretches)
        weights = summed(frame, place_donors, ["stretch"], {"whole": "long"})
        stretches, starts = weights["stretch"].to_numpy(), offsets(weights["whole"].to_numpy())
        asking = _Asking(
            self._finder,
            self.placement.labels,
            self.cell_pools,
            self._before,
            stretches,
            starts,
            stream,
            first_pool,
        )
        about = "class long, source long, pool long, pool_size long"
        recipients = mapped(frame, asking, f"key long, stretch long, position long, {about}", ["id"])

        copies = recipients.groupBy("stretch").agg(sql.ceil(sql.count("*") / TASK_ROWS).alias("copies"))
        copies = sql.broadcast(
            frame.sparkSession.createDataFrame(copies.collect(), "stretch long, copies long")
        )
        recipients = recipients.join(copies, "stretch").withColumn("copy", sql.pmod("key", "copies"))
        donors = mapped(frame, place_donors, "key long, stretch long, rank long, whole long", ["id", *values])
        donors = donors.join(copies, "stretch").withColumn(
            "copy", sql.explode(sql.sequence(sql.lit(0).cast("long"), sql.col("copies") - 1))
        )
        donors = donors.select(
            [sql.col(name).alias("donor" if name == "id" else f"their_{name}") for name in donors.columns]
        )
        shown = ["id", "class", "source", "pool", "pool_size"]
        schema = (
            recipients.select(shown)
            .crossJoin(donors.select("donor", *(sql.col(f"their_{v}").alias(v) for v in values)))
            .schema
        )
        schema = type(schema)([type(own)(own.name, own.dataType) for own in schema])
        together = recipients.groupBy("stretch", "copy").cogroup(
            donors.groupBy("their_stretch", "their_copy")
        )
        return together.applyInArrow(lambda asking, giving: _resolved(asking, giving, shown, values), schema)


def _donors(finder: _Cells, rank: Ints, first: Ints, shifts: Keys, batch: Batch) -> Batch:
    read = finder.sides.read(batch)
    rows = np.flatnonzero(read.responds)
    ranks, keys = rank[finder.of(read)[rows]], read.keys[rows]
    stretch = first[ranks] + (keys >> np.uint64(1) >> shifts[ranks]).astype(np.int64)
    return {"rows": rows, "key": keys, "stretch": stretch, "rank": ranks, "whole": finder.whole(read)[rows]}


@dataclass(frozen=True)
class _Asking:
    """Gives each recipient a stretch and a position in it; one without a pool gets the stretch -1."""

    finder: _Cells
    labels: Ints
    cell_pools: CellPools
    before: Ints
    stretches: Ints
    starts: Ints
    stream: int
    first_pool: int

    def __call__(self, batch: Batch) -> Batch:
        read, pools = self.finder.sides.read(batch), self.cell_pools.pools
        rows = np.flatnonzero(read.asks)
        cells, keys = self.finder.of(read)[rows], read.keys[rows]
        pool = self.cell_pools.of_cell[cells]
        served, (stretch, position) = pool != NO_POOL, np.full((2, len(rows)), -1)
        found, _ = draw_positions(
            self.before.__getitem__, pools, pool[served], uniform(keys[served], self.stream)
        )
        index = np.searchsorted(self.starts, found, "right") - 1
        stretch[served], position[served] = self.stretches[index], found - self.starts[index]
        about = {
            "class": self.labels[cells],
            "source": self.cell_pools.source[cells],
            "pool": pool + self.first_pool + 1,
        }
        about["pool_size"] = np.append(pools.sizes, 0)[pool]
        return {"rows": rows, "key": keys, "stretch": stretch, "position": position, **about}


def _resolved(asking: Any, giving: Any, shown: list[str], values: list[str]) -> Any:
    chosen = pa.nulls(asking.num_rows, pa.int64())
    if giving.num_rows and asking.num_rows:
        ranks = giving["their_rank"].to_numpy()
        keys = RecordKeys(
            giving["their_key"].to_numpy().view(np.uint64), ids_as_text(pl.Series(giving["donor"]))
        )
        order = order_by_key(ranks - ranks.min(), keys)
        donor_list = DonorList(
            order, np.array([0, len(order)]), offsets(giving["their_whole"].to_numpy()[order])
        )
        chosen = donor_list.record_at(asking["position"].to_numpy())
    given = {
        "donor": giving["donor"].take(chosen),
        **{name: giving[f"their_{name}"].take(chosen) for name in values},
    }
    return pa.table({name: asking[name] for name in shown} | given)
