"""Building imputation classes from Spark's count of the records in each cell and bin of the target."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, group_sum
from donorpool.classes.build import build, plan_auxiliaries
from donorpool.classes.learned.fitting import fitted_share
from donorpool.classes.training import FIT_STREAM, Training
from donorpool.classes.vectors import target_vectors
from donorpool.columns.column import UNKNOWN, Column
from donorpool.engine.spark.batches import Batch, GroupedValues, sum_by_group
from donorpool.engine.spark.encoding import EncodedColumn, EncodedTable
from donorpool.engine.spark.variables import ClassVariables, Margin, banded, count_donors, representatives
from donorpool.engine.training import declarations, roles_of
from donorpool.errors import SettingsError
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import uniform
from donorpool.spec.methods import Cells, Learned
from donorpool.spec.plan import ClassPlan
from donorpool.spec.saved_classes import Auxiliary, Definition

# A target with more levels than this is counted by bin, to keep the summary small. The means and standard
# deviations that describe the classes are then approximate, but the classes themselves are the same.
MOST_EXACT_LEVELS = 1000


@dataclass(frozen=True, kw_only=True)
class _SummaryTraining(Training):
    """Training data in which each row stands for all the records that share its bands and bins.

    Attributes:
        margins: The counts at each original level, which the rows alone do not give.
        in_sample: Which rows are in the sample that is fitted if there are very many cells.
    """

    margins: dict[str, Margin]
    in_sample: Bools

    def level_counts(self, column: Column) -> Ints:
        return self.margins[column.name].donors

    def sampled(self, share: float) -> Bools:
        return self.in_sample.copy()


def fit_classes(table: EncodedTable, plan: ClassPlan) -> Definition:
    """Return the plan's saved classes, or else build them in two passes over the table.

    The first pass gives the marginal counts, which decide the bands and bins. The second cross-classifies.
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
    sample_share = fitted_share(count_donors(margins, plan.modelled))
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
        in_sample=no_rows,
    )
    planned = {auxiliary.name: auxiliary for auxiliary in plan_auxiliaries(training, method)}
    coarsened = [_coarsened(encoded, planned.get(name)) for name, encoded in auxiliaries.items()]
    binned = [_binned(target, margins[target.column.name].donors) for target in targets]
    work = partial(_cross_classify, replace(variables, auxiliaries=coarsened), binned, sample_share)
    groups, totals = sum_by_group(table.codes, work, len(coarsened) + len(binned) + 3, [], ["records"])
    return build(_with_rows(training, binned, groups, totals["records"]), method).definition


def _with_rows(
    training: _SummaryTraining, targets: list[EncodedColumn], groups: list[Ints], repeats: Floats
) -> _SummaryTraining:
    """Give the training data a row for each of the groups that `_cross_classify` found."""
    *levels, responds, nonrespondent, in_sample = groups
    columns = [*training.columns.values(), *(encoded.column for encoded in targets)]
    summarised = [column.with_codes(codes) for column, codes in zip(columns, levels, strict=True)]
    target, *others = summarised[len(training.columns) :]
    return replace(
        training,
        target=target,
        columns=dict(zip(training.columns, summarised, strict=False)),
        responds=responds > 0,
        others=[(other, responds > 0) for other in others],
        nonrespondent=nonrespondent > 0,
        repeats=repeats,
        in_sample=in_sample > 0,
    )


def _cross_classify(
    variables: ClassVariables, targets: list[EncodedColumn], sample_share: float, batch: Batch
) -> GroupedValues:
    """Group records by their bands and bins, by whether they donate or receive, and by being sampled."""
    records = variables.read(batch)
    target_levels = [np.where(records.donors, target.codes(batch), UNKNOWN) for target in targets]
    in_sample = uniform(records.keys, FIT_STREAM) < sample_share
    groups = [*records.levels, *target_levels, records.donors, records.recipients, in_sample]
    return groups, {"records": np.ones(len(in_sample))}


def _coarsened(encoded: EncodedColumn, auxiliary: Auxiliary | None) -> EncodedColumn:
    """A column cut into its bands. One that the classes do not use, such as the weight, keeps one level."""
    if auxiliary is None:
        return encoded.recoded(np.full(encoded.column.size, UNKNOWN))
    return banded(encoded, auxiliary)


def _binned(encoded: EncodedColumn, counts: Ints) -> EncodedColumn:
    """A target in which each bin is represented by the value nearest its mean, or its commonest category."""
    target = encoded.column
    if target.size <= MOST_EXACT_LEVELS:
        return encoded
    vectors = target_vectors(target, counts, np.arange(target.size))
    # Bin 0 is set aside for the levels that no donor has.
    bins = np.where(counts > 0, vectors.bins + np.int64(1), 0)
    frequencies = counts.astype(np.float64)
    if not target.is_quantity:
        return encoded.recoded(representatives(bins, frequencies))
    numbers = np.nan_to_num(target.numbers)
    means = group_sum(bins, frequencies * numbers) / np.maximum(group_sum(bins, frequencies), 1)
    return encoded.recoded(representatives(bins, -abs(numbers - means[bins])))
