"""What `evaluate` returns."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from donorpool.api.reporting import Reportable, report_output
from donorpool.errors import counted, printable
from donorpool.evaluation.hiding import Holdout
from donorpool.io.output import FilePath, table_writer, write_all
from donorpool.report.pages.page import Page
from donorpool.report.text.wording import aligned, figure, with_error


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Reportable):
    """Methods compared on values that were hidden from them. The tables are Polars frames.

    Attributes:
        table: A row for each method, best first.
        domains: The bias of the imputed values, by method and domain.
        calibration: By method and tenth of probability, the share expected and the share observed.
        hidden: The values hidden and scored, over all rounds.
        unscored: Those hidden but not scored, because their `within` group is unknown or had no donor left.
    """

    target: str
    table: pl.DataFrame
    domains: pl.DataFrame
    calibration: pl.DataFrame
    holdout: Holdout
    hidden: int
    unscored: int
    sources: tuple[Path, ...]

    def ranking_rows(self) -> list[list[str]]:
        """The ranking as text, under its heads."""
        quantity = "crps" in self.table.columns
        score = "CRPS" if quantity else "Brier"
        by_domain = ["domain bias"] * bool(self.domains.height)
        rows = [
            [
                "",
                "method",
                "classes",
                f"{score} (se)",
                "relative",
                "behind (se)",
                "bias (se)",
                *by_domain,
                "distance",
                "miscalibration",
            ]
        ]
        rows += [
            [
                str(row["rank"]),
                row["method"],
                figure(row["classes"]),
                _with_error(row[score.lower()], row["se"]),
                f"{row['relative']:.3f}",
                _with_error(row["behind"], row["behind_se"]) if row["behind"] else "",
                _with_error(row["bias"], row["bias_se"]),
                *(figure(float(f"{row['domain_bias']:.2g}")) for _ in by_domain),
                f"{row['distance']:.1%}",
                f"{row['miscalibration']:.1%}",
            ]
            for row in self.table.iter_rows(named=True)
        ]
        return rows

    @property
    def hiding(self) -> str:
        """What was hidden, in words."""
        how = "at random" if self.holdout.pattern == "random" else "after the file's own nonresponse"
        left_out = (
            f" Another {self.unscored:,} had no group, or no donor left in it." if self.unscored else ""
        )
        rounds = counted(self.holdout.rounds or 0, "round")
        return f"{counted(self.hidden, 'value')} hidden {how}, in {rounds}.{left_out}"

    @property
    def notes(self) -> list[str]:
        note = "Values hidden at random show no nonresponse bias; for that, use the pattern nonresponse."
        return [note] * (self.holdout.pattern == "random")

    def summary(self) -> str:
        head = f"{printable(self.target)}: {self.hiding} Lower is better."
        return "\n".join([head, "", *aligned(self.ranking_rows(), left=(1,)), "", self.verdict, *self.notes])

    @property
    def verdict(self) -> str:
        best, *rest = self.table.iter_rows(named=True)
        close = [row["method"] for row in rest if row["behind"] <= 2 * (row["behind_se"] or float("inf"))]
        if close:
            return printable(f"Best: {best['method']}, but within two standard errors of {', '.join(close)}.")
        return printable(f"Best: {best['method']}, by more than two standard errors.")

    def save(
        self,
        path: FilePath | None,
        *,
        domains: FilePath | None = None,
        calibration: FilePath | None = None,
        report: FilePath | None = None,
    ) -> None:
        """Write the ranking and, if asked, the other tables. A `report` is HTML."""
        tables = ((path, self.table), (domains, self.domains), (calibration, self.calibration))
        write_all(
            [(Path(p), table_writer(table, Path(p))) for p, table in tables if p is not None]
            + report_output(self._page, report),
            self.sources,
        )

    def _page(self) -> Page:
        from donorpool.report.pages.evaluation import evaluation_page

        return evaluation_page(self)

    def __repr__(self) -> str:
        return self.summary()


def _with_error(value: float, error: float | None) -> str:
    shown, spread = with_error(value, error)
    return shown if spread in ("", "0") else f"{shown} ({spread})"
