"""One step of a job: classes, pools and draws for one target."""

from dataclasses import dataclass

import numpy as np

from donorpool.api.job import Step
from donorpool.api.workspace import Workspace
from donorpool.arrays import Bools, Floats, Ints
from donorpool.classes.build import build
from donorpool.classes.methods import Method
from donorpool.classes.placement import Placement
from donorpool.classes.saved import Definition
from donorpool.errors import ExtrapolationError, NoDonorsError, counted, quoted
from donorpool.hotdeck.deck import Deck, Side
from donorpool.hotdeck.draws import draw, draw_stream
from donorpool.hotdeck.extrapolation import Unasked, find_unasked
from donorpool.hotdeck.pools import NO_POOL, Pools, form_pools
from donorpool.progress import announce
from donorpool.tables.columns import Column
from donorpool.tables.names import loose

NO_DONOR = -1


@dataclass(frozen=True)
class Outcome:
    """A step's sparse result: for each recipient its cell, and so its class and pool, and its donor."""

    target: Column
    definition: Definition
    placement: Placement
    pools: Pools
    recipients: Ints
    cells: Ints
    donors: Ints
    reported: Bools
    responds: Bools
    weights: Floats | None
    unasked: list[Unasked]

    @property
    def filled(self) -> Bools:
        return np.not_equal(self.donors, NO_DONOR)


def run_step(
    workspace: Workspace, step: Step, method: Method, seed: int, allowed: tuple[str, ...]
) -> Outcome:
    roles = step.roles
    target, weights = workspace.column(roles.target, "target"), workspace.weights(roles.weight)
    responds, keys = workspace.responds(step), workspace.keys
    if step.saved is None:
        announce(f"Forming classes for {quoted(roles.target)}")
        training = workspace.training(step, responds)
        columns, (definition, placement) = training.columns, build(training, method)
    else:
        definition, (columns, placement) = step.saved, workspace.replay(step.saved, responds)

    announce(f"Drawing donors for {quoted(roles.target)}")
    cells, recipients, givers = placement.cells, np.flatnonzero(~target.known), np.flatnonzero(responds)
    donors = Side(
        givers, cells.of_record[responds], keys.take(responds), None if weights is None else weights[givers]
    )
    asking = Side(recipients, cells.of_record[recipients], keys.take(recipients))
    deck = Deck(donors, cells.crossed(roles.within), placement.labels)
    asked = np.bincount(asking.cells, minlength=cells.size) > 0
    pools = form_pools(deck, placement, definition, asked)
    pool = pools.of_cell[asking.cells]
    served = pool != NO_POOL
    if not served.all() and "gaps" not in allowed:
        raise _no_donors(step, placement, asking.cells[~served])

    reported = workspace.reported(roles.target)
    unasked = _unasked(
        [columns[n] for n in (*roles.within, *roles.by) if n in columns], reported, recipients[served]
    )
    if unasked and "extrapolation" not in allowed:
        raise _extrapolation(step, unasked[0])

    chosen = np.full(len(recipients), NO_DONOR)
    stream = draw_stream(seed, loose(roles.target))
    chosen[served] = draw(deck, pools, pool[served], asking.keys.values[served], stream)
    workspace.fill(roles.target, recipients[served], chosen[served])
    return Outcome(
        target,
        definition,
        placement,
        pools,
        recipients,
        asking.cells,
        chosen,
        reported,
        responds,
        weights,
        unasked,
    )


def _unasked(columns: list[Column], reported: Bools, recipients: Ints) -> list[Unasked]:
    found = []
    for column in columns:
        counts = (np.bincount(column.codes[side], minlength=column.size) for side in (reported, recipients))
        found.append(find_unasked(column, *(count.astype(np.float64) for count in counts)))
    return sorted((part for part in found if part), key=lambda part: -part.records)


def _no_donors(step: Step, placement: Placement, cells: Ints) -> NoDonorsError:
    within = step.roles.within
    groups = placement.cells.crossed(within)[cells]
    sizes = np.bincount(groups)
    largest, others = int(sizes.argmax()), np.count_nonzero(sizes) - 1
    group = placement.cells.describe(int(cells[groups == largest][0]), within)
    more = f" The same holds in {counted(int(others), 'other group')}." if others else ""
    return NoDonorsError(
        f"{quoted(step.roles.target)} is missing for {counted(int(sizes[largest]), 'record')} with {group}, "
        f"and no such record can donate it.{more} Check the group's codes, or leave its gaps empty "
        'and flagged with --allow-gaps (Python: allow="gaps").'
    )


def _extrapolation(step: Step, part: Unasked) -> ExtrapolationError:
    return ExtrapolationError(
        f"{quoted(step.roles.target)} is reported by {part.respondents:,} of the {part.records:,} records "
        f"with {part.description}, against {part.rate_elsewhere:.0%} elsewhere, so they were probably not "
        "asked. Limit the scope with --where, or fill them anyway with --allow-extrapolation "
        '(Python: where=, allow="extrapolation").'
    )
