"""The default method from start to end: fit the additive model, and cluster its scores into classes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, compress, factorize
from donorpool.classes.cells import CellTable
from donorpool.classes.learned.effects import AdditiveModel, FittedModel
from donorpool.classes.learned.selection import CrossValidation, capped, cluster_scores, reaches
from donorpool.classes.tally import Tally
from donorpool.classes.training import DraftClasses, Training
from donorpool.clustering.kmeans import nearest
from donorpool.spec.methods import Learned
from donorpool.spec.saved_classes import Auxiliary, Pooling, ScoreRule

MOST_CELLS = 150_000  # With more cells than this, the model is fitted to about this many respondents.
MIN_DONORS = 10  # By default a pool needs this many donors, or fewer in a file of under 200 respondents.


def draft_learned(
    training: Training, cells: CellTable, auxiliaries: list[Auxiliary], method: Learned
) -> DraftClasses:
    """Learns classes from the respondents, and drops the auxiliaries that turn out to be of no use."""
    plan = training.plan
    sample, respondents, gaps = _fitting_sample(training, cells)
    tally = respondents.tally(training.repeats)
    min_donors = int(method.min_donors or np.clip(training.respondents // 20, 2, MIN_DONORS))
    pooling = Pooling(min_donors=min_donors, own_pool_donors=max(int(method.own_pool_donors), min_donors))

    model = AdditiveModel(sample, auxiliaries, tally.sizes, gaps, training.vectors.fewest_for_effect)
    fit = model.fit(tally)
    validation = CrossValidation(model, sample.crossed(plan.within), pooling, method)
    count, held_out = validation.choose_count(tally) if fit.scores.any() else (1, [])
    centres = cluster_scores(fit.scores, tally.sizes, count, min_donors)
    reach = reaches(tally, nearest(fit.scores, centres), len(centres))

    rule = fit.saved()
    predictors = {view.column for term in rule.terms for view in term.views}
    retained = [
        auxiliary
        for auxiliary in auxiliaries
        if auxiliary.name in (*predictors, *plan.within)
        or (auxiliary.name in plan.by and _can_define_pools(auxiliary, sample, tally))
    ]
    return DraftClasses(
        cells=cells.keeping([auxiliary.name for auxiliary in retained]),
        auxiliaries=retained,
        rule=rule,
        centres=centres.astype(np.int64).tolist(),
        pooling=capped(pooling, method.max_classes, len(centres)),
        useless=[name for name in plan.by if name not in predictors],
        held_out=held_out,
        reaches=None if method.min_donors else reach.astype(np.int64).tolist(),
        refit=partial(_refitted, fit, respondents),
    )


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


def _refitted(fit: FittedModel, respondents: _FittedRespondents, times: Floats) -> ScoreRule:
    return fit.refitted(respondents.tally(times))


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
