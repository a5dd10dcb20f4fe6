"""Choosing the donor pool from which the recipients in each cell draw."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify, expand_ranges, first_members, offsets
from donorpool.classes.learned.selection import own_pools
from donorpool.classes.placement import Placement
from donorpool.clustering.kmeans import nearest
from donorpool.clustering.neighbours import LocatedSets, widen
from donorpool.hotdeck.cell_order import CellOrder
from donorpool.hotdeck.donor_list import Pools
from donorpool.spec.saved_classes import Definition

NO_POOL = -1
# The most patterns of unknown `by` values that get pools of their own. Each costs a pass over all cells.
MOST_PATTERNS = 16
# Each time that a donor pool is widened, the minimum number of donors is multiplied by this.
WIDENING_FACTOR = 4


class DonorSource(IntEnum):
    """How a recipient's donor pool was formed, or why it got no donor. The audit shows this as `source`."""

    OWN_CELL = 0
    CLASS = 1
    WIDENED = 2
    KNOWN_COLUMNS = 3
    ANY_GROUP = 4
    NO_DONOR = 5
    RULED_OUT = 6

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class CellPools:
    """Donor pools, and which of them the recipients in each cell draw from.

    Attributes:
        pools: The donor pools.
        of_cell: Each cell's pool number, or `NO_POOL`.
        source: How each cell's pool was formed, as a `DonorSource`.
    """

    pools: Pools
    of_cell: Ints
    source: Ints

    def sizes_of(self, pool: Ints) -> Ints:
        """Return the number of donors in each of these pools, and 0 for `NO_POOL`."""
        sizes: Ints = np.append(self.pools.sizes, 0)
        return sizes.take(pool)


type Widener = Callable[[Bools, float], CellPools]
"""A function that gives the selected cells donor pools of at least the given number of donors."""


def widening_minimums(min_donors: int, donor_count: int) -> Iterator[float]:
    """Yield the minimum pool size for each successive widening. The last, infinity, means the whole group."""
    while min_donors < donor_count:
        yield min_donors
        min_donors *= WIDENING_FACTOR
    yield np.inf


def form_pools(
    cell_order: CellOrder,
    placement: Placement,
    definition: Definition,
    has_recipients: Bools,
    min_donors: float | None = None,
) -> CellPools:
    """Choose a donor pool for each cell that has recipients.

    A cell with enough donors is its own pool. Any other draws from its imputation class within its `within`
    group, joined by the nearest classes if that has too few donors. If some of a cell's values are unknown,
    the cells that match it on the remaining columns take the place of its class.

    Passing `min_donors` forces a widening: no cell is its own pool, and every pool grows to that many donors,
    however distant the classes that must join it.
    """
    cells = placement.cells
    within = definition.within
    collector = _PoolCollector(cell_order, min_donors or definition.pooling.min_donors)
    # A class's reach is the greatest distance over which it may widen. Classes are numbered from 1.
    reaches = np.full(len(definition.classes) + 1, np.inf)
    if not min_donors:
        reaches[1:] = [np.inf if profile.reach is None else profile.reach for profile in definition.classes]
        has_group = cells.all_known(within)
        is_large = own_pools(cell_order.sizes * has_group, definition.pooling)
        collector.add_own_pools(np.flatnonzero(has_recipients & has_group & is_large))

    remaining = np.flatnonzero(has_recipients & (collector.pool_of_cell == NO_POOL))
    is_unknown = _unknown_by_values(placement, within, remaining)
    is_unknown |= {name: ~cells.columns[name].known for name in within}
    patterns, pattern_of_cell = _patterns(list(is_unknown.values()), remaining)
    for number, flags in enumerate(patterns.T):
        unknown = {name for name, flag in zip(is_unknown, flags, strict=True) if flag}
        group_of_cell = cells.crossed([name for name in within if name not in unknown])
        if unknown:
            known = [name for name in cells.columns if name not in unknown]
            class_of_cell = cells.crossed(known)
            centres = placement.partial_scores(first_members(class_of_cell), known)
            reach = np.full(len(centres), np.inf)
            if centres.shape[1]:
                reach = reaches[nearest(centres, placement.centres[1:]) + 1]
        else:
            (_, labels), class_of_cell = cross_classify([group_of_cell, placement.labels], cells.size)
            centres = placement.centres[labels]
            reach = reaches[labels]
        served = remaining[pattern_of_cell == number]
        collector.source[served] = DonorSource.KNOWN_COLUMNS if unknown else DonorSource.CLASS
        collector.add_class_pools(served, group_of_cell, class_of_cell, centres, reach)
        if unknown.intersection(within):
            collector.source[served] = DonorSource.ANY_GROUP
    return collector.finish()


def _patterns(masks: list[Bools], cells: Ints) -> tuple[Ints, Ints]:
    """Return the distinct patterns of the masks over these cells, one to a column, and each cell's."""
    return cross_classify([mask[cells].astype(np.int8) for mask in masks], len(cells))


