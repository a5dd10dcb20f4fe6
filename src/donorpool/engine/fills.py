"""`Fills`, the engine's only result.

The filled table, its flags, the audit, estimates and reports are functions of a `Dataset` and its `Fills`.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats, Ints, group_counts
from donorpool._util.names import name_key
from donorpool.columns.column import Column
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.edits.derivations import Derivation
from donorpool.engine.classes_used import ClassesUsed
from donorpool.engine.extrapolation import LowResponseGroup
from donorpool.engine.rules import RuleFailures
from donorpool.hotdeck.draws import NO_DONOR
from donorpool.hotdeck.matching import DonorMap
from donorpool.hotdeck.pools import DonorSource
from donorpool.spec.plan import Plan, StepPlan

# The columns of the table of fills, for a job that found nothing to fill.
_EMPTY_SCHEMA = dict.fromkeys(["column", "value", "status", "source"], pl.String) | dict.fromkeys(
    ["record", "donor", "class", "pool", "pool_size"], pl.Int64
)


class Status(StrEnum):
    """How a gap came by its value."""

    DONATED = "donated"
    DERIVED = "derived"
    UNFILLED = "unfilled"


class SweepSummary(NamedTuple):
    """One target after one sweep. A run of these shows whether the chain has converged.

    Attributes:
        explained: The R² of its classes among the respondents. It is 0 for any imputation but the first.
        mean: The mean of its imputed values. For a category it is the share that has the commonest reported
            value. It is NaN if nothing was imputed.
        donors: The number of different donors on whom `mean` rests. For a share, it is the number with that
            value or the number without it, whichever is smaller and is not zero.
    """

    explained: float
    mean: float
    donors: int


@dataclass(frozen=True)
class TargetFills:
    """What one imputation did about the gaps in one target.

    Attributes:
        target: The column as it was read, with its gaps.
        reported: Which records have a value of their own.
        weights: The weights by which donors were drawn.
        recipients: The records with a gap in scope, in order.
        labels: Each recipient's imputation class, from 1, or 0 if it has none.
        donor_map: Each recipient's donor and pool.
        values: The value of each recipient that was filled, in the type and spelling of its column.
        classes: The sets of classes that served the recipients. Only the first imputation keeps them.
        out_of_scope: The number of gaps that the step's conditions left alone.
        population: The records that meet the step's `where`, or None if it has none.
        inapplicable: The records with a code for "not applicable", or None if there is no such code.
        extrapolated: The groups that were filled though next to nobody in them responded.
    """

    step: StepPlan
    target: Column
    reported: Bools
    weights: Floats | None
    recipients: Ints
    labels: Ints
    donor_map: DonorMap
    values: pl.Series
    classes: tuple[ClassesUsed, ...]
    out_of_scope: int
    population: Bools | None
    inapplicable: Bools | None
    extrapolated: tuple[LowResponseGroup, ...] = ()

    @property
    def donors(self) -> Ints:
        return self.donor_map.donors

    @property
    def filled(self) -> Bools:
        """Which recipients got a donor."""
        return np.not_equal(self.donors, NO_DONOR)

    @property
    def donations(self) -> tuple[Ints, Ints]:
        """The recipients that were filled, and the donor of each."""
        filled = self.filled
        return self.recipients[filled], self.donors[filled]

    @property
    def main_classes(self) -> ClassesUsed:
        """The set of classes that served most recipients."""
        return max(self.classes, key=lambda classes: len(classes.recipients))

    @property
    def commonest_level(self) -> int:
        """The level of the target that is commonest in the step's population, before imputation."""
        target = self.target
        counts = target.counts
        if self.population is not None:
            counts = group_counts(target.codes, target.size, self.population)
        return int(counts[1:].argmax()) + 1

    def asked(self, size: int) -> Bools:
        """Which of the first `size` records should have a value. Shares and means are taken among these."""
        asked = np.ones(size, np.bool_) if self.population is None else self.population[:size]
        return asked if self.inapplicable is None else asked & ~self.inapplicable[:size]

    def summary(self) -> SweepSummary:
        curve = self.main_classes.definition.explained if self.classes else []
        explained = max((r_squared for _, r_squared in curve), default=0.0)
        donors = np.sort(self.donors[self.filled])
        if not len(donors):
            return SweepSummary(explained, np.nan, 0)
        levels = self.target.codes[donors]
        is_first_use = np.ones(len(donors), np.bool_)
        is_first_use[1:] = donors[1:] != donors[:-1]
        distinct = int(np.count_nonzero(is_first_use))
        if self.target.is_quantity:
            # Sorting makes the sum independent of the order of rows.
            values = self.target.numbers[np.sort(levels)]
            return SweepSummary(explained, float((values / len(values)).sum()), distinct)
        has_commonest = levels == self.commonest_level
        having = int(np.count_nonzero(has_commonest & is_first_use))
        share = int(np.count_nonzero(has_commonest)) / len(levels)
        return SweepSummary(explained, share, min(having, distinct - having) or distinct)

    def filled_by(self, classes: ClassesUsed) -> Ints:
        """The records that one set of classes filled, in order."""
        filled = self.recipients[self.filled]
        if len(self.classes) == 1:
            return filled
        return filled[np.isin(filled, classes.recipients, kind="table")]

    def table(self) -> pl.DataFrame:
        unfilled = pl.Series(~self.filled)
        place_of_value = pl.Series(np.cumsum(self.filled) - 1).set(unfilled, None)
        statuses = pl.Series([Status.DONATED, Status.UNFILLED], dtype=pl.Enum(Status))
        return pl.DataFrame(
            {
                "record": self.recipients,
                "value": self.values.gather(place_of_value),
                "status": statuses.gather(unfilled.cast(pl.UInt8)),
                "donor": pl.Series(self.donors).set(unfilled, None),
                "class": pl.Series(self.labels, dtype=pl.Int64).replace(0, None),
                "source": pl.Series([source.text for source in DonorSource]).gather(self.donor_map.source),
                "pool": pl.Series(self.donor_map.pool + 1).set(unfilled, None),
                "pool_size": self.donor_map.pool_size,
            }
        ).insert_column(1, pl.lit(self.target.name).alias("column"))


