"""What `impute` returns."""

from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from donorpool.api.classes import Classes, FilePath
from donorpool.api.manifest import Manifest, manifest_of
from donorpool.api.summary import imputation_summary
from donorpool.jobs.chain import Completion
from donorpool.jobs.derived import derived_columns
from donorpool.jobs.ledger import add_derived, audit_of, donations, patch_of
from donorpool.jobs.step import Terms
from donorpool.progress import announce
from donorpool.tables.flags import donor_columns, flag_names
from donorpool.tables.output import Writer, table_writer, write_all
from donorpool.tables.table import Patch


class Imputation:
    """The donors that a run drew. The filled table, the audit and the summary are derived on first use."""

    def __init__(
        self, completion: Completion, terms: Terms, call: dict[str, Any], sources: tuple[Path, ...]
    ) -> None:
        workspace = completion.workspace
        self._completion, self._terms, self._call, self._records = completion, terms, call, workspace.main
        self._donations = [donations(workspace, outcome) for outcome in completion.outcomes]
        self._derived = derived_columns(workspace)
        self.sources = workspace.stack.paths + sources
        """The files that the run read, which no output may replace."""
        self.seed = terms.seed
        self.written: list[Path] = []
        """The files that have been saved."""

    @cached_property
    def _patch(self) -> Patch:
        outcomes = self._completion.outcomes
        patch = patch_of(self._records, outcomes, self._donations, "gaps" in self._terms.allowed)
        for column in self._derived:
            add_derived(patch, self._records, column)
        return patch

    @property
    def _release_patch(self) -> Patch:
        table = self._records.table
        flags = [flag_names(table, outcome.target.name) for outcome in self._completion.outcomes]
        return self._patch.without(
            [*donor_columns(table), *(n for f in flags for n in (f.donor, f.donor_file))]
        )

    @property
    def _audit(self) -> pl.DataFrame:
        return audit_of(self._records, self._completion.outcomes, self._donations, self._derived)

    @cached_property
    def data(self) -> Any:
        """The caller's table, filled, with each target's flag and donor. A file gives a Polars frame."""
        return self._patched(self._patch)

    @cached_property
    def release(self) -> Any:
        """The same without the columns that name donors, in this run or an earlier one."""
        return self._patched(self._release_patch)

    @cached_property
    def audit(self) -> Any:
        """A row for each gap: record, column, value, donor, class, source, pool and pool_size."""
        return self._records.table.like(self._audit)

    @cached_property
    def classes(self) -> dict[str, Classes]:
        """The classes used, by target. Those for several columns of a block go by a name such as "p+q"."""
        parts = (part for outcome in self._completion.outcomes for part in outcome.parts)
        return {"+".join(part.columns): Classes(part.definition, self.sources) for part in parts}

    def summary(self) -> str:
        return imputation_summary(self._completion, self._derived, self._terms)

    def manifest(self, path: Path, outputs: dict[str, Path]) -> Manifest:
        """The record of this run, as it would be saved at a path."""
        return manifest_of(self._call, self.sources, self._audit, self._records.table.height, path, outputs)

    def save(
        self,
        path: FilePath | None = None,
        *,
        audit: FilePath | None = None,
        release: FilePath | None = None,
        manifest: FilePath | None = None,
    ) -> None:
        """Write the filled table and any of the others, all or none. Each name's ending sets its format.

        A `manifest` is JSON, from which `run` repeats the job exactly.
        """
        table = self._records.table
        table.check_unchanged()
        announce("Writing")
        named = {"file": path, "audit": audit, "release": release}
        paths = {role: Path(given) for role, given in named.items() if given is not None}
        outputs: list[tuple[Path, Writer]] = []
        for role, own in paths.items():
            patch = self._release_patch if role == "release" else self._patch
            outputs.append(
                (own, table_writer(self._audit, own) if role == "audit" else table_writer(table, own, patch))
            )
        if manifest is not None:
            outputs.append((Path(manifest), self.manifest(Path(manifest), paths).write))
        write_all(outputs, self.sources)
        self.written += [path for path, _ in outputs]

    def _patched(self, patch: Patch) -> Any:
        self._records.table.check_unchanged()
        return self._records.table.patched(patch)

    def __repr__(self) -> str:
        return self.summary()
