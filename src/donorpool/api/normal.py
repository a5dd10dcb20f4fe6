"""The multivariate normal model of a table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from donorpool._util.arrays import Floats
from donorpool._util.names import Names
from donorpool._util.progress import LOGGER
from donorpool.dataset.items import read_items
from donorpool.errors import SettingsError, check_count, counted, quoted
from donorpool.io.opening import Data
from donorpool.io.reading import Missing, Reading
from donorpool.report.text.wording import aligned, figure
from donorpool.varclus.normal.em import Estimate, Incomplete

SINGULAR = 1e-6  # the least eigenvalue of the correlations, below which a column is a sum of others


@dataclass(frozen=True, eq=False, repr=False)
class NormalModel:
    """A mean and covariance, with divisor n, in the order of `columns`."""

    columns: tuple[str, ...]
    mean: Floats
    covariance: Floats
    iterations: int
    converged: bool
    notes: list[str]
    _likelihood: Callable[[], float] = field(repr=False)

    @cached_property
    def log_likelihood(self) -> float:
        """Of the observed values."""
        return self._likelihood()

    def summary(self) -> str:
        state = "converged" if self.converged else "did not converge"
        figures = zip(
            self.columns, self.mean.tolist(), np.sqrt(np.diag(self.covariance)).tolist(), strict=True
        )
        rows = [["", "mean", "sd"], *([name, figure(mean), figure(sd)] for name, mean, sd in figures)]
        head = f"EM {state} in {counted(self.iterations, 'iteration')}"
        head += f"; log-likelihood {self.log_likelihood:,.3f}"
        return "\n".join([head, *aligned(rows), *(f"Note: {note}" for note in self.notes)])

    def __repr__(self) -> str:
        return self.summary()


def fit_normal(
    data: Data,
    columns: Names = None,
    *,
    weight: str | None = None,
    ridge: float = 0.0,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    codes: Missing = None,
    reading: Reading | None = None,
) -> NormalModel:
    """The maximum-likelihood mean and covariance, by EM, under any pattern of gaps.

    Args:
        ridge: Rows' worth of independence added to the E step. A quarter of the columns suits a wide table.
        tolerance: The largest change, in standardised units, that counts as converged.
        max_iterations: By default 1,000, or fewer for a very large table.

    The other arguments mean the same as in `cluster_variables`. If EM does not converge, that is logged
    as a warning, and `converged` and `notes` say so.

    >>> import polars as pl
    >>> fit_normal(pl.DataFrame({"x": [1, 2, 3, 6], "y": [2, 5, 5, None]})).mean.round(2)
    array([3. , 5.5])
    """
    for option, value in (("ridge", ridge), ("tolerance", tolerance or 0)):
        if not isinstance(value, int | float) or not 0 <= value < np.inf:
            raise SettingsError(f"{option} is {quoted(value)}. Give a number of at least 0.")
    if max_iterations is not None:
        check_count("max_iterations", max_iterations)
    items = read_items(data, columns, weight, codes, reading)
    items.checked_counts(constants=True)
    table = Incomplete(*items.counted())
    found = table.fit(ridge, tolerance, max_iterations)
    notes = items.notes + diagnosis(found)
    return NormalModel(
        items.names,
        found.mean,
        found.covariance,
        found.iterations,
        found.converged,
        notes,
        lambda: table.log_likelihood(found),
    )


def diagnosis(estimate: Estimate) -> list[str]:
    notes, spread = [], np.sqrt(np.maximum(np.diag(estimate.covariance), 1e-300))
    if not estimate.converged:
        notes.append(
            f"EM did not converge in {counted(estimate.iterations, 'iteration')}: the data say little about "
            "some parameters. Use fewer columns."
        )
        LOGGER.warning(notes[-1])
    if np.linalg.eigvalsh(estimate.covariance / np.outer(spread, spread))[0] < SINGULAR:
        notes.append(
            "The covariance is singular: a column is constant or a sum of others, or the rows are too few. "
            "The likelihood then has no maximum, and its value means nothing."
        )
    return notes
