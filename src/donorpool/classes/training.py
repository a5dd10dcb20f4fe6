"""What a method of forming classes is given, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, compress, group_counts, group_sum
from donorpool.classes.cells import CellTable
from donorpool.classes.vectors import TargetVectors, joint_vectors, target_vectors
from donorpool.columns.column import Column
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import stream_of, uniform
from donorpool.spec.methods import Learned
from donorpool.spec.plan import ClassPlan
from donorpool.spec.saved_classes import (
    FEWEST_TO_SHOW,
    Auxiliary,
    ClusterFit,
    Declarations,
    ListRule,
    Pooling,
    ScoreRule,
)

FIT_STREAM = stream_of("fit")  # These random numbers choose the records of a large file that are fitted.


def smallest_bin(plan: ClassPlan) -> int:
    """The fewest respondents in a bin of the target. Listed classes save their cells' means, so need more."""
    return 3 if isinstance(plan.classes, Learned) else FEWEST_TO_SHOW


@dataclass(frozen=True)
class Training:
    """The data that classes are built from. Each column and array has an entry for every record.

    Attributes:
        plan: Which columns are the target, the predictors and the weight.
        target: The column to be imputed.
        columns: The auxiliary columns by name.
        declared: What the user declared about the columns, which is saved with the classes.
        responds: Which records are respondents. Only their values of the target are used.
        keys: A function that returns the records' keys, which are slow to compute and not always needed.
        weights: The survey weights, if there are any.
        others: Further variables that the classes should suit, each with its own respondents.
        nonrespondent: Which records are in scope but did not respond.
        jointly: Whether the respondents also report all of `others`, which then count as targets too.
        repeats: If the data summarise a larger file, the number of its records that each one stands for.
        in_donor_tables: Which records come from tables that donate, or None if all do.
    """

    plan: ClassPlan
    target: Column
    columns: dict[str, Column]
    declared: Declarations
    responds: Bools
    keys: Callable[[], RecordKeys]
    weights: Floats | None
    others: list[tuple[Column, Bools]]
    nonrespondent: Bools
    jointly: bool = False
    repeats: Floats | None = None
    in_donor_tables: Bools | None = None

    def level_counts(self, column: Column) -> Ints:
        """Returns the number of respondents at each level of a column."""
        return group_counts(column.codes, column.size, self.responds)

    def record_counts(self, column: Column) -> Ints:
        """Returns the number of the donor tables' records at each level, whether or not they respond."""
        return group_counts(column.codes, column.size, self.in_donor_tables)

    def sampled(self, share: float) -> Bools:
        """Returns which records are in a Bernoulli sample of this share, drawn by their keys."""
        return uniform(self.keys().values, FIT_STREAM) < share

    def sample(self, most: int) -> tuple[Ints, Ints]:
        """Returns up to about `most` respondents, chosen and sorted by key, and their bins of the target."""
        if most not in self._memo:
            self._memo[most] = self._sample(most)
        sample: tuple[Ints, Ints] = self._memo[most]
        return sample

    @cached_property
    def _memo(self) -> dict[object, Any]:
        """Results that depend only on the target and its respondents, which every sweep can share."""
        if self.jointly:
            return {}
        earlier = self.target.memo.get("respondents")
        if earlier is None or not (earlier is self.responds or np.array_equal(earlier, self.responds)):
            self.target.memo.update(respondents=self.responds, shared={})
        shared: dict[object, Any] = self.target.memo["shared"]
        return shared

    def _sample(self, most: int) -> tuple[Ints, Ints]:
        records = np.flatnonzero(self.responds)
        bins = self.vectors.bins
        keys = self.keys().values[records]
        if self.respondents > most:
            chosen = np.flatnonzero(uniform(keys, FIT_STREAM) < most / self.respondents)
            records = records[chosen]
            bins = bins[chosen]
            keys = keys[chosen]
        order = np.argsort(keys)
        return records[order], bins[order]

    def counted(self, groups: Ints, records: Bools, size: int) -> Floats:
        """Returns how many of the marked records are in each of `size` groups, given each one's group."""
        return group_sum(groups, None if self.repeats is None else self.repeats[records], size)

    @cached_property
    def respondents(self) -> int:
        """The number of respondents."""
        return int(np.count_nonzero(self.responds) if self.times is None else self.times.sum())

    @cached_property
    def times(self) -> Floats | None:
        """The number of records that each respondent stands for, or None if each stands for itself."""
        return None if self.repeats is None else self.repeats[self.responds]

    def resampled(self, times: Floats) -> Training:
        """Returns the resample in which each record occurs the given number of times."""
        records = np.repeat(np.arange(len(times)), times.astype(np.int64))
        return replace(
            self,
            target=self.target.take(records),
            columns={name: column.take(records) for name, column in self.columns.items()},
            responds=self.responds[records],
            keys=partial(self._keys_of, records),
            weights=None if self.weights is None else self.weights[records],
            others=[(column.take(records), responds[records]) for column, responds in self.others],
            nonrespondent=self.nonrespondent[records],
        )

    def _keys_of(self, records: Ints) -> RecordKeys:
        return self.keys().take(records)

    @property
    def reported(self) -> Ints:
        """Each respondent's level of the target."""
        return compress(self.target.codes, self.responds)

    @cached_property
    def vectors(self) -> TargetVectors:
        """The respondents' values of the target, or of all the joint targets, encoded as vectors."""
        key = "vectors", smallest_bin(self.plan)
        if key not in self._memo:
            counts = self.level_counts(self.target)
            self._memo[key] = target_vectors(self.target, counts, self.reported, smallest_bin(self.plan))
        parts: list[TargetVectors] = [self._memo[key]]
        if not self.jointly:
            return parts[0]
        for column, _ in self.others:
            reported = compress(column.codes, self.responds)
            parts.append(target_vectors(column, self.level_counts(column), reported))
        return joint_vectors(parts, self.times)


@dataclass(frozen=True)
class DraftClasses:
    """The classes as a method returns them, before they are described and put in their saved form.

    Attributes:
        cells: The cells that the retained auxiliaries form.
        auxiliaries: The auxiliaries that the method retained.
        rule: How a cell is assigned to a class.
        centres: Each class's position among the target vectors, or None if it has too few respondents.
        pooling: The rules for forming donor pools from the classes.
        useless: The `by` columns that do not predict the target.
        names: Each class's name, if any of them has one.
        fit: How well the classes explain Langlet's scores.
        explained: Each number of classes that was tried, with its R² among the respondents.
        reaches: The greatest distance over which each class may widen its pool, if there is a limit.
        refit: A function that returns the rule for a resample, given how often each record occurs in it,
            and the auxiliary columns if they have changed. Results keep it, so it must pickle.
    """

    cells: CellTable
    auxiliaries: list[Auxiliary]
    rule: ScoreRule | ListRule
    centres: list[list[int] | None]
    pooling: Pooling
    useless: Sequence[str] = ()
    names: Sequence[str | None] = ()
    fit: ClusterFit | None = None
    explained: Sequence[tuple[int, float]] = ()
    reaches: list[int] | None = None
    refit: Callable[[Floats, Mapping[str, Column] | None], ScoreRule] | None = None
