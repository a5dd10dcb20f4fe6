"""One step of a job: classes, pools and draws for a target or a block."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import reduce

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, compress, cross_classify, group_counts, group_sum
from donorpool._util.names import as_names
from donorpool._util.progress import announce
from donorpool._util.threads import LONG, in_parallel
from donorpool.columns.column import Column
from donorpool.dataset.auxiliaries import UNIT, auxiliary
from donorpool.dataset.completed import CompletedData
from donorpool.engine import refusals
from donorpool.engine.blocks import block_parts
from donorpool.engine.classes_used import ClassesUsed
from donorpool.engine.donor_filter import donor_filter
from donorpool.engine.extrapolation import LowResponseGroup, check_extrapolation
from donorpool.engine.fills import TargetFills
from donorpool.engine.pooling import DonorPools, PoolBuilder
from donorpool.engine.scope import scope_of
from donorpool.engine.values import donated_values
from donorpool.errors import DataError, NoDonorsError, listed, quoted
from donorpool.hotdeck.donor_index import Coordinates, inverse_sd
from donorpool.hotdeck.draws import NO_DONOR, draw_stream
from donorpool.hotdeck.matching import DonorMap, Matcher
from donorpool.hotdeck.pools import NO_POOL, DonorSource
from donorpool.sampling.mixer import stream_of
from donorpool.spec.methods import Learned
from donorpool.spec.plan import ClassPlan, Plan, StepPlan
from donorpool.spec.saved_classes import without_column


class StepRun:
    """Fills one step's gaps once. The data that it is given does not change.

    Args:
        imputation: The number of this imputation, from 1.
        look_ahead: The records whose donor must also suit their gaps in later steps; see `donor_filter`.

    Attributes:
        refusal: After `fill`, the error for any recipient that no donor suited. It is not raised here,
            because other draws in earlier steps may yet cure it.
    """

    def __init__(
        self,
        data: CompletedData,
        plan: Plan,
        step: StepPlan,
        builder: PoolBuilder,
        imputation: int,
        look_ahead: Bools,
    ) -> None:
        self._data = data
        self._dataset = data.dataset
        self._plan = plan
        self._job = plan.job
        self._step = step
        self._builder = builder
        self._imputation = imputation
        self._look_ahead = look_ahead
        self._scope = scope_of(data, step)
        if len(step.columns) > 1:
            for name in step.columns:
                self._dataset.donors([name], step.weight, self._scope.donors)  # names a column nobody reports

        gaps = [_gaps_for_donors(data, name) for name in step.columns]
        in_scope = self._scope.recipients
        lacks = gaps if in_scope is None else [column & in_scope[: len(column)] for column in gaps]
        self._recipients = np.flatnonzero(reduce(np.logical_or, lacks))
        self._lacks = np.array([column.take(self._recipients) for column in lacks])
        self._out_of_scope = [np.count_nonzero(column) for column in gaps] - self._lacks.sum(axis=1)
        self._donor_map = DonorMap.none(len(self._recipients))
        self._labels = np.zeros(len(self._recipients), np.int64)
        cap = step.draw.max_uses
        self._uses_left = None if cap is None else np.full(self._dataset.size, min(cap, 2**31 - 1), np.int32)
        self.refusal: NoDonorsError | None = None

    def fill(self) -> list[TargetFills]:
        served = []
        for columns, members in self._patterns():
            if self._job.imputations == 1:
                announce(f"Forming classes and pools for {listed(columns)}")
            recipients = self._recipients[members]
            plan = self._class_plan(columns, recipients)
            times = self._resample(plan)
            try:
                pools = self._builder.pools(
                    self._data, plan, recipients, self._scope, donated=columns, times=times
                )
            except NoDonorsError:
                # Nobody reports these columns of a block together, so those who lack them stay unfilled.
                if len(columns) == 1 or "gaps" not in self._job.allow:
                    raise
            else:
                served.append((members, self._draw(plan, columns, pools, members, times)))
        return [self._target_fills(index, served) for index in range(len(self._step.columns))]

    def _patterns(self) -> Iterator[tuple[tuple[str, ...], Ints]]:
        """Each set of columns for which to form classes, with the places of the recipients served."""
        columns = self._step.columns
        if len(columns) == 1 or not len(self._recipients):
            yield columns, np.arange(len(self._recipients))
            return
        patterns, pattern = cross_classify(list(self._lacks.astype(np.int8)), len(self._recipients))
        for lacking, served in block_parts(columns, patterns, np.bincount(pattern)):
            yield lacking, np.flatnonzero(served[pattern])

    def _class_plan(self, columns: tuple[str, ...], recipients: Ints) -> ClassPlan:
        def is_known_for_some(name: str) -> bool:
            return not len(recipients) or bool(auxiliary(self._data, name, "by").take(recipients).known.any())

        return self._step.plan_for_gaps(columns, is_known_for_some)

    def _resample(self, plan: ClassPlan) -> Floats | None:
        """How often each record is in this imputation's bootstrap sample, which all its steps share."""
        if self._job.imputations == 1:
            return None
        stream = stream_of("resample", self._job.seed, str(self._job.period), self._imputation)
        return self._builder.resample(plan, stream)

    def _draw(
        self,
        plan: ClassPlan,
        donated: tuple[str, ...],
        pools: DonorPools,
        members: Ints,
        times: Floats | None,
    ) -> ClassesUsed:
        """Draw donors for the recipients at the places `members`, and enter them in the donor map."""
        job = self._job
        step = self._step
        recipients = pools.recipients
        extrapolated = self._check_pools(replace(plan, columns=donated), pools)
        lacks = dict(zip(step.columns, self._lacks[:, members], strict=True))
        look_ahead = self._look_ahead[recipients.records]
        eligible = donor_filter(
            self._data,
            self._plan.rules,
            recipients.records,
            lacks,
            donated=donated,
            later=[name for later in self._plan.steps[step.number :] for name in later.columns],
            look_ahead=look_ahead,
        )
        matcher = Matcher(
            pools.cell_order,
            pools.donor_list,
            recipients,
            step.draw,
            draw_stream(job.seed, step.stream_label, job.period, self._imputation),
            look_ahead,
            eligible,
            _coordinates(self._data, as_names(step.draw.nearest), pools),
            self._uses_left,
            times,
        )
        drawn = matcher.match(pools.cell_pools, pools.widened, pools.definition.pooling.min_donors)
        unserved = np.flatnonzero(drawn.source == DonorSource.RULED_OUT)
        if len(unserved) and "gaps" not in job.allow and self.refusal is None:
            names = [name for name, lacking in lacks.items() if lacking[unserved[0]]]
            main = self._dataset.main
            self.refusal = refusals.ruled_out(main, names, pools, eligible, step.draw.max_uses, unserved)

        # Pools are numbered on from those of the block's earlier patterns.
        drawn.pool[drawn.pool != NO_POOL] += self._donor_map.pool.max(initial=NO_POOL) + 1
        for field in fields(DonorMap):
            getattr(self._donor_map, field.name)[members] = getattr(drawn, field.name)
        self._labels[members] = pools.placement.labels[recipients.cells]
        definition, refit = self._builder.fitted(plan)
        return ClassesUsed(
            columns=donated,
            definition=without_column(definition, UNIT),
            placement=pools.placement,
            cell_pools=pools.cell_pools,
            cell_rank=pools.cell_order.rank,
            donors=pools.donors,
            recipients=recipients.records,
            extrapolated=extrapolated,
            filtered=eligible is not None,
            refit=refit if isinstance(plan.classes, Learned) and len(definition.classes) > 1 else None,
        )

    def _check_pools(self, plan: ClassPlan, pools: DonorPools) -> list[LowResponseGroup]:
        """Stop for recipients without a pool, or who were probably never asked, unless the job allows it."""
        dataset = self._dataset
        recipients = pools.recipients
        has_pool = pools.cell_pools.of_cell[recipients.cells] != NO_POOL
        refusals.check_all_have_pools(
            self._job, plan, pools.placement.cells, group_counts(recipients.cells[~has_pool])
        )
        if self._imputation > 1:
            return []
        served = recipients.records[has_pool]

        def counts(column: Column) -> tuple[Floats | Ints, Ints]:
            gaps = group_counts(column.codes[served], column.size)
            # The cells' counts of donors save a pass over the records. They will not do if the cells are of
            # bands of the column, or leave out respondents of weight zero.
            by_cell = pools.placement.cells.columns.get(column.name)
            if by_cell is not None and by_cell.levels is column.levels and plan.weight is None:
                return group_sum(by_cell.codes, pools.cell_order.counts, column.size), gaps
            respondents = dataset.respondents(plan.columns, self._scope.donors)
            return group_counts(column.codes, column.size, respondents), gaps

        own_donors = dataset.main in dataset.donor_tables
        return check_extrapolation(self._job, plan, pools.columns.values(), counts, own_donors=own_donors)

    def _target_fills(self, index: int, served: list[tuple[Ints, ClassesUsed]]) -> TargetFills:
        dataset = self._dataset
        target = dataset.column(self._step.columns[index], "target")
        lacks = self._lacks[index]
        donor_map = self._donor_map.take(lacks)
        classes = tuple(used for members, used in served if lacks[members].any() or not len(members))
        return TargetFills(
            step=self._step,
            target=target,
            reported=dataset.reported(target.name),
            weights=dataset.weights(self._step.draw_weight),
            recipients=self._recipients[lacks],
            labels=self._labels[lacks],
            donor_map=donor_map,
            values=donated_values(dataset, target, donor_map.donors[donor_map.donors != NO_DONOR]),
            # Classes hold a cell for every record, which is too much to keep for each imputation.
            classes=classes if self._imputation == 1 else (),
            out_of_scope=int(self._out_of_scope[index]),
        )


