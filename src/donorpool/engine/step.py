"""One step of a job: classes, pools and draws for a target or a block."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import partial, reduce

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats, Ints, compress, cross_classify, group_counts
from donorpool._util.names import as_names, name_key
from donorpool._util.progress import announce
from donorpool._util.threads import LONG, in_parallel
from donorpool.dataset.auxiliaries import auxiliary
from donorpool.dataset.completed import CompletedData
from donorpool.engine import refusals
from donorpool.engine.blocks import block_parts
from donorpool.engine.classes_used import ClassesUsed
from donorpool.engine.donor_filter import DonorFilter, ReportCheck, RuleCheck, donor_filter, filter_of
from donorpool.engine.fills import TargetFills
from donorpool.engine.pooling import DonorPools, PoolBuilder, refitted_placement
from donorpool.engine.routing.branches import Routing
from donorpool.engine.scope import scope_of
from donorpool.engine.sweeps import Sweep
from donorpool.engine.values import donated_values
from donorpool.errors import DataError, NoDonorsError, listed, quoted
from donorpool.hotdeck.donor_index import Coordinates, inverse_sd
from donorpool.hotdeck.draws import NO_DONOR, draw_stream
from donorpool.hotdeck.matching import DonorMap, Matcher
from donorpool.hotdeck.pools import NO_POOL, DonorSource
from donorpool.sampling.mixer import stream_of
from donorpool.spec.methods import Learned
from donorpool.spec.plan import ClassPlan, Plan, StepPlan

# Only the last sweep's values are kept, so the others need not fetch them from the table.
_NO_VALUES = pl.Series()


class StepRun:
    """Fills one step's gaps once. The data that it is given does not change.

    Args:
        data: The dataset with what this sweep's earlier steps have filled. Conditions and rules see this.
        latest: The same, with the previous sweep's values in the other gaps. Chained classes see this.
        look_ahead: The records whose donor must also suit their gaps in later steps; see `donor_filter`.

    Attributes:
        refusal: After `fill`, the error for any recipient that no donor suited. It is not raised here,
            because other draws in earlier steps may yet cure it.
    """

    def __init__(
        self,
        data: CompletedData,
        latest: CompletedData,
        plan: Plan,
        routing: Routing,
        step: StepPlan,
        builder: PoolBuilder,
        sweep: Sweep,
        look_ahead: Bools,
    ) -> None:
        self._data = data
        self._dataset = data.dataset
        self._plan = plan
        self._job = plan.job
        self._routing = routing
        self._step = step
        self._builder = builder
        self._sweep = sweep
        self._is_chained = step.is_chained and not sweep.is_alone
        self._latest = latest if self._is_chained else data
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
        self._labels = np.zeros(len(self._recipients), np.int32)
        cap = step.draw.max_uses
        self._uses_left = None if cap is None else np.full(self._dataset.size, min(cap, 2**31 - 1), np.int32)
        self.refusal: NoDonorsError | None = None

    def fill(self) -> list[TargetFills]:
        served = []
        for columns, members, withheld in self._routed_patterns():
            if self._job.imputations == 1 and self._sweep.is_alone:
                announce(f"Forming classes and pools for {listed(columns)}")
            recipients = self._recipients[members]
            predictors = self._predictors(columns)
            plan = self._class_plan(predictors, columns, recipients, withheld)
            times = self._resample(plan)
            try:
                pools = self._builder.pools(
                    predictors,
                    plan,
                    recipients,
                    self._scope,
                    donated=columns,
                    times=times,
                    sweep=self._sweep if self._is_chained else None,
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

    def _routed_patterns(self) -> Iterator[tuple[tuple[str, ...], Ints, tuple[str, ...]]]:
        """Each pattern, with the predictors to withhold. Recipients who report those are served apart."""
        for columns, members in self._patterns():
            if not (withheld := self._routing.withheld_from(columns)):
                yield columns, members, ()
                continue
            informed = self._routing.informed_for(columns)
            # The scope may change between sweeps, but saved classes need the same sets in every sweep.
            lacking = reduce(np.logical_and, (self._dataset.gaps(name) for name in columns))
            for group, left_out in ((informed, ()), (~informed, withheld)):
                in_group = group[self._recipients[members]]
                if in_group.any() or (group & lacking)[: self._dataset.main.size].any():
                    yield columns, members[in_group], left_out

    def _predictors(self, columns: tuple[str, ...]) -> CompletedData:
        """The data from which classes for these columns are formed.

        It lacks their own imputed values, since a column derived from those would only repeat the last draw.
        """
        data = self._latest
        for name in columns if data.derivations and self._is_chained else ():
            data = data.with_donations(name, self._recipients[:0], self._recipients[:0])
        return data

    def _class_plan(
        self, data: CompletedData, columns: tuple[str, ...], recipients: Ints, withheld: tuple[str, ...]
    ) -> ClassPlan:
        def is_known_for_some(name: str) -> bool:
            codes = auxiliary(data, name, "by").codes
            # The first recipient nearly always settles it, which saves reading the others.
            return not len(recipients) or bool(codes[recipients[0]] or codes[recipients].any())

        plan = self._step.plan_for_gaps(columns, is_known_for_some, withheld)
        if not self._is_chained or self._sweep.number > 1:
            return plan
        targets = set(map(name_key, self._plan.targets)) - data.donations.keys()
        # A follow-up's blanks mostly belong to those who were not asked, and are not waiting to be filled.
        targets -= set(map(name_key, self._routing.withheld_from(columns)))
        return replace(plan, pending=tuple(name for name in plan.by if name_key(name) in targets))

    def _resample(self, plan: ClassPlan) -> Floats | None:
        """How often each record is in this imputation's bootstrap sample, which all its steps share."""
        if self._job.imputations == 1:
            return None
        stream = stream_of("resample", self._job.seed, str(self._job.period), self._sweep.imputation)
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
        has_pool = pools.cell_pools.of_cell[recipients.cells] != NO_POOL
        without_pool = group_counts(recipients.cells[~has_pool])
        refusals.check_all_have_pools(
            job, replace(plan, columns=donated), pools.placement.cells, without_pool
        )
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
        stream = draw_stream(job.seed, step.stream_label, job.period, self._sweep.imputation)
        matcher = Matcher(
            pools.cell_order,
            pools.donor_list,
            recipients,
            step.draw,
            self._sweep.stream(stream),
            look_ahead,
            eligible,
            _coordinates(self._data, as_names(step.draw.nearest), pools),
            self._uses_left,
            times,
        )
        drawn = _match_on_branches(matcher, pools, eligible, self._branch_filter(lacks, pools))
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
        refit = None
        if (
            pools.refit is not None
            and isinstance(plan.classes, Learned)
            and len(pools.definition.classes) > 1
        ):
            refit = partial(refitted_placement, pools.refit, pools.columns, self._dataset.size)
        return ClassesUsed(
            columns=donated,
            definition=self._builder.to_save(plan),
            placement=pools.placement,
            cell_pools=pools.cell_pools,
            cell_rank=pools.cell_order.rank,
            donors=pools.donors,
            recipients=recipients.records,
            filtered=eligible is not None,
            refit=refit,
        )

    def _branch_filter(self, lacks: dict[str, Bools], pools: DonorPools) -> DonorFilter | None:
        checks: list[RuleCheck | ReportCheck] = []
        for (name, lacking), all_lacking in zip(lacks.items(), self._lacks, strict=True):
            checks += self._routing.checks(self._data, name, lacking, pools)
            everyone = self._recipients[all_lacking]
            checks += self._routing.blank_checks(
                self._data, name, lacking, everyone, pools, self._builder.keys
            )
        return filter_of(self._data, pools.recipients.records, checks, lacks)

    def _target_fills(self, index: int, served: list[tuple[Ints, ClassesUsed]]) -> TargetFills:
        dataset = self._dataset
        target = dataset.column(self._step.columns[index], "target")
        lacks = self._lacks[index]
        donor_map = self._donor_map.take(lacks)
        donors = donor_map.donors[donor_map.donors != NO_DONOR]
        classes = tuple(used for members, used in served if lacks[members].any() or not len(members))
        return TargetFills(
            step=self._step,
            target=target,
            reported=dataset.reported(target.name),
            weights=dataset.weights(self._step.draw_weight),
            recipients=self._recipients[lacks],
            labels=self._labels[lacks],
            donor_map=donor_map,
            values=donated_values(dataset, target, donors) if self._sweep.is_last else _NO_VALUES,
            # Classes hold a cell for every record, which is too much to keep for each imputation.
            classes=classes if self._sweep.imputation == 1 else (),
            out_of_scope=int(self._out_of_scope[index]),
            population=self._scope.population,
            inapplicable=dataset.inapplicable(target.name),
        )


def _match_on_branches(
    matcher: Matcher, pools: DonorPools, eligible: DonorFilter | None, branches: DonorFilter | None
) -> DonorMap:
    """Draw donors who are on their recipients' branches. A recipient that has no such donor may take any."""
    arguments = pools.cell_pools, pools.widened, pools.definition.pooling.min_donors
    if branches is None:
        return matcher.match(*arguments)
    uses_left = None if matcher.uses_left is None else matcher.uses_left.copy()
    excused = np.zeros(len(branches.recipients), np.bool_)
    while True:
        drawn = replace(matcher, donor_filter=branches.excusing(excused).joined(eligible)).match(*arguments)
        unserved = drawn.source == DonorSource.RULED_OUT
        if excused[unserved].all():
            return drawn
        excused |= unserved
        if matcher.uses_left is not None and uses_left is not None:
            matcher.uses_left[:] = uses_left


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
