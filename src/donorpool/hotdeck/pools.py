"""Whom the recipients in each cell may draw from."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from donorpool._util.arrays import (
    Bools,
    Floats,
    Ints,
    cross_classify,
    expand_ranges,
    first_members,
    group_sum,
    offsets,
)
from donorpool.classes.learned.selection import own_pools
from donorpool.classes.placement import Placement
from donorpool.clustering.kmeans import nearest
from donorpool.clustering.neighbours import Sets, widen
from donorpool.hotdeck.cell_order import CellOrder
from donorpool.hotdeck.donor_list import Pools
from donorpool.spec.saved_classes import Definition, Pooling

NO_POOL = -1
MOST_PATTERNS = 16  # of unknown `by` values; each costs a pass over the cells


class DonorSource(IntEnum):
    """Where a donor came from, as the audit words it."""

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
    """Pools of the deck's cells, and by cell the pool that its recipients draw from and how it came about."""

    pools: Pools
    of_cell: Ints
    source: Ints


def form_pools(
    cell_order: CellOrder,
    placement: Placement,
    definition: Definition,
    asking: Bools,
    least: float | None = None,
) -> CellPools:
    """Pools for the cells that are `asking`: their own, else their class's, else the nearest in the group.

    With `least`, no cell keeps its own pool, and each pool widens to so many donors, however far.
    """
    cells, within, pooling = placement.cells, definition.within, definition.pooling
    reaches = np.array([np.inf, *(np.inf if p.reach is None else p.reach for p in definition.classes)])
    former = _Former(cell_order, least or pooling.min_donors)
    if least:
        reaches[:], pooling = np.inf, Pooling(min_donors=1)
    no_group = {name: ~cells.columns[name].known for name in within}
    grouped = cells.all_known(within)

    own = np.flatnonzero(asking & grouped & own_pools(cell_order.sizes * grouped, pooling))
    former.add(
        own,
        np.arange(len(own)),
        DonorSource.OWN_CELL,
        np.arange(len(own)),
        cell_order.rank[own],
        cell_order.rank[own] + 1,
    )

    rest = np.flatnonzero(asking & (former.of_cell == NO_POOL))
    blind = _heeded(placement, within, rest) | no_group
    patterns, pattern = cross_classify([mask[rest].astype(np.int8) for mask in blind.values()], len(rest))
    for number, flags in enumerate(patterns.T):
        unknown = {name for name, flag in zip(blind, flags, strict=True) if flag}
        groups = cells.crossed([name for name in within if name not in unknown])
        if unknown:
            known = [name for name in cells.columns if name not in unknown]
            units = cells.crossed(known)
            positions = placement.partial_scores(first_members(units), known)
            reach = np.full(len(positions), np.inf)
            if positions.shape[1]:
                reach = reaches[nearest(positions, placement.centres[1:]) + 1]
            sources = (
                (DonorSource.ANY_GROUP,) * 2
                if unknown & set(within)
                else (DonorSource.KNOWN_COLUMNS, DonorSource.WIDENED)
            )
        else:
            (_, label), units = cross_classify([groups, placement.labels], cells.size)
            positions, reach, sources = (
                placement.centres[label],
                reaches[label],
                (DonorSource.CLASS, DonorSource.WIDENED),
            )
        former.add_units(rest[pattern == number], groups, units, positions, reach, *sources)
    return former.cell_pools()


