"""Correcting a level's shrunken effect by what its rate of nonresponse says about it.

Suppose that ages go missing more often under diagnoses of the old. A rare diagnosis with many gaps is then
probably older than the others with its prefix, and shrinking it towards them leaves a bias. A regression of
nonresponse on each term's fitted effects measures that link, and Bayes' rule turns it into a correction.
"""

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.classes.learned.backfit import FittedTerm
from donorpool.classes.learned.views import NO_EFFECT


def nonresponse_corrections(
    terms: list[FittedTerm], respondents: Floats, gaps: Floats, variance: float
) -> list[Floats]:
    """Returns, for each term, what to add to each level's sum of residuals in the first component.

    `respondents` and `gaps` are counts by cell, and `variance` is the residual variance of that component.
    """
    # A linear probability model predicts nonresponse from the effects, by weighted least squares.
    records = respondents + gaps
    design = np.round([np.ones(len(gaps)), *(term.effects[0][term.factor.codes] for term in terms)])
    inverse = np.linalg.pinv((design * records) @ design.T, rcond=1e-12, hermitian=True)
    slopes = inverse @ (design @ gaps)
    rate = np.clip((slopes[:, None] * design).sum(axis=0), 0.02, 0.98)
    excess_gaps = gaps - rate * records
    binomial_variance = rate * (1 - rate) * records

    # Each slope is shrunk by its sampling variance, which is larger if the gaps are overdispersed.
    dispersion = max((excess_gaps**2).sum(), binomial_variance.sum()) / records.sum()
    slopes *= np.maximum(1 - np.diag(inverse) * dispersion / np.maximum(slopes**2, 1e-300), 0)
    log_odds_slopes = slopes[1:] * records.sum() / binomial_variance.sum()

    corrections = []
    for term, slope in zip(terms, log_odds_slopes, strict=True):
        excess = np.bincount(term.factor.codes, excess_gaps, term.factor.size)
        chance_variance = np.bincount(term.factor.codes, binomial_variance, term.factor.size)
        overdispersion = max((excess**2 - chance_variance).sum() / (chance_variance**2).sum(), 0)
        correction = slope * variance * excess / (1 + overdispersion * chance_variance)
        correction[NO_EFFECT] = 0
        # A correction may move an effect by at most one standard error.
        limit = np.sqrt(variance * (term.sizes + term.shrinkage[0]))
        corrections.append(np.clip(correction, -limit, limit))
    return corrections
