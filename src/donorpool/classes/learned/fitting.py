"""The default method from start to end: fit the additive model, and cluster its scores into classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, compress, factorize
from donorpool._util.names import without
from donorpool.classes.cells import CellTable, cell_columns
from donorpool.classes.learned.effects import AdditiveModel, FittedModel
from donorpool.classes.learned.index_fitting import IndexModel
from donorpool.classes.learned.indices import index_columns
from donorpool.classes.learned.reduction import MOST_FITTED, Reduction
from donorpool.classes.learned.selection import capped, choose_centres, reaches
from donorpool.classes.tally import Tally
from donorpool.classes.training import DraftClasses, Training
from donorpool.clustering.kmeans import nearest
from donorpool.columns.column import Column
from donorpool.spec.methods import Learned
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Auxiliary, Pooling, ScoreRule, index_name

MOST_CELLS = 150_000  # With more cells than this, the model is fitted to about this many respondents.
MOST_CLASSES = 400
MOST_PROVISIONAL_CLASSES = (
    84  # A sweep before the last has no more, since its draws serve only as predictors.
)
MIN_DONORS = 10  # By default a pool needs this many donors, or fewer in a file of under 1,000 respondents.


def draft_learned(
    training: Training, cells: CellTable, auxiliaries: list[Auxiliary], method: Learned, reduction: Reduction
) -> DraftClasses:
    """Learns classes from the respondents, and drops the auxiliaries that turn out to be of no use."""
    plan = training.plan
    sample, respondents, gaps = _fitting_sample(training, cells)
    tally = respondents.tally(training.repeats)
    min_donors = int(method.min_donors or _default_min_donors(training.respondents))
    pooling = Pooling(min_donors=min_donors, own_pool_donors=max(int(method.own_pool_donors), min_donors))

    model = AdditiveModel(sample, auxiliaries, tally.sizes, gaps, training.vectors.fewest_for_effect)
    fit = model.fit(tally)
    rule = ScoreRule(fit.saved(), reduction.indices)
    in_terms = {view.column for term in rule.terms for view in term.views}
    in_indices = [curve.column for index in rule.indices[:1] for curve in index.effects]
    in_cells = [
        auxiliary
        for auxiliary in auxiliaries
        if auxiliary.name in (*in_terms, *plan.within)
        or (auxiliary.name in plan.by and _can_define_pools(auxiliary, sample, tally))
    ]
    names = [auxiliary.name for auxiliary in in_cells]
    if rule.indices and not set(in_indices) <= set(names):
        # A cell is then only a narrow band of an index, and no better a pool than its class.
        pooling = Pooling(min_donors=min_donors)
    most = MOST_PROVISIONAL_CLASSES if plan.is_provisional else MOST_CLASSES
    centres, explained = choose_centres(fit, tally, sample.crossed(plan.within), pooling, method, most)
    reach = reaches(tally, nearest(fit.scores, centres), len(centres))
    others = [
        Auxiliary(name, training.columns[name].form, in_cells=False)
        for name in in_indices
        if name not in names
    ]
    index_model = None if reduction.fitted is None else reduction.fitted.model
    return DraftClasses(
        cells=cells.keeping([*names, *map(index_name, range(len(rule.indices)))]),
        auxiliaries=in_cells + others,
        rule=rule,
        centres=centres.astype(np.int64).tolist(),
        pooling=capped(pooling, method.max_classes, len(centres)),
        useless=list(without(plan.by, [*in_terms, *in_indices])),
        explained=explained,
        reaches=None if method.min_donors else reach.astype(np.int64).tolist(),
        refit=_Refitter(fit, index_model, respondents, in_cells, training),
    )


def _default_min_donors(respondents: int) -> int:
    """A small file needs small pools, or a strong predictor could not be followed closely."""
    return max(min(respondents // 20, FEWEST_TO_SHOW), min(respondents // 100, MIN_DONORS), 2)


def fitted_share(respondents: int) -> float:
    """Returns the sampling fraction for the fit, in a file that has too many cells to fit them all."""
    return MOST_CELLS / max(respondents, MOST_CELLS)


@dataclass(frozen=True)
class _FittedRespondents:
    """The respondents that the model is fitted to: which records they are, and each one's cell and bin."""

    records: Bools
    cell: Ints
    bin: Ints
    cells: int
    vectors: Floats

    def tally(self, times: Floats | None) -> Tally:
        """Counts the respondents, each once or as often as `times` says for its record."""
        times = None if times is None else times[self.records]
        return Tally.of(self.cell, self.bin, self.cells, self.vectors, times)


