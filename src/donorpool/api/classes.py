"""Imputation classes as a value that can be reviewed, saved and replayed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from donorpool._util.names import Names
from donorpool._util.progress import announce
from donorpool.api.reporting import FilePath as FilePath
from donorpool.api.reporting import Reportable, report_output
from donorpool.classes.build import build
from donorpool.classes.placement import replayed
from donorpool.engine.inputs import as_tables, is_spark, open_records, open_several, side_files
from donorpool.engine.workspace import Workspace
from donorpool.errors import FileError, SettingsError, quoted
from donorpool.io.opening import Data
from donorpool.io.output import Writer, table_writer, write_all
from donorpool.io.reading import Missing, Reading
from donorpool.report.atlas import Atlas, atlas_of, saved_atlas
from donorpool.report.pages.page import Page
from donorpool.report.text.class_tables import class_matrix, class_table, classes_summary
from donorpool.spec import saved_classes as saved
from donorpool.spec.job import Step, TableOptions, table_options
from donorpool.spec.methods import Method, as_method
from donorpool.spec.plan import plan_task


@dataclass(frozen=True, repr=False)
class Classes(Reportable):
    """A rule that puts every record in a class by its `by` and `within` values. It holds no record."""

    definition: saved.Definition
    sources: tuple[Path, ...] = field(default=(), compare=False)
    atlas: Atlas | None = field(default=None, compare=False)
    """For the report, the cells and codes that five respondents share. It is not saved."""

    @property
    def target(self) -> str:
        return self.definition.target

    @property
    def by(self) -> tuple[str, ...]:
        return tuple(self.definition.by)

    @property
    def within(self) -> tuple[str, ...]:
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
        """The share of each score's variance between cells that the classes explain, and "pooled"."""
        return dict(self.fit.r_squared)

    @property
    def fit(self) -> saved.Fit:
        """R², pseudo F, CCC, R² by number of clusters, and the paper's checks. For Langlet or a grouping."""
        if self.definition.fit is None:
            raise SettingsError(
                "These classes have no R², which is for Langlet's method or a grouping, over cells with "
                "enough respondents. Compare other classes with evaluate."
            )
        return self.definition.fit

    def assign(self, data: Data, *, missing: Missing = None, reading: Reading | None = None) -> Any:
        """Each record's class, as a series of the data's own kind. Null where a list of cells lacks it."""
        names = [auxiliary.name for auxiliary in self.definition.auxiliaries]
        records = open_records(data, names, [self.definition], None, {"missing": missing, "reading": reading})
        placement = replayed(self.definition, Workspace(records).cells(self.definition)[1])
        labels = pl.Series("class", placement.labels[placement.cells.of_record], pl.Int64)
        return records.table.series_like(labels.replace(0, None))

    def summary(self) -> str:
        return classes_summary(self.definition)

    def to_json(self) -> str:
        return saved.to_json(self.definition)

    @classmethod
    def from_json(cls, text: str | bytes) -> Classes:
        return cls(saved.from_json(text, "The text"))

    def save(
        self, path: FilePath | None, *, table: FilePath | None = None, report: FilePath | None = None
    ) -> None:
        """Write the classes as JSON and, if asked, their table, and their report."""
        outputs: list[tuple[Path, Writer]] = []
        if path is not None:
            outputs.append((Path(path), lambda file: file.write(self.to_json().encode())))
        if table is not None:
            outputs.append((Path(table), table_writer(self.table, Path(table))))
        write_all(outputs + report_output(self._page, report), self.sources)

    @classmethod
    def load(cls, path: FilePath) -> Classes:
        try:
            text = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf")
        except OSError as error:
            raise FileError(f"{quoted(path)} cannot be opened ({error.strerror}). Check the path.") from None
        return cls(saved.from_json(text, quoted(path)))

    def _page(self) -> Page:
        from donorpool.report.pages.classes import classes_page

        return classes_page(self.definition, self.atlas or saved_atlas(self.definition), self.atlas is None)

    def __len__(self) -> int:
        return len(self.definition.classes)

    def __repr__(self) -> str:
        return self.summary()


def build_classes(
    data: Data | Sequence[Data],
    target: Names,
    *,
    by: Names = None,
    within: Names = None,
    id: str | None = None,
    weight: str | None = None,
    method: str | Method = "learned",
    **options: Unpack[TableOptions],
) -> Classes:
    """Form imputation classes for a target from the records that report it.

    `data` may be several tables, such as years, which are pooled. Several targets are a block, and get one
    set of classes. The other arguments, with `where`, `missing`, `not_applicable` and `reading`, mean the
    same as in `impute`.

    >>> import polars as pl
    >>> stays = pl.DataFrame({"ward": ["birth", "stroke"] * 20, "age": [0, 70] * 20})
    >>> build_classes(stays, "age", by="ward").table["mean"].to_list()
    [0.0, 70.0]
    """
    chosen, tables = as_method(method), as_tables(data)
    if not tables:
        raise SettingsError("No data is given. Pass a frame or a file's path.")
    task = plan_task(target, Step((), by, within, chosen), id=id, weight=weight)
    announce("Reading")
    if is_spark(data):
        from donorpool.api.on_spark import build_on_spark

        return build_on_spark(data, task, id, table_options(options))
    opener = partial(open_records, names=task.names, saved=[], id=id, options=table_options(options))
    parts = open_several(tables, opener, "table")
    workspace = Workspace(parts[0], parts)
    announce(f"Forming classes for {quoted(task.roles.target)}")
    training = workspace.training(task)
    training.keys()  # which refuses bad ids, even where no key is needed
    definition, placement, _ = build(training, chosen)
    atlas = atlas_of(definition, placement, training.target, training.responds, id)
    return Classes(definition, workspace.stack.paths + side_files([chosen]), atlas)


def as_classes(classes: GivenClasses) -> list[Classes | FilePath]:
    if isinstance(classes, Mapping):
        return list(classes.values())
    several = isinstance(classes, Iterable) and not isinstance(classes, str)
    items: list[object] = list(classes) if several else [] if classes is None else [classes]  # type: ignore[arg-type]
    for item in items:
        if not isinstance(item, Classes | str | os.PathLike):
            raise SettingsError(f"classes holds a {type(item).__name__}. Pass what build_classes returned.")
    return items  # type: ignore[return-value]


GivenClasses = Classes | FilePath | Iterable[Classes | FilePath] | Mapping[str, Classes] | None
