"""The variables of one set of imputation classes: how a worker reads them, and their marginal counts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, Keys, group_sum
from donorpool.classes.cells import CellTable
from donorpool.columns.column import UNKNOWN, Column
from donorpool.dataset.dataset import no_respondents
from donorpool.engine.spark.batches import Batch, GroupedValues, sum_by_group
from donorpool.engine.spark.encoding import EncodedColumn, EncodedTable
from donorpool.engine.spark.table import LABEL
from donorpool.sampling.mixer import mix

# The name of the margin of the weights that donors are drawn by. The weight's margin as an auxiliary variable
# would not serve, since a donor's imputed weight is unknown there.
DRAW_WEIGHT = "(weight)"

type CellRule = Callable[[Mapping[str, Column], int], CellTable]
"""Cross-classifies so many records, given their auxiliary variables. It must pickle."""


class BatchRecords(NamedTuple):
    """Each record's level of each auxiliary variable, its part in the hot deck, its weight and its key."""

    levels: list[Ints]
    in_scope: Bools
    respondents: Bools
    donors: Bools
    recipients: Bools
    weights: Floats
    keys: Keys


class Margin(NamedTuple):
    """The numbers of records, respondents, donors and recipients at each level of one column."""

    in_scope: Ints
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
        is_served: If only some recipients are to count, a function that marks them among a batch's records.
    """

    targets: Sequence[EncodedColumn]
    rest_of_block: Sequence[EncodedColumn] | None
    auxiliaries: Sequence[EncodedColumn]
    weight: EncodedColumn | None = None
    is_served: Callable[[Batch], Bools] | None = None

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
        if self.is_served is not None:
            recipients &= self.is_served(batch)
        # A value that an earlier run imputed may place a recipient in a cell, but not a donor.
        levels = [
            np.where(donors & auxiliary.imputed_earlier(batch), UNKNOWN, auxiliary.latest_codes(batch))
            for auxiliary in self.auxiliaries
        ]
        in_scope = np.ones(len(keys), np.bool_)
        return BatchRecords(levels, in_scope, respondents, donors, recipients, weights, keys)

    @property
    def level_fields(self) -> list[str]:
        """The names under which a summary holds one record's level of each auxiliary variable."""
        return [f"level{number}" for number in range(len(self.auxiliaries))]

    def named_levels(self, records: BatchRecords) -> Batch:
        return dict(zip(self.level_fields, records.levels, strict=True))

    def columns(self, levels: Batch) -> dict[str, Column]:
        """The auxiliary variables of some records, given their `level_fields`.

        The columns are new, so what is later memoised on them is never broadcast to the workers.
        """
        return {
            encoded.column.name: encoded.column.with_codes(levels[field])
            for encoded, field in zip(self.auxiliaries, self.level_fields, strict=True)
        }

    def cell_hashes(self, rule: CellRule, records: BatchRecords) -> Ints:
        """A number for each record's cell that is the same in every batch."""
        cells = rule(self.columns(self.named_levels(records)), len(records.keys))
        hashes = np.zeros(cells.size, np.uint64)
        for column in cells.columns.values():
            hashes = mix(hashes ^ column.codes.astype(np.uint64))
        return hashes.view(np.int64)[cells.of_record]

    def margins(self, table: EncodedTable) -> dict[str, Margin]:
        """The marginal counts of each auxiliary variable, each target and `DRAW_WEIGHT`, from one pass."""
        counted = [(encoded.column.name, encoded) for encoded in (*self.auxiliaries, *self.targets)]
        if self.weight is not None:
            counted.append((DRAW_WEIGHT, self.weight))
        (numbers, levels), totals = sum_by_group(table.codes, self._count_levels, 2, Margin._fields)
        margins = {}
        for number, (name, encoded) in enumerate(counted):
            rows = numbers == number
            counts = np.zeros((len(totals), encoded.column.size), np.int64)
            counts[:, levels[rows]] = [total[rows] for total in totals.values()]
            margins[name] = Margin(*counts)
        return margins

    def _count_levels(self, batch: Batch) -> GroupedValues:
        """A batch's marginal counts, grouped by the variable's number and then by level."""
        records = self.read(batch)
        variables = [*records.levels, *(target.codes(batch) for target in self.targets)]
        if self.weight is not None:
            variables.append(self.weight.codes(batch))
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
