"""One step of a job: classes, pools and draws for a target or a block."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, compress, cross_classify, group_counts, group_sum
from donorpool._util.names import as_names, without
from donorpool._util.progress import announce
from donorpool._util.threads import LONG, in_parallel
from donorpool.columns.column import Column
from donorpool.engine import refusals
from donorpool.engine.blocks import block_parts
from donorpool.engine.dealing import Dealer, Dealt
from donorpool.engine.edits import Edits
from donorpool.engine.extrapolation import LowResponseGroup, find_unasked
from donorpool.engine.outcome import ClassesUsed, Outcome
from donorpool.engine.workspace import Scope, Workspace
from donorpool.errors import DataError, NoDonorsError, listed, quoted
from donorpool.hotdeck.draws import draw_stream
from donorpool.hotdeck.matching import DonorMap, Matcher
from donorpool.hotdeck.pools import NO_POOL, DonorSource
from donorpool.hotdeck.space import Coordinates, scale_of
from donorpool.sampling.mixer import stream_of
from donorpool.spec.plan import Stage, Task


@dataclass(frozen=True)
class Terms:
    """What all the steps of a run share."""

    seed: int
    period: str | None
    allowed: tuple[str, ...]
    edits: Edits
    dealer: Dealer
    imputation: int | None = None
    """The number of this one, if there are several."""


class Filling:
    """A step in progress. `refusal` is why a record was ruled out, to be raised if no redraw cures it."""

    def __init__(self, workspace: Workspace, stage: Stage, terms: Terms, later: Sequence[str]) -> None:
        self._workspace, self._stage, self._terms, self._later = workspace, stage, terms, later
        self._scope = workspace.scope(stage.recipients, stage.donors)
        for name in stage.columns if len(stage.columns) > 1 else ():
            workspace.responds([name], stage.weight, self._scope)
        gaps, receives = [_open_gaps(workspace, name) for name in stage.columns], self._scope.recipients
        lacks = gaps if receives is None else [own & receives[: len(own)] for own in gaps]
        self._recipients = np.flatnonzero(reduce(np.logical_or, lacks))
        self._lacks = np.array([own.take(self._recipients) for own in lacks])
        self._out_of_scope = [np.count_nonzero(row) for row in gaps] - self._lacks.sum(axis=1)
        self._matches, self._labels = (
            DonorMap.none(len(self._recipients)),
            np.zeros(len(self._recipients), np.int64),
        )
        cap = stage.draw.max_uses
        self._room = None if cap is None else np.full(workspace.stack.size, min(cap, 2**31 - 1), np.int32)
        self.refusal: NoDonorsError | None = None

    def run(self) -> list[Outcome]:
        workspace, stage, terms, parts = self._workspace, self._stage, self._terms, []
        for columns, members in self._patterns():
            recipients, number = self._recipients[members], terms.imputation
            if number is None:
                announce(f"Forming classes and pools for {listed(columns)}")
            own_classes = stage.companions or stage.saved
            task = (
                stage.task(columns, self._guides(columns, recipients))
                if own_classes
                else stage.task(stage.columns)
            )
            # Every step sees the same resample, as it sees the same sample.
            stream = stream_of("resample", terms.seed, str(terms.period), number or 0)
            times = None if number is None else terms.dealer.resample(workspace, task, stream)
            try:
                dealt = terms.dealer.deal(
                    workspace, task, recipients, self._scope, given=columns, times=times
                )
            except NoDonorsError:
                if len(columns) == 1 or "gaps" not in terms.allowed:
                    raise
            else:
                parts.append((members, self._draw(task, columns, dealt, members, times)))
        outcomes = [self._outcome(index, parts) for index in range(len(stage.columns))]
        for outcome in outcomes:
            filled = outcome.filled
            workspace.completed.fill(outcome.target.name, outcome.recipients[filled], outcome.donors[filled])
        return outcomes

    def _patterns(self) -> Iterator[tuple[tuple[str, ...], Ints]]:
        """The columns for which to form classes, and the recipients that those are to serve."""
        columns = self._stage.columns
        if len(columns) == 1 or not len(self._recipients):
            yield columns, np.arange(len(self._recipients))
            return
        patterns, pattern = cross_classify(list(self._lacks.astype(np.int8)), len(self._recipients))
        for lacking, served in block_parts(columns, patterns, np.bincount(pattern)):
            yield lacking, np.flatnonzero(served[pattern])

    def _guides(self, columns: tuple[str, ...], recipients: Ints) -> list[str]:
        """The other targets, but for any that none of these recipients has."""
        others = () if self._stage.saved else without(self._stage.companions, columns)
        known = (self._workspace.auxiliary(name, "by", None).take(recipients).known for name in others)
        return [name for name, has in zip(others, known, strict=True) if has.any() or not len(recipients)]

    def _draw(
        self, fitted: Task, given: tuple[str, ...], dealt: Dealt, members: Ints, times: Floats | None
    ) -> ClassesUsed:
        task = replace(fitted, columns=given)
        workspace, stage, terms, asking = self._workspace, self._stage, self._terms, dealt.recipients
        served = dealt.cell_pools.of_cell[asking.cells] != NO_POOL
        if not served.all() and "gaps" not in terms.allowed:
            raise refusals.no_donors(task, dealt.placement.cells, group_counts(asking.cells[~served]))
        first = (terms.imputation or 1) == 1
        unasked = _unasked(workspace, task, dealt, asking.records[served], self._scope) if first else []
        if unasked and "extrapolation" not in terms.allowed:
            raise refusals.extrapolation(task, unasked[0], workspace.main in workspace.donors)

        lacks = dict(zip(stage.columns, self._lacks[:, members], strict=True))
        matcher = Matcher(
            dealt.cell_order,
            dealt.donor_list,
            asking,
            stage.draw,
            draw_stream(terms.seed, stage.key, terms.period, terms.imputation or 1),
            terms.edits.careful[asking.records],
            terms.edits.donor_filter(workspace, asking.records, lacks, task.columns, self._later),
            _coordinates(workspace, as_names(stage.draw.nearest), dealt),
            self._room,
            times,
        )
        found = matcher.match(dealt.cell_pools, dealt.widened, dealt.definition.pooling.min_donors)
        stuck = np.flatnonzero(found.source == DonorSource.RULED_OUT)
        if len(stuck) and "gaps" not in terms.allowed and self.refusal is None:
            names = [name for name, mask in lacks.items() if mask[stuck[0]]]
            self.refusal = refusals.ruled_out(workspace, names, dealt, matcher, stuck)

        found.pool[found.pool != NO_POOL] += self._matches.pool.max(initial=NO_POOL) + 1
        for field in fields(DonorMap):
            getattr(self._matches, field.name)[members] = getattr(found, field.name)
        self._labels[members] = dealt.placement.labels[asking.cells]
        served_by = (
            terms.dealer.definition(fitted),
            dealt.placement,
            dealt.cell_pools,
            dealt.cell_order.rank,
            dealt.responds,
        )
        return ClassesUsed(
            task.columns,
            *served_by,
            asking.records,
            unasked,
            matcher.donor_filter is not None,
            terms.dealer.refit(fitted),
        )

    def _outcome(self, index: int, parts: list[tuple[Ints, ClassesUsed]]) -> Outcome:
        workspace, name, lacks = self._workspace, self._stage.columns[index], self._lacks[index]
        return Outcome(
            target=workspace.column(name, "target"),
            stage=self._stage,
            parts=[part for members, part in parts if lacks[members].any() or not len(members)],
            recipients=self._recipients[lacks],
            labels=self._labels[lacks],
            matches=self._matches.take(lacks),
            reported=workspace.reported(name),
            weights=workspace.weights(self._stage.drawn_by),
            out_of_scope=int(self._out_of_scope[index]),
        )


def _open_gaps(workspace: Workspace, name: str) -> Bools:
    """The table's gaps that no formula fills."""
    gaps = workspace.gaps(name)[: workspace.main.size]
    if workspace.completed.derives(name):
        gaps[workspace.completed.derived(name)[0]] = False
    return gaps


