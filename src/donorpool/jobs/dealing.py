"""One set of classes laid over the files, up to the draws."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from donorpool.arrays import Bools, Floats, Ints, counts_of
from donorpool.classes.build import build
from donorpool.classes.methods import Learned
from donorpool.classes.placement import Placement
from donorpool.classes.saved import Definition, without_column
from donorpool.hotdeck.deck import Deck, Side
from donorpool.hotdeck.lineup import Lineup
from donorpool.hotdeck.pools import Allotment, form_pools
from donorpool.hotdeck.spanning import spanning
from donorpool.jobs.plan import Task
from donorpool.jobs.workspace import EVERYONE, UNIT, Scope, Workspace
from donorpool.sampling.units import resampled_records
from donorpool.tables.columns import Column


@dataclass(frozen=True)
class Dealt:
    """The classes, their donors, and a pool for each recipient's cell."""

    definition: Definition
    placement: Placement
    columns: dict[str, Column]
    responds: Bools
    deck: Deck
    lineup: Lineup
    recipients: Side
    allotment: Allotment

    def widened(self, cells: Bools, least: float) -> Allotment:
        return form_pools(self.deck, self.placement, self.definition, cells, least)


@dataclass(frozen=True)
class _Fitted:
    definition: Definition
    refit: Callable[[Floats], Definition] | None = None


class Dealer:
    """Builds each set of classes once, however many passes and imputations use it.

    Under a design with primary units, a single imputation's pools span two of them. In several imputations
    they are an auxiliary instead, since a filled file without their likeness has too small a variance.
    """

    def __init__(self, several: bool = False) -> None:
        self._several = several
        self._fitted: dict[tuple[int, tuple[str, ...]], _Fitted] = {}
        self._settled: dict[tuple[int, tuple[str, ...]], Dealt] = {}

    def definition(self, task: Task) -> Definition:
        """The classes from all the respondents, fit to be saved."""
        return without_column(self._fitted[task.roles.step, task.columns].definition, UNIT)

    def refit(self, task: Task) -> Callable[[Floats], Definition] | None:
        """For learned classes, their like for a resample, on the same cells."""
        fitted = self._fitted[task.roles.step, task.columns]
        return (
            fitted.refit if isinstance(task.classes, Learned) and len(fitted.definition.classes) > 1 else None
        )

    def resample(self, workspace: Workspace, task: Task, stream: int) -> Floats:
        """How often each record counts. Units are resampled where the classes cannot reflect them."""
        times = resampled_records(workspace.keys.values, stream)
        if workspace.clusters is not None and not isinstance(task.classes, Learned):
            times[: workspace.main.size] = workspace.clusters.resampled(stream)
        return times

    def deal(
        self,
        workspace: Workspace,
        task: Task,
        recipients: Ints,
        scope: Scope = EVERYONE,
        *,
        given: tuple[str, ...] = (),
        times: Floats | None = None,
    ) -> Dealt:
        """Donors must report the columns `given`, by default the task's. Classes are refitted to `times`."""
        given, key = given or task.columns, (task.roles.step, task.columns)
        settled = self._settled.get((key[0], given))
        if settled is not None and np.array_equal(settled.recipients.records, recipients):
            return settled
        placed = None
        if key not in self._fitted and isinstance(task.classes, Definition):
            self._fitted[key] = _Fitted(task.classes)
        elif key not in self._fitted:
            assert not isinstance(task.classes, Definition)
            informed = self._several and workspace.units is not None and isinstance(task.classes, Learned)
            training = workspace.training(
                replace(task, roles=replace(task.roles, unit=UNIT)) if informed else task, scope
            )
            definition, placement, refit = build(training, task.classes)
            self._fitted[key] = _Fitted(definition, refit)
            if len(given) == 1 == len(task.columns) or (training.jointly and given == task.columns):
                placed = training.columns, placement, training.responds

        definition, refit = self._fitted[key].definition, self._fitted[key].refit
        if refit is not None and times is not None:
            definition, placed = refit(np.round(times)), None
        if placed is None:
            responds = workspace.responds(given, task.roles.weight, scope)
            placed = *workspace.replay(definition, responds), responds
        dealt = _dealt(workspace, task, definition, recipients, *placed)
        if workspace.clusters is not None and not self._several and len(workspace.stack.parts) == 1:
            unit, least = workspace.clusters.of_record, definition.pooling.min_donors
            dealt = replace(
                dealt, allotment=spanning(dealt.allotment, dealt.lineup, unit, dealt.widened, least)
            )
        if self._several and refit is None and not workspace.completed.fills:
            self._settled[key[0], given] = dealt
        return dealt


def _dealt(
    workspace: Workspace,
    task: Task,
    definition: Definition,
    recipients: Ints,
    columns: dict[str, Column],
    placement: Placement,
    responds: Bools,
) -> Dealt:
    cells, weights = placement.cells, workspace.weights(task.roles.weight)
    counts = counts_of(cells.of_record, cells.size, responds)
    deck = Deck(cells.crossed(task.roles.within), placement.labels, counts)
    lineup = deck.line_up(cells.of_record, responds, workspace.keys, weights)
    own = None if weights is None else weights[recipients]
    asking = Side(recipients, cells.of_record[recipients], workspace.keys.take(recipients), own)
    allotment = form_pools(deck, placement, definition, counts_of(asking.cells, cells.size) > 0)
    return Dealt(definition, placement, columns, responds, deck, lineup, asking, allotment)