@dataclass(frozen=True)
class DerivedFills:
    """The values that one formula gave in one imputation.

    Attributes:
        records: The records that got a value, in order.
        values: Those values, in the type and spelling of their column.
        withheld: The records that were left empty because their value would break an edit rule.
        imputed: The records to flag as imputed. In a new column, those are only the ones whose value rests
            on an imputed input.
    """

    derivation: Derivation
    records: Ints
    values: pl.Series
    withheld: Ints
    imputed: Ints

    def table(self) -> pl.DataFrame:
        return pl.DataFrame({"record": self.records, "value": self.values}).with_columns(
            column=pl.lit(self.derivation.name),
            status=pl.lit(Status.DERIVED, pl.Enum(Status)),
            source=pl.lit("derived"),
        )


@dataclass(frozen=True)
class ImputationFills:
    """One complete filling of the table: its targets in order, its formulas, and its rules' failures.

    `trace` has an entry for each sweep, with a summary of each target if there were several sweeps.
    """

    targets: tuple[TargetFills, ...] = ()
    derived: tuple[DerivedFills, ...] = ()
    failures: tuple[RuleFailures, ...] = ()
    trace: tuple[tuple[SweepSummary, ...], ...] = ()

    def table(self) -> pl.DataFrame:
        """The rows of `Fills.table` for this imputation."""
        parts = [fills.table() for fills in self.targets] + [fills.table() for fills in self.derived]
        if not parts:
            return pl.DataFrame(schema=_EMPTY_SCHEMA)
        if len({part["value"].dtype for part in parts}) > 1:
            parts = [part.with_columns(value=_as_text(part["value"])) for part in parts]
        return pl.concat(parts, how="diagonal_relaxed")

    def completed(self, dataset: Dataset) -> CompletedData:
        """The dataset with these values in it."""
        return CompletedData(
            dataset,
            [fills.derivation for fills in self.derived],
            frozendict({name_key(fills.target.name): fills.donations for fills in self.targets}),
            frozendict({name_key(f.derivation.name): f.withheld for f in self.derived if len(f.withheld)}),
        )


@dataclass(frozen=True)
class Fills:
    """Every value that a run filled, with the plan that it followed.

    It is one table, with a row for each gap in each imputation. That table is stored in pieces, by imputation
    and column, so that each column's values keep their own type.
    """

    plan: Plan
    imputations: tuple[ImputationFills, ...]

    @property
    def first(self) -> ImputationFills:
        return self.imputations[0]

    def table(self) -> pl.DataFrame:
        """The columns imputation, record, column, value, status, donor, class, source, pool and pool_size.

        Records and donors go by their numbers in the dataset. Values are text if their types differ.
        """
        parts = (
            fills.table().insert_column(0, pl.lit(number).alias("imputation"))
            for number, fills in enumerate(self.imputations, 1)
        )
        return pl.concat(parts, how="vertical_relaxed")


def _as_text(values: pl.Series) -> pl.Series:
    return values.dt.to_string() if values.dtype == pl.Duration else values.cast(pl.String)
