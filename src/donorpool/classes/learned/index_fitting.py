"""Fitting the indices of learned classes, by ridge regression on a sample of the respondents.

Every quantity and every column with few categories enters with linear terms. The strongest quantities also
get smooth terms, and pairs of the strongest columns get a product term, which stays if the data support it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool.classes.cells import FEWEST_SHARING_UNKNOWN
from donorpool.classes.learned.indices import PRECISION, as_column
from donorpool.classes.learned.ridge import CrossProducts, fit_ridge
from donorpool.classes.learned.scales import ONE, Scale
from donorpool.columns.column import UNKNOWN, Column
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Curve, Index

MOST_SMOOTHED = 8  # This many of the strongest quantities get smooth terms.
MOST_MULTIPLIED = 6  # Each pair among this many of the strongest columns is offered a product term.
LEAST_WALD = 2.0  # A product term stays if its Wald statistic is at least this.
LEAST_EVIDENCE = 1.0  # There is no index unless the log of its Bayes factor is at least this.
MOST_INDICES = 3  # for a category or a block. A quantity has one.
LEAST_VARIANCE = 0.05  # A further index must have this share of the first one's variance.
# An index has this many steps to a standard deviation. Fewer serve beside other indices or many codes, since
# each step then multiplies the cells.
FINE_STEPS = 48
COARSE_STEPS = 12
_LINEAR, _SMOOTH, _PRODUCT = range(3)
# The τ from which each family starts, for terms whose standard deviation is ONE.
_FIRST_VARIANCES = np.array([0.1, 0.02, 0.005]) / ONE**2


@dataclass(frozen=True)
class Predictor:
    """One column in the indices.

    Attributes:
        has_unknown_term: Whether enough respondents lack a value for that to have an effect of its own.
        is_pending: Whether its gaps are still to be filled, and so say nothing about a record.
        is_smoothed: Whether it has smooth terms.
        factor: The function of it, at its knots or categories, that enters product terms.
    """

    name: str
    scale: Scale
    has_unknown_term: bool = False
    is_pending: bool = False
    is_smoothed: bool = False
    factor: Floats | None = None

    @cached_property
    def width(self) -> int:
        """The number of its linear terms."""
        return len(self.scale.linear) + self.has_unknown_term

    def curve(self, values: Floats, unknown: float = 0.0, share: int = 0) -> Curve:
        whole = np.rint(values).astype(np.int64).tolist()
        scale = self.scale
        return Curve(self.name, whole, scale.knots, scale.categories, round(unknown), share)


@dataclass(frozen=True)
class IndexModel:
    """The terms of the indices and their penalties, which can be fitted to any sample of the respondents.

    Attributes:
        pairs: The places in `predictors` of the two columns of each product term.
        penalties: One for each term: the linear ones, then the smooth ones, then the products.
        responses: What each index predicts, by bin of the target.
        steps: The steps of each index to one unit of its response.
    """

    predictors: list[Predictor]
    pairs: list[tuple[int, int]]
    penalties: Floats
    responses: Floats
    steps: Floats

    def refitted(
        self, columns: Mapping[str, Column], records: Ints, bins: Ints, times: Floats
    ) -> list[Index]:
        """The indices for a resample, in which each of these respondents occurs so many `times`."""
        drawn = times > 0
        places = [p.scale.positions(columns[p.name]).take(records[drawn]) for p in self.predictors]
        terms = np.vstack([_linear_terms(self.predictors, places), _further_terms(self, places)])
        products = CrossProducts.of(terms, self.responses[:, bins[drawn]], times[drawn])
        return self.indices(products, products.solve(self.penalties))

    def indices(self, products: CrossProducts, coefficients: Floats) -> list[Index]:
        """The saved form of the indices, given a column of coefficients for each."""
        scaled = np.round(coefficients * self.steps * PRECISION, 6)
        return [self._index(products, scaled[:, number]) for number in range(len(self.steps))]

    def _index(self, products: CrossProducts, coefficients: Floats) -> Index:
        shares = _strengths(self.predictors, products, coefficients[:, None])
        percentages = (100 * shares / (shares.sum() or 1.0)).astype(np.int64).tolist()
        linear = 0
        further = sum(predictor.width for predictor in self.predictors)
        effects = []
        for predictor, percentage in zip(self.predictors, percentages, strict=True):
            scale = predictor.scale
            values = coefficients[linear : linear + len(scale.linear)] @ scale.linear
            linear += predictor.width
            if predictor.is_smoothed:
                values += coefficients[further : further + len(scale.smooth)] @ scale.smooth
                further += len(scale.smooth)
            if predictor.has_unknown_term:
                effects.append(predictor.curve(values, unknown=coefficients[linear - 1] * ONE))
            else:
                effects.append(predictor.curve(values, share=0 if predictor.is_pending else percentage))
        multiplied = []
        for coefficient, pair in zip(coefficients[further:].tolist(), self.pairs, strict=True):
            first, second = (self.predictors[place] for place in pair)
            assert first.factor is not None
            assert second.factor is not None
            multiplied.append((first.curve(coefficient * first.factor), second.curve(second.factor)))
        intercept = -float((coefficients * products.x_means).sum())
        return Index(round(intercept), effects, multiplied)


@dataclass(frozen=True)
class FittedIndices:
    """Indices, with their model for refitting, and their columns from the strongest to the weakest.

    `in_sample` has the indices of the respondents to whom they were fitted.
    """

    model: IndexModel
    indices: list[Index]
    ranking: list[str]
    in_sample: list[Column]


def fit_indices(
    predictors: list[Predictor],
    places: list[Ints],
    responses: Floats,
    bins: Ints,
    *,
    alternatives: bool,
    coarse: bool,
    most_terms: int,
) -> FittedIndices | None:
    """Fit indices to a sample of respondents, or return None if they would predict no better than chance.

    Args:
        places: For each predictor, each respondent's position on its scale.
        responses: Rows of numbers to predict, by bin of the target.
        bins: Each respondent's bin.
        alternatives: Whether the responses are transformations of one quantity, of which the most predictable
            is to be used. Otherwise the indices predict their most predictable linear combinations.
        coarse: Whether the indices will be crossed with a column of many codes.
        most_terms: With more linear terms than this, only the columns that correlate most are used.
    """
    y = responses[:, bins]
    predictors = [_with_unknown_term(*pair) for pair in zip(predictors, places, strict=True)]
    x = _linear_terms(predictors, places)
    if len(x) > most_terms:
        chosen = _most_correlated(predictors, x, y, most_terms)
        predictors = [predictors[place] for place in chosen]
        places = [places[place] for place in chosen]
        x = _linear_terms(predictors, places)
    x[_of_rare_categories(predictors, places)] = 0
    products = CrossProducts.of(x, y)
    group = np.repeat(np.arange(len(predictors)), [predictor.width for predictor in predictors])
    family = np.full(len(predictors), _LINEAR)
    first = fit_ridge(products, group, family, _FIRST_VARIANCES[family], updates=2)
    strengths = np.round(_strengths(predictors, products, first.coefficients) / products.yy.sum().clip(1), 9)
    order = np.argsort(-strengths, kind="stable").tolist()

    model = _with_further_terms(predictors, order, products, first.coefficients)
    widths = [len(predictor.scale.smooth) for predictor in model.predictors if predictor.is_smoothed]
    further_family = np.repeat([_SMOOTH, _PRODUCT], [len(widths), len(model.pairs)])
    further_group = np.repeat(np.arange(len(further_family)), widths + [1] * len(model.pairs))
    group = np.concatenate([group, further_group + len(family)])
    family = np.concatenate([family, further_family])
    products = products.extended(x, y, further := _further_terms(model, places))
    fit = fit_ridge(
        products,
        group,
        family,
        np.concatenate([first.variances, _FIRST_VARIANCES[further_family]]),
        updates=3,
    )

    is_supported = (family != _PRODUCT) | (fit.wald >= LEAST_WALD)
    pairs = [pair for pair, stays in zip(model.pairs, is_supported[family == _PRODUCT], strict=True) if stays]
    terms = np.flatnonzero(is_supported[group])
    products = products.keeping(terms)
    penalties = 1 / fit.variances[group[terms]]
    coefficients = products.solve(penalties)
    explained = coefficients.T @ products.xy
    best = int(np.argmax(np.round(np.diag(explained) / products.yy.clip(1), 3 if alternatives else 9)))
    if products.log_evidence(penalties, coefficients, best) < LEAST_EVIDENCE:
        return None
    directions = np.eye(len(y))[:, [best]] if alternatives else _leading_directions(explained)
    coefficients = coefficients @ directions
    variances = ((products.xx @ coefficients) * coefficients).sum(axis=0) / products.size
    # All indices share one size of step, so that a weak one has few values.
    resolution = COARSE_STEPS if coarse or len(variances) > 1 else FINE_STEPS
    step = float(f"{resolution / np.sqrt(variances[0]):.6g}")
    steps = np.full(len(variances), step)
    model = IndexModel(model.predictors, pairs, penalties, np.rint(directions.T @ responses), steps)
    fitted = coefficients[: len(x)].T @ x + coefficients[len(x) :].T @ further[terms[len(x) :] - len(x)]
    fitted -= (products.x_means @ coefficients)[:, None]
    in_sample = [as_column(number, np.round(row * step, 6)) for number, row in enumerate(fitted)]
    ranking = [predictors[place].name for place in order]
    return FittedIndices(model, model.indices(products, coefficients), ranking, in_sample)


def _with_unknown_term(predictor: Predictor, places: Ints) -> Predictor:
    if predictor.is_pending or len(places) - np.count_nonzero(places) < FEWEST_SHARING_UNKNOWN:
        return predictor
    return replace(predictor, has_unknown_term=True)


def _of_rare_categories(predictors: list[Predictor], places: list[Ints]) -> list[int]:
    """The linear terms of categories with so few respondents that an effect could disclose their values."""
    terms = []
    start = 0
    for predictor, place in zip(predictors, places, strict=True):
        if (categories := predictor.scale.categories) is not None:
            is_rare = np.bincount(place, minlength=len(categories) + 1)[1:] < FEWEST_TO_SHOW
            # Two categories share one term.
            rare = np.flatnonzero(is_rare) if len(categories) > 2 else np.flatnonzero([is_rare.any()])
            terms += (start + rare).tolist()
        start += predictor.width
    return terms


def _linear_terms(predictors: list[Predictor], places: list[Ints]) -> Floats:
    terms = np.empty((sum(predictor.width for predictor in predictors), len(places[0])))
    row = 0
    for predictor, place in zip(predictors, places, strict=True):
        table = predictor.scale.linear_table
        table.take(place, axis=1, out=terms[row : row + len(table)], mode="clip")
        row += predictor.width
        if predictor.has_unknown_term:
            terms[row - 1] = np.where(place == UNKNOWN, ONE, 0)
    return terms


def _further_terms(model: IndexModel, places: list[Ints]) -> Floats:
    """The smooth terms and then the products."""
    rows = [np.zeros((0, len(places[0])))]
    factors = {}
    for number, (predictor, place) in enumerate(zip(model.predictors, places, strict=True)):
        if predictor.is_smoothed:
            rows.append(predictor.scale.smooth_table.take(place, axis=1))
        if predictor.factor is not None:
            factors[number] = predictor.scale.table_of(predictor.factor).take(place)
    rows += [np.rint(factors[first] * factors[second] / ONE) for first, second in model.pairs]
    return np.vstack(rows)


def _with_further_terms(
    predictors: list[Predictor], order: list[int], products: CrossProducts, coefficients: Floats
) -> IndexModel:
    """A model, without penalties yet, in which the strongest columns have smooth terms and products."""
    predictors = list(predictors)
    starts = np.cumsum([0, *(predictor.width for predictor in predictors)])
    for place in [place for place in order if len(predictors[place].scale.smooth)][:MOST_SMOOTHED]:
        predictors[place] = replace(predictors[place], is_smoothed=True)
    multiplied = sorted(order[:MOST_MULTIPLIED])
    for place in multiplied:
        # Several categories are reduced to one number by their main effect on the first response.
        linear = predictors[place].scale.linear
        terms = slice(starts[place], starts[place] + len(linear))
        effect = np.round(coefficients[terms, 0], 9) if len(linear) > 1 else np.ones(1)
        deviation = np.sqrt(max(effect @ products.xx[terms, terms] @ effect / products.size, 1e-18))
        factor = np.rint(ONE * np.clip(effect @ linear / deviation, -3, 3))
        predictors[place] = replace(predictors[place], factor=factor)
    nothing = np.zeros(0)
    return IndexModel(predictors, list(combinations(multiplied, 2)), nothing, nothing, nothing)


def _strengths(predictors: list[Predictor], products: CrossProducts, coefficients: Floats) -> Floats:
    """The sum of squares that each predictor's linear terms contribute, ignoring their correlations."""
    widths = [predictor.width for predictor in predictors]
    by_term = np.diag(products.xx) * (coefficients * coefficients).sum(axis=1)
    return np.bincount(np.repeat(np.arange(len(widths)), widths), by_term[: sum(widths)])