@dataclass(frozen=True)
class _Refitter:
    """Estimates a fitted model's effects again, from a resample of the same respondents."""

    fit: FittedModel
    index_model: IndexModel | None
    respondents: _FittedRespondents
    in_cells: list[Auxiliary]
    training: Training

    def __call__(self, times: Floats, columns: Mapping[str, Column] | None) -> ScoreRule:
        """`columns` are the auxiliaries, if other imputed values have changed them since the fit."""
        if self.index_model is None and columns is None:
            return ScoreRule(self.fit.refitted(self.respondents.tally(times)))
        original = self.training.columns
        columns = columns or original
        records, bins = self._sample
        indices = []
        if self.index_model is not None:
            indices = self.index_model.refitted(columns, records, bins, times[records])
        # Terms refer to levels by number, so a derived column that has gained levels keeps its old values.
        in_cells = {}
        for name in (auxiliary.name for auxiliary in self.in_cells):
            column = columns[name] if columns[name].levels is original[name].levels else original[name]
            in_cells[name] = column.take(records)
        crossed = [*cell_columns(self.in_cells, in_cells), *index_columns(indices, columns, records)]
        cells = CellTable.of(crossed, len(records))
        tally = Tally.of(cells.of_record, bins, cells.size, self.respondents.vectors, times[records])
        return ScoreRule(self.fit.refitted(tally, cells), indices)

    @cached_property
    def _sample(self) -> tuple[Ints, Ints]:
        has_codes = any(term.factor.numbers is None for term in self.fit.main_effects)
        return self.training.sample(MOST_CELLS if has_codes else MOST_FITTED)


def _fitting_sample(training: Training, cells: CellTable) -> tuple[CellTable, _FittedRespondents, Floats]:
    """Returns the cells to fit the model to, their respondents, and the number of nonrespondents in each.

    With very many cells these come from a sample, which is chosen by record key and not by row order.
    """
    respondents = training.responds
    nonrespondents = training.nonrespondent
    bins = training.vectors.bins
    sampled: Bools | slice = slice(None)
    if cells.size > MOST_CELLS:
        sampled = training.sampled(fitted_share(training.respondents)) & (respondents | nonrespondents)
        bins = bins[sampled[respondents]]
        respondents = respondents & sampled
        nonrespondents = nonrespondents & sampled
        present, of_record = factorize(cells.of_record[sampled], cells.size)
        columns = {name: column.take(present) for name, column in cells.columns.items()}
        cells = CellTable(columns, of_record, len(present))
    cell = compress(cells.of_record, respondents[sampled])
    gaps = training.counted(compress(cells.of_record, nonrespondents[sampled]), nonrespondents, cells.size)
    return cells, _FittedRespondents(respondents, cell, bins, cells.size, training.vectors.vectors), gaps


def _can_define_pools(auxiliary: Auxiliary, sample: CellTable, tally: Tally) -> bool:
    """Whether a column that does not predict the target should still divide the cells.

    It should, unless it is banded or, like an id, has under five respondents to a level.
    """
    levels = np.count_nonzero(sample.columns[auxiliary.name].counts)
    return auxiliary.edges is None and bool(5 * levels <= tally.count.sum())
