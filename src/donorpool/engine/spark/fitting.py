"""Building imputation classes from Spark's count of the records in each cell and bin of the target.

The driver runs the code of one machine on a summary, in which one record stands for all those that share its
cell and bins. The respondents that may be sampled to fit or describe the indices each stand for themselves.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from donorpool._util.arrays import Floats, Ints, group_sum
from donorpool._util.names import among
from donorpool.classes.build import build, plan_auxiliaries
from donorpool.classes.cells import form_cells
from donorpool.classes.learned.fitting import fitted_share
from donorpool.classes.learned.reduction import MOST_FITTED, Reduction, reduce_columns
from donorpool.classes.profiles import MOST_DESCRIBED
from donorpool.classes.training import FIT_STREAM, Training, smallest_bin
from donorpool.classes.vectors import target_vectors
from donorpool.columns.column import UNKNOWN, Column
from donorpool.engine.spark.batches import Batch, GroupedValues, sum_by_group
from donorpool.engine.spark.encoding import EncodedColumn, EncodedTable
from donorpool.engine.spark.variables import CellRule, ClassVariables, Margin, count_donors
from donorpool.engine.training import declarations, roles_of
from donorpool.errors import SettingsError
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import uniform
from donorpool.spec.methods import Cells, Learned
from donorpool.spec.plan import ClassPlan
from donorpool.spec.saved_classes import Definition

# A target with more levels than this is counted by bin, to keep the summary small. The means and standard
# deviations that describe the classes are then approximate, but the classes themselves are the same.
MOST_EXACT_LEVELS = 1000


@dataclass(frozen=True, kw_only=True)
class _SummaryTraining(Training):
    """Training data from a summary. `margins` has the counts at each level, which its rows do not give."""

    margins: dict[str, Margin]

    def level_counts(self, column: Column) -> Ints:
        return self.margins[column.name].donors

    def record_counts(self, column: Column) -> Ints:
        return self.margins[column.name].in_scope


def fit_classes(table: EncodedTable, plan: ClassPlan) -> Definition:
    """Return the plan's saved classes, or else build them in up to three passes over the table.

    The first pass gives the marginal counts, which decide the bands and bins. For learned classes, the next
    collects the sample that decides the indices. The last cross-classifies.
    """
    method = plan.classes
    if isinstance(method, Definition):
        return method
    if not isinstance(method, Learned | Cells):
        raise SettingsError(
            f"The method {method.name} is not supported on Spark. Pass classes built on one machine."
        )
    targets = table.targets(plan.modelled)
    auxiliaries = {name: table.column(name, role) for name, role in roles_of(plan).items()}
    variables = ClassVariables(targets, None, list(auxiliaries.values()), table.weight(plan.weight))
    margins = variables.margins(table)
    for name in among(list(auxiliaries), table.filled):
        # A column keeps the scale of its stored values in every sweep.
        margins[name] = margins[name]._replace(in_scope=table.stored_counts(auxiliaries[name]))
    donors = count_donors(margins, plan.modelled)
    declared = {name: table.table.declared(name) for name in (plan.target, *plan.also, *auxiliaries)}
    no_rows = np.zeros(0, np.bool_)
    training = _SummaryTraining(
        plan=plan,
        target=targets[0].column,
        columns={name: encoded.column for name, encoded in auxiliaries.items()},
        declared=declarations(declared, table.table.where),
        responds=no_rows,
        keys=partial(RecordKeys, np.zeros(0, np.uint64)),
        weights=None,
        others=[],
        nonrespondent=no_rows,
        jointly=plan.jointly,
        margins=margins,
    )
    binned = [_binned(target, margins[target.column.name].donors, plan) for target in targets]
    summariser = _Summariser(
        variables, binned, fitted_share(donors), individual_share=max(MOST_FITTED, MOST_DESCRIBED) / donors
    )
    reduction = Reduction(None, None)
    if isinstance(method, Learned):
        reduction = reduce_columns(summariser.with_rows(table, training, partial(form_cells, [])))
    planned = plan_auxiliaries(training, method, reduction.in_cells)
    summary = summariser.with_rows(table, training, partial(form_cells, planned, indices=reduction.indices))
    # This summary holds the same sample, so `build` arrives at the same indices and cells.
    return build(summary, method).definition


@dataclass(frozen=True)
class _Summariser:
    """Groups records by cell and bin, by whether they donate or receive, and by the samples that they are in.

    Attributes:
        targets: The targets, with one level for each bin if they have very many.
        fitted_share: The sampling fraction for the fit, if there are very many cells.
        individual_share: The sampling fraction for the donors that are not grouped with any other.
    """

    variables: ClassVariables
    targets: list[EncodedColumn]
    fitted_share: float
    individual_share: float

    def with_rows(self, table: EncodedTable, training: _SummaryTraining, rule: CellRule) -> _SummaryTraining:
        """The training data with one record of each group, from one pass over the table."""
        examples = ["key", *self.variables.level_fields]
        work = partial(self._group, rule)
        groups, totals = sum_by_group(table.codes, work, len(self.targets) + 6, [], ["records"], examples)
        *levels, responds, nonrespondent, _cell, _is_fitted, _is_individual, _individual = groups
        target, *others = (t.column.with_codes(codes) for t, codes in zip(self.targets, levels, strict=True))
        return replace(
            training,
            target=target,
            columns=self.variables.columns(totals),
            responds=responds > 0,
            keys=partial(RecordKeys, totals["key"].view(np.uint64)),
            others=[(other, responds > 0) for other in others],
            nonrespondent=nonrespondent > 0,
            repeats=totals["records"],
        )

    def _group(self, rule: CellRule, batch: Batch) -> GroupedValues:
        records = self.variables.read(batch)
        levels = [np.where(records.donors, target.codes(batch), UNKNOWN) for target in self.targets]
        cells = self.variables.cell_hashes(rule, records)
        fractions = uniform(records.keys, FIT_STREAM)
        is_fitted = fractions < self.fitted_share
        is_individual = records.donors & (fractions < self.individual_share)
        individuals = np.where(is_individual, records.keys, 0)
        groups = [*levels, records.donors, records.recipients, cells, is_fitted, is_individual, individuals]
        values = {"records": np.ones(len(cells)), "key": records.keys}
        return groups, values | self.variables.named_levels(records)


def _binned(encoded: EncodedColumn, counts: Ints, plan: ClassPlan) -> EncodedColumn:
    """A target in which each bin is represented by the value nearest its mean, or its commonest category."""
    target = encoded.column
    if target.size <= MOST_EXACT_LEVELS:
        return encoded
    vectors = target_vectors(target, counts, np.arange(target.size), smallest_bin(plan))
    # Bin 0 is set aside for the levels that no donor has.
    bins = np.where(counts > 0, vectors.bins + np.int64(1), 0)
    frequencies = counts.astype(np.float64)
    if not target.is_quantity:
        return encoded.recoded(_representatives(bins, frequencies))
    numbers = np.nan_to_num(target.numbers)
    means = group_sum(bins, frequencies * numbers) / np.maximum(group_sum(bins, frequencies), 1)
    return encoded.recoded(_representatives(bins, -abs(numbers - means[bins])))


def _representatives(groups: Ints, priority: Floats) -> Ints:
    """For each level, the level that represents its group: the first of those with the highest priority.

    >>> _representatives(np.array([0, 1, 1, 2, 2]), np.array([0, 1, 2, 1, 1])).tolist()
    [0, 2, 2, 3, 3]
    """
    order = np.lexsort((-priority, groups))
    return order[np.searchsorted(groups[order], groups)]
