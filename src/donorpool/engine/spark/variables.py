"""The variables of one set of imputation classes: how a worker reads them, and their marginal counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, Keys, group_sum
from donorpool.classes.bands import band_of
from donorpool.columns.column import UNKNOWN
from donorpool.dataset.dataset import no_respondents
from donorpool.engine.spark.batches import Batch, GroupedValues, sum_by_group
from donorpool.engine.spark.encoding import EncodedColumn, EncodedTable
from donorpool.engine.spark.table import LABEL
from donorpool.spec.saved_classes import Auxiliary


class BatchRecords(NamedTuple):
    """Each record's level of each auxiliary variable, its part in the hot deck, its weight and its key."""

    levels: list[Ints]
    respondents: Bools
    donors: Bools
    recipients: Bools
    weights: Floats
    keys: Keys


class Margin(NamedTuple):
    """The numbers of respondents, donors and recipients at each level of one column."""

    respondents: Ints
    donors: Ints
    recipients: Ints


@dataclass(frozen=True)
class ClassVariables:
    """The columns that decide who donates, who receives, and in which cell.

    Attributes:
        targets: The columns that a respondent reports. A donor is a respondent with a weight above zero.
        rest_of_block: The step's other targets. A recipient lacks all of `targets` and none of these. When
            classes are being fitted this is None, and any record that lacks a target counts as a recipient.
    """

    targets: Sequence[EncodedColumn]
    rest_of_block: Sequence[EncodedColumn] | None
    auxiliaries: Sequence[EncodedColumn]
    weight: EncodedColumn | None = None

    def read(self, batch: Batch) -> BatchRecords:
        keys = batch["key"].to_numpy().view(np.uint64)
        weights = np.ones(len(keys))
        if self.weight is not None:
            weights = self.weight.column.numbers[self.weight.codes(batch)]
        respondents = np.logical_and.reduce([target.reported(batch) for target in self.targets])
        donors = respondents & (weights > 0)
        gaps = [target.gaps(batch) for target in self.targets]
        if self.rest_of_block is None:
            recipients = np.logical_or.reduce(gaps)
        else:
            recipients = np.logical_and.reduce(gaps + [~other.gaps(batch) for other in self.rest_of_block])
        # A value that an earlier run imputed may place a recipient in a cell, but not a donor.
        levels = [
            np.where(donors & auxiliary.imputed_earlier(batch), UNKNOWN, auxiliary.codes(batch))
            for auxiliary in self.auxiliaries
        ]
        return BatchRecords(levels, respondents, donors, recipients, weights, keys)

    def margins(self, table: EncodedTable) -> dict[str, Margin]:
        """The marginal counts of each auxiliary variable and each target, by name, from one pass."""
        (numbers, levels), totals = sum_by_group(table.codes, self._count_levels, 2, Margin._fields)
        margins = {}
        for number, encoded in enumerate((*self.auxiliaries, *self.targets)):
            rows = numbers == number
            counts = np.zeros((len(totals), encoded.column.size), np.int64)
            counts[:, levels[rows]] = [total[rows] for total in totals.values()]
            margins[encoded.column.name] = Margin(*counts)
        return margins

    def _count_levels(self, batch: Batch) -> GroupedValues:
        """A batch's marginal counts, grouped by the variable's number and then by level."""
        records = self.read(batch)
        variables = [*records.levels, *(target.codes(batch) for target in self.targets)]
        levels, indices = zip(*(np.unique(codes, return_inverse=True) for codes in variables), strict=True)
        numbers = np.repeat(np.arange(len(levels)), [len(present) for present in levels])
        counts = {
            name: np.concatenate([group_sum(index, getattr(records, name)) for index in indices])
            for name in Margin._fields
        }
        return [numbers, np.concatenate(levels)], counts


def count_donors(margins: dict[str, Margin], targets: Sequence[str]) -> int:
    """The number of donors for some targets. It is an error if there are none."""
    margin = margins[targets[0]]
    if not margin.donors.any():
        raise no_respondents(targets, LABEL, unweighted=bool(margin.respondents.any()))
    return int(margin.donors.sum())


def representatives(groups: Ints, priority: Floats | None = None) -> Ints:
    """For each level, the level that represents its group: the one of highest priority, or else the first.

    Recoding levels to their representatives keeps a cross-classification small enough for the driver.

    >>> representatives(np.array([0, 1, 1, 2, 2])).tolist()
    [0, 1, 1, 3, 3]
    """
    order = np.lexsort((np.zeros(len(groups)) if priority is None else -priority, groups))
    return order[np.searchsorted(groups[order], groups)]


def banded(encoded: EncodedColumn, auxiliary: Auxiliary) -> EncodedColumn:
    """A column in which one level represents each band, if the auxiliary variable is cut into bands."""
    if not auxiliary.edges:
        return encoded
    return encoded.recoded(representatives(band_of(encoded.column.numbers, auxiliary.edges)))
