"""How many classes to form, judged by what a hot deck on them would lose on held-out respondents."""

from itertools import islice

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify, group_counts, group_sums
from donorpool._util.threads import in_parallel
from donorpool.classes.learned.effects import EffectModel
from donorpool.classes.tally import Tally
from donorpool.clustering.kmeans import nearest, thinned
from donorpool.clustering.neighbours import Sets, widen
from donorpool.spec.methods import Learned
from donorpool.spec.saved_classes import Pooling

MOST_CLASSES = 400
MOST_POINTS = 4000
FINAL_PASSES = 6
WIDE_FOLDS = 2  # with many columns each fold costs much, and the loss hardly depends on the count
PARALLEL_CELLS = 5000
# Finer classes leave less nonresponse bias, so they may give up this share of the best gain in accuracy.
TOLERANCE = 0.001
FEWEST_FOR_CURVE = 50  # respondents; among fewer, one person's value could shape it


def own_pools(sizes: Floats, pooling: Pooling) -> Bools:
    """The cells that keep their own pool, given their donors; under a cap, the largest."""
    plenty = sizes >= (pooling.own_pool_donors or np.inf)
    if pooling.max_own_pools is not None:
        plenty[np.argsort(-sizes, kind="stable")[pooling.max_own_pools :]] = False
    return plenty


def capped(pooling: Pooling, cap: int | None, classes: int) -> Pooling:
    own = None if cap is None else int(cap) - classes
    return Pooling(min_donors=pooling.min_donors, own_pool_donors=pooling.own_pool_donors, max_own_pools=own)


def reaches(tally: Tally, labels: Ints, count: int) -> Floats:
    """How far each class may widen. A donor from beyond its own spread costs more than a thin pool does."""
    return np.ceil(tally.spread(labels, count) / 16) * 16


def choose_count(
    model: EffectModel, tally: Tally, groups: Ints, pooling: Pooling, method: Learned
) -> tuple[int, list[tuple[int, float]]]:
    """The number of classes, and for each number tried the share of held-out variance that pools explain.

    The effects are refitted without each held-out part.
    """
    cap, firm = method.max_classes, method.min_donors is not None
    most = min(cap or MOST_CLASSES, MOST_CLASSES, int(tally.count.sum()) // pooling.min_donors)

    def curve(fold: tuple[Tally, Tally]) -> tuple[list[int], list[float]]:
        (training, held_out), counts, losses = fold, [], []
        scores = model.fit(training).scores
        for centres in thinned(scores, training.sizes, MOST_POINTS).grow(most):
            counts.append(len(centres))
            rules = capped(pooling, cap, len(centres))
            losses.append(_loss(scores, centres, training, held_out, groups, rules, firm))
            if len(losses) > 4 and min(losses[-3:]) > min(losses) + 0.005 * (losses[0] - min(losses)):
                break
        return counts, losses

    folds = list(islice(tally.folds(), 0 if most <= 1 else WIDE_FOLDS if model.is_wide else None))
    curves = in_parallel(curve, folds, worthwhile=tally.cells > PARALLEL_CELLS)
    if not curves:
        return 1, []
    candidates = np.unique(np.concatenate([counts for counts, _ in curves]))
    loss = sum(np.interp(candidates, counts, losses) for counts, losses in curves)
    gain = np.round(np.asarray(loss)[0] - loss, 3)
    # Where own pools serve every cell, all counts tie, and the finest is best for widening.
    count = int(candidates[gain >= (1 - TOLERANCE) * gain.max()].max())
    squares = sum(held_out.squares.sum() for _, held_out in folds)
    if not squares or tally.count.sum() < FEWEST_FOR_CURVE:
        return count, []
    explained = np.round(-np.asarray(loss) / squares, 4) + 0.0
    return count, list(zip(candidates.tolist(), explained.tolist(), strict=True))


def cluster(scores: Floats, sizes: Floats, count: int, min_donors: int) -> Floats:
    """Centres, in rising order of the first component. One with too few donors yields to its neighbours."""
    cloud = thinned(scores, sizes, MOST_POINTS)
    *_, centres = cloud.grow(count)
    centres = cloud.refine(centres, FINAL_PASSES).centres
    centres = centres[np.lexsort(centres.T[::-1])]
    scores, sizes = scores[sizes > 0], sizes[sizes > 0]
    labels = nearest(scores, centres)
    while len(centres) > 1:
        donors = np.bincount(labels, sizes, len(centres))
        thinnest = int(donors.argmin())
        if donors[thinnest] >= min_donors:
            break
        centres, orphans = np.delete(centres, thinnest, axis=0), labels == thinnest
        labels -= labels > thinnest
        labels[orphans] = nearest(scores[orphans], centres)
    return centres


def _loss(
    scores: Floats,
    centres: Floats,
    training: Tally,
    held_out: Tally,
    groups: Ints,
    pooling: Pooling,
    firm: bool,
) -> float:
    """The held-out respondents' squared distance from their pools' mean vectors, less a constant."""
    labels = nearest(scores, centres)
    (group, label), unit = cross_classify([groups, labels], len(groups))
    table = group_sums(unit, np.vstack([training.sums, training.sizes]), len(group))
    asked, stocked = np.flatnonzero(held_out.sizes), np.flatnonzero(table[-1])
    thin = np.flatnonzero((table[-1] < pooling.min_donors) & (group_counts(unit[asked], len(group)) > 0))
    if len(thin):
        reach = np.full(len(centres), np.inf) if firm else reaches(training, labels, len(centres))
        sets = [Sets(group[units], centres[label[units]]) for units in (thin, stocked)]
        request, member = widen(sets[0], reach[label[thin]], sets[1], table[-1, stocked], pooling.min_donors)
        table[:, thin] = group_sums(request, table[:, stocked[member]], len(thin))
    own = np.vstack([training.sums[:, asked], training.sizes[asked]])
    pool = np.where(own_pools(training.sizes, pooling)[asked], own, table[:, unit[asked]])
    mean = pool[:-1] / np.maximum(pool[-1], 1)
    return float((mean * (mean * held_out.sizes[asked] - 2 * held_out.sums[:, asked])).sum())
