"""A finished job as an estimate sees it: values, domains, the design, and how the donors were drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats, Keys, cross_classify, factorize, offsets
from donorpool._util.names import among, name_key
from donorpool.classes.placement import place_in_saved
from donorpool.classes.tally import FOLDS, fold_count
from donorpool.columns.column import Column
from donorpool.dataset.auxiliaries import auxiliary
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.primary_units import units_of
from donorpool.edits.formulas import Formula
from donorpool.engine.classes_used import ClassesUsed
from donorpool.engine.fills import ImputationFills, TargetFills
from donorpool.errors import DataError, SettingsError, counted, quoted
from donorpool.hotdeck.donor_list import DonorList
from donorpool.inference.optimism import Fold
from donorpool.inference.rao_shao import Draws
from donorpool.inference.schemes import Cases, GivenWeights, Jackknife, Scheme
from donorpool.io.statpack.packages import LONG_FORM
from donorpool.sampling.design import Design
from donorpool.sampling.mixer import stream_of, uniform
from donorpool.sampling.weights import checked_weights
from donorpool.spec.draw import Draw

MOST_DOMAINS = 20_000
USE_SEVERAL = "Use multiple imputation: --imputations 20 (Python: imputations=20)"


@dataclass(frozen=True)
class Selection:
    """The cases of an estimate, every record's values, and each domain's labels."""

    cases: Cases
    values: Floats
    imputed: Bools
    labels: pl.DataFrame


class Analysis:
    """One completed table."""

    def __init__(self, dataset: Dataset, completion: ImputationFills, weight: str | None) -> None:
        self._workspace, self._completed = dataset, completion.completed(dataset)
        self._outcomes = {name_key(outcome.target.name): outcome for outcome in completion.targets}
        self._drawn: dict[str, list[Draws]] = {}
        self._size, self._weight = dataset.main.size, weight
        weights = dataset.weights(weight)
        self.weights = np.ones(self._size) if weights is None else weights[: self._size]

    def scheme(self, design: Design) -> Scheme | None:
        main = self._workspace.main
        if design.complete:
            return None
        if not design.replicates:
            by_key = cache(lambda: units_of(main, design, self._workspace.record_keys().values[: self._size]))
            return Jackknife(units_of(main, design), by_key)
        if self._weight is None:
            raise SettingsError(
                "Replicate weights go with a full weight. Name it with --weight (Python: weight=)."
            )
        main.table.load(names := design.replicate_names(main.table.names, self._weight))
        ratios = np.empty((len(names), self._size))
        for row, name in zip(ratios, names, strict=True):
            stored = main.operand(name).values  # replicate weights can be negative
            usable = stored.dtype.is_numeric() and not stored.has_nulls()
            row[:] = stored.to_numpy() if usable else checked_weights(main.column(name, "weight"), main.place)
        ratios /= np.where(self.weights > 0, self.weights, np.inf)
        return GivenWeights(ratios, design.factors(len(names)))

    def column(self, name: str, *, applicable: bool = False) -> Column:
        """A column with its fills, as levels; perhaps without those that are not applicable."""
        column, inapplicable = (
            auxiliary(self._completed, name, "by"),
            self._workspace.inapplicable(name),
        )
        codes = column.codes * ~inapplicable if applicable and inapplicable is not None else column.codes
        return column.with_codes(codes[: self._size])

    def numbers(self, name: str) -> Floats:
        operand = self._completed.reader([name], slice(self._size))(name)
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

    def drawn_into(self, names: Sequence[str]) -> Bools:
        """The records for which these columns rest on a donor's value."""
        return self._completed.depends_on_donors(names, slice(self._size))

    def select(
        self, columns: Sequence[str], values: Floats, domain: Sequence[str], where: Formula | None
    ) -> Selection:
        """Records out of a step's scope, or not applicable, are no part of the population."""
        chosen = self.weights > 0
        if where is not None:
            chosen &= where.holds(self._completed.reader(where.names, slice(self._size)), self._size)
        for name in self._completed.inputs([*columns, *domain, *(where.names if where else ())]):
            self._check_not_imputed_before(name)
        for name in self._completed.inputs(columns):
            chosen &= self._in_population(name)
        for name, own in zip(columns, values, strict=True):
            self._check_no_gaps(name, chosen & np.isnan(own))
        records = np.flatnonzero(chosen & ~np.isnan(values).any(axis=0))
        if not len(records):
            raise DataError("No record with a weight is left to estimate from. Check the condition.")
        by = [self.column(name) for name in domain]
        levels, of_case = cross_classify([column.codes[records] for column in by], len(records))
        if levels.shape[1] > MOST_DOMAINS:
            raise SettingsError(f"There are over {MOST_DOMAINS:,} domains. Choose coarser columns.")
        labels = pl.DataFrame(
            {column.name: column.labels.gather(own) for column, own in zip(by, levels, strict=True)}
        )
        cases = Cases(records, of_case, self.weights[records], levels.shape[1])
        return Selection(cases, values, self.drawn_into(columns)[records], labels)

    def lone_donors(self, name: str) -> Bools:
        """The records that drew from a pool of one, and so get the same value in every imputation."""
        lone, outcome = np.zeros(self._size, np.bool_), self.outcome(name)
        if outcome is not None:
            lone[outcome.recipients] = outcome.donor_map.pool_size == 1
        return lone

    def outcome(self, name: str) -> TargetFills | None:
        return self._outcomes.get(name_key(name))

    def draws(self, name: str) -> list[Draws]:
        """How a column was filled, if that allows Rao and Shao's adjustment."""
        outcome = self.outcome(name)
        if self._completed.is_derived(name) and self.drawn_into([name]).sum() > (
            outcome.filled.sum() if outcome else 0
        ):
            raise unadjustable(f"{quoted(name)} is derived from imputed values")
        if outcome is None or not outcome.filled.any():
            return []
        if outcome.step.draw != Draw():
            raise unadjustable(
                f"{quoted(name)} was drawn with a cap, in sequence or by nearness", ", drawn at random"
            )
        if any(part.filtered for part in outcome.classes):
            raise unadjustable(f"donors for {quoted(name)} were screened by a rule or a block's pattern")
        if len(self._workspace.parts) > 1:
            raise unadjustable(f"donors for {quoted(name)} came from other files")
        return self.first_draws(name)

    def first_draws(self, name: str) -> list[Draws]:
        """The pools in which a column's recipients first tried, if the donors are the table's own."""
        outcome = self.outcome(name)
        if outcome is None or not outcome.filled.any() or len(self._workspace.parts) > 1:
            return []
        if name not in self._drawn:
            self._drawn[name] = [self._draws(part, outcome) for part in outcome.classes]
        return self._drawn[name]

    def _draws(self, part: ClassesUsed, outcome: TargetFills) -> Draws:
        recipients = outcome.filled_by(part)
        cell, donors = part.placement.cells.of_record, np.flatnonzero(part.donors)
        used, own = factorize(part.cell_pools.of_cell[cell[recipients]], len(part.cell_pools.pools.sizes))
        ranks, pool_of_record = part.cell_rank[cell[donors]], np.full(self._size, -1)
        donor_list = DonorList(
            donors[np.argsort(ranks, kind="stable")],
            offsets(np.bincount(ranks, minlength=len(part.cell_rank))),
        )
        places, pool = part.cell_pools.pools.members(donor_list, used)
        pool_of_record[recipients], members = own, donor_list.records[places]
        folds = _folds(part, self._workspace.record_keys().take(donors).values) if part.refit else []
        return Draws(
            members, pool, pool_of_record, self.weights[members], donors, self.weights[donors], folds
        )

    def _in_population(self, name: str) -> Bools | bool:
        """A step's `where` says whom its column is about; its other conditions, only who takes part."""
        outcome, inapplicable = self.outcome(name), self._workspace.inapplicable(name)
        inside: Bools | bool = True if inapplicable is None else ~inapplicable[: self._size]
        if outcome is not None and (where := outcome.step.where) is not None:
            inside = inside & where.holds(self._completed.reader(where.names, slice(self._size)), self._size)
        return inside

    def _check_not_imputed_before(self, name: str) -> None:
        if among(
            self._workspace.main.table.names, [".imp", *(names[".imp"] for names in LONG_FORM.values())]
        ):
            raise DataError(
                "This is the long form of several imputations, whose rows are no sample. Estimate from that "
                "run's result or manifest, or analyse each imputation and pool the results."
            )
        if (earlier := self._workspace.main.imputed(name)) is not None and earlier.any():
            raise DataError(
                f"{quoted(name)} holds values that an earlier run imputed, whose pools are not known now. "
                "Estimate from that run's result or manifest, or impute the original file again."
            )

    def _check_no_gaps(self, name: str, gaps: Bools) -> None:
        if gaps.any():
            raise DataError(
                f"{quoted(name)} has {counted(int(gaps.sum()), 'unfilled gap')}, first in "
                f"{self._workspace.main.place(int(gaps.argmax()))}. Impute it, or leave those records "
                f'out with --among "{quoted(name)[1:-1]} IS NOT NULL" (Python: among=).'
            )


def unadjustable(fact: str, how: str = "") -> SettingsError:
    return SettingsError(f"One imputation gives no valid standard error here: {fact}. {USE_SEVERAL}{how}.")


def _folds(part: ClassesUsed, keys: Keys) -> list[Fold]:
    """The respondents, who have these keys, held out a part at a time until enough have been."""
    assert part.refit is not None
    cells, respondents = part.placement.cells, np.flatnonzero(part.donors)
    fold, cell = (uniform(keys, stream_of("folds")) * FOLDS).astype(np.int8), cells.of_record[respondents]
    fitted, folds = part.pool_of_cell(part.placement.labels)[cell], []
    for number in range(fold_count(len(keys))):
        if 0 < (held := fold == number).sum() < len(held):
            times = np.ones(len(part.donors))
            times[respondents[held]] = 0
            labels = place_in_saved(part.refit(times), cells).labels
            folds.append(Fold(held, fitted, part.pool_of_cell(labels)[cell]))
    return folds
