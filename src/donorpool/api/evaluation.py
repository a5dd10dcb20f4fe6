"""What `evaluate` returns."""

from dataclasses import dataclass
from pathlib import Path

from donorpool.api.reporting import Reportable, report_output
from donorpool.evaluation.cross_validation import MethodComparison
from donorpool.io.output import FilePath, table_writer, write_all
from donorpool.notes import Note
from donorpool.report.text.evaluation import evaluation_notes, evaluation_summary, ranking_verdict
lazy from donorpool.report.pages.evaluation import evaluation_page
lazy from donorpool.report.pages.page import Page


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(MethodComparison, Reportable):
    """What `evaluate` returns: methods compared on values that were hidden from them.

    The tables are Polars frames, whose columns the manual's page "Evaluating" defines.

    Attributes:
        target: The column whose values were hidden.
        table: The ranking, with a row for each method, best first.
        domains: The bias of the imputed values, by method and domain.
        calibration: The expected and the observed share of the hidden values, by method and tenth of
            probability.
        holdout: How the values were hidden, with the number of rounds that were scored.
        hidden: The number of values that were hidden and scored, over all rounds.
        unscored: The number that were hidden but not scored, because their `within` group is unknown or had
            no donor left.
        sources: The files that were read, which no output may replace.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> stays = pl.DataFrame({"ward": ["birth", "stroke"] * 50, "age": [0, 70] * 50})
        >>> result = dp.evaluate(stays, "age", by="ward")
        >>> result.hidden, result.table.filter(method="cells")["crps"].item()
        (100, 0.0)
    """

    @property
    def notes(self) -> list[Note]:
        """Remarks on what this evaluation cannot show."""
        return evaluation_notes(self)

    @property
    def verdict(self) -> str:
        """A sentence that names the best method, and any others within two standard errors of it."""
        return ranking_verdict(self.table)

    def summary(self) -> str:
        """Describe the evaluation.

        Returns:
            Plain text, with the ranking, the verdict and the notes.
        """
        return evaluation_summary(self)

    def save(
        self,
        path: FilePath | None,
        *,
        domains: FilePath | None = None,
        calibration: FilePath | None = None,
        report: FilePath | None = None,
    ) -> None:
        """Write the ranking and any of the other outputs, all or none.

        Args:
            path: The file for the ranking.
            domains: The file for the table of bias by domain.
            calibration: The file for the table of calibration.
            report: An HTML file for the report.

        Raises:
            FileError: If a file cannot be written, or is one that was read.
        """
        tables = ((path, self.table), (domains, self.domains), (calibration, self.calibration))
        outputs = [(Path(to), table_writer(table, Path(to))) for to, table in tables if to is not None]
        write_all(outputs + report_output(self._page, report), self.sources)

    def _page(self) -> Page:
        return evaluation_page(self)

    def __repr__(self) -> str:
        return self.summary()
