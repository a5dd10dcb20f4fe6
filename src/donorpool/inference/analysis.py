"""One imputation's completed table as an estimate reads it: its values, its population and its domains."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats, cross_classify
from donorpool._util.names import among, name_key
from donorpool.columns.column import UNKNOWN, Column
from donorpool.dataset.auxiliaries import auxiliary
from donorpool.dataset.dataset import Dataset
from donorpool.edits.formulas import Formula
from donorpool.engine.classes_used import ClassesUsed
from donorpool.engine.fills import ImputationFills, TargetFills
from donorpool.errors import DataError, SettingsError, counted, quoted
from donorpool.inference.rao_shao import PoolMembership
from donorpool.inference.schemes import Cases
from donorpool.io.statpack.packages import LONG_FORM
from donorpool.spec.draw import Draw
from donorpool.spec.saved_classes import ScoreRule

MOST_DOMAINS = 20_000
"""The most domains in one estimate. More suggest that an id or an amount was named by mistake."""

# One imputation gives no standard error if over this share of a column's variance came from imputed
# predictors. The variance of its mean would be too small by two to three times that share.
MOST_BORROWED = 0.03


@dataclass(frozen=True)
class Selection:
    """The data for one estimate from one completed table.

    Attributes:
        cases: The records that enter the estimate.
        values: For each column of the estimate, a row with every record's value.
        imputed: For each case, whether any of those values rests on a donor's.
        labels: For each domain, a row with its level of each domain column.
    """

    cases: Cases
    values: Floats
    imputed: Bools
    labels: pl.DataFrame


class Analysis:
    """The table to fill, completed by one imputation. Records of other donor tables are left out.

    Attributes:
        weights: The survey weight of each record, which is 1 if no weight was named.
    """

    def __init__(self, dataset: Dataset, fills: ImputationFills, weight: str | None) -> None:
        self._dataset = dataset
        self._completed = fills.completed(dataset)
        self._targets = {name_key(target.target.name): target for target in fills.targets}
        self._records = slice(dataset.main.size)
        self._memberships: dict[str, list[PoolMembership]] = {}
        weights = dataset.weights(weight)
        self.weights = np.ones(dataset.main.size) if weights is None else weights[self._records]

    def fills(self, name: str) -> TargetFills | None:
        """How a column was imputed, or None if it was not a target."""
        return self._targets.get(name_key(name))

    def column(self, name: str, *, applicable: bool = False) -> Column:
        """A completed column as levels and codes. With `applicable`, "not applicable" counts as unknown."""
        column = auxiliary(self._completed, name, "by")
        codes = column.codes
        if applicable and (inapplicable := self._dataset.inapplicable(name)) is not None:
            codes = np.where(inapplicable, UNKNOWN, codes)
        return column.with_codes(codes[self._records])

    def numbers(self, name: str) -> Floats:
        """A completed column as numbers, with NaN for a gap. Dates and text are refused."""
        operand = self._completed.values(name, self._records)
        if operand.dated:
            raise DataError(
                f"{quoted(name)} holds dates. Derive a number of days from it, and estimate that."
            )
        values = operand.values
        if values.dtype == pl.String:
            word = values.filter(values.cast(float, strict=False).is_null()).drop_nulls().first()
            raise DataError(
                f"{quoted(name)} holds text, such as {quoted(word)}, so it has no such statistic. "
                "Ask for its proportion, or declare that text missing."
            )
        return values.cast(pl.Float64).to_numpy()

    def rests_on_donors(self, names: Sequence[str]) -> Bools:
        """Which records have a value in any of these columns that was donated, or derived from a donation."""
        return self._completed.depends_on_donors(names, self._records)

    def select(
        self, columns: Sequence[str], values: Floats, domain: Sequence[str], where: Formula | None
    ) -> Selection:
        """Choose the cases for an estimate from these `columns`, and sort them into domains.

        A case has a positive weight, meets `where`, and is in the population of every column. It is an error
        if such a record has a gap in `values`.
        """
        included = self.weights > 0
        if where is not None:
            included &= self._completed.meets(where, self._records)
        for name in self._completed.inputs([*columns, *domain, *(where.names if where else ())]):
            self._check_not_imputed_earlier(name)
        for name in self._completed.inputs(columns):
            if (inapplicable := self._dataset.inapplicable(name)) is not None:
                included &= ~inapplicable[self._records]
            # A step's `where` defines the population, unlike its conditions on donors or recipients.
            if (fills := self.fills(name)) and fills.step.where is not None:
                included &= self._completed.meets(fills.step.where, self._records)
        for name, row in zip(columns, values, strict=True):
            self._check_no_gaps(name, included & np.isnan(row))
        records = np.flatnonzero(included)
        if not len(records):
            raise DataError("No record with a weight is left to estimate from. Check the condition.")
        by = [self.column(name) for name in domain]
        levels, domain_of_case = cross_classify([column.codes[records] for column in by], len(records))
        if levels.shape[1] > MOST_DOMAINS:
            raise SettingsError(f"There are over {MOST_DOMAINS:,} domains. Choose coarser columns.")
        labels = {column.name: column.labels.gather(codes) for column, codes in zip(by, levels, strict=True)}
        cases = Cases(records, domain_of_case, self.weights[records], levels.shape[1])
        return Selection(cases, values, self.rests_on_donors(columns)[records], pl.DataFrame(labels))

    def donor_pools(self, name: str) -> list[PoolMembership]:
        """The pools that a column's recipients tried first, or none if donors came from other tables.

        They are kept, because finding them refits the classes and each category of a proportion needs them.
        """
        fills = self.fills(name)
        if fills is None or self._dataset.has_other_donors:
            return []
        if name not in self._memberships:
            self._memberships[name] = [
                PoolMembership.of(self._dataset, classes, recipients, self.weights)
                for classes in fills.classes
                if len(recipients := fills.filled_by(classes))
            ]
        return self._memberships[name]

    def check_adjustable(self, name: str) -> None:
        """Refuse a column that was not filled as Rao and Shao assume: by random draws from whole pools."""
        fills = self.fills(name)
        donated = fills.filled.sum() if fills else 0
        if self._completed.is_derived(name) and self.rests_on_donors([name]).sum() > donated:
            raise needs_multiple_imputation(f"{quoted(name)} is derived from imputed values")
        if fills is None or not donated:
            return
        if fills.step.draw != Draw():
            reason = f"{quoted(name)} was drawn with a cap, in sequence or by nearness"
            raise needs_multiple_imputation(reason, ", drawn at random")
        if any(classes.filtered for classes in fills.classes):
            raise needs_multiple_imputation(
                f"donors for {quoted(name)} were screened by a rule or a block's pattern"
            )
        if self._dataset.has_other_donors:
            raise needs_multiple_imputation(f"donors for {quoted(name)} came from other files")
        if sum(self._borrowed_share(fills, classes) for classes in fills.classes) > MOST_BORROWED:
            raise needs_multiple_imputation(f"donors for {quoted(name)} were chosen by other imputed values")

    def _borrowed_share(self, fills: TargetFills, classes: ClassesUsed) -> float:
        """About the share of a column's variance that its learned classes took from imputed predictors.

        The adjustment would count such values as information, though they are random draws themselves.
        """
        definition = classes.definition
        if not definition.explained or not isinstance(definition.rule, ScoreRule):
            return 0.0
        # A predictor in an index counts by its share of the effects' variance, and any other in full.
        variances = Counter[str]()
        for curve in (curve for index in definition.rule.indices for curve in index.effects):
            variances[curve.column] += round(float(np.var(curve.values)))
        shares = {name: 1.0 for name in definition.by if name not in definition.useless}
        shares |= {name: variance / max(variances.total(), 1) for name, variance in variances.items()}
        recipients = fills.filled_by(classes)
        borrowed = np.zeros(len(recipients))
        for name in self._completed.inputs(shares):
            if (donations := self._completed.donations.get(name_key(name))) is not None:
                borrowed += shares.get(name, 0.0) * np.isin(recipients, donations[0], kind="table")
        records = len(fills.recipients) + np.count_nonzero(fills.reported)
        return definition.explained[-1][1] * float(borrowed.clip(0, 1).sum()) / records

    def _check_not_imputed_earlier(self, name: str) -> None:
        """Refuse the output of an earlier run, because the variance of its imputation cannot be recovered."""
        if among(self._dataset.main.table.names, [".imp", *(names[".imp"] for names in LONG_FORM.values())]):
            raise DataError(
                "This is the long form of several imputations, whose rows are no sample. Estimate from that "
                "run's result or manifest, or analyse each imputation and pool the results."
            )
        if (earlier := self._dataset.main.imputed(name)) is not None and earlier.any():
            raise DataError(
                f"{quoted(name)} holds values that an earlier run imputed, whose pools are not known now. "
                "Estimate from that run's result or manifest, or impute the original file again."
            )

    def _check_no_gaps(self, name: str, gaps: Bools) -> None:
        if gaps.any():
            raise DataError(
                f"{quoted(name)} has {counted(int(gaps.sum()), 'unfilled gap')}, first in "
                f"{self._dataset.main.place(int(gaps.argmax()))}. Impute it, or leave those records "
                f'out with --among "{quoted(name)[1:-1]} IS NOT NULL" (Python: among=).'
            )


def needs_multiple_imputation(reason: str, further_advice: str = "") -> SettingsError:
    """The error for an estimate whose standard error cannot be found from one imputation."""
    return SettingsError(
        f"One imputation gives no valid standard error here: {reason}. "
        f"Use multiple imputation: --imputations 20 (Python: imputations=20){further_advice}."
    )
