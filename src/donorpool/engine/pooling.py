"""From imputation classes to donor pools: everything that a step needs before it draws."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import structs

from donorpool._util.arrays import Bools, Floats, Ints, group_counts
from donorpool._util.threads import LONG, in_background
from donorpool.classes.build import Refit, build
from donorpool.classes.cells import CellTable
from donorpool.classes.placement import Placement, cells_for, place_in_saved
from donorpool.columns.column import Column
from donorpool.dataset.auxiliaries import UNIT, auxiliaries
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.engine.scope import EVERYONE, Scope
from donorpool.engine.sweeps import Sweep
from donorpool.engine.training import saved_roles, training_of
from donorpool.hotdeck.by_cell import DonorsByCell
from donorpool.hotdeck.cell_order import CellOrder, Recipients
from donorpool.hotdeck.donor_list import DonorList
from donorpool.hotdeck.pools import CellPools, form_pools
from donorpool.hotdeck.two_psus import widen_to_two_psus
from donorpool.sampling.units import poisson_bootstrap_counts
from donorpool.spec.methods import Learned
from donorpool.spec.plan import ClassPlan
from donorpool.spec.saved_classes import Definition, without_column


class FittedClasses(NamedTuple):
    """Classes fitted to all the respondents. `refit` is None if a resample could not change them."""

    definition: Definition
    refit: Refit | None = None


class Classified(NamedTuple):
    """Every record's auxiliary variables, cell and class, and whether it may donate."""

    columns: dict[str, Column]
    placement: Placement
    donors: Bools


@dataclass(frozen=True)
class DonorPools:
    """One set of classes applied to the data, with a donor pool for each cell that has a recipient."""

    definition: Definition
    refit: Refit | None
    columns: dict[str, Column]
    placement: Placement
    donors: Bools
    recipients: Recipients
    cell_order: CellOrder
    donor_list: DonorList
    cell_pools: CellPools

    def widened(self, cells: Bools, fewest_donors: float) -> CellPools:
        """New pools for some cells, each of at least so many donors if its `within` group has them."""
        return form_pools(self.cell_order, self.placement, self.definition, cells, fewest_donors)


def refitted_placement(refit: Refit, columns: dict[str, Column], size: int, times: Floats) -> Placement:
    """Each record's place in classes that are fitted to a resample."""
    definition = refit(times, None)
    return place_in_saved(definition, cells_for(definition, columns, size))


