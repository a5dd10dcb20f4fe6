"""Trace plots of chained sweeps: the mean of each target's imputed values, by imputation and sweep."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.engine.fills import Fills
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

MOST_TRACES = 6  # The figure of convergence has room for this many targets.
MOST_CHAINS = 20  # It draws at most this many imputations, since more lines could not be told apart.


@dataclass(frozen=True)
class MeanTrace:
    """The mean of one target's imputed values in each sweep.

    Attributes:
        category: For a categorical target, the value whose share stands in for the mean.
        means: A row for each imputation and a column for each sweep. A mean that is withheld is NaN.
    """

    name: str
    category: str | None
    dated: bool
    means: Floats


def mean_traces(fills: Fills) -> list[MeanTrace]:
    """The traces of the targets with most gaps, among those that have enough donors to publish a line."""
    if len(fills.first.trace) < 2:
        return []
    traces = []
    chains = [imputation.trace for imputation in fills.imputations[:MOST_CHAINS]]
    for place, target in sorted(enumerate(fills.first.targets), key=lambda pair: -len(pair[1].recipients)):
        means = np.array([[sweep[place].mean for sweep in chain] for chain in chains])
        is_shown = np.array([[sweep[place].donors >= FEWEST_TO_SHOW for sweep in chain] for chain in chains])
        if not (is_shown[:, 1:] & is_shown[:, :-1]).any():
            continue
        column = target.target
        category = None
        if not column.is_quantity:
            if column.counts[target.commonest_level] < FEWEST_TO_SHOW:
                continue
            category = column.label(target.commonest_level)
        means[~is_shown] = np.nan
        traces.append(MeanTrace(column.name, category, column.form == "date", means))
        if len(traces) == MOST_TRACES:
            break
    return traces
