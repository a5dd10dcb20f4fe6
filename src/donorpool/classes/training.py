"""What classes are built from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, compress, group_counts, group_sum
from donorpool.classes.cells import CellTable
from donorpool.classes.vectors import TargetVectors, joint_vectors, target_vectors
from donorpool.columns.column import Column
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import stream_of, uniform
from donorpool.spec.saved_classes import Auxiliary, Declarations, Fit, Listed, Pooling, Scored

FIT_STREAM = stream_of("fit")


@dataclass(frozen=True)
class Roles:
    target: str
    by: tuple[str, ...]
    within: tuple[str, ...]
    weight: str | None
    step: int = 1
    also: tuple[str, ...] = ()
    unit: str | None = None
    """A name for the primary units, if they are offered as an auxiliary."""


@dataclass(frozen=True)
class Training:
    """Every record's target, auxiliaries and key. Only those that `responds` marks are learned from."""

    roles: Roles
    target: Column
    columns: dict[str, Column]
    declared: Declarations
    responds: Bools
    keys: Callable[[], RecordKeys]
    weights: Floats | None
    others: list[tuple[Column, Bools]]
    """Further variables that the classes are to serve, each with its own respondents."""
    lacks: Bools
    """The records in scope that did not respond."""
    jointly: bool = False
    """Whether the respondents report the others too, and the vectors stand for all at once."""
    repeats: Floats | None = None
    """In a summary of a file, how many records each of these stands for."""

    def level_counts(self, column: Column) -> Ints:
        """The respondents at each level of a column."""
        return group_counts(column.codes, column.size, self.responds)

    def sampled(self, share: float) -> Bools:
        return uniform(self.keys().values, FIT_STREAM) < share

    def counted(self, groups: Ints, records: Bools, size: int) -> Floats:
        """How many of some records are in each group, given theirs."""
        return group_sum(groups, None if self.repeats is None else self.repeats[records], size)

    @cached_property
    def respondents(self) -> int:
        return int(
            np.count_nonzero(self.responds) if self.repeats is None else self.repeats[self.responds].sum()
        )

    @cached_property
    def times(self) -> Floats | None:
        """Each respondent's repeats."""
        return None if self.repeats is None else self.repeats[self.responds]

    def resampled(self, times: Floats) -> Training:
        """With each record repeated so many times."""
        records = np.repeat(np.arange(len(times)), times.astype(np.int64))
        return replace(
            self,
            target=self.target.take(records),
            columns={name: column.take(records) for name, column in self.columns.items()},
            responds=self.responds[records],
            keys=lambda: self.keys().take(records),
            weights=None if self.weights is None else self.weights[records],
            others=[(column.take(records), responds[records]) for column, responds in self.others],
            lacks=self.lacks[records],
        )

    @cached_property
    def reported(self) -> Ints:
        """The respondents' levels of the target."""
        return compress(self.target.codes, self.responds)

    @cached_property
    def vectors(self) -> TargetVectors:
        columns = [self.target, *(column for column, _ in self.others if self.jointly)]
        levels = [self.reported, *(compress(column.codes, self.responds) for column in columns[1:])]
        each = [
            target_vectors(column, self.level_counts(column), own)
            for column, own in zip(columns, levels, strict=True)
        ]
        return joint_vectors(each, self.times) if self.jointly else each[0]


@dataclass(frozen=True)
class Draft:
    """What a method decides. `cells` cross the auxiliaries that it keeps."""

    cells: CellTable
    auxiliaries: list[Auxiliary]
    rule: Scored | Listed
    centres: list[list[int] | None]
    pooling: Pooling
    useless: Sequence[str] = ()
    names: Sequence[str | None] = ()
    fit: Fit | None = None
    held_out: Sequence[tuple[int, float]] = ()
    reaches: list[int] | None = None
    refit: Callable[[Floats], Scored] | None = None
    """The rule for a resample in which each record counts so many times."""
