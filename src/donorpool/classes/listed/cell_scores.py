"""Langlet's scores for sets of cells, and how much of their variance some classes explain."""

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool.classes.cells import CellTable
from donorpool.classes.distributions import Distributions
from donorpool.classes.training import Training
from donorpool.clustering.statistics import explained
from donorpool.errors import DataError, quoted
from donorpool.sampling.weights import whole_weights
from donorpool.spec.methods import Scores
from donorpool.spec.saved_classes import Component, Fit

MOMENTS = ("mean", "sd", "skewness")


class CellScores:
    """With a survey weight the scores are weighted estimates, as the draws will be."""

    def __init__(self, training: Training, cells: CellTable, scoring: Scores) -> None:
        self._scoring, self._variables = scoring, []
        for column, responds in ((training.target, training.responds), *training.others):
            largest = np.nanmax(np.abs(column.numbers)) if column.is_quantity else 0
            if largest and not 1e-50 < largest < 1e50:
                raise DataError(
                    f"{quoted(column.name)} reaches {largest:g}, too extreme for moments. Rescale it."
                )
            mass = None
            if training.weights is not None:
                mass = (whole_weights(training.weights[responds]) >> 10) + 1.0  # so that float sums are exact
            owner, level = cells.of_record[responds], column.codes[responds]
            self._variables.append(Distributions.of(column, cells.size, owner, level, mass=mass))
        self.target = self._variables[0]

    def of(self, sets: Ints, count: int) -> dict[str, Floats]:
        """The scores of `count` sets, given each cell's. Where a variable has no respondent, everyone's."""
        found = {}
        for variable in self._variables:
            parts, everyone = variable.merged(sets, count), variable.merged(np.zeros_like(sets), 1)
            several, overall = len(self._variables) > 1, everyone.scores(self._scoring, everyone)
            unit = everyone.statistic("sd")[0] if several and variable.column.is_quantity else 1.0
            for name, values in parts.scores(self._scoring, everyone).items():
                in_units = name != "skewness" and not name.startswith("share")
                label = f"{variable.column.name} {name}" if several else name
                found[label] = np.where(parts.sizes > 0, values, overall[name]) / (
                    unit if in_units and unit else 1
                )
        return found

    def components(self, sets: Ints, count: int, weights: Floats) -> list[Component]:
        """Whether skewness is needed: principal components of the standardised moments."""
        if not self.target.column.is_quantity or count <= len(MOMENTS):
            return []
        parts = self.target.merged(sets, count)
        moments = standardised(np.column_stack([parts.statistic(name) for name in MOMENTS]), weights)
        variances, axes = np.linalg.eigh(np.einsum("i,ij,ik->jk", weights / weights.sum(), moments, moments))
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
        shares = (np.maximum(variances, 0) / (variances.sum() or 1)).round(4).tolist()
        return [
            Component(share, *axis)
            for share, axis in zip(shares, (axes.T.round(3) + 0).tolist(), strict=True)
        ][::-1]


def standardised(points: Floats, weights: Floats) -> Floats:
    deviations = points - np.average(points, axis=0, weights=weights)
    spread = np.sqrt(np.average(deviations**2, axis=0, weights=weights))
    return deviations / np.where(np.ptp(points, axis=0) > 0, spread, np.inf)


def fit_of(names: list[str], points: Floats, weights: Floats, labels: Ints) -> Fit:
    found = explained(points, weights, labels)
    return Fit(
        cells=len(points),
        r_squared={
            n: round(r, 6) for n, r in zip([*names, "pooled"], [*found.r_squared, found.pooled], strict=True)
        },
        pseudo_f=found.pseudo_f and round(found.pseudo_f, 3),
        expected_r_squared=found.expected and round(found.expected, 6),
        ccc=found.cubic_criterion and round(found.cubic_criterion, 3),
    )
