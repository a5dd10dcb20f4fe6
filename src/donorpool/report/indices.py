"""What a reader needs to know of the indices of learned classes: which of the user's columns drive them."""

from collections import defaultdict
from collections.abc import Sequence

from donorpool.spec.saved_classes import Curve, Definition, Index, ScoreRule

# A curve with at least this many knots has them at quantiles, with few records around the outer ones.
QUANTILE_KNOTS = 10


def indices_of(definition: Definition) -> Sequence[Index]:
    return definition.rule.indices if isinstance(definition.rule, ScoreRule) else []


def indexed_curves(definition: Definition) -> Sequence[Curve]:
    """One curve for each column in the indices. All the indices have the same columns and knots."""
    indices = indices_of(definition)
    return indices[0].effects if indices else []


def strongest_columns(definition: Definition) -> list[str]:
    """The columns in the indices, in descending order of the variance of their effects."""
    variances: dict[str, float] = defaultdict(float)
    for index in indices_of(definition):
        for curve in index.effects:
            variances[curve.column] += _variance(curve)
    return sorted(variances, key=lambda name: -variances[name])


def _variance(curve: Curve) -> float:
    """Approximates the variance of a curve over the records, whose distribution is not saved.

    A curve is centred on zero. If it has two values, its variance is the product of their sizes, however rare
    either is. For a longer curve, the mean of its positive values and that of its negative ones take their
    place.
    """
    count = len(curve.values)
    is_tapered = curve.knots is not None and count >= QUANTILE_KNOTS
    totals = [0.0, 0.0]
    weights = [0.0, 0.0]
    for place, value in enumerate(curve.values):
        weight = min(place + 0.5, count - place - 0.5) if is_tapered else 1.0
        side = 0 if value < 0 else 1
        totals[side] += weight * abs(value)
        weights[side] += weight
    return totals[0] * totals[1] / (weights[0] * weights[1] or 1.0)
