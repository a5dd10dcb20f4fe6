"""The statistics of imputation classes and their cells that a report may show.

Disclosure control is applied here, so nothing in a `ClassStatistics` rests on too few respondents to publish.
"""

from dataclasses import dataclass, replace

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify, group_sum, group_sums
from donorpool.classes.placement import Placement
from donorpool.columns.column import Column
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.report.disclosure import publishable
from donorpool.report.typical_codes import TypicalCodes, typical_codes
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Definition
lazy from donorpool.engine.classes_used import ClassesUsed
lazy from donorpool.engine.fills import Fills

MOST_POINTS = 3000  # A report plots at most this many cells or classes, to bound its size.
# If the cells that can be published hold under this share of the respondents, classes are plotted instead.
LEAST_COVERAGE = 0.25


@dataclass(frozen=True)
class ClassRow:
    """One row of a report's table of classes. A statistic is None if it is withheld or does not apply."""

    number: int
    donors: int
    codes: list[TypicalCodes]
    mean: float | str | None
    sd: float | None
    mode: str | None
    mode_share: float | None


@dataclass(frozen=True)
class MapPoints:
    """The points of a report's map, which is a scatter plot of cells or classes by their values of a target.

    Attributes:
        unit: Whether each point is a "cell" or a "class".
        coordinates: A column for each point. The rows are its mean and standard deviation for a quantity,
            and otherwise its share of each of the `categories`.
        sizes: The number of respondents at each point.
        classes: The class number of each point.
        respondents: The number of respondents in all, whether they are plotted or not.
        categories: The commonest one or two values of a categorical target.
    """

    unit: str
    coordinates: Floats
    sizes: Floats
    classes: Ints
    respondents: int
    categories: list[str]

    def largest(self, count: int, among: Bools | None = None) -> MapPoints:
        """The `count` largest points in descending order of size, out of all or of those marked `among`."""
        top = np.arange(len(self.sizes)) if among is None else np.flatnonzero(among)
        top = top[np.argsort(-self.sizes[top], kind="stable")][:count]
        coordinates = self.coordinates[:, top]
        return replace(self, coordinates=coordinates, sizes=self.sizes[top], classes=self.classes[top])


@dataclass(frozen=True)
class ClassStatistics:
    """A row for each class that is large enough to publish, and the points of the map if there is one."""

    rows: list[ClassRow]
    points: MapPoints | None = None


def class_statistics(
    data: CompletedData, definition: Definition, placement: Placement, target: Column, responds: Bools
) -> ClassStatistics:
    """Describes classes by the records marked in `responds`, which need not be those they were built from.

    `data` must hold no donations, since a donated value would count its one donor as several respondents.
    """
    responds = responds & target.known
    cells = placement.cells.of_record[responds]
    levels = target.codes[responds]
    if not len(cells):
        return ClassStatistics([])
    labels = placement.labels
    cell_sizes = group_sum(cells, None, placement.cells.size)
    sizes = group_sum(labels, cell_sizes, len(definition.classes) + 1)
    shown = publishable(sizes)
    axes = _MomentAxes(target) if target.is_quantity else _ShareAxes(target, levels)
    cell_sums = np.array([group_sum(cells, summand[levels], len(cell_sizes)) for summand in axes.summands])
    coordinates = axes.coordinates(group_sums(labels, cell_sums, len(sizes)), sizes)

    codes = typical_codes(data, definition, placement, responds, shown)
    modes = {} if target.is_quantity else _modes(target, labels[cells], levels, sizes)
    rows = []
    # Number 0 stands for the records that have no class, which get neither a row nor a point.
    for number in (np.flatnonzero(shown[1:]) + 1).tolist():
        mean, sd = coordinates[:, number].tolist() if target.is_quantity else (None, None)
        mode, mode_share = modes.get(number, (None, None))
        rows.append(ClassRow(number, int(sizes[number]), codes.get(number, []), mean, sd, mode, mode_share))

    plotted = publishable(cell_sizes, labels) & shown[labels]
    if has_named_cells(definition) and cell_sizes[plotted].sum() >= LEAST_COVERAGE * len(cells):
        cell_coordinates = axes.coordinates(cell_sums, cell_sizes)
        points = MapPoints("cell", cell_coordinates, cell_sizes, labels, len(cells), axes.categories)
    else:
        plotted = shown
        points = MapPoints("class", coordinates, sizes, np.arange(len(sizes)), len(cells), axes.categories)
    points = points.largest(MOST_POINTS, among=plotted & (points.classes > 0))
    return ClassStatistics(rows, points if len(points.sizes) > 1 and len(points.coordinates) else None)


