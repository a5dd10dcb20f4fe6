"""The study by Lorga da Silva, Bacelar-Nicolau and Saporta: its published results, and two populations.

The authors' own parameters are lost. These were fitted to their tables, so agreement shows only that
the pattern can be attained.
"""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.evaluation.amputation import Amputation


@dataclass(frozen=True)
class Case:
    """Five normal variables with means of 10. The first two lose values."""

    spreads: tuple[float, ...]
    correlations: tuple[float, ...]  # above the diagonal, row by row
    amputation: Amputation

    @property
    def covariance(self) -> Floats:
        upper = np.zeros((5, 5))
        upper[np.triu_indices(5, 1)] = self.correlations
        return (upper + upper.T + np.eye(5)) * np.outer(self.spreads, self.spreads)


CASES = {
    "A": Case(
        (0.98, 1.14, 1.15, 0.89, 0.97),
        (0.40, 0.84, 0.55, 0.51, 0.37, 0.38, 0.20, 0.52, 0.57, 0.90),
        Amputation("mar", strength=np.inf, together=True),
    ),
    "B": Case(
        (1.11, 0.92, 0.91, 0.96, 0.97),
        (0.69, 0.50, 0.59, 0.93, 0.55, 0.51, 0.75, 0.81, 0.54, 0.57),
        Amputation("mar", strength=2.0),
    ),
}


@dataclass(frozen=True)
class Published:
    """Percent of trees the same, at 10, 15 and 20% missing: affinity then Pearson, each AL, SL, CL."""

    case: str
    treatment: str
    same: tuple[tuple[int, ...], ...]
    misprint: str = ""


TABLES = (
    Published(
        "A",
        "listwise",
        ((100, 99, 100, 5, 49, 0), (100, 96, 99, 5, 41, 0), (100, 87, 100, 2, 21, 0)),
        "Pearson AL and SL at 20%",
    ),
    Published(
        "A", "em-fill", ((100, 100, 100, 98, 100, 98), (100, 100, 100, 94, 96, 95), (94, 94, 94, 21, 21, 21))
    ),
    Published(
        "B",
        "listwise",
        ((100, 100, 100, 100, 89, 100), (100, 100, 100, 100, 50, 100), (100, 100, 100, 100, 69, 100)),
    ),
    Published(
        "B",
        "ols-fill",
        ((100, 69, 100, 99, 92, 99), (100, 17, 100, 99, 41, 99), (79, 3, 99, 12, 3, 12)),
        "Pearson SL at 15% and affinity CL at 20%",
    ),
    Published("B", "em-fill", ((98, 81, 98, 93, 70, 93), (58, 14, 95, 91, 49, 94), (75, 8, 80, 31, 1, 31))),
)
