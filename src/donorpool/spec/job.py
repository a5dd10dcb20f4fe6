"""What a caller can say about a job, beyond its columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, cast

from donorpool._util.names import Names, as_names
from donorpool.errors import SettingsError, quoted, suggestion
from donorpool.io.opening import Data
from donorpool.io.reading import Missing, Reading
from donorpool.sampling.design import Design
from donorpool.spec.draw import Draw
from donorpool.spec.methods import Method


@dataclass(frozen=True)
class Step:
    """One target with settings of its own, or a block of targets that share a donor.

    A setting that is left out is the job's. Conditions are SQL, and see what earlier steps have filled.

    Attributes:
        where: Who is in scope for this step. Others neither give nor receive.
        recipients_where: A further condition on those who receive.
        donors_where: A further condition on those who give.
        independent: Keep the job's other targets from guiding the draw.
    """

    target: Names
    by: Names = None
    within: Names = None
    method: str | Method | None = None
    classes: Any = None
    draw: str | Draw | None = None
    where: str | None = None
    recipients_where: str | None = None
    donors_where: str | None = None
    independent: bool | None = None


Targets = str | Step | Iterable[str | Step]


def as_steps(targets: Targets) -> list[Step]:
    """A step for each name. A list of names among them is a block."""
    if isinstance(targets, str | Step) or not isinstance(targets, Iterable):
        return [targets if isinstance(targets, Step) else Step(targets)]
    given = list(targets)
    if not any(isinstance(item, Step | list | tuple) for item in given):
        return [Step(name) for name in as_names(given)]
    return [item if isinstance(item, Step) else Step(item) for item in given]


class TableOptions(TypedDict, total=False):
    """How every verb that takes a target reads its tables."""

    where: str | None
    missing: Missing
    not_applicable: Missing
    reading: Reading | None


class Options(TableOptions, total=False):
    """The further keywords of `impute`."""

    require: Names
    derive: Mapping[str, str] | None
    draw: str | Draw | None
    independent: bool
    design: Design | str | None
    period: str | int | None
    donors: Data | Sequence[Data] | None
    allow: Names


def table_options(options: Any, known: Any = TableOptions) -> TableOptions:
    """Those that concern reading, once every keyword is found to be `known`."""
    for name in options:
        if name not in known.__annotations__:
            raise SettingsError(
                f"There is no option {quoted(name)}. {suggestion(name, list(known.__annotations__))}"
            )
    return cast(
        TableOptions, {name: options[name] for name in TableOptions.__annotations__ if name in options}
    )
