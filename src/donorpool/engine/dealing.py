"""One set of classes laid over the files, up to the draws."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, group_counts
from donorpool.classes.build import build
from donorpool.classes.cells import CellTable
from donorpool.classes.placement import Placement, replayed
from donorpool.columns.column import Column
from donorpool.engine.workspace import EVERYONE, UNIT, Scope, Workspace
from donorpool.hotdeck.by_cell import DonorsByCell
from donorpool.hotdeck.cell_order import CellOrder, Recipients
from donorpool.hotdeck.donor_list import DonorList
from donorpool.hotdeck.pools import CellPools, form_pools
from donorpool.hotdeck.spanning import spanning
from donorpool.sampling.units import resampled_records
from donorpool.spec.methods import Learned
from donorpool.spec.plan import Task
from donorpool.spec.saved_classes import Definition, without_column


@dataclass(frozen=True)
class Dealt:
    """The classes, their donors, and a pool for each recipient's cell."""

    definition: Definition
    placement: Placement
    columns: dict[str, Column]
    responds: Bools
    cell_order: CellOrder
    donor_list: DonorList
    recipients: Recipients
    cell_pools: CellPools

    def widened(self, cells: Bools, least: float) -> CellPools:
        return form_pools(self.cell_order, self.placement, self.definition, cells, least)


@dataclass(frozen=True)
class _Fitted:
    definition: Definition
    refit: Callable[[Floats], Definition] | None = None


class _Laid(NamedTuple):
    columns: dict[str, Column]
    placement: Placement
    responds: Bools


class Dealer:
    """Builds each set of classes once, however many passes and imputations use it.

    Under a design with primary units, a single imputation's pools span two of them. In several imputations
    they are an auxiliary instead, since a filled file without their likeness has too small a variance.
    """

    def __init__(self, several: bool = False) -> None:
        self._several = several
        self._fitted: dict[tuple[int, tuple[str, ...]], _Fitted] = {}
        self._settled: dict[tuple[int, tuple[str, ...]], Dealt] = {}
        self._rolls: dict[int, DonorsByCell] = {}
        self._resample: tuple[int, Floats] | None = None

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
        if self._resample is None or self._resample[0] != stream:
            self._resample = stream, resampled_records(workspace.keys.values, stream)
        times = self._resample[1]
        if workspace.clusters is None or isinstance(task.classes, Learned):
            return times
        return np.concatenate([workspace.clusters.resampled(stream), times[workspace.main.size :]])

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
        laid = None if key in self._fitted else self._fit(workspace, task, scope, given)
        definition, refit = self._fitted[key].definition, self._fitted[key].refit
        if refit is not None and times is not None:
            definition, laid = refit(np.round(times)), None
        laid = laid or self._replay(workspace, task, definition, scope, given)
        by_cell = self._roll(workspace, task, laid.placement.cells, laid.responds)
        dealt = _dealt(workspace, task, definition, recipients, laid, by_cell)
        if not self._several:
            self._rolls.clear()
            return _spanning(workspace, dealt)
        if refit is None and not workspace.completed.fills:
            self._settled[key[0], given] = dealt
        return dealt

    def _fit(self, workspace: Workspace, task: Task, scope: Scope, given: tuple[str, ...]) -> _Laid | None:
        """Gives the fit's own placement, if its respondents are the donors."""
        key, method = (task.roles.step, task.columns), task.classes
        if isinstance(method, Definition):
            self._fitted[key] = _Fitted(method)
            return None
        informed = self._several and workspace.units is not None and isinstance(method, Learned)
        training = workspace.training(
            replace(task, roles=replace(task.roles, unit=UNIT)) if informed else task, scope
        )
        donate = len(given) == 1 == len(task.columns) or (training.jointly and given == task.columns)
        start_roll = partial(self._roll, workspace, task, responds=training.responds)
        definition, placement, refit = build(training, method, start_roll if donate else None)
        self._fitted[key] = _Fitted(definition, refit)
        return _Laid(training.columns, placement, training.responds) if donate else None

    def _replay(
        self, workspace: Workspace, task: Task, definition: Definition, scope: Scope, given: tuple[str, ...]
    ) -> _Laid:
        responds = workspace.responds(given, task.roles.weight, scope)
        columns, cells = workspace.cells(definition, responds)
        self._roll(workspace, task, cells, responds)
        return _Laid(columns, replayed(definition, cells), responds)

    def _roll(self, workspace: Workspace, task: Task, cells: CellTable, responds: Bools) -> DonorsByCell:
        """The step's latest, if that still fits; or else a new one, which starts its work."""
        by_cell = self._rolls.get(task.roles.step)
        if by_cell is None or not by_cell.is_of(cells, responds):
            by_cell = self._rolls[task.roles.step] = DonorsByCell(cells, responds, lambda: workspace.keys)
        return by_cell


def _dealt(
    workspace: Workspace,
    task: Task,
    definition: Definition,
    recipients: Ints,
    laid: _Laid,
    by_cell: DonorsByCell,
) -> Dealt:
    columns, placement, responds = laid
    cells, weights = placement.cells, workspace.weights(task.roles.weight)
    own = None if weights is None else weights[recipients]
    asking = Recipients(recipients, cells.of_record[recipients], workspace.keys.take(recipients), own)
    cell_order = CellOrder(cells.crossed(task.roles.within), placement.labels, by_cell.counts)
    donor_list = cell_order.list_donors(by_cell, weights)
    cell_pools = form_pools(cell_order, placement, definition, group_counts(asking.cells, cells.size) > 0)
    return Dealt(definition, placement, columns, responds, cell_order, donor_list, asking, cell_pools)


def _spanning(workspace: Workspace, dealt: Dealt) -> Dealt:
    if workspace.clusters is None or len(workspace.stack.parts) > 1:
        return dealt
    unit, least = workspace.clusters.of_record, dealt.definition.pooling.min_donors
    return replace(dealt, cell_pools=spanning(dealt.cell_pools, dealt.donor_list, unit, dealt.widened, least))