def _heeded(placement: Placement, within: list[str], cells: Ints) -> dict[str, Bools]:
    """The columns whose unknown values change the pool. In a long list, the weakest only lose an effect."""
    names = [name for name, mask in placement.blind.items() if name not in within and mask[cells].any()]
    scorer, columns = placement.scorer, placement.cells.columns
    names.sort(
        key=lambda name: (
            -(scorer.strength(columns[name]) if scorer else np.count_nonzero(columns[name].counts))
        )
    )
    while (
        cross_classify([placement.blind[name][cells].astype(np.int8) for name in names], len(cells))[0].shape[
            1
        ]
        > MOST_PATTERNS
    ):
        names = names[: max(len(names) // 2, 4)]
    return {name: placement.blind[name] for name in names}


class _Former:
    def __init__(self, cell_order: CellOrder, least: float) -> None:
        self._deck, self._least, self._count = cell_order, least, 0
        self.of_cell = np.full(len(cell_order.cells), NO_POOL)
        self._source = np.full(len(cell_order.cells), DonorSource.NO_DONOR, np.uint8)
        self._runs: list[Ints] = []

    def add(
        self, cells: Ints, pools: Ints, source: DonorSource | Ints, owner: Ints, first: Ints, last: Ints
    ) -> None:
        """Give cells new pools, numbered from 0, whose runs are listed in order of their `owner`."""
        self.of_cell[cells], self._source[cells] = pools + self._count, source
        self._runs.append(np.array([owner + self._count, first, last], np.int64))
        self._count += int(pools.max(initial=-1)) + 1

    def add_units(
        self,
        cells: Ints,
        groups: Ints,
        units: Ints,
        positions: Floats,
        reach: Floats,
        near: DonorSource,
        far: DonorSource,
    ) -> None:
        """Pool each cell with its unit, a set of cells. A thin unit takes in the nearest, or its group."""
        cell_order = self._deck
        group, sizes = groups[first_members(units)], group_sum(units, cell_order.counts)
        placed = (np.isnan(positions).sum(axis=1) == 0) & np.isfinite(self._least)
        wanted = np.unique(units[cells])
        wanted = wanted[placed[wanted]]
        ample, thin = wanted[sizes[wanted] >= self._least], wanted[sizes[wanted] < self._least]
        self._add_members(cells, units, ample, ample, near)

        stocked = np.flatnonzero((sizes > 0) & placed)
        asking, offering = (Sets(group[some], positions[some]) for some in (thin, stocked))
        request, member = widen(asking, reach[thin], offering, sizes[stocked], self._least)
        found = group_sum(thin[request], sizes[stocked[member]], len(sizes))
        met = (found[thin] >= self._least)[request] | np.isfinite(reach[thin])[request]
        self._add_members(cells, units, thin[request[met]], stocked[member[met]], far)

        left = cells[self.of_cell[cells] == NO_POOL]
        group_sizes = np.bincount(groups, cell_order.counts)
        left = left[group_sizes[groups[left]] > 0]
        whole = np.unique(groups[left])
        self._add_members(left, groups, whole, whole, far)
        found[units[left]] = np.where(placed[units[left]], group_sizes[groups[left]], 0)
        # A pool that found nobody to take in has not been widened.
        self._source[cells[((found == sizes) & (sizes > 0))[units[cells]]]] = near

    def _add_members(
        self, cells: Ints, units: Ints, owners: Ints, members: Ints, source: DonorSource
    ) -> None:
        """Give the cells of each owning unit a pool of its member units."""
        if not len(owners):
            return
        distinct, pool = np.unique(owners, return_inverse=True)
        served = cells[np.isin(units[cells], distinct)]
        along = units[self._deck.cells]
        first = np.flatnonzero(np.diff(along, prepend=-1))
        last, by_unit = np.append(first[1:], len(along)), np.argsort(along[first], kind="stable")
        run_counts = np.bincount(along[first])
        index, pair = expand_ranges(offsets(run_counts)[members], run_counts[members])
        runs = by_unit[index]
        self.add(
            served, np.searchsorted(distinct, units[served]), source, pool[pair], first[runs], last[runs]
        )

    def cell_pools(self) -> CellPools:
        runs, starts = np.hstack(self._runs), self._deck.starts
        owner, first, last = runs[:, starts[runs[2]] > starts[runs[1]]]
        return CellPools(Pools.of(starts, owner, first, last, self._count), self.of_cell, self._source)
