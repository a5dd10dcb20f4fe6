"""A job and its steps. This is the one place where their settings are declared.

The keywords of `impute`, the fields of a recipe and the options of the command line are all made from these
declarations. To add a setting, add a field here, and read it from the job or the step where it takes effect.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from donorpool._util.names import Names, as_names
from donorpool.io.opening import Data
from donorpool.io.reading import Missing, Reading
from donorpool.sampling.design import Design
from donorpool.spec import value_types as types
from donorpool.spec.draw import Draw
from donorpool.spec.methods import Grouping, Method
from donorpool.spec.setting import REQUIRED, Setting, ValueType, document, settings_of
from donorpool.spec.value_types import Codes, Columns, GivenClasses, SavedClasses, Tables

# In `target` and `by`, this stands for all the columns that suit the role.
ALL = "*"

# A job gives these settings to all its steps, and a step may override them.
_BY = Setting(
    types.COLUMNS,
    'Form imputation classes from these predictors, or from all columns with "*".',
    'They may be codes or quantities. "*" leaves out ids, free text, flags, the weight and the design.',
)
_WITHIN = Setting(types.COLUMNS, "A donor must match its recipient on these columns.")
_METHOD = Setting(
    types.METHOD,
    "Form the imputation classes by this method.",
    'It is "learned" (the default), "langlet" or "cells"; their settings, such as `Langlet(...)`; or an '
    "office's own `Grouping(...)`.",
)
_CLASSES = Setting(
    types.CLASS_FILES,
    "Use these saved classes instead of forming new ones.",
    "They are `Classes` or their files, and take the place of `by`, `within` and `method`.",
)
_DRAW = Setting(
    types.DRAW,
    "Draw donors from the pool in this way.",
    'It is "random" (the default), "without-replacement", "sequential" or `Draw(...)`.',
)
_INDEPENDENT = Setting(types.FLAG, "Do not use the other targets as predictors.", heading="Several targets")


@dataclass(frozen=True)
class Step:
    """One target with settings of its own, or a block of targets that share a donor.

    A setting that is left out is the job's. Conditions are SQL, and see what earlier steps have filled.

    Attributes:
        {settings}

    Raises:
        SettingsError: If a setting is not valid.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> people = pl.DataFrame({"age": [9, 40, 41], "job": [None, "nurse", None]})
        >>> dp.impute(people, dp.Step("job", where="age >= 16")).data["job"].to_list()
        [None, 'nurse', 'nurse']
    """

    target: Setting[Names, Columns] = Setting(
        types.TARGET, "Fill this column, or this block of columns.", default=REQUIRED
    )
    by: Setting[Names, Columns | None] = _BY
    within: Setting[Names, Columns | None] = _WITHIN
    method: Setting[str | Method | None, Method | None] = _METHOD
    classes: Setting[GivenClasses, SavedClasses] = _CLASSES
    draw: Setting[str | Draw | None, Draw | None] = _DRAW
    where: Setting[str | None, str | None] = Setting(
        types.CONDITION,
        "Limit this step to the records that meet this condition.",
        "Other records neither receive nor donate.",
    )
    recipients_where: Setting[str | None, str | None] = Setting(
        types.CONDITION, "Fill only the records that meet this condition."
    )
    donors_where: Setting[str | None, str | None] = Setting(
        types.CONDITION, "Take only donors that meet this condition."
    )
    independent: Setting[bool | None, bool | None] = _INDEPENDENT


type Targets = str | Step | Iterable[str | Step | Iterable[str]]


def _as_steps(_: str, targets: Targets) -> tuple[Step, ...]:
    """A step for each name. A list of names among the targets is a block."""
    given = [targets] if isinstance(targets, str) or not isinstance(targets, Iterable) else list(targets)
    if not any(isinstance(item, Step | list | tuple) for item in given):
        return tuple(Step(name) for name in as_names([name for name in given if name is not None]))
    return tuple(item if isinstance(item, Step) else Step(item) for item in given)


STEPS = ValueType(_as_steps, types.TARGET.toml)


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that a user asks of an imputation, apart from the table to fill."""

    target: Setting[Targets, tuple[Step, ...]] = Setting(
        STEPS,
        "Fill these columns. By default, fill every column that has gaps, guided by all the others.",
        "Several are filled in repeated sweeps, in which each is guided by the others' reported and imputed "
        "values. A `Step(...)` among them has settings of its own, or is a block that shares one donor. "
        'Beside such steps, "*" stands for all the other columns that have gaps.',
        default=(),
    )
    _: KW_ONLY
    by: Setting[Names, Columns | None] = _BY
    within: Setting[Names, Columns | None] = _WITHIN
    id: Setting[str | None, str | None] = Setting(
        types.COLUMN, "Identify records by this column, so that the order of the rows has no effect."
    )
    weight: Setting[str | None, str | None] = Setting(
        types.COLUMN, "Draw donors in proportion to this survey weight."
    )
    method: Setting[str | Method | None, Method | None] = _METHOD
    classes: Setting[GivenClasses, SavedClasses] = _CLASSES
    seed: Setting[int, int] = Setting(types.SEED, "The same data and seed give the same donors.", default=0)
    imputations: Setting[int, int] = Setting(
        types.IMPUTATIONS,
        "Fill the table this many times, for multiple imputation.",
        "Each of several imputations draws from its own bootstrap sample of the donors.",
        default=1,
    )
    where: Setting[str | None, str | None] = Setting(
        types.TABLE_CONDITION,
        "Limit the job to the records that meet this SQL condition.",
        "Other records neither receive nor donate.",
    )
    missing: Setting[Missing, Codes] = Setting(
        types.CODES, "Treat these codes as gaps.", 'They are given by column, as in `{"age": 999}`.'
    )
    not_applicable: Setting[Missing, Codes] = Setting(
        types.CODES,
        "Neither fill nor donate these codes.",
        'They are given by column, with "" or None for a blank.',
    )
    reading: Setting[Reading | None, Reading] = Setting(
        types.READING, "Settles what the table leaves ambiguous.", "See `Reading`."
    )
    require: Setting[Names, tuple[str, ...]] = Setting(
        types.RULES, "No filled value may break these edit rules, which are SQL conditions."
    )
    derive: Setting[Mapping[str, str] | None, frozendict[str, str]] = Setting(
        types.FORMULAS,
        "Compute a column's gaps, or a new column, from the completed record by an SQL formula.",
        'Formulas are given by column, as in `{"total": "a + b"}`.',
    )
    draw: Setting[str | Draw | None, Draw | None] = _DRAW
    independent: Setting[bool | None, bool | None] = _INDEPENDENT
    design: Setting[Design | str | None, Design] = Setting(
        types.DESIGN,
        "How the file was sampled.",
        'It is `Design(...)` or "complete", and serves the standard errors that `estimate` gives.',
    )
    period: Setting[str | int | None, str | None] = Setting(
        types.LABEL, "Give each wave of a panel its own draws by a label, such as 2024Q4."
    )
    donors: Setting[Tables, tuple[Data, ...] | None] = Setting(
        types.DONOR_FILES,
        "Learn and draw from these tables instead of the input, which may be one of them.",
    )
    allow: Setting[Names, tuple[str, ...]] = Setting(
        types.PERMISSION_LIST,
        "What may happen without stopping the run.",
        'With "gaps", a record that no donor can serve is left unfilled and flagged. With "extrapolation", '
        "even those who were probably never asked are filled.",
    )

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.target

    @property
    def has_all_targets(self) -> bool:
        """Whether the job is to fill every column that has gaps."""
        return not self.steps or any(step.target == (ALL,) for step in self.steps)

    @property
    def is_explicit(self) -> bool:
        """Whether the job names all its targets and predictors, and so can be planned without the table."""
        predictors = [self.by, *(step.by for step in self.steps)]
        return not self.has_all_targets and all(ALL not in (by or ()) for by in predictors)

    @property
    def files(self) -> tuple[Path, ...]:
        """The files of saved classes and groupings that the job reads, which no output may replace."""
        named: list[object] = []
        holders: list[Job | Step] = [self, *self.steps]
        for holder in holders:
            named += holder.classes
            if isinstance(holder.method, Grouping):
                named.append(holder.method.table)
        return tuple(Path(file).resolve() for file in named if isinstance(file, str | os.PathLike))


INHERITED = [name for name, setting in settings_of(Step).items() if setting is settings_of(Job).get(name)]
document(Step, Step, list(settings_of(Step)))
