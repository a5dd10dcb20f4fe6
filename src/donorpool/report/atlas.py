"""Classes and cells as a page may show them. Nothing in an atlas rests on under five respondents."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify, group_sum, group_sums
from donorpool.classes.placement import Placement
from donorpool.columns.column import Column
from donorpool.report.codes import Codes, class_codes
from donorpool.report.disclosure import publishable
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Definition

MOST_POINTS = 3000
FEW_COVERED = 0.25  # if the cells that may be shown hold fewer of the respondents, the map is of classes


@dataclass(frozen=True)
class Entry:
    """One class. A quantity has a mean and sd, and a category may have a commonest value and its share."""

    number: int
    donors: int
    codes: list[Codes]
    mean: float | str | None = None
    sd: float | None = None
    mode: str | None = None
    mode_share: float | None = None


@dataclass(frozen=True)
class Points:
    """Cells or classes, largest first. They stand by mean and sd, or by the shares of some `categories`."""

    unit: str
    places: Floats
    sizes: Floats
    classes: Ints
    covered: float
    categories: list[str]


@dataclass(frozen=True)
class Atlas:
    entries: list[Entry]
    points: Points | None


def atlas_of(
    definition: Definition, placement: Placement, target: Column, responds: Bools, id: str | None
) -> Atlas:
    """From the respondents at hand, who under a replay are not those that the classes were built from."""
    responds = responds & target.known
    cells, labels, count = placement.cells, placement.labels, len(definition.classes) + 1
    cell, level = cells.of_record[responds], target.codes[responds]
    if not len(cell):
        return Atlas([], None)
    sizes = group_sum(cell, None, cells.size)
    donors = group_sum(labels, sizes, count)
    shown = publishable(donors)
    measure = _Moments(target) if target.is_quantity else _Shares(target, level)
    sums = np.array([group_sum(cell, values[level], cells.size) for values in measure.by_level])
    places = measure.places(group_sums(labels, sums, count), donors)

    codes = class_codes(definition, placement, sizes * shown[labels], id)
    modes = {} if target.is_quantity else _modes(target, labels[cell], level, donors)
    entries = [
        Entry(number, int(donors[number]), codes.get(number, []), *figures, *modes.get(number, (None, None)))
        for number in (np.flatnonzero(shown[1:]) + 1).tolist()
        for figures in [places[:, number].tolist() if target.is_quantity else (None, None)]
    ]

    plotted = publishable(sizes, labels) & shown[labels]
    if sizes[plotted].sum() >= FEW_COVERED * len(cell):
        unit, places, classes = "cell", measure.places(sums, sizes), labels
    else:
        unit, plotted, sizes, classes = "class", shown, donors, np.arange(count)
    kept = np.flatnonzero(plotted & (classes > 0))
    kept = kept[np.argsort(-sizes[kept], kind="stable")][:MOST_POINTS]
    if len(kept) < 2 or not (target.is_quantity or measure.categories):
        return Atlas(entries, None)
    covered = float(sizes[kept].sum() / len(cell))
    return Atlas(
        entries, Points(unit, places[:, kept], sizes[kept], classes[kept], covered, measure.categories)
    )


def saved_atlas(definition: Definition) -> Atlas:
    """Saved classes do not say how common a code is. So codes are named only where every cell is large."""
    shown, entries = publishable(np.array([profile.donors for profile in definition.classes])), []
    for index in np.flatnonzero(shown).tolist():
        p = definition.classes[index]
        own_pools = p.cells == p.own_pools and (definition.pooling.own_pool_donors or 0) >= FEWEST_TO_SHOW
        large = p.cells == 1 or own_pools
        codes = [Codes("", [p.codes])] if large and p.codes else []
        entries.append(Entry(index + 1, p.donors, codes, p.mean, p.sd, p.mode, p.mode_share))
    return Atlas(entries, None)


class _Moments:
    def __init__(self, target: Column) -> None:
        values = np.nan_to_num(target.numbers)
        # A value from the middle is the origin, so that dates keep their spread and no square overflows.
        self._origin = values[target.size // 2]
        self._scale = np.abs(values[1:] - self._origin).max() or 1.0
        values = np.r_[0, values[1:] - self._origin] / self._scale
        self.by_level: list[Floats] = [values, values**2]
        self.categories: list[str] = []

    def places(self, sums: Floats, sizes: Floats) -> Floats:
        mean = sums[0] / np.maximum(sizes, 1)
        squares = sums[1] - sums[0] * mean
        sd = np.sqrt(np.where(squares > 1e-9 * sums[1], squares, 0) / np.maximum(sizes - 1, 1))
        centre = np.where(
            np.abs(mean + self._origin / self._scale) < 1e-10, 0, self._origin + mean * self._scale
        )
        return np.array([centre, sd * self._scale])


class _Shares:
    """Of the two commonest categories, or of one where the second's share would only mirror it."""

    def __init__(self, target: Column, level: Ints) -> None:
        counts = np.bincount(level, minlength=target.size)
        order = np.argsort(-counts, kind="stable")[: 2 if np.count_nonzero(counts) > 2 else 1]
        self.by_level: list[Floats] = [(np.arange(target.size) == one).astype(np.float64) for one in order]
        self.categories: list[str] = target.labels.gather(order[publishable(counts)[order]]).to_list()

    def places(self, sums: Floats, sizes: Floats) -> Floats:
        return sums[: len(self.categories)] / np.maximum(sizes, 1)


def _modes(target: Column, label: Ints, level: Ints, donors: Floats) -> dict[int, tuple[str, float]]:
    (label, level), entry = cross_classify([label, level], len(label))
    times = np.bincount(entry)
    common = np.flatnonzero(times >= FEWEST_TO_SHOW)
    return {  # in rising order, so that each class keeps its commonest
        int(label[i]): (target.labels[int(level[i])], float(times[i] / donors[label[i]]))
        for i in common[np.argsort(times[common], kind="stable")]
    }
