"""The populations and results of "Missing Data in Hierarchical Classification - a study".

The paper is by Lorga da Silva, Bacelar-Nicolau and Saporta. Their own parameters are lost, and the two
populations here were fitted to their tables, so agreement shows only that their results can be attained.
"""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.evaluation.amputation import Amputation


@dataclass(frozen=True)
class PaperCase:
    """One of the paper's populations: five normal variables with means of 10, of which two lose values.

    Attributes:
        spreads: The standard deviations.
        correlations: The correlations above the diagonal, row by row.
        amputation: How values are removed from the first two variables.
    """

    spreads: tuple[float, ...]
    correlations: tuple[float, ...]
    amputation: Amputation

    @property
    def covariance(self) -> Floats:
        upper = np.zeros((5, 5))
        upper[np.triu_indices(5, 1)] = self.correlations
        correlation: Floats = upper + upper.T + np.eye(5)
        scale: Floats = np.outer(self.spreads, self.spreads)
        return correlation * scale


CASES = {
    "A": PaperCase(
        (0.98, 1.14, 1.15, 0.89, 0.97),
        (0.40, 0.84, 0.55, 0.51, 0.37, 0.38, 0.20, 0.52, 0.57, 0.90),
        Amputation("mar", strength=np.inf, together=True),
    ),
    "B": PaperCase(
        (1.11, 0.92, 0.91, 0.96, 0.97),
        (0.69, 0.50, 0.59, 0.93, 0.55, 0.51, 0.75, 0.81, 0.54, 0.57),
        Amputation("mar", strength=2.0),
    ),
}


@dataclass(frozen=True)
class PaperTable:
    """One of the paper's five tables.

    Attributes:
        case: The population, as a key of `CASES`.
        treatment: The treatment of gaps.
        same: The percentage of trees that equalled the complete data's. The rows are for 10, 15 and 20%
            missing. Each has affinity and then Pearson, under average, single and complete linkage.
        misprint: The entries whose printed percentages do not add up to 100.
    """

    case: str
    treatment: str
    same: tuple[tuple[int, ...], ...]
    misprint: str = ""


TABLES = (
    PaperTable(
        "A",
        "listwise",
        ((100, 99, 100, 5, 49, 0), (100, 96, 99, 5, 41, 0), (100, 87, 100, 2, 21, 0)),
        "Pearson AL and SL at 20%",
    ),
    PaperTable(
        "A", "em-fill", ((100, 100, 100, 98, 100, 98), (100, 100, 100, 94, 96, 95), (94, 94, 94, 21, 21, 21))
    ),
    PaperTable(
        "B",
        "listwise",
        ((100, 100, 100, 100, 89, 100), (100, 100, 100, 100, 50, 100), (100, 100, 100, 100, 69, 100)),
    ),
    PaperTable(
        "B",
        "ols-fill",
        ((100, 69, 100, 99, 92, 99), (100, 17, 100, 99, 41, 99), (79, 3, 99, 12, 3, 12)),
        "Pearson SL at 15% and affinity CL at 20%",
    ),
    PaperTable("B", "em-fill", ((98, 81, 98, 93, 70, 93), (58, 14, 95, 91, 49, 94), (75, 8, 80, 31, 1, 31))),
)
