"""What `impute` returns."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from donorpool._util.progress import announce
from donorpool.api.reporting import Reportable, report_output
from donorpool.dataset.dataset import Dataset
from donorpool.engine.fills import Fills
from donorpool.engine.patches import filled_patch, long_patches, release_patch
from donorpool.errors import SettingsError, check_count, quoted
from donorpool.io.opening import open_table
from donorpool.io.output import FilePath, table_writer, write_all
from donorpool.io.patch import Patch
from donorpool.io.reading import Reading
from donorpool.io.table import Frame, Table
from donorpool.io.writers import Writer
lazy from donorpool.api.classes import Classes
lazy from donorpool.engine.audit import audit_of
lazy from donorpool.engine.manifest import manifest_of
lazy from donorpool.report.class_statistics import used_class_statistics
lazy from donorpool.report.pages.imputation import imputation_page
lazy from donorpool.report.pages.page import Page
lazy from donorpool.report.text.summary import imputation_summary


class Imputation(Reportable):
    """The result of `impute` or `run`. Its tables are worked out on first use, and it can be pickled.

    Each table is of the kind that was given: Polars, pandas or Arrow. A file gives a Polars frame.

    Attributes:
        seed: The seed of the run.
        imputations: The number of imputations.
        sources: The files that the run read, which no output may replace.
        written: The files that `save` has written.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> result = dp.impute(pl.DataFrame({"age": [31, None]}), "age")
        >>> result.data.rows()
        [(31, False, None), (31, True, 1)]
        >>> result.audit.select("record", "column", "value", "donor").rows()
        [(2, 'age', 31, 1)]
    """

    def __init__(self, dataset: Dataset, fills: Fills) -> None:
        self.dataset = dataset
        self.fills = fills
        self.seed = fills.plan.job.seed
        self.imputations = len(fills.imputations)
        self.sources = dataset.paths + fills.plan.job.files
        self.written: list[Path] = []

    @cached_property
    def data(self) -> Frame:
        """The filled table, with each target's flag and donor. Of several imputations, it is the first."""
        return self._table.patched(self._patch)

    @cached_property
    def release(self) -> Frame:
        """`data` without the columns that name donors, whether this run or an earlier one made them."""
        return self._table.patched(release_patch(self.dataset, self.fills, self._patch))

    @cached_property
    def audit(self) -> Frame:
        """A row for each gap: record, column, value, donor, class, source, pool and pool_size."""
        return self.dataset.main.table.to_native(audit_of(self.dataset, self.fills))

    @cached_property
    def classes(self) -> dict[str, Classes]:
        """The classes used, by target. Those for several columns of a block have a name such as "p+q".

        A filter may have a second set for those who lack its follow-up, such as "smoke without cigs".
        """
        classes: dict[str, Classes] = {}
        for fills in self.fills.first.targets:
            for used in fills.classes:
                name = "+".join(used.columns)
                if used.definition.withheld and any(
                    other.columns == used.columns and not other.definition.withheld for other in fills.classes
                ):
                    name += f" without {'+'.join(used.definition.withheld)}"
                if name not in classes:
                    statistics = used_class_statistics(self.dataset, self.fills, fills.target, used)
                    classes[name] = Classes(used.definition, self.sources, statistics)
        return classes

    def completed(self, imputation: int) -> Frame:
        """The filled table of one imputation.

        Args:
            imputation: Its number, from 1.

        Returns:
            A table like `data`.

        Raises:
            SettingsError: If there is no such imputation.
        """
        check_count("The imputation", imputation)
        if imputation > self.imputations:
            raise SettingsError(f"There is no imputation {imputation}. Choose from 1 to {self.imputations}.")
        return self._table.patched(filled_patch(self.dataset, self.fills, imputation))

    def long(self) -> Frame:
        """All imputations in the long form of R's mice.

        Returns:
            The table with its gaps, and then each imputation, numbered in the columns `.imp` and `.id`.

        Raises:
            SettingsError: If the table has a column of either name.
        """
        if clash := [name for name in (".imp", ".id") if name in self._table.names]:
            raise SettingsError(f"The long form needs the column {quoted(clash[0])}. Rename the table's own.")
        return self._table.stacked(long_patches(self.dataset, self.fills), self.dataset.main.for_analysis)

    def summary(self) -> str:
        """What was filled, what that changed, and what needs attention.

        Returns:
            Plain text. It may name records, so it is not for publication; `report` is.
        """
        return imputation_summary(self.dataset, self.fills)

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
        """Write the filled table and any of the other outputs, all or none. A name's ending sets its format.

        Args:
            path: The file for the filled table.
            audit: The file for the audit.
            release: The file for the filled table without the donors' ids.
            long: The file for all imputations in long form.
            manifest: A JSON file from which `run` repeats the job exactly.
            report: An HTML file for the report.

        Raises:
            FileError: If a file cannot be written, is an input of the run, or the input has changed.
            SettingsError: If a manifest is asked of a run that was given tables or classes in memory.
        """
        table = self._table
        announce("Writing")
        writers: dict[str, Callable[[Path], Writer]] = {
            "file": lambda file: table_writer(table, file, self._patch),
            "release": lambda file: table_writer(
                table, file, release_patch(self.dataset, self.fills, self._patch)
            ),
            "audit": lambda file: table_writer(audit_of(self.dataset, self.fills), file),
            "long": lambda file: table_writer(open_table(self.long(), [], Reading()), file),
        }
        named = {"file": path, "release": release, "audit": audit, "long": long, "report": report}
        paths = {role: Path(file) for role, file in named.items() if file is not None}
        outputs = [(paths[role], writer(paths[role])) for role, writer in writers.items() if role in paths]
        outputs += report_output(self._page, report)
        if manifest is not None:
            record = manifest_of(self.dataset, self.fills, paths, Path(manifest).parent)
            outputs.append((Path(manifest), record.write))
        write_all(outputs, self.sources)
        self.written += [file for file, _ in outputs]

    def _page(self) -> Page:
        return self._built_page

    @cached_property
    def _built_page(self) -> Page:
        return imputation_page(self.dataset, self.fills)

    @cached_property
    def _patch(self) -> Patch:
        return filled_patch(self.dataset, self.fills)

    @property
    def _table(self) -> Table:
        self.dataset.main.table.check_unchanged()
        return self.dataset.main.table

    def __reduce__(self) -> tuple[type[Imputation], tuple[Dataset, Fills]]:
        return Imputation, (self.dataset, self.fills)

    def __repr__(self) -> str:
        return self.summary()
