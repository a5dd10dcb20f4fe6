"""Ridge regression with a penalty for each group of terms, chosen by maximising the marginal likelihood.

The coefficients of a group are taken as random, with variance τ times the residual variance, so the group's
penalty is 1/τ. Each τ is updated by MacKay's (1992) rule: the group's sum of squared coefficients over its
effective number of parameters. That rule alone would drop weak groups whole. So each τ is also pulled towards
the typical τ of its family, which are the linear terms, the smooth terms or the products.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from donorpool._util.arrays import Floats, Ints

# The typical τ of its family counts in a group's update like this many parameters of its own.
PRIOR_PARAMETERS = 0.5


@dataclass(frozen=True)
class CrossProducts:
    """The means, and the sums of products about them, of some terms x and responses y.

    The terms and responses are whole numbers, so these do not depend on the order of the records.
    """

    size: float
    x_means: Floats
    y_means: Floats
    xx: Floats
    xy: Floats
    yy: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats, times: Floats | None = None) -> CrossProducts:
        """From a row for each term and for each response. Each record counts once, or so many `times`."""
        weighted = x if times is None else x * times
        weighted_y = y if times is None else y * times
        size = float(x.shape[1] if times is None else max(times.sum(), 1))
        x_means = weighted.sum(axis=1) / size
        y_means = weighted_y.sum(axis=1) / size
        xx = weighted @ x.T - size * np.outer(x_means, x_means)
        xy = weighted @ y.T - size * np.outer(x_means, y_means)
        yy = (weighted_y * y).sum(axis=1) - size * y_means**2
        return cls(size, x_means, y_means, xx, xy, yy)

    def extended(self, x: Floats, y: Floats, extra: Floats) -> CrossProducts:
        """With `extra` terms after the terms `x` from which these were made."""
        added = CrossProducts.of(extra, y)
        mixed = x @ extra.T - self.size * np.outer(self.x_means, added.x_means)
        xx = np.block([[self.xx, mixed], [mixed.T, added.xx]])
        x_means = np.concatenate([self.x_means, added.x_means])
        return CrossProducts(self.size, x_means, self.y_means, xx, np.vstack([self.xy, added.xy]), self.yy)

    def keeping(self, terms: Ints) -> CrossProducts:
        xx = self.xx[np.ix_(terms, terms)]
        return CrossProducts(self.size, self.x_means[terms], self.y_means, xx, self.xy[terms], self.yy)

    def solve(self, penalties: Floats) -> Floats:
        """The ridge coefficients, with a row for each term and a column for each response."""
        return np.linalg.solve(self.xx + np.diag(penalties), self.xy)

    def log_evidence(self, penalties: Floats, coefficients: Floats, response: int) -> float:
        """The log of the Bayes factor for one response, against a model with no terms."""
        explained = float(coefficients[:, response] @ self.xy[:, response])
        unexplained = max(1 - explained / max(float(self.yy[response]), 1.0), 1e-12)
        complexity = np.linalg.slogdet(self.xx / penalties + np.eye(len(penalties)))[1]
        return float(-(self.size - 1) * np.log(unexplained) - complexity) / 2


class RidgeFit(NamedTuple):
    """Coefficients by term and response, with each group's Wald statistic and its updated τ."""

    coefficients: Floats
    variances: Floats
    wald: Floats


def fit_ridge(
    products: CrossProducts, group: Ints, family: Ints, variances: Floats, updates: int
) -> RidgeFit:
    """Fit a ridge regression, given each term's group, and each group's family and starting τ.

    A few `updates` of τ are enough, since the fit changes little near the best penalties.
    """
    yy = np.maximum(products.yy, 1.0)
    # No τ may be so large that collinear terms make the equations singular, or so small that it is lost.
    largest = 1e7 / max(float(np.diag(products.xx).max()), 1.0)
    for _ in range(updates):
        penalties = 1 / variances[group]
        inverse = np.linalg.inv(products.xx + np.diag(penalties))
        coefficients = inverse @ products.xy
        parameters = np.clip(1 - penalties * np.diag(inverse), 1e-9, 1)
        squares = coefficients * coefficients
        residual = yy - (coefficients * products.xy).sum(axis=0) - penalties @ squares
        # One response may be nearly constant, as for a rare category, so they are pooled by their variance.
        noise = max(float(residual.sum()), 1e-6 * float(yy.sum()))
        noise /= max(products.size - 1 - float(parameters.sum()), 1.0)
        signal = squares.sum(axis=1) / noise
        wald = np.bincount(group, signal / np.diag(inverse).clip(1e-300), len(family))
        group_signal = np.bincount(group, signal, len(family))
        group_parameters = np.bincount(group, parameters, len(family))
        # The typical τ is a mean of roots, so that one strong predictor does not unshrink all the others.
        root = np.sqrt(group_signal * group_parameters)
        typical = (np.bincount(family, root) / np.bincount(family, group_parameters).clip(1e-300)) ** 2
        variances = (group_signal + PRIOR_PARAMETERS * typical[family]) / (
            group_parameters + PRIOR_PARAMETERS
        )
        variances = np.clip(variances, 1e-14 * largest, largest)
    return RidgeFit(coefficients, variances, wald)