def _gaps_for_donors(data: CompletedData, name: str) -> Bools:
    """The gaps of the table to fill in one column, less those that a formula fills."""
    gaps = data.dataset.gaps(name)[: data.dataset.main.size]
    if data.is_derived(name):
        gaps[data.derived(name)[0]] = False
    return gaps


def _coordinates(data: CompletedData, names: Sequence[str], pools: DonorPools) -> Coordinates | None:
    """The values by which the nearest donor is found. An imputed one counts for a recipient, not a donor."""
    if not names:
        return None
    of_donors = []
    of_recipients = []
    for name in names:
        values = data.values(name, slice(data.dataset.size)).values
        if not values.dtype.is_numeric() or values.cast(float).is_infinite().any():
            # Reading the column as a weight raises an error that names its first value that is no number.
            auxiliary(data, name, "weight")
            raise DataError(f"{quoted(name)} holds no numbers to be near on. Put it in by or within instead.")
        numbers = values.cast(float).to_numpy()
        imputed = data.imputed(name)
        of_donors.append(np.where(imputed, np.nan, numbers) if imputed.any() else numbers)
        of_recipients.append(numbers[pools.recipients.records])
    is_long = len(pools.donors) > LONG
    scales = in_parallel(lambda numbers: inverse_sd(compress(numbers, pools.donors)), of_donors, is_long)
    return Coordinates(of_donors, np.array(of_recipients), np.array(scales))
