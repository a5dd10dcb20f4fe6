"""Langlet's scores, such as the target's mean and standard deviation, and how well classes explain them."""

import numpy as np

from donorpool._util.arrays import Floats, Ints
from donorpool.classes.cells import CellTable
from donorpool.classes.distributions import Distributions
from donorpool.classes.training import Training
from donorpool.clustering.statistics import explained
from donorpool.errors import DataError, quoted
from donorpool.sampling.weights import to_integer_weights
from donorpool.spec.methods import Scores
from donorpool.spec.saved_classes import ClusterFit, Component

MOMENTS = ("mean", "sd", "skewness")


class CellScores:
    """Computes Langlet's scores for any sets of cells. They use the survey weights, as the draws will.

    Attributes:
        target: The distribution of the target in each cell.
    """

    def __init__(self, training: Training, cells: CellTable, scoring: Scores) -> None:
        self._scoring = scoring
        self._variables: list[Distributions] = []
        for column, responds in ((training.target, training.responds), *training.others):
            largest = np.nanmax(np.abs(column.numbers)) if column.is_quantity else 0
            if largest and not 1e-50 < largest < 1e50:
                raise DataError(
                    f"{quoted(column.name)} reaches {largest:g}, too extreme for moments. Rescale it."
                )
            mass = None
            if training.weights is not None:
                # With ten bits fewer, the sums of these whole numbers are exact in floating point.
                mass = (to_integer_weights(training.weights[responds]) >> 10) + 1.0
            cell = cells.of_record[responds]
            self._variables.append(
                Distributions.of(column, cells.size, cell, column.codes[responds], mass=mass)
            )
        self.target = self._variables[0]

    def of(self, sets: Ints, count: int) -> dict[str, Floats]:
        """Returns the scores of `count` sets of cells by name, given each cell's set.

        A set in which nobody reports a variable gets that variable's overall scores. If there are several
        variables, each one's scores are divided by its overall standard deviation to make them comparable.
        """
        scores = {}
        several = len(self._variables) > 1
        for variable in self._variables:
            by_set = variable.merged(sets, count)
            overall = variable.merged(np.zeros_like(sets), 1)
            overall_scores = overall.scores(self._scoring, overall)
            sd = overall.statistic("sd")[0] if several and variable.column.is_quantity else 1.0
            for name, values in by_set.scores(self._scoring, overall).items():
                values = np.where(by_set.sizes > 0, values, overall_scores[name])
                if sd > 0 and not name.startswith(("skewness", "share")):
                    values /= sd
                scores[f"{variable.column.name} {name}" if several else name] = values
        return scores

    def components(self, sets: Ints, count: int, weights: Floats) -> list[Component]:
        """Returns the principal components of the sets' standardised moments, largest first.

        They show whether skewness would add anything to the mean and standard deviation as a score.
        """
        if not self.target.column.is_quantity or count <= len(MOMENTS):
            return []
        by_set = self.target.merged(sets, count)
        moments = standardised(np.column_stack([by_set.statistic(name) for name in MOMENTS]), weights)
        variances, axes = np.linalg.eigh(np.einsum("i,ij,ik->jk", weights / weights.sum(), moments, moments))
        # The sign of an eigenvector is arbitrary, so its largest loading is made positive.
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
        shares = (np.maximum(variances, 0) / (variances.sum() or 1)).round(4).tolist()
        loadings = (axes.T.round(3) + 0.0).tolist()  # Adding zero turns -0.0 into 0.0.
        return [Component(share, *row) for share, row in zip(shares, loadings, strict=True)][::-1]


def standardised(points: Floats, weights: Floats) -> Floats:
    """Returns the points with a weighted mean of 0 and variance of 1 in each coordinate that varies."""
    deviations = points - np.average(points, axis=0, weights=weights)
    sd = np.sqrt(np.average(deviations**2, axis=0, weights=weights))
    return deviations / np.where(np.ptp(points, axis=0) > 0, sd, np.inf)


def fit_of(names: list[str], points: Floats, weights: Floats, labels: Ints) -> ClusterFit:
    """Returns how well the classes `labels` explain the named scores `points`, rounded for saving."""
    fit = explained(points, weights, labels)
    r_squared = dict(zip(names, fit.r_squared, strict=True)) | {"pooled": fit.pooled}
    return ClusterFit(
        cells=len(points),
        r_squared={name: round(value, 6) for name, value in r_squared.items()},
        pseudo_f=None if fit.pseudo_f is None else round(fit.pseudo_f, 3),
        expected_r_squared=None if fit.expected is None else round(fit.expected, 6),
        ccc=None if fit.cubic_criterion is None else round(fit.cubic_criterion, 3),
    )
