"""Whom the recipients in each cell may draw from."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from donorpool.arrays import Bools, Floats, Ints, cross, offsets, spans
from donorpool.classes.placement import Placement
from donorpool.classes.saved import Pooling
from donorpool.classes.selection import own_pools
from donorpool.clustering.neighbours import DonorSets, widen
from donorpool.hotdeck.deck import Deck
from donorpool.sampling.weights import effective_size

NO_POOL = -1


class Source(IntEnum):
    """Where a donor came from, as the audit words it."""

    OWN_CELL = 0
    CLASS = 1
    WIDENED = 2
    KNOWN_COLUMNS = 3
    ANY_GROUP = 4
    NO_DONOR = 5

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Pools:
    """A pool is a list of runs of the deck's cells: from `first[i]` up to `last[i]`, for i in its `bounds`.

    `of_cell` and `source` are by cell. `sizes` count each pool's donors.
    """

    of_cell: Ints
    source: Ints
    bounds: Ints
    first: Ints
    last: Ints
    sizes: Ints


def form_pools(deck: Deck, placement: Placement, within: list[str], pooling: Pooling, asking: Bools) -> Pools:
    """Pools for the cells that are `asking`: their own, else their class's, else the nearest in the group."""
    cells = placement.cells
    former = _Former(deck, pooling.min_donors)
    no_group = {name: ~cells.columns[name].known for name in within}
    blind = {name: mask for name, mask in placement.blind.items() if name not in within} | no_group
    grouped = ~np.any([*no_group.values(), np.zeros(cells.size, np.bool_)], axis=0)

    own = np.flatnonzero(asking & grouped & own_pools(deck.sizes * grouped, pooling))
    former.add(
        own, np.arange(len(own)), Source.OWN_CELL, np.arange(len(own)), deck.rank[own], deck.rank[own] + 1
    )

    rest = np.flatnonzero(asking & (former.of_cell == NO_POOL))
    patterns, pattern = cross([mask[rest].astype(np.int8) for mask in blind.values()], len(rest))
    for number, flags in enumerate(patterns.T):
        unknown = {name for name, flag in zip(blind, flags, strict=True) if flag}
        groups = cells.crossed([name for name in within if name not in unknown])
        if unknown:
            known = [name for name in cells.columns if name not in unknown]
            units = cells.crossed(known)
            positions = placement.partial_scores(_examples(units), known)
            sources = (
                (Source.ANY_GROUP,) * 2 if unknown & set(within) else (Source.KNOWN_COLUMNS, Source.WIDENED)
            )
        else:
            (_, label), units = cross([groups, placement.labels], cells.size)
            positions, sources = placement.centres[label], (Source.CLASS, Source.WIDENED)
        former.add_units(rest[pattern == number], groups, units, positions, *sources)
    return former.pools()


def _examples(units: Ints) -> Ints:
    """One cell of each unit."""
    examples = np.zeros(int(units.max()) + 1, np.int64)
    examples[units] = np.arange(len(units))
    return examples


class _Former:
    def __init__(self, deck: Deck, least: int) -> None:
        self._deck, self._least, self._count = deck, least, 0
        self.of_cell = np.full(len(deck.cells), NO_POOL)
        self._source = np.full(len(deck.cells), Source.NO_DONOR, np.uint8)
        self._runs: list[Ints] = []

    def add(
        self, cells: Ints, pools: Ints, source: "Source | Ints", owner: Ints, first: Ints, last: Ints
    ) -> None:
        """Give cells new pools, numbered from 0, whose runs are listed in order of their `owner`."""
        self.of_cell[cells], self._source[cells] = pools + self._count, source
        self._runs.append(np.array([owner + self._count, first, last], np.int64))
        self._count += int(pools.max(initial=-1)) + 1

    def add_units(
        self, cells: Ints, groups: Ints, units: Ints, positions: Floats, near: Source, far: Source
    ) -> None:
        """Pool each cell with its unit, a set of cells. A thin unit takes in the nearest, or its group."""
        deck = self._deck
        group = groups[_examples(units)]
        total, squares = (
            np.bincount(units, values).astype(np.float64) for values in (deck.total, deck.squares)
        )
        placed = np.isnan(positions).sum(axis=1) == 0
        wanted = np.unique(units[cells])
        enough = (effective_size(total, squares) >= self._least)[wanted] & placed[wanted]
        thin, stocked = wanted[~enough & placed[wanted]], np.flatnonzero((total > 0) & placed)
        sets = DonorSets(group[stocked], positions[stocked], total[stocked], squares[stocked])
        request, member = widen(group[thin], positions[thin], sets, self._least)
        self._add_members(cells, units, wanted[enough], wanted[enough], near)
        self._add_members(cells, units, thin[request], stocked[member], far)

        left = cells[self.of_cell[cells] == NO_POOL]
        group_total = np.bincount(groups, deck.total)
        left = left[group_total[groups[left]] > 0]
        whole = np.unique(groups[left])
        self._add_members(left, groups, whole, whole, far)
        # A unit that already holds all of its group's donors has not been widened.
        self._source[left[placed[units[left]] & (total[units[left]] == group_total[groups[left]])]] = near

    def _add_members(self, cells: Ints, units: Ints, owners: Ints, members: Ints, source: Source) -> None:
        """Give the cells of each owning unit a pool of its member units."""
        if not len(owners):
            return
        distinct, pool = np.unique(owners, return_inverse=True)
        served = cells[np.isin(units[cells], distinct)]
        along = units[self._deck.cells]
        first = np.flatnonzero(np.diff(along, prepend=-1))
        last, by_unit = np.append(first[1:], len(along)), np.argsort(along[first], kind="stable")
        run_counts = np.bincount(along[first])
        index, pair = spans(offsets(run_counts)[members], run_counts[members])
        runs = by_unit[index]
        self.add(
            served, np.searchsorted(distinct, units[served]), source, pool[pair], first[runs], last[runs]
        )

    def pools(self) -> Pools:
        owner, first, last = np.hstack(self._runs)
        donors = self._deck.starts[last] - self._deck.starts[first]
        owner, first, last, donors = (values[donors > 0] for values in (owner, first, last, donors))
        bounds = offsets(np.bincount(owner, minlength=self._count))
        return Pools(self.of_cell, self._source, bounds, first, last, np.diff(offsets(donors)[bounds]))
