"""The public function `study`, which compares treatments of gaps by simulation, and its result."""

from pathlib import Path
from typing import cast

import polars as pl

from donorpool._util.arrays import Floats
from donorpool._util.names import Names
from donorpool.api.reporting import Reportable, report_output
from donorpool.dataset.items import read_items
from donorpool.errors import SettingsError, check_count
from donorpool.evaluation.amputation import Amputation, as_amputation
from donorpool.io.opening import Data
from donorpool.io.output import FilePath, table_writer, write_all
from donorpool.io.reading import Missing, Reading
from donorpool.report.text.study import study_summary
from donorpool.varclus.experiment import Factors
from donorpool.varclus.study import Population, StudyResult, run_paper_study, run_study
lazy from donorpool.api.impute import impute
lazy from donorpool.report.pages.page import Page
lazy from donorpool.report.pages.study import study_page


class Study(StudyResult, Reportable):
    """How often each treatment of gaps recovered the tree of the complete data, as `study` returns it.

    Attributes:
        table: A row for each combination of rate, treatment, similarity and linkage. It has the percentage
            of replicates whose tree was the same, similar or different, or failed, and of those that chained.
        replicates: The number of samples.
        seed: The seed of the samples and their gaps.
        design: The variables, sample size and amputation, or None for the paper's own experiment.
        notes: Remarks on the columns that were left out, and on anything else that needs attention.
        sources: The file that was read, if any, which no output may overwrite.

    Example:
        >>> import donorpool as dp
        >>> dp.study(replicates=1).table["case"].unique().sort().to_list()
        ['A', 'B']
    """

    def summary(self) -> str:
        """Describe the results.

        Returns:
            Tables of the percentage of trees that were the same as the complete data's, and the notes.
        """
        return study_summary(self)

    def save(self, path: FilePath | None, *, report: FilePath | None = None) -> None:
        """Write the table of results, the report or both. If one fails, neither is written.

        Args:
            path: The file for `table`, whose ending chooses the format, or None to write no table.
            report: The file for the HTML report.

        Raises:
            FileError: If a path is the input or cannot be written.
        """
        outputs = [] if path is None else [(Path(path), table_writer(self.table, Path(path)))]
        write_all(outputs + report_output(self._page, report), self.sources)

    def _page(self) -> Page:
        return study_page(self)

    def __repr__(self) -> str:
        return self.summary()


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
    """Measure by simulation how often each treatment of gaps recovers the tree of the complete data.

    This is the factorial experiment of Lorga da Silva, Bacelar-Nicolau and Saporta, in "Missing Data in
    Hierarchical Classification - a study".

    Args:
        data: A `Population` to sample, or a table or file whose complete rows are resampled. Without it, the
            paper's own experiment is run, and set beside its five tables.
        columns: The variables that lose values. By default all do.
        factors: The rates, treatments, similarities and linkages to combine.
        how: The mechanism of the gaps, "mcar", "mar" or "mnar", or an `Amputation` for finer control.
        variables: The table's columns to cluster. By default they are all those of numbers that are not ids.
        replicates: The number of samples.
        seed: The seed of the samples and their gaps.
        codes: The codes that stand for a gap, by column. Those under "*" apply to every column.
        reading: How to read a file, where that cannot be detected.

    Returns:
        The percentage of replicates with each verdict, for each combination of the factors.

    Raises:
        SettingsError: If a column is unknown, a rate cannot be reached, or the paper's design is varied.
        DataError: If there are under three variables, or too few complete rows.
        FileError: If the file cannot be read.

    Example:
        >>> import donorpool as dp
        >>> population = dp.Population([10, 10, 10], [[1, 0.8, 0.2], [0.8, 1, 0.2], [0.2, 0.2, 1]])
        >>> factors = dp.Factors([0.1], ["listwise", "em"], "pearson", "average")
        >>> dp.study(population, factors=factors, replicates=5).table["treatment", "same"].rows()
        [('listwise', 100.0), ('em', 100.0)]
    """
    check_count("The seed", seed, least=0)
    if data is None:
        if columns or factors or variables or how != "mcar":
            raise SettingsError(
                "The paper's study has its own design. Give a table or a population to vary it."
            )
        return Study(**vars(run_paper_study(replicates, seed, _hot_deck)))
    amputation = as_amputation(how)
    source = data if isinstance(data, Population) else read_items(data, variables, None, codes, reading)
    result = run_study(source, columns, factors or Factors(), amputation, replicates, seed, _hot_deck)
    return Study(**vars(result))


def _hot_deck(values: Floats, seed: int) -> Floats:
    """Impute a matrix's incomplete columns with `impute`, using its complete columns as predictors."""
    frame = pl.DataFrame(values, orient="row")
    targets = [column.name for column in frame if column.is_nan().any()]
    if not targets:
        return frame.to_numpy()
    predictors = [name for name in frame.columns if name not in targets]
    filled = impute(frame, targets, by=predictors, seed=seed, allow="extrapolation").data
    return cast(pl.DataFrame, filled).select(frame.columns).to_numpy()
