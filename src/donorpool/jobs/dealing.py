"""One set of classes laid over the files, up to the draws."""

from dataclasses import dataclass

import numpy as np

from donorpool.arrays import Bools, Ints
from donorpool.classes.build import build
from donorpool.classes.placement import Placement
from donorpool.classes.saved import Definition
from donorpool.hotdeck.deck import Deck, Side
from donorpool.hotdeck.pools import Allotment, form_pools
from donorpool.jobs.plan import Task
from donorpool.jobs.workspace import EVERYONE, Scope, Workspace
from donorpool.tables.columns import Column


@dataclass(frozen=True)
class Dealt:
    """The classes, their donors, and a pool for each recipient's cell."""

    definition: Definition
    placement: Placement
    columns: dict[str, Column]
    responds: Bools
    deck: Deck
    recipients: Side
    allotment: Allotment

    def widened(self, cells: Bools, least: float) -> Allotment:
        return form_pools(self.deck, self.placement, self.definition, cells, least)


def deal(workspace: Workspace, task: Task, recipients: Ints, scope: Scope = EVERYONE) -> Dealt:
    if isinstance(task.classes, Definition):
        responds = workspace.responds(task.columns, task.roles.weight, scope)
        definition, (columns, placement) = task.classes, workspace.replay(task.classes, responds)
    else:
        training = workspace.training(task, scope)
        columns, responds = training.columns, training.responds
        definition, placement = build(training, task.classes)
    cells, weights = placement.cells, workspace.weights(task.roles.weight)

    def side(records: Ints, chosen: Ints | Bools) -> Side:
        own = None if weights is None else weights[chosen]
        return Side(records, cells.of_record[chosen], workspace.keys.take(chosen), own)

    deck = Deck(side(np.flatnonzero(responds), responds), cells.crossed(task.roles.within), placement.labels)
    asking = side(recipients, recipients)
    allotment = form_pools(deck, placement, definition, np.bincount(asking.cells, minlength=cells.size) > 0)
    return Dealt(definition, placement, columns, responds, deck, asking, allotment)