def _unknown_by_values(placement: Placement, within: list[str], cells: Ints) -> dict[str, Bools]:
    """Return, for each `by` column whose unknown values change a cell's pool, the cells that have one.

    If the columns give over `MOST_PATTERNS` patterns, only the strongest predictors are returned. An unknown
    value in another column then leaves the cell in the class to which its remaining columns assign it.
    """

    def strength(name: str) -> float:
        column = placement.cells.columns[name]
        return placement.scorer.strength(column) if placement.scorer else int(np.count_nonzero(column.counts))

    names = [
        name for name, mask in placement.uninformative.items() if name not in within and mask[cells].any()
    ]
    names.sort(key=strength, reverse=True)
    while _patterns([placement.uninformative[name] for name in names], cells)[0].shape[1] > MOST_PATTERNS:
        names = names[: max(len(names) // 2, 4)]
    return {name: placement.uninformative[name] for name in names}


class _PoolCollector:
    """Collects donor pools a few at a time, and records which cells draw from each."""

    def __init__(self, cell_order: CellOrder, min_donors: float) -> None:
        self._cell_order = cell_order
        self._min_donors = min_donors
        self._pool_count = 0
        # Each array has three rows: a range's pool, its first segment, and the segment after its last.
        self._ranges: list[Ints] = [np.zeros((3, 0), np.int64)]
        self.pool_of_cell = np.full(len(cell_order.cells), NO_POOL)
        self.source = np.full(len(cell_order.cells), DonorSource.OWN_CELL, np.uint8)

    def add_own_pools(self, cells: Ints) -> None:
        """Give each of these cells a pool that holds only its own donors."""
        pools = np.arange(len(cells))
        ranks = self._cell_order.rank[cells]
        self._add(cells, pools, pools, ranks, ranks + 1)

    def add_class_pools(
        self, cells: Ints, group_of_cell: Ints, class_of_cell: Ints, centres: Floats, reach: Floats
    ) -> None:
        """Give each of these cells the pool of its class, widened if the class has too few donors.

        Every class lies inside one group, and has a row of `centres` and a `reach`. A thin class is joined
        by the nearest classes in its group. If that fails, or it has no centre, it takes the whole group.
        """
        group_of_class = group_of_cell[first_members(class_of_cell)]
        sizes = np.bincount(class_of_cell, self._cell_order.counts)
        # An infinite minimum asks for whole groups, so that no class takes part in the search for neighbours.
        is_located = ~np.isnan(centres).any(axis=1) & np.isfinite(self._min_donors)
        needed = np.unique(class_of_cell[cells])
        needed = needed[is_located[needed]]
        ample = needed[sizes[needed] >= self._min_donors]
        self._add_unions(cells, class_of_cell, ample, ample)

        thin = needed[sizes[needed] < self._min_donors]
        candidates = np.flatnonzero((sizes > 0) & is_located)
        thin_sets = LocatedSets(group_of_class[thin], centres[thin])
        candidate_sets = LocatedSets(group_of_class[candidates], centres[candidates])
        request, match = widen(thin_sets, reach[thin], candidate_sets, sizes[candidates], self._min_donors)
        pooled_sizes = np.bincount(thin[request], sizes[candidates[match]], len(sizes)).astype(np.float64)
        # A class with a finite reach accepts a pool below the minimum rather than take unlike donors.
        accepted = ((pooled_sizes[thin] >= self._min_donors) | np.isfinite(reach[thin]))[request]
        self._add_unions(cells, class_of_cell, thin[request[accepted]], candidates[match[accepted]])

        unserved = cells[self.pool_of_cell[cells] == NO_POOL]
        group_sizes = np.bincount(group_of_cell, self._cell_order.counts)
        unserved = unserved[group_sizes[group_of_cell[unserved]] > 0]
        whole_groups = np.unique(group_of_cell[unserved])
        self._add_unions(unserved, group_of_cell, whole_groups, whole_groups)

        # The audit calls a pool widened if it differs from its class's own donors, or if the class had no
        # position from which to find neighbours and so took its whole group.
        pooled_sizes[ample] = sizes[ample]
        pooled_sizes[class_of_cell[unserved]] = group_sizes[group_of_cell[unserved]]
        is_widened = (pooled_sizes != sizes) | ~is_located
        self.source[cells[is_widened[class_of_cell[cells]]]] = DonorSource.WIDENED

    def _add_unions(self, cells: Ints, class_of_cell: Ints, receiving: Ints, giving: Ints) -> None:
        """Give the cells of each `receiving` class one pool: the union of the `giving` classes paired to it.

        The pairs are sorted by receiving class. Groups may be passed in place of classes.
        """
        if not len(receiving):
            return
        classes, pool_of_pair = np.unique(receiving, return_inverse=True)
        served = cells[np.isin(class_of_cell[cells], classes)]
        # Cut the sorted cells into ranges wherever the class changes. A class may have several ranges.
        class_by_rank = class_of_cell[self._cell_order.cells]
        first = np.flatnonzero(np.diff(class_by_rank, prepend=-1))
        last = np.append(first[1:], len(class_by_rank))
        range_counts = np.bincount(class_by_rank[first])
        index, pair = expand_ranges(offsets(range_counts)[giving], range_counts[giving])
        ranges = np.argsort(class_by_rank[first], kind="stable")[index]
        pools = np.searchsorted(classes, class_of_cell[served])
        self._add(served, pools, pool_of_pair[pair], first[ranges], last[ranges])

    def _add(self, cells: Ints, pools: Ints, pool_of_range: Ints, first: Ints, last: Ints) -> None:
        """Record new pools, which the caller numbers from 0, and give each of the cells its pool."""
        self.pool_of_cell[cells] = pools + self._pool_count
        self._ranges.append(np.array([pool_of_range + self._pool_count, first, last], np.int64))
        self._pool_count += int(pools.max(initial=-1)) + 1

    def finish(self) -> CellPools:
        """Return the pools that were collected, without the ranges that hold no donors."""
        starts = self._cell_order.starts
        ranges: Ints = np.hstack(self._ranges)
        has_donors: Bools = starts[ranges[2]] > starts[ranges[1]]
        pool_of_range, first, last = ranges[:, has_donors]
        pools = Pools.from_ranges(starts, pool_of_range, first, last, self._pool_count)
        self.source[self.pool_of_cell == NO_POOL] = DonorSource.NO_DONOR
        return CellPools(pools, self.pool_of_cell, self.source)