def has_named_cells(definition: Definition) -> bool:
    """Whether the cells hold every auxiliary column. If not, a cell is only a narrow band of an index."""
    return all(column.in_cells for column in definition.auxiliaries)


def used_class_statistics(
    dataset: Dataset, fills: Fills, target: Column, used: ClassesUsed
) -> ClassStatistics | None:
    """Describes the classes that filled a target by the run's own donors, or gives None if it cannot.

    It cannot if the classes were built for another target, or if there are several imputations: each of
    those refits the classes, so its donors do not describe the saved definition.
    """
    if len(fills.imputations) > 1 or target.name != used.definition.target:
        return None
    data = CompletedData(dataset, fills.plan.derivations)
    return class_statistics(data, used.definition, used.placement, target, used.donors)


def saved_class_statistics(definition: Definition) -> ClassStatistics:
    """Describes classes from their saved form alone, which gives no map.

    The saved form does not say how common a code is, so codes are named only for a class in which every cell
    is known to be large enough to publish.
    """
    shown = publishable(np.array([profile.donors for profile in definition.classes]))
    own_pools_are_large = (definition.pooling.own_pool_donors or 0) >= FEWEST_TO_SHOW
    names_cells = has_named_cells(definition)
    rows = []
    for index in np.flatnonzero(shown).tolist():
        row = definition.classes[index]
        cells_are_large = row.cells == 1 or (own_pools_are_large and row.cells == row.own_pools)
        codes = [TypicalCodes("", [row.codes])] if names_cells and cells_are_large and row.codes else []
        rows.append(ClassRow(index + 1, row.donors, codes, row.mean, row.sd, row.mode, row.mode_share))
    return ClassStatistics(rows)


class _MomentAxes:
    """The map's axes for a quantity, which are the mean and the standard deviation of a group.

    `summands` are the numbers, by level of the target, that are summed over a group's respondents, and
    `coordinates` turns those sums into the group's position.
    """

    def __init__(self, target: Column) -> None:
        values = np.nan_to_num(target.numbers)
        # Values are centred and scaled, so that dates keep their precision and no square overflows.
        self._origin = values[target.size // 2]
        self._scale = np.abs(values[1:] - self._origin).max() or 1.0
        values = np.r_[0, values[1:] - self._origin] / self._scale
        self.summands: list[Floats] = [values, values**2]
        self.categories: list[str] = []

    def coordinates(self, sums: Floats, sizes: Floats) -> Floats:
        mean = sums[0] / np.maximum(sizes, 1)
        squares = sums[1] - sums[0] * mean
        # A spread or a mean that is mere rounding error is shown as zero.
        squares = np.where(squares > 1e-9 * sums[1], squares, 0)
        is_zero = np.abs(mean + self._origin / self._scale) < 1e-10
        sd = np.sqrt(squares / np.maximum(sizes - 1, 1))
        return np.array([np.where(is_zero, 0, self._origin + mean * self._scale), sd * self._scale])


class _ShareAxes:
    """The map's axes for a categorical target, which are a group's shares of the two commonest categories.

    A target with only two categories has one axis, since the second share follows from the first.
    """

    def __init__(self, target: Column, levels: Ints) -> None:
        counts = np.bincount(levels, minlength=target.size)
        commonest = np.argsort(-counts, kind="stable")[: 2 if np.count_nonzero(counts) > 2 else 1]
        self.summands: list[Floats] = [(np.arange(target.size) == level).astype(float) for level in commonest]
        self.categories: list[str] = target.labels.gather(commonest[publishable(counts)[commonest]]).to_list()

    def coordinates(self, sums: Floats, sizes: Floats) -> Floats:
        return sums[: len(self.categories)] / np.maximum(sizes, 1)


def _modes(target: Column, labels: Ints, levels: Ints, class_sizes: Floats) -> dict[int, tuple[str, float]]:
    """For each class number, the commonest value and its share, if enough respondents have it to publish."""
    (label, level), pair = cross_classify([labels, levels], len(labels))
    counts = np.bincount(pair)
    common = np.flatnonzero(counts >= FEWEST_TO_SHOW)
    # Pairs come in ascending order of count, so the last one for each class replaces the others.
    return {
        int(label[i]): (target.labels[int(level[i])], float(counts[i] / class_sizes[label[i]]))
        for i in common[np.argsort(counts[common], kind="stable")]
    }
