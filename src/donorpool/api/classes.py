"""Imputation classes as a value that can be reviewed, saved and replayed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from donorpool._util.names import Names
from donorpool._util.progress import announce
from donorpool.api.reporting import Reportable, report_output
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.opening import is_spark, open_pooled
from donorpool.errors import SettingsError
from donorpool.io.opening import Data
from donorpool.io.output import FilePath, Writer, table_writer, write_all
from donorpool.io.reading import Missing, Reading
from donorpool.io.table import Series
from donorpool.spec import saved_classes
from donorpool.spec.job import Job, Step
from donorpool.spec.methods import Method, as_method
from donorpool.spec.planning import plan_classes
from donorpool.spec.replay import read_definition
from donorpool.spec.setting import documents_settings_of
from donorpool.spec.value_types import as_tables
lazy from donorpool.dataset.all_columns import spelt_out
lazy from donorpool.engine.building import assign_classes, build_from
lazy from donorpool.engine.spark.job import build_on_spark
lazy from donorpool.report.class_statistics import ClassStatistics, class_statistics
lazy from donorpool.report.pages.classes import classes_page
lazy from donorpool.report.pages.page import Page
lazy from donorpool.report.text.class_tables import class_matrix, class_table, classes_summary

# A dataclass evaluates its fields' annotations, which would undo the lazy import. An alias is not evaluated.
type _Statistics = ClassStatistics | None


@dataclass(frozen=True, repr=False)
class Classes(Reportable):
    """A rule that puts every record in an imputation class by its `by` and `within` values.

    It holds no record. Get one from `build_classes`, from `Imputation.classes` or with `Classes.load`, and
    pass it to `impute` as `classes`.

    Attributes:
        definition: The saved form of the classes.
        sources: The files from which they were built, which no output may replace.
        statistics: What the report shows of the cells and codes. It is not saved.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> stays = pl.DataFrame({"ward": ["birth", "stroke"] * 20, "age": [0, 70] * 20})
        >>> classes = dp.build_classes(stays, "age", by="ward")
        >>> dp.Classes.from_json(classes.to_json()).assign(stays.head(3)).to_list()
        [1, 2, 1]
    """

    definition: saved_classes.Definition
    sources: tuple[Path, ...] = field(default=(), compare=False)
    statistics: _Statistics = field(default=None, compare=False)

    @property
    def target(self) -> str:
        """The column for which the classes were built."""
        return self.definition.target

    @property
    def by(self) -> tuple[str, ...]:
        """The columns that were offered as predictors."""
        return tuple(self.definition.by)

    @property
    def within(self) -> tuple[str, ...]:
        """The columns that a donor must share with its recipient."""
        return tuple(self.definition.within)

    @property
    def table(self) -> pl.DataFrame:
        """A row for each class: its size, its donors' values and its main codes."""
        return class_table(self.definition)

    @property
    def matrix(self) -> pl.DataFrame:
        """The imputation matrix: the donors in each class and `within` group, for up to 50 groups."""
        return class_matrix(self.definition)

    @property
    def r_squared(self) -> dict[str, float]:
        """The share of each score's variance between cells that the classes explain, and "pooled" for all."""
        return dict(self.fit.r_squared)

    @property
    def fit(self) -> saved_classes.ClusterFit:
        """R², pseudo F, the cubic clustering criterion, R² by number of clusters, and Langlet's checks.

        Raises:
            SettingsError: If the classes are neither Langlet's nor a grouping, and so lack them.
        """
        if self.definition.fit is None:
            raise SettingsError(
                "These classes have no R², which is for Langlet's method or a grouping, over cells with "
                "enough respondents. Compare other classes with evaluate."
            )
        return self.definition.fit

    @documents_settings_of(Job)
    def assign(self, data: Data, *, missing: Missing = None, reading: Reading | None = None) -> Series:
        """Put each record of a table in its class.

        Args:
            data: A table or a file's path, with the columns of `by` and `within`.
            {settings}

        Returns:
            Each record's class, from 1. It is null where classes that list their cells lack the record's.

        Raises:
            SettingsError: If the table lacks a column that the classes need.
        """
        return assign_classes(data, self.definition, Job(missing=missing, reading=reading))

    def summary(self) -> str:
        """Describe the classes.

        Returns:
            Plain text, with the table of classes and any statistics of fit.
        """
        return classes_summary(self.definition)

    def to_json(self) -> str:
        """Give the saved form.

        Returns:
            Versioned JSON, which replays exactly in every later release.
        """
        return saved_classes.to_json(self.definition)

    @classmethod
    def from_json(cls, text: str | bytes) -> Classes:
        """Read the saved form.

        Args:
            text: What `to_json` gave.

        Returns:
            The classes.

        Raises:
            FileError: If the text is not saved classes that this release reads.
        """
        return cls(saved_classes.from_json(text, "The text"))

    def save(
        self, path: FilePath | None, *, table: FilePath | None = None, report: FilePath | None = None
    ) -> None:
        """Write the classes and any of the other outputs, all or none.

        Args:
            path: The JSON file for the classes.
            table: The file for their table.
            report: An HTML file for their report.

        Raises:
            FileError: If a file cannot be written, or is one from which the classes were built.
        """
        outputs: list[tuple[Path, Writer]] = []
        if path is not None:
            outputs.append((Path(path), lambda file: file.write(self.to_json().encode())))
        if table is not None:
            outputs.append((Path(table), table_writer(self.table, Path(table))))
        write_all(outputs + report_output(self._page, report), self.sources)

    @classmethod
    def load(cls, path: FilePath) -> Classes:
        """Read saved classes from a file.

        Args:
            path: The file that `save` wrote.

        Returns:
            The classes.

        Raises:
            FileError: If the file cannot be read, or is not saved classes that this release reads.
        """
        return cls(read_definition(Path(path)))

    def _page(self) -> Page:
        return classes_page(self.definition, self.statistics)

    def __len__(self) -> int:
        return len(self.definition.classes)

    def __repr__(self) -> str:
        return self.summary()