def _most_correlated(predictors: list[Predictor], x: Floats, y: Floats, most_terms: int) -> list[int]:
    """The places of the predictors that correlate most with the responses, up to so many terms."""
    sums = x.sum(axis=1)
    xy = x @ y.T - np.outer(sums, y.mean(axis=1))
    xx = np.einsum("ij,ij->i", x, x) - sums * sums / x.shape[1]
    widths = np.array([predictor.width for predictor in predictors])
    group = np.repeat(np.arange(len(widths)), widths)
    # A column with several terms is charged for what each would explain by chance.
    explained = np.bincount(group, (xy * xy).sum(axis=1) / xx.clip(1)) - widths * y.var(axis=1).sum()
    order = np.argsort(-np.round(explained), kind="stable")
    return sorted(order[np.cumsum(widths[order]) <= most_terms].tolist())


def _leading_directions(explained: Floats) -> Floats:
    """The combinations of responses that are best predicted, as in reduced-rank regression."""
    variances, directions = np.linalg.eigh(explained)
    count = min(int((variances >= LEAST_VARIANCE * variances[-1]).sum()), MOST_INDICES)
    directions = np.round(directions[:, ::-1][:, :count], 4)
    # An eigenvector's sign is arbitrary, and may differ between machines.
    largest = directions[np.abs(directions).argmax(axis=0), np.arange(count)]
    signed: Floats = directions * np.sign(largest)
    return signed
