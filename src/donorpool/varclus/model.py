"""Fitting the multivariate normal model to a table's variables, and noting what went wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from donorpool._util.arrays import Floats
from donorpool._util.progress import LOGGER
from donorpool.dataset.items import Items
from donorpool.errors import counted
from donorpool.notes import Note
from donorpool.varclus.coverage import checked_pair_counts
from donorpool.varclus.normal.em import IncompleteTable, NormalEstimate

# A correlation matrix counts as singular if its least eigenvalue is below this.
LEAST_EIGENVALUE = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class FittedNormal:
    """The figures of a fitted normal model. Its public subclass, `NormalModel`, describes the fields."""

    columns: tuple[str, ...]
    mean: Floats
    covariance: Floats
    iterations: int
    converged: bool
    notes: list[Note]
    _compute_log_likelihood: Callable[[], float]

    @cached_property
    def log_likelihood(self) -> float:
        """The log-likelihood of the observed values, with any weights scaled to average one."""
        return self._compute_log_likelihood()

    def __getstate__(self) -> dict[str, object]:
        """Pickle the log-likelihood in place of the function that computes it, which holds every record."""
        return vars(self) | {"log_likelihood": self.log_likelihood, "_compute_log_likelihood": None}


def fit_model(
    items: Items, ridge: float, tolerance: float | None, max_iterations: int | None
) -> FittedNormal:
    """Estimate the variables' mean and covariance by EM."""
    checked_pair_counts(items, allow_constant=True)
    table = IncompleteTable(*items.rows_with_weight())
    fit = table.fit(ridge, tolerance, max_iterations)
    notes = items.notes + convergence_notes(fit)
    spread = np.sqrt(np.maximum(np.diag(fit.covariance), 1e-300))
    if np.linalg.eigvalsh(fit.covariance / np.outer(spread, spread))[0] < LEAST_EIGENVALUE:
        singular = Note(
            "The covariance is singular: a column is constant or a sum of others, or the rows are too few. "
            "The likelihood then has no maximum, and its value means nothing."
        )
        notes.append(singular)
    likelihood = partial(table.log_likelihood, fit)
    return FittedNormal(
        items.names, fit.mean, fit.covariance, fit.iterations, fit.converged, notes, likelihood
    )


def convergence_notes(estimate: NormalEstimate) -> list[Note]:
    """A note if EM did not converge, which is also logged as a warning."""
    if estimate.converged:
        return []
    text = (
        f"EM did not converge in {counted(estimate.iterations, 'iteration')}: the data say little about "
        "some parameters. Use fewer columns."
    )
    LOGGER.warning(text)
    return [Note.safe(text)]
