"""Reducing the auxiliary columns to indices, and choosing the columns that define cells beside them."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Ints, cross_classify
from donorpool._util.names import as_names
from donorpool.classes.learned.backfit import Backfitter
from donorpool.classes.learned.index_fitting import FittedIndices, Predictor, fit_indices
from donorpool.classes.learned.scales import MOST_CATEGORIES, MOST_KNOTS, SUBDIVISIONS, scale_of
from donorpool.classes.learned.views import Factor, apply_view, smooth_view
from donorpool.classes.tally import Tally
from donorpool.classes.training import Training
from donorpool.columns.column import Column
from donorpool.spec.saved_classes import Index

MOST_FITTED = 20_000  # Indices are fitted to about this many respondents, chosen by record key.
FEWEST_FITTED = 20  # With fewer respondents there is no index, since its effects could disclose their values.
# Indices have at most this many linear terms, since the time to fit them grows with the square. A sweep
# before the last has fewer, because its draws only serve as predictors.
MOST_TERMS = 160
MOST_PROVISIONAL_TERMS = 32
FEW_COLUMNS = 3  # So few columns, all with few levels, need no index: their effects are fitted directly.
MOST_IN_CELLS = 8  # At most this many of the columns in the indices also define cells.
MOST_TESTED = 12  # This many of the strongest columns are tested for effects that the indices missed.
# Such an effect must exceed chance by this many standard errors, since each column in the cells costs time.
SIGNIFICANT = 3.5
MATERIAL = 0.004  # It must also explain this share of the residual variance.
COMMON_VALUE = 0.01  # A value is common if this share of the records have it.
# If cells have this many respondents on average, some may be large enough to be donor pools by themselves.
LARGE_CELLS = 10


@dataclass(frozen=True)
class Reduction:
    """The indices, if there are any, and the columns that define cells beside them (None for all)."""

    fitted: FittedIndices | None
    in_cells: list[str] | None

    @property
    def indices(self) -> list[Index]:
        return [] if self.fitted is None else self.fitted.indices

    @property
    def ranking(self) -> list[str]:
        """The columns in the indices, from the strongest to the weakest."""
        return [] if self.fitted is None else self.fitted.ranking


def reduce_columns(training: Training) -> Reduction:
    plan = training.plan
    names = list(dict.fromkeys([*plan.within, *plan.by, *as_names(plan.weight)]))
    scales = {name: scale_of(training.columns[name], training.record_counts) for name in names}
    predictors = [
        Predictor(name, scale, is_pending=name in plan.pending) for name, scale in scales.items() if scale
    ]
    # A survey weight alone is no reason for an index, since its bands serve as well.
    has_quantity = any(p.scale.knots and len(p.scale.knots) > 2 and p.name != plan.weight for p in predictors)
    if not (has_quantity or len(predictors) > FEW_COLUMNS) or training.respondents < FEWEST_FITTED:
        return Reduction(None, names)

    records, bins = training.sample(MOST_FITTED)
    columns = training.columns
    places = [predictor.scale.positions(columns[predictor.name]).take(records) for predictor in predictors]
    codes = [name for name, scale in scales.items() if scale is None]
    has_many_codes = any(columns[name].size > MOST_CATEGORIES for name in codes)
    vectors = training.vectors
    alternatives = vectors.transformations is not None
    responses = vectors.vectors if vectors.transformations is None else vectors.transformations
    fitted = fit_indices(
        predictors,
        places,
        responses,
        bins,
        alternatives=alternatives,
        coarse=has_many_codes,
        most_terms=MOST_PROVISIONAL_TERMS if plan.is_provisional else MOST_TERMS,
    )

    ranking = [predictor.name for predictor in predictors] if fitted is None else fitted.ranking
    is_wide = len(predictors) > MOST_TESTED
    if plan.is_provisional and fitted and (has_many_codes or len(predictors) > MOST_PROVISIONAL_TERMS):
        # Each column in the cells would add many interactions or tests, for draws that are not kept.
        chosen = []
    elif (has_many_codes and not is_wide) or _has_large_cells([columns[name] for name in ranking], records):
        # Codes may interact with any column, and a cell that is its own pool must match on every one.
        chosen = ranking[:MOST_IN_CELLS]
    else:
        by_name = {predictor.name: place for predictor, place in zip(predictors, places, strict=True)}
        chosen = _with_missed_effects(
            training, fitted, {name: by_name[name] for name in ranking}, records, bins
        )
    in_cells = {*plan.within, *codes, *chosen}
    return Reduction(fitted, [name for name in names if name in in_cells])


def _has_large_cells(columns: list[Column], records: Ints) -> bool:
    most = len(records) / LARGE_CELLS
    if len(columns) > MOST_IN_CELLS or any(column.size > most + 1 for column in columns):
        return False
    cells, _ = cross_classify([column.codes[records] for column in columns], len(records))
    return bool(cells.shape[1] <= most)


def _is_measurement(column: Column) -> bool:
    """Whether a column has fractions and no value that is common, so that it is unlikely to hold codes."""
    column = column.unfilled or column
    if "is measurement" not in column.memo:
        has_fractions = (column.numbers[1:] % 1 > 0).any()
        counts = column.counts[1:]
        column.memo["is measurement"] = has_fractions and counts.max() < COMMON_VALUE * counts.sum()
    return bool(column.memo["is measurement"])


def _with_missed_effects(
    training: Training, fitted: FittedIndices | None, places: dict[str, Ints], records: Ints, bins: Ints
) -> list[str]:
    """The columns whose levels explain part of what the indices leave, by forward selection.

    That finds numbers that are really codes, values that recur, and columns that change the target's spread.
    `places` has the columns from the strongest to the weakest, with each respondent's position on its scale,
    which gives bands of a quantity.
    """
    once = np.ones(len(records), np.int64)
    fitter = Backfitter(Tally(np.arange(len(records)), bins, once, len(records), training.vectors.vectors))
    if fitted is not None:
        for index in fitted.in_sample:
            view = smooth_view(index, index.counts)
            fitter.add_smooth(apply_view(view, index).at(index.codes))
    chosen = []
    for rank, (name, place) in enumerate(places.items()):
        column = training.columns[name]
        groupings = []
        if rank < MOST_TESTED and column.size <= MOST_KNOTS:
            groupings.append(column.codes[records])
        elif rank < MOST_TESTED:
            groupings.append(np.ceil(place / (2 * SUBDIVISIONS)).astype(np.int64))
        may_recur = MOST_KNOTS < column.size < len(records) / 2
        # Testing every value of every measurement would take much of a wide table's time, to little purpose.
        if may_recur and not (len(places) > MOST_TESTED and _is_measurement(column)):
            groupings.append(column.codes[records])
        factors = (Factor((), codes + 1, [""] * (int(codes.max()) + 2)) for codes in groupings)
        noise = fitter.variances.sum()
        entered = any(fitter.try_term(factor, 1.0, 1, SIGNIFICANT) for factor in factors)
        if entered and fitter.variances.sum() <= (1 - MATERIAL) * noise:
            chosen.append(name)
    return chosen[:MOST_IN_CELLS]
