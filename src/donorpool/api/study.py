"""The experiment that compares treatments of gaps."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats
from donorpool._util.names import Names, as_names
from donorpool.api.ampute import as_amputation, chosen_among
from donorpool.api.classes import FilePath
from donorpool.api.impute import impute
from donorpool.api.reporting import Reportable, report_output
from donorpool.dataset.items import read_items
from donorpool.errors import DataError, SettingsError, check_count, counted, listed
from donorpool.evaluation.amputation import Amputation
from donorpool.io.opening import Data
from donorpool.io.output import table_writer, write_all
from donorpool.io.reading import Missing, Reading
from donorpool.report.pages.page import Page
from donorpool.report.text.wording import aligned
from donorpool.varclus.experiment import Factors, experiment
from donorpool.varclus.paper import CASES, TABLES

_SHORT = {"average": "AL", "single": "SL", "complete": "CL"}


@dataclass(frozen=True, eq=False)
class Population:
    """A multivariate normal population of variables X1, X2, ..., and the rows in each sample of it."""

    mean: Any
    covariance: Any
    rows: int = 1000

    def __post_init__(self) -> None:
        check_count("rows", self.rows, least=3)
        try:
            mean, covariance = np.array(self.mean, np.float64), np.array(self.covariance, np.float64)
            usable = covariance.shape == (len(mean),) * 2 and np.allclose(covariance, covariance.T)
            usable = (
                usable and mean.ndim == 1 and bool(np.isfinite(mean + np.linalg.cholesky(covariance)).all())
            )
        except TypeError, ValueError:
            usable = False
        if not usable:
            raise SettingsError(
                "The population is unusable. Give means, and a positive definite covariance to match."
            )

    def sample(self, random: np.random.Generator) -> Floats:
        return random.multivariate_normal(self.mean, self.covariance, self.rows, method="cholesky")


@dataclass(frozen=True, eq=False, repr=False)
class Study(Reportable):
    """`table` has the percentage of replicates with each verdict, for each combination of factors."""

    table: pl.DataFrame
    replicates: int
    lead: str
    grids: list[Grid]
    notes: list[str]
    settings: dict[str, str]
    sources: tuple[Path, ...] = ()

    def summary(self) -> str:
        lines = [self.lead]
        for grid in self.grids:
            lines += ["", *filter(None, [grid.title]), *aligned(grid.rows, left=range(grid.keys))]
            lines += [f"  {grid.remark}"] * bool(grid.remark)
        return "\n".join(lines + [""] * bool(self.notes) + [f"Note: {note}" for note in self.notes])

    def save(self, path: FilePath | None, *, report: FilePath | None = None) -> None:
        """Write the table as CSV or Parquet and, if asked, the report."""
        table = [] if path is None else [(Path(path), table_writer(self.table, Path(path)))]
        write_all(table + report_output(self._page, report), self.sources)

    def _page(self) -> Page:
        from donorpool.report.pages.study import study_page

        return study_page(self)

    def __repr__(self) -> str:
        return self.summary()


class Grid(NamedTuple):
    """Some of the table as text: heads, then rows whose first `keys` entries name them."""

    title: str
    rows: list[list[str]]
    keys: int
    remark: str = ""


def study(
    data: Data | Population | None = None,
    columns: Names = None,
    *,
    factors: Factors | None = None,
    how: str | Amputation = "mcar",
    variables: Names = None,
    replicates: int = 100,
    seed: int = 0,
    codes: Missing = None,
    reading: Reading | None = None,
) -> Study:
    """How often each treatment of gaps recovers the tree of the complete data.

    Args:
        data: A `Population` to sample, or a table whose complete rows are resampled. Without either, the
            paper's own experiment is run, and set beside its five tables.
        factors: The rates, treatments, similarities and linkages to cross.

    The other arguments mean the same as in `ampute`.
    """
    check_count("The seed", seed, least=0)
    if data is None:
        if columns or factors or variables or how != "mcar":
            raise SettingsError(
                "The paper's study has its own design. Give a table or a population to vary it."
            )
        return _paper(replicates, seed)
    factors, amputation, notes = factors or Factors(), as_amputation(how), []
    sources: tuple[Path, ...] = ()
    if isinstance(data, Population):
        names, sample = tuple(f"X{index + 1}" for index in range(len(data.mean))), data.sample
        lowest, source = (
            (np.array(data.mean) - 4 * np.sqrt(np.diag(data.covariance))).min(),
            f"samples of {data.rows:,}",
        )
    else:
        items = read_items(data, variables, None, codes, reading)
        complete = items.values[~np.isnan(items.values).any(axis=1)]
        replace(items, values=complete).checked_counts()
        names, lowest, notes, sources = items.names, complete.min(), items.notes, items.paths
        source = f"resamples of {counted(len(complete), 'complete row')}"

        def sample(random: np.random.Generator) -> Floats:
            return complete[random.integers(len(complete), size=len(complete))]

    if len(names) < 3:
        raise DataError("A study needs at least three variables, since two have only one tree. Name more.")
    if lowest < 0 and "affinity" in as_names(factors.similarities):
        signed = [
            name.replace("affinity", "signed-affinity") if name == "affinity" else name
            for name in as_names(factors.similarities)
        ]
        factors = replace(factors, similarities=signed)
        notes.append("Values can be negative, so affinity is signed.")
    table = experiment(sample, chosen_among(names, columns), factors, amputation, replicates, seed, _hot_deck)
    head = f"Percent of {replicates:,} {source} that keep their tree, under {amputation.mechanism.upper()}:"
    if table["failed"].sum():
        notes.append("Some replicates gave no tree; see the column 'failed' of the table.")
    settings = {"Data": source, "Variables": listed(names, 30)}
    settings |= {"Losing values": listed(as_names(columns), 30) or "all", "Seed": str(seed)}
    settings["Gaps"] = (
        f"{amputation.mechanism.upper()}, at a rate per {amputation.per}"
        + f", of strength {amputation.strength:g}" * (amputation.mechanism != "mcar")
        + ", in the same rows" * amputation.together
    )
    return Study(
        table, replicates, head, [Grid("", _grid(table, ["rate", "treatment"]), 2)], notes, settings, sources
    )


def _paper(replicates: int, seed: int) -> Study:
    parts, grids = {}, []
    for name, case in CASES.items():
        factors = Factors(treatments=[table.treatment for table in TABLES if table.case == name])
        population = Population([10.0] * 5, case.covariance)
        found = study(
            population, ["X1", "X2"], factors=factors, how=case.amputation, replicates=replicates, seed=seed
        )
        parts[name] = found.table.select(pl.lit(name).alias("case"), pl.all())
    tables = []
    for number, published in enumerate(TABLES, 1):
        own = parts[published.case].filter(treatment=published.treatment)
        tables.append(own.with_columns(table=number, published=np.ravel(published.same)))
        title = f"Table {number}: case {published.case}, {published.treatment}"
        remark = f"As printed, {published.misprint} do not add up to 100." * bool(published.misprint)
        grids.append(Grid(title, _grid(tables[-1], ["rate"]), 1, remark))
    lead = f"Percent of trees the same as from complete data, in {replicates:,} samples (published)."
    note = "Cases A and B were fitted to these tables, so agreement does not confirm the paper."
    settings = {"Data": "the paper's populations", "Seed": str(seed)}
    return Study(pl.concat(tables), replicates, lead, grids, [note], settings)


def _grid(table: pl.DataFrame, keys: list[str]) -> list[list[str]]:
    """A row for each combination of the keys, and a column for each similarity and linkage."""
    rows = []
    for (rate, *rest), part in table.group_by(keys, maintain_order=True):
        published = (
            [f" ({value})" for value in part["published"]]
            if "published" in part.columns
            else [""] * len(part)
        )
        figures = [f"{same:.0f}{other}" for same, other in zip(part["same"], published, strict=True)]
        heads = [
            f"{similarity} {_SHORT[linkage]}"
            for similarity, linkage in part.select("similarity", "linkage").rows()
        ]
        rows.append([f"{100 * rate:g}%", *rest, *figures])
    return [["missing", *keys[1:], *heads], *rows]


def _hot_deck(values: Floats, seed: int) -> Floats:
    frame = pl.DataFrame(values, orient="row")
    targets = [name for name, holed in zip(frame.columns, np.isnan(values).sum(axis=0), strict=True) if holed]
    others = [name for name in frame.columns if name not in targets]
    filled = impute(frame, targets, by=others, seed=seed, allow="extrapolation").data if targets else frame
    return filled.select(frame.columns).to_numpy()