def _unasked(
    workspace: Workspace, task: Task, dealt: Dealt, recipients: Ints, scope: Scope
) -> list[LowResponseGroup]:
    def respondents(column: Column) -> Floats | Ints:
        """From the cells' totals, unless those are of bands or leave out donors without weight."""
        by_cell = dealt.placement.cells.columns.get(column.name)
        if by_cell is not None and by_cell.levels is column.levels and task.roles.weight is None:
            return group_sum(by_cell.codes, dealt.cell_order.counts, column.size)
        return group_counts(column.codes, column.size, workspace.offered(task.columns, scope))

    columns = (dealt.columns[n] for n in (*task.roles.within, *task.roles.by) if n in dealt.columns)
    return find_unasked((c, respondents(c), group_counts(c.codes[recipients], c.size)) for c in columns)


def _coordinates(workspace: Workspace, names: Sequence[str], dealt: Dealt) -> Coordinates | None:
    """As in `by`, an imputed value places its own record as a recipient, but not as a donor."""
    if not names:
        return None
    donors, recipients = [], []
    for name in names:
        values = workspace.completed.reader([name], slice(workspace.stack.size))(name).values
        if not values.dtype.is_numeric() or values.cast(float).is_infinite().any():
            workspace.auxiliary(name, "weight", None)  # which names the first value that is no number
            raise DataError(f"{quoted(name)} holds no numbers to be near on. Put it in by or within instead.")
        numbers, imputed = values.cast(float).to_numpy(), workspace.imputed(name)
        donors.append(np.where(imputed, np.nan, numbers) if imputed.any() else numbers)
        recipients.append(numbers[dealt.recipients.records])
    scales = in_parallel(
        lambda values: scale_of(compress(values, dealt.responds)), donors, len(dealt.responds) > LONG
    )
    return Coordinates(donors, np.array(recipients), np.array(scales))
