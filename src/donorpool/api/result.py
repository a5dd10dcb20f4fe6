"""What `impute` returns."""

from functools import cached_property
from pathlib import Path
from typing import Any

from donorpool.api.classes import Classes, FilePath
from donorpool.api.ledger import audit_of, donations, patch_of
from donorpool.api.step import Outcome
from donorpool.api.summary import imputation_summary
from donorpool.api.workspace import Workspace
from donorpool.progress import announce
from donorpool.tables.output import table_writer, write_all
from donorpool.tables.table import Patch


class Imputation:
    """The donors that a run drew. The filled table, the audit and the summary are derived on first use."""

    def __init__(
        self,
        workspace: Workspace,
        outcomes: list[Outcome],
        seed: int,
        gaps_allowed: bool,
        inputs: tuple[Path, ...],
    ) -> None:
        self._workspace, self._outcomes, self._gaps_allowed = workspace, outcomes, gaps_allowed
        self._records = workspace.main
        self._donations = [donations(workspace, outcome) for outcome in outcomes]
        self._inputs = workspace.stack.paths + inputs
        self.seed = seed

    @cached_property
    def _patch(self) -> Patch:
        return patch_of(self._workspace, self._outcomes, self._donations, self._gaps_allowed)

    @cached_property
    def data(self) -> Any:
        """The caller's table, filled, with each target's flag and donor. A file gives a Polars frame."""
        self._records.table.check_unchanged()
        return self._records.table.patched(self._patch)

    @cached_property
    def audit(self) -> Any:
        """A row for each gap: record, column, value, donor, class, source, pool and pool_size."""
        return self._records.table.like(audit_of(self._records, self._outcomes, self._donations))

    @cached_property
    def classes(self) -> dict[str, Classes]:
        """The classes used, by target."""
        return {outcome.target.name: Classes(outcome.definition, self._inputs) for outcome in self._outcomes}

    def summary(self) -> str:
        return imputation_summary(self._workspace, self._outcomes, self.seed)

    def save(self, path: FilePath, *, audit: FilePath | None = None) -> None:
        """Write the filled table and, if asked, the audit: as Parquet or text, by each name's ending."""
        table = self._records.table
        table.check_unchanged()
        announce("Writing")
        outputs = [(Path(path), table_writer(table, Path(path), self._patch))]
        if audit is not None:
            outputs.append(
                (
                    Path(audit),
                    table_writer(audit_of(self._records, self._outcomes, self._donations), Path(audit)),
                )
            )
        write_all(outputs, self._inputs)

    def __repr__(self) -> str:
        return self.summary()
