"""Cells, which are the combinations of values of the auxiliary columns that occur in a file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from donorpool._util.arrays import Bools, Ints, cross_classify, gather
from donorpool.classes.bands import band_edges, banded
from donorpool.classes.learned.indices import index_columns
from donorpool.columns.column import UNKNOWN, Column
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Auxiliary, Index

FEWEST_SHARING_UNKNOWN = 20  # If this many respondents lack a value, "unknown" is a level like any other.
FINEST_BANDS = 81  # A continuous column is cut into this many bands, so that records can share cells.
WEIGHT_BANDS = 9  # A survey weight that serves as an auxiliary is cut into this many bands.

# A "weight" is always cut into bands, a "by" column only if it is continuous, and the others never.
type AuxiliaryRole = Literal["within", "by", "codes", "weight"]


@dataclass(frozen=True)
class CellTable:
    """The cells of a file, sorted by their values so that their numbers do not depend on the order of rows.

    Attributes:
        columns: The auxiliary columns by name, with one code for each cell.
        of_record: Each record's cell.
        size: The number of cells.
    """

    columns: dict[str, Column]
    of_record: Ints
    size: int

    @classmethod
    def of(cls, columns: Sequence[Column], records: int) -> CellTable:
        """Cross-classifies so many records by some columns."""
        levels, of_record = cross_classify([column.codes for column in columns], records)
        by_cell = {c.name: c.with_codes(codes) for c, codes in zip(columns, levels, strict=True)}
        return cls(by_cell, of_record, levels.shape[1])

    def crossed(self, names: Sequence[str]) -> Ints:
        """Returns each cell's number in the coarser cross-classification by the named columns alone."""
        return cross_classify([self.columns[name].codes for name in names], self.size)[1]

    def all_known(self, names: Sequence[str]) -> Bools:
        """Returns which cells have a known value in every one of the named columns."""
        return np.all([np.ones(self.size, np.bool_), *(self.columns[name].known for name in names)], axis=0)

    def keeping(self, names: Sequence[str]) -> CellTable:
        """Returns the cells that the same records form by the named columns alone."""
        if len(names) == len(self.columns):
            return self
        coarser = CellTable.of([self.columns[name] for name in names], self.size)
        return CellTable(coarser.columns, gather(coarser.of_record, self.of_record), coarser.size)

    def title(self, cell: int, names: Sequence[str]) -> str:
        """Returns a cell's values in the named columns as a heading, such as `sex=F`."""
        columns = [self.columns[name] for name in names]
        return ", ".join(f"{c.name}={c.labels[int(c.codes[cell])] or 'unknown'}" for c in columns)

    def describe(self, cell: int, names: Sequence[str] | None = None) -> str:
        """Returns a cell's values as a condition for a message, such as `sex = 'F' and age unknown`."""
        columns = [self.columns[name] for name in (self.columns if names is None else names)]
        return " and ".join(column.describe(int(column.codes[cell])) for column in columns)


def plan_auxiliary(column: Column, level_counts: Callable[[Column], Ints], role: AuxiliaryRole) -> Auxiliary:
    """Decides whether a column is cut into bands, and whether "unknown" is one of its levels.

    `level_counts` gives the number of respondents at each level of a column.
    """
    if role == "within":
        return Auxiliary(column.name, column.form)
    counts = level_counts(column)
    edges = []
    if role == "weight" and column.is_quantity:
        edges = band_edges(column.numbers, counts, WEIGHT_BANDS)
    elif role == "by" and column.is_quantity and _is_continuous(column, counts):
        edges = band_edges(column.numbers, counts, FINEST_BANDS)
    unknown_is_level = bool(counts[UNKNOWN] >= FEWEST_SHARING_UNKNOWN)
    return Auxiliary(column.name, column.form, edges or None, unknown_is_level)


def _is_continuous(column: Column, counts: Ints) -> bool:
    """Whether a numeric column has many values that seldom repeat, or very many that include fractions."""
    distinct = np.count_nonzero(counts[1:])
    if distinct > FINEST_BANDS and counts[1:].sum() < FEWEST_TO_SHOW * distinct:
        return True
    return bool(distinct > 10_000 and column.form != "code" and (column.numbers[1:] % 1 != 0).any())


def form_cells(
    auxiliaries: Sequence[Auxiliary],
    columns: Mapping[str, Column],
    records: int,
    indices: Sequence[Index] = (),
) -> CellTable:
    """Cross-classifies the records by the auxiliaries that define cells, and by any indices."""
    crossed = cell_columns(auxiliaries, columns)
    whole = {auxiliary.name for auxiliary in auxiliaries if auxiliary.in_cells and not auxiliary.edges}
    if any(curve.column not in whole for index in indices for curve in index.effects):
        return CellTable.of([*crossed, *index_columns(indices, columns)], records)
    # The indices then follow from a record's cell, and so need working out only once for each cell.
    cells = CellTable.of(crossed, records)
    by_cell = {index.name: index for index in index_columns(indices, cells.columns)}
    return CellTable(cells.columns | by_cell, cells.of_record, cells.size)


def cell_columns(auxiliaries: Sequence[Auxiliary], columns: Mapping[str, Column]) -> list[Column]:
    """Returns the auxiliaries that define cells, after cutting those that have edges into bands."""
    in_cells = [(columns[auxiliary.name], auxiliary.edges) for auxiliary in auxiliaries if auxiliary.in_cells]
    return [banded(column, edges) if edges else column for column, edges in in_cells]
