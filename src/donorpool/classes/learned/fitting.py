"""The default method: score each cell's distribution, let thin cells borrow, and cluster the scores."""

from collections.abc import Callable

import numpy as np

from donorpool._util.arrays import Floats, compress, factorize
from donorpool.classes.cells import CellTable
from donorpool.classes.learned.effects import EffectModel
from donorpool.classes.learned.selection import capped, choose_count, cluster, reaches
from donorpool.classes.tally import Tally
from donorpool.classes.training import Draft, Training
from donorpool.clustering.kmeans import nearest
from donorpool.spec.methods import Learned
from donorpool.spec.saved_classes import Auxiliary, Pooling

MOST_CELLS = 150_000  # beyond this, the fit sees a sample of about as many respondents
MIN_DONORS = 10


def draft_learned(
    training: Training, cells: CellTable, auxiliaries: list[Auxiliary], method: Learned
) -> Draft:
    roles, respondents = training.roles, training.respondents
    sample, count_up, gaps = _sample(training, cells)
    tally = count_up(None)
    least = int(method.min_donors or np.clip(respondents // 20, 2, MIN_DONORS))
    pooling = Pooling(min_donors=least, own_pool_donors=max(int(method.own_pool_donors), least))

    model = EffectModel(sample, auxiliaries, tally.sizes, gaps, training.vectors.fewest_for_effect)
    fit = model.fit(tally)
    count, held_out = (
        choose_count(model, tally, sample.crossed(roles.within), pooling, method)
        if fit.scores.any()
        else (1, [])
    )
    centres = cluster(fit.scores, tally.sizes, count, least)

    reach = reaches(tally, nearest(fit.scores, centres), len(centres))

    rule = fit.rule()
    used = {view.column for term in rule.terms for view in term.views}
    useless = [name for name in roles.by if name not in used]
    serving = [
        a
        for a in auxiliaries
        if a.name in used or a.name in roles.within or _shapes_pools(a, sample, tally, roles.by)
    ]
    return Draft(
        cells=cells.keeping([auxiliary.name for auxiliary in serving]),
        auxiliaries=serving,
        rule=rule,
        centres=centres.astype(np.int64).tolist(),
        pooling=capped(pooling, method.max_classes, len(centres)),
        useless=useless,
        held_out=held_out,
        reaches=None if method.min_donors else reach.astype(np.int64).tolist(),
        refit=lambda times: fit.refitted(count_up(times)),
    )


def fitted_share(respondents: int) -> float:
    return MOST_CELLS / max(respondents, MOST_CELLS)


def _sample(
    training: Training, cells: CellTable
) -> tuple[CellTable, Callable[[Floats | None], Tally], Floats]:
    """The cells, a way to tally them, and their gaps. Of very many cells, those of a sample chosen by key."""
    fitted, lacks, bins = training.responds, training.lacks, training.vectors.bins
    responds, lacking = fitted, lacks
    if cells.size > MOST_CELLS:
        chosen = training.sampled(fitted_share(training.respondents))
        chosen &= responds | lacks
        lacking = lacks & chosen
        present, of_record = factorize(cells.of_record[chosen], cells.size)
        cells = CellTable(
            {n: column.take(present) for n, column in cells.columns.items()}, of_record, len(present)
        )
        fitted, responds, lacks, bins = (
            responds & chosen,
            responds[chosen],
            lacks[chosen],
            bins[chosen[responds]],
        )
    cell, vectors, size, repeats = (
        compress(cells.of_record, responds),
        training.vectors.vectors,
        cells.size,
        training.repeats,
    )

    def count_up(times: Floats | None) -> Tally:
        times = repeats if times is None else times
        return Tally.of(cell, bins, size, vectors, None if times is None else times[fitted])

    return cells, count_up, training.counted(compress(cells.of_record, lacks), lacking, cells.size)


def _shapes_pools(auxiliary: Auxiliary, sample: CellTable, tally: Tally, by: tuple[str, ...]) -> bool:
    """A `by` column without signal still defines own pools, unless, like an id, it would shatter them."""
    levels = np.count_nonzero(sample.columns[auxiliary.name].counts)
    return auxiliary.name in by and auxiliary.edges is None and 5 * levels <= tally.count.sum()
