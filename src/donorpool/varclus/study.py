"""Running the experiment on a normal population, on a table's complete rows, or on the paper's cases."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
lazy from numpy.typing import ArrayLike

from donorpool._util.arrays import Floats
from donorpool._util.names import Names, as_names
from donorpool.dataset.items import Items
from donorpool.errors import DataError, SettingsError, check_count
from donorpool.evaluation.amputation import Amputation, amputed_columns
from donorpool.notes import Note
from donorpool.varclus.coverage import checked_pair_counts
from donorpool.varclus.experiment import Factors, HotDeckFill, run_experiment
from donorpool.varclus.paper import CASES, TABLES


@dataclass(frozen=True, eq=False)
class Population:
    """A multivariate normal population for `study` to sample. Its variables are named X1, X2 and so on.

    Attributes:
        mean: The mean of each variable.
        covariance: The covariance matrix.
        rows: The size of each sample, which is at least 3.

    Raises:
        SettingsError: If `rows` is too small, or the covariance is not a symmetric, positive definite matrix
            that matches the means.

    Example:
        >>> import numpy as np
        >>> import donorpool as dp
        >>> population = dp.Population([10, 10], [[1, 0.5], [0.5, 1]], rows=200)
        >>> population.sample(np.random.default_rng(0)).shape
        (200, 2)
    """

    mean: ArrayLike
    covariance: ArrayLike
    rows: int = 1000

    def __post_init__(self) -> None:
        check_count("rows", self.rows, least=3)
        try:
            mean, covariance = self._moments()
            matching = mean.ndim == 1 and covariance.shape == (len(mean), len(mean))
            symmetric = matching and np.allclose(covariance, covariance.T)
            usable = symmetric and bool(np.isfinite(mean + np.linalg.cholesky(covariance)).all())
        except TypeError, ValueError:
            usable = False
        if not usable:
            raise SettingsError(
                "The population is unusable. Give means, and a positive definite covariance to match."
            )

    def sample(self, random: np.random.Generator) -> Floats:
        """Draw one sample.

        Args:
            random: The source of random numbers.

        Returns:
            A matrix with `rows` rows and a column for each variable.
        """
        return random.multivariate_normal(*self._moments(), self.rows, method="cholesky")

    def _moments(self) -> tuple[Floats, Floats]:
        return np.array(self.mean, np.float64), np.array(self.covariance, np.float64)


@dataclass(frozen=True)
class StudyDesign:
    """The data and gaps that a user chose for a study.

    Attributes:
        variables: The variables that were clustered.
        amputed: The variables that lost values. It is empty if all did.
        amputation: How the values were removed.
        rows: The size of each sample.
        resampled: Whether the samples came from a table's complete rows, and not from a `Population`.
    """

    variables: tuple[str, ...]
    amputed: tuple[str, ...]
    amputation: Amputation
    rows: int
    resampled: bool


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """The figures of a study. Its public subclass, `Study`, describes the fields."""

    table: pl.DataFrame
    replicates: int
    seed: int
    design: StudyDesign | None
    notes: list[Note]
    sources: tuple[Path, ...]


def run_study(
    source: Population | Items,
    columns: Names,
    factors: Factors,
    how: Amputation,
    replicates: int,
    seed: int,
    hot_deck: HotDeckFill,
) -> StudyResult:
    """Run the experiment on samples of a population, or on bootstrap resamples of a table's complete rows."""
    notes: list[Note] = []
    paths: tuple[Path, ...] = ()
    if isinstance(source, Population):
        mean, covariance = source._moments()
        names = tuple(f"X{index + 1}" for index in range(len(mean)))
        design = StudyDesign(names, as_names(columns), how, source.rows, resampled=False)
        can_be_negative = (mean < 4 * np.sqrt(np.diag(covariance))).any()
        sample = source.sample
    else:
        complete = source.values[~np.isnan(source.values).any(axis=1)]
        checked_pair_counts(replace(source, values=complete))
        design = StudyDesign(source.names, as_names(columns), how, len(complete), resampled=True)
        can_be_negative = (complete < 0).any()
        notes = source.notes
        paths = source.paths

        def sample(random: np.random.Generator) -> Floats:
            return complete[random.integers(len(complete), size=len(complete))]

    if len(design.variables) < 3:
        raise DataError("A study needs at least three variables, since two have only one tree. Name more.")
    similarities = as_names(factors.similarities)
    if can_be_negative and "affinity" in similarities:
        signed = ["signed-affinity" if name == "affinity" else name for name in similarities]
        factors = replace(factors, similarities=signed)
        notes.append(Note.safe("Values can be negative, so affinity is signed."))
    amputed = amputed_columns(design.variables, design.amputed)
    table = run_experiment(sample, amputed, factors, how, replicates, seed, hot_deck)
    if table["failed"].sum():
        notes.append(Note.safe("Some replicates gave no tree; see the column 'failed' of the table."))
    return StudyResult(table, replicates, seed, design, notes, paths)


def run_paper_study(replicates: int, seed: int, hot_deck: HotDeckFill) -> StudyResult:
    """Repeat the experiment of Lorga da Silva and others, and put their results in a column beside ours."""
    by_case = {}
    for name, case in CASES.items():
        factors = Factors(treatments=[table.treatment for table in TABLES if table.case == name])
        population = Population([10.0] * 5, case.covariance)
        result = run_study(population, ["X1", "X2"], factors, case.amputation, replicates, seed, hot_deck)
        by_case[name] = result.table.select(pl.lit(name).alias("case"), pl.all())
    tables = []
    for number, published in enumerate(TABLES, 1):
        repeated = by_case[published.case].filter(treatment=published.treatment)
        tables.append(repeated.with_columns(table=number, published=np.ravel(published.same)))
    note = Note.safe("Cases A and B were fitted to these tables, so agreement does not confirm the paper.")
    return StudyResult(pl.concat(tables), replicates, seed, None, [note], ())
