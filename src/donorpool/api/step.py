"""One step of a job: classes, pools and draws for one target."""

from dataclasses import dataclass

import numpy as np

from donorpool.api.job import Step
from donorpool.api.workspace import Workspace
from donorpool.arrays import Bools, Floats, Ints
from donorpool.classes.build import build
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


@dataclass(frozen=True)
class Dealt:
    """A step up to the draws: its classes, its donors, and a pool for each recipient's cell."""

    definition: Definition
    placement: Placement
    columns: dict[str, Column]
    responds: Bools
    deck: Deck
    pools: Pools


def deal(workspace: Workspace, step: Step, recipients: Ints) -> Dealt:
    roles = step.roles
    if isinstance(step.classes, Definition):
        responds = workspace.responds(roles.target, roles.weight)
        definition, (columns, placement) = step.classes, workspace.replay(step.classes, responds)
    else:
        training = workspace.training(step)
        columns, responds, (definition, placement) = (
            training.columns,
            training.responds,
            build(training, step.classes),
        )
    cells, weights = placement.cells, workspace.weights(roles.weight)
    donors = Side(
        np.flatnonzero(responds),
        cells.of_record[responds],
        workspace.keys.take(responds),
        None if weights is None else weights[responds],
    )
    deck = Deck(donors, cells.crossed(roles.within), placement.labels)
    asked = np.bincount(cells.of_record[recipients], minlength=cells.size) > 0
    return Dealt(
        definition, placement, columns, responds, deck, form_pools(deck, placement, definition, asked)
    )


def run_step(workspace: Workspace, step: Step, seed: int, allowed: tuple[str, ...]) -> Outcome:
    roles = step.roles
    announce(f"Forming classes and pools for {quoted(roles.target)}")
    target = workspace.column(roles.target, "target")
    recipients = np.flatnonzero(~target.known[: workspace.main.size])
    dealt = deal(workspace, step, recipients)
    placement, pools, columns = dealt.placement, dealt.pools, dealt.columns
    announce(f"Drawing donors for {quoted(roles.target)}")
    asking = Side(recipients, placement.cells.of_record[recipients], workspace.keys.take(recipients))
    pool = pools.of_cell[asking.cells]
    served = pool != NO_POOL
    if not served.all() and "gaps" not in allowed:
        raise _no_donors(step, placement, asking.cells[~served])

    reported = workspace.reported(roles.target)
    unasked = _unasked(
        [columns[n] for n in (*roles.within, *roles.by) if n in columns],
        workspace.offered(roles.target),
        recipients[served],
    )
    if unasked and "extrapolation" not in allowed:
        raise _extrapolation(step, unasked[0], workspace.main in workspace.donors)

    chosen = np.full(len(recipients), NO_DONOR)
    stream = draw_stream(seed, loose(roles.target))
    chosen[served] = draw(dealt.deck, pools, pool[served], asking.keys.values[served], stream)
    workspace.fill(roles.target, recipients[served], chosen[served])
    return Outcome(
        target,
        dealt.definition,
        placement,
        pools,
        recipients,
        asking.cells,
        chosen,
        reported,
        dealt.responds,
        workspace.weights(roles.weight),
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


def _extrapolation(step: Step, part: Unasked, own_donors: bool) -> ExtrapolationError:
    cause = "they were probably not asked" if own_donors else "the donors' files do not cover them"
    return ExtrapolationError(
        f"{quoted(step.roles.target)} is reported by {part.respondents:,} of the {part.records:,} records "
        f"with {part.description}, against {part.rate_elsewhere:.0%} elsewhere, so {cause}. "
        "Limit the scope with --where, or fill them anyway with --allow-extrapolation "
        '(Python: where=, allow="extrapolation").'
    )
