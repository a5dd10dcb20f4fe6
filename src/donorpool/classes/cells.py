"""Cells: the combinations of auxiliary values that occur in a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Ints, cross_classify, gather
from donorpool.classes.bands import band_edges, banded
from donorpool.columns.column import UNKNOWN, Column
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Auxiliary

FEWEST_SHARING_UNKNOWN = 20  # respondents who make "unknown" a level of its own
FINEST_BANDS = 81
WEIGHT_BANDS = 9


@dataclass(frozen=True)
class CellTable:
    """`columns` have one code for each cell. Cells are in the order of their values, whatever the rows'."""

    columns: dict[str, Column]
    of_record: Ints
    size: int

    @classmethod
    def of(cls, columns: Sequence[Column], records: int) -> CellTable:
        levels, of_record = cross_classify([column.codes for column in columns], records)
        by_cell = {c.name: c.with_codes(codes) for c, codes in zip(columns, levels, strict=True)}
        return cls(by_cell, of_record, levels.shape[1])

    def crossed(self, names: Sequence[str]) -> Ints:
        """Each cell's number in the coarser cross-classification of some columns."""
        return cross_classify([self.columns[name].codes for name in names], self.size)[1]

    def all_known(self, names: Sequence[str]) -> Bools:
        return np.all([np.ones(self.size, np.bool_), *(self.columns[n].known for n in names)], axis=0)

    def keeping(self, names: Sequence[str]) -> CellTable:
        if len(names) == len(self.columns):
            return self
        coarser = CellTable.of([self.columns[name] for name in names], self.size)
        return CellTable(coarser.columns, gather(coarser.of_record, self.of_record), coarser.size)

    def title(self, cell: int, names: Sequence[str]) -> str:
        """Some of a cell's values as a heading, such as `sex=F`."""
        columns = [self.columns[name] for name in names]
        return ", ".join(f"{c.name}={c.labels[int(c.codes[cell])] or 'unknown'}" for c in columns)

    def describe(self, cell: int, names: Sequence[str] | None = None) -> str:
        columns = [self.columns[name] for name in (self.columns if names is None else names)]
        return " and ".join(column.describe(int(column.codes[cell])) for column in columns)


def plan_auxiliary(column: Column, level_counts: Callable[[Column], Ints], role: str) -> Auxiliary:
    """Decide from the respondents at each level how finely a column can define cells."""
    if role == "within":
        return Auxiliary(name=column.name, form=column.form)
    counts = level_counts(column)
    distinct = np.count_nonzero(counts[1:])
    continuous = distinct > FINEST_BANDS and counts[1:].sum() < FEWEST_TO_SHOW * distinct
    measured = distinct > FINEST_BANDS and (column.numbers[1:] % 1 != 0).any() and column.form != "code"
    edges = None
    if (
        column.is_quantity
        and role != "listed"
        and (role == "weight" or continuous or (measured and distinct > 10_000))
    ):
        edges = band_edges(column.numbers, counts, WEIGHT_BANDS if role == "weight" else FINEST_BANDS)
    return Auxiliary(
        name=column.name,
        form=column.form,
        edges=edges or None,
        unknown_is_level=bool(counts[UNKNOWN] >= FEWEST_SHARING_UNKNOWN),
    )


def form_cells(auxiliaries: Sequence[Auxiliary], columns: dict[str, Column], records: int) -> CellTable:
    resolved = [banded(columns[a.name], a.edges) if a.edges else columns[a.name] for a in auxiliaries]
    return CellTable.of(resolved, records)
