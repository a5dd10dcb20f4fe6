"""What `impute` returns."""

from collections.abc import Callable
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from donorpool._util.progress import announce
from donorpool.api.classes import Classes, FilePath
from donorpool.api.reporting import Reportable, report_output
from donorpool.engine.chain import Completion
from donorpool.engine.ledger import Ledger
from donorpool.engine.manifest import Manifest, manifest_of
from donorpool.engine.step import Terms
from donorpool.errors import SettingsError, check_count, quoted
from donorpool.io.opening import open_table
from donorpool.io.output import Writer, table_writer, write_all
from donorpool.io.reading import Reading
from donorpool.io.table import Table
from donorpool.report.atlas import atlas_of
from donorpool.report.pages.page import Page
from donorpool.report.text.summary import imputation_summary


class Imputation(Reportable):
    """The donors that a run drew. The filled table, the audit and the summary are derived on first use."""

    def __init__(
        self, completions: list[Completion], terms: Terms, call: dict[str, Any], sources: tuple[Path, ...]
    ) -> None:
        self.completions, self._terms, self._call = completions, terms, call
        self._completion, self._records = completions[0], completions[0].workspace.main
        self._first = Ledger(completions[0], "gaps" in terms.allowed)
        self.sources = completions[0].workspace.stack.paths + sources
        """The files that the run read, which no output may replace."""
        self.seed, self.imputations = terms.seed, len(completions)
        self.written: list[Path] = []
        """The files that have been saved."""
        self._built_page: Page | None = None

    @cached_property
    def data(self) -> Any:
        """The caller's table, filled, with each target's flag and donor. A file gives a Polars frame."""
        return self.completed(1)

    def completed(self, imputation: int) -> Any:
        """The same for any of several imputations, numbered from 1."""
        check_count("The imputation", imputation)
        if imputation > self.imputations:
            raise SettingsError(f"There is no imputation {imputation}. Choose from 1 to {self.imputations}.")
        return self._table.patched(self._ledger(imputation).patch)

    def long(self) -> Any:
        """The table with its gaps, then each imputation, numbered in `.imp` and `.id` for R's mice."""
        if clash := [name for name in (".imp", ".id") if name in self._table.names]:
            raise SettingsError(f"The long form needs the column {quoted(clash[0])}. Rename the table's own.")
        filled = (self._ledger(number + 1).bare for number in range(self.imputations))
        return self._table.stacked(chain([self._first.blank], filled), self._records.for_analysis)

    @cached_property
    def release(self) -> Any:
        """`data` without the columns that name donors, in this run or an earlier one."""
        return self._table.patched(self._first.release)

    @cached_property
    def audit(self) -> Any:
        """A row for each gap: record, column, value, donor, class, source, pool and pool_size."""
        return self._records.table.like(self._audit)

    @cached_property
    def classes(self) -> dict[str, Classes]:
        """The classes used, by target. Those for several columns of a block go by a name such as "p+q"."""
        found: dict[str, Classes] = {}
        for outcome in self._completion.outcomes:
            for part in (part for part in outcome.parts if "+".join(part.columns) not in found):
                # Each of several imputations places the cells anew, so none describes the saved classes.
                own = self.imputations == 1 and outcome.target.name == part.definition.target
                laid = (part.definition, part.placement, outcome.target, part.responds, self._records.id)
                found["+".join(part.columns)] = Classes(
                    part.definition, self.sources, atlas_of(*laid) if own else None
                )
        return found

    def summary(self) -> str:
        return imputation_summary(self._completion, self._first.derived, self._terms, self.imputations)

    def manifest(self, path: Path, outputs: dict[str, Path]) -> Manifest:
        """The record of this run, as it would be saved at a path."""
        return manifest_of(self._call, self.sources, self._audit, self._records.table.height, path, outputs)

    def save(
        self,
        path: FilePath | None = None,
        *,
        audit: FilePath | None = None,
        release: FilePath | None = None,
        long: FilePath | None = None,
        manifest: FilePath | None = None,
        report: FilePath | None = None,
    ) -> None:
        """Write the filled table and any of the others, all or none. Each name's ending sets its format.

        A `manifest` is JSON, from which `run` repeats the job exactly. A `report` is HTML.
        """
        table = self._table
        announce("Writing")
        writers: dict[str, Callable[[Path], Writer]] = {
            "file": lambda own: table_writer(table, own, self._first.patch),
            "release": lambda own: table_writer(table, own, self._first.release),
            "audit": lambda own: table_writer(self._audit, own),
            "long": lambda own: table_writer(open_table(self.long(), [], Reading()), own),
        }
        named = {"file": path, "release": release, "audit": audit, "long": long}
        paths = {role: Path(given) for role, given in named.items() if given is not None}
        outputs = [(own, writers[role](own)) for role, own in paths.items()]
        if report is not None:
            outputs += report_output(self._page, report)
            paths["report"] = Path(report)
        if manifest is not None:
            outputs.append((Path(manifest), self.manifest(Path(manifest), paths).write))
        write_all(outputs, self.sources)
        self.written += [path for path, _ in outputs]

    def _page(self) -> Page:
        from donorpool.report.pages.imputation import imputation_page
        from donorpool.report.pages.run import Run

        if self._built_page is None:
            run = Run(self._completion, self._first.derived, self._terms, self.imputations, self._call)
            self._built_page = imputation_page(run)
        return self._built_page

    @property
    def _table(self) -> Table:
        self._records.table.check_unchanged()
        return self._records.table

    @property
    def _audit(self) -> pl.DataFrame:
        if self.imputations == 1:
            return self._first.audit
        numbers = range(1, self.imputations + 1)
        audits = (self._ledger(n).audit.insert_column(0, pl.lit(n).alias("imputation")) for n in numbers)
        return pl.concat(audits, how="vertical_relaxed")

    def _ledger(self, imputation: int) -> Ledger:
        if imputation == 1:
            return self._first
        return Ledger(self.completions[imputation - 1], "gaps" in self._terms.allowed)

    def __repr__(self) -> str:
        return self.summary()
