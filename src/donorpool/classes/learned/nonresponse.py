"""What a level's own gaps say about its effect.

Suppose that ages go missing more often under diagnoses of the old. A rare diagnosis with many gaps is then
probably older than its prefix, and shrinking it to the prefix leaves a bias. The slope of nonresponse on
each grouping's fitted effects measures that link, and Bayes' rule turns it into a correction.
"""

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.classes.learned.backfit import Factor


def corrections(groupings: list[Factor], respondents: Floats, gaps: Floats, variance: float) -> list[Floats]:
    """What to add to each level's residual sum in the first component, whose residual `variance` this is."""
    records = respondents + gaps
    design = np.round([np.ones(len(gaps)), *(g.effects[0][g.cut.slots] for g in groupings)])
    inverse = np.linalg.pinv((design * records) @ design.T, rcond=1e-12, hermitian=True)
    slopes = inverse @ (design @ gaps)
    rate = np.clip((slopes[:, None] * design).sum(axis=0), 0.02, 0.98)
    surplus, noise = gaps - rate * records, rate * (1 - rate) * records
    # Gaps that come in clumps say less than their number suggests, about the slopes and about a level.
    clumping = max((surplus**2).sum(), noise.sum()) / records.sum()
    slopes *= np.maximum(1 - np.diag(inverse) * clumping / np.maximum(slopes**2, 1e-300), 0)
    found = []
    for grouping, slope in zip(groupings, slopes[1:] * records.sum() / noise.sum(), strict=True):
        extra, chance = (np.bincount(grouping.cut.slots, x, grouping.cut.size) for x in (surplus, noise))
        unexplained = max((extra**2 - chance).sum() / (chance**2).sum(), 0)
        correction = slope * variance * extra / (1 + unexplained * chance)
        limit = np.sqrt(
            variance * (grouping.sizes + grouping.shrinkage[0])
        )  # one standard error of the effect
        found.append(np.clip(correction, -limit, limit) * (np.arange(grouping.cut.size) > 0))
    return found
