"""`Fills`, the engine's only result.

The filled table, its flags, the audit, estimates and reports are functions of a `Dataset` and its `Fills`.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats, Ints
from donorpool._util.names import name_key
from donorpool.columns.column import Column
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.edits.derivations import Derivation
from donorpool.engine.classes_used import ClassesUsed
from donorpool.engine.rules import RuleFailures
from donorpool.hotdeck.draws import NO_DONOR
from donorpool.hotdeck.matching import DonorMap
from donorpool.hotdeck.pools import DonorSource
from donorpool.spec.plan import Plan, StepPlan


class Status(StrEnum):
    """How a gap came by its value."""

    DONATED = "donated"
    DERIVED = "derived"
    UNFILLED = "unfilled"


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
                "class": pl.Series(self.labels).replace(0, None),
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
    """One complete filling of the table: its targets in order, its formulas, and its rules' failures."""

    targets: tuple[TargetFills, ...] = ()
    derived: tuple[DerivedFills, ...] = ()
    failures: tuple[RuleFailures, ...] = ()

    def table(self) -> pl.DataFrame:
        """The rows of `Fills.table` for this imputation."""
        parts = [fills.table() for fills in self.targets] + [fills.table() for fills in self.derived]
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