@documents_settings_of(Job)
def build_classes(
    data: Data | Sequence[Data],
    target: Names,
    *,
    by: Names = None,
    within: Names = None,
    id: str | None = None,
    weight: str | None = None,
    method: str | Method = "learned",
    where: str | None = None,
    missing: Missing = None,
    not_applicable: Missing = None,
    reading: Reading | None = None,
) -> Classes:
    """Form imputation classes for a target from the records that report it.

    Args:
        data: A table or a file's path; or several, such as years, which are pooled.
        target: The column that the classes are for. Several columns are a block, and get one set of classes.
        {settings}

    Returns:
        The classes, to review, save and replay.

    Raises:
        SettingsError: If the settings contradict each other or the table's columns.
        FileError: If a file cannot be read.
        DataError: If a value cannot be used as it stands.
        NoDonorsError: If no record in scope reports the target.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> stays = pl.DataFrame({"ward": ["birth", "stroke"] * 20, "age": [0, 70] * 20})
        >>> dp.build_classes(stays, "age", by="ward").table["mean"].to_list()
        [0.0, 70.0]
    """
    job = Job(
        Step(target),
        by=by,
        within=within,
        id=id,
        weight=weight,
        method=method,
        where=where,
        missing=missing,
        not_applicable=not_applicable,
        reading=reading,
    )
    if not as_tables(data):
        raise SettingsError("No data is given. Pass a frame or a file's path.")
    if not job.is_explicit:
        first, *others = as_tables(data)
        job, _ = spelt_out(first, job, others)
    plan = plan_classes(job)
    announce("Reading")
    if is_spark(data):
        return Classes(build_on_spark(data, job, plan))
    dataset = open_pooled(as_tables(data), plan.names, job)
    training, definition, placement = build_from(dataset, plan, as_method(method))
    statistics = class_statistics(
        CompletedData(dataset), definition, placement, training.target, training.responds
    )
    return Classes(definition, dataset.paths + job.files, statistics)