class PoolBuilder:
    """Builds the donor pools of one run, and fits each set of classes once however often it is used.

    Primary sampling units matter in two ways. In a single imputation, each pool is widened to span two units,
    so that the jackknife can drop either. In multiple imputation, the unit is a predictor instead: filled
    values would otherwise lack the intraclass correlation, and the variance would be too small.
    """

    def __init__(self, dataset: Dataset, *, multiple_imputation: bool = False) -> None:
        self._dataset = dataset
        self._multiple_imputation = multiple_imputation
        # Fitting classes mostly uses one core and no keys, so another core makes the keys meanwhile.
        self.keys = in_background(dataset.record_keys, dataset.size > LONG)
        self._fitted: dict[tuple[object, ...], dict[int, FittedClasses]] = defaultdict(dict)
        self._reusable: dict[tuple[object, ...], DonorPools] = {}
        self._donors_by_step: dict[int, DonorsByCell] = {}
        self._resample: tuple[int, Floats] | None = None

    def to_save(self, plan: ClassPlan) -> Definition:
        """The classes that `pools` fitted to all the respondents, with those of any earlier sweeps."""
        if plan.saved is not None:
            return plan.saved
        by_sweep = sorted(self._fitted[plan.key].items())
        *earlier, last = (without_column(fitted.definition, UNIT) for _, fitted in by_sweep)
        return structs.replace(last, withheld=list(plan.withheld), earlier_sweeps=earlier)

    def resample(self, plan: ClassPlan, stream: int) -> Floats:
        """How often each record is in the bootstrap sample for one imputation.

        Whole primary sampling units are resampled if the classes cannot take the unit as a predictor.
        """
        if self._resample is None or self._resample[0] != stream:
            self._resample = stream, poisson_bootstrap_counts(self.keys().values, stream)
        times = self._resample[1]
        clusters = self._dataset.clusters
        if clusters is None or isinstance(plan.classes, Learned):
            return times
        return np.concatenate([clusters.resampled(stream), times[self._dataset.main.size :]])

    def pools(
        self,
        data: CompletedData,
        plan: ClassPlan,
        recipients: Ints,
        scope: Scope = EVERYONE,
        *,
        donated: tuple[str, ...] = (),
        times: Floats | None = None,
        sweep: Sweep | None = None,
    ) -> DonorPools:
        """The classes and pools for some recipients.

        Args:
            donated: The columns that a donor must report. By default they are the plan's.
            times: How often each record is in a bootstrap sample, to which the classes are then refitted.
            sweep: The sweep, if the step is chained and so has classes of its own in each.
        """
        donated = donated or plan.columns
        earlier = self._reusable.get((plan.key, donated))
        if earlier is not None and np.array_equal(earlier.recipients.records, recipients):
            return earlier
        fitted = self._fitted[plan.key]
        number = 1 if sweep is None else sweep.number
        classified = None
        if number not in fitted:
            fitted[number], classified = self._fit(data, plan, scope, donated, sweep)
        definition, refit = fitted[number]
        if classified is None or (refit is not None and times is not None):
            donors = self._dataset.donors(donated, plan.weight, scope.donors)
            columns = auxiliaries(data, saved_roles(definition), donors, chained=sweep is not None)
            if refit is not None and times is not None:
                definition = refit(np.round(times), None if sweep is None else columns)
            cells = cells_for(definition, columns, self._dataset.size)
            # This starts sorting the donors in the background, while the cells are put into classes.
            self._donors_by_cell(plan, cells, donors)
            classified = Classified(columns, place_in_saved(definition, cells), donors)
        pools = self._form_pools(plan, FittedClasses(definition, refit), classified, recipients)
        if sweep is not None or not self._multiple_imputation:
            self._donors_by_step.pop(plan.step)
        if not self._multiple_imputation:
            return self._spanning_two_units(pools)
        if refit is None and sweep is None and not data.donations:
            # Neither the classes nor their predictors vary, so every imputation has these same pools.
            self._reusable[plan.key, donated] = pools
        return pools

    def _fit(
        self,
        data: CompletedData,
        plan: ClassPlan,
        scope: Scope,
        donated: tuple[str, ...],
        sweep: Sweep | None,
    ) -> tuple[FittedClasses, Classified | None]:
        """Fit or load the classes, and give the fit's classification if its respondents are the donors."""
        method = plan.classes
        is_last = sweep is None or sweep.is_last
        if isinstance(method, Definition):
            return FittedClasses(method if sweep is None else sweep.replayed(method)), None
        if self._multiple_imputation and self._dataset.units is not None and isinstance(method, Learned):
            plan = replace(plan, unit=UNIT)
        plan = replace(plan, is_provisional=not is_last)
        training = training_of(data, plan, self.keys, scope, chained=sweep is not None)
        same_donors = donated == plan.modelled == plan.columns
        # Sorting the donors needs only the cells, so it starts in the background before the fit.
        sort_donors = partial(self._donors_by_cell, plan, donors=training.responds) if same_donors else None
        definition, placement, refit = build(training, method, sort_donors)
        # A refit holds its predictors, so it is dropped where nothing will use it.
        fitted = FittedClasses(definition, refit if is_last or self._multiple_imputation else None)
        return fitted, Classified(training.columns, placement, training.responds) if same_donors else None

    def _donors_by_cell(self, plan: ClassPlan, cells: CellTable, donors: Bools) -> DonorsByCell:
        """The donors in order of cell. The step's last sort serves if its cells and donors were the same."""
        latest = self._donors_by_step.get(plan.step)
        if latest is None or not latest.was_built_from(cells, donors):
            latest = self._donors_by_step[plan.step] = DonorsByCell(cells, donors, self.keys)
        return latest

    def _form_pools(
        self, plan: ClassPlan, fitted: FittedClasses, classified: Classified, records: Ints
    ) -> DonorPools:
        definition, refit = fitted
        columns, placement, donors = classified
        cells = placement.cells
        by_cell = self._donors_by_cell(plan, cells, donors)
        weights = self._dataset.weights(plan.weight)
        recipient_weights = None if weights is None else weights[records]
        recipients = Recipients(
            records, cells.of_record[records], self.keys().take(records), recipient_weights
        )
        cell_order = CellOrder(cells.crossed(plan.within), placement.labels, by_cell.counts)
        donor_list = cell_order.list_donors(by_cell, weights)
        has_recipients = group_counts(recipients.cells, cells.size) > 0
        cell_pools = form_pools(cell_order, placement, definition, has_recipients)
        return DonorPools(
            definition, refit, columns, placement, donors, recipients, cell_order, donor_list, cell_pools
        )

    def _spanning_two_units(self, pools: DonorPools) -> DonorPools:
        clusters = self._dataset.clusters
        if clusters is None or self._dataset.has_other_donors:
            return pools
        fewest_donors = pools.definition.pooling.min_donors
        wider = widen_to_two_psus(
            pools.cell_pools, pools.donor_list, clusters.of_record, pools.widened, fewest_donors
        )
        return replace(pools, cell_pools=wider)
