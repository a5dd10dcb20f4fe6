"""Langlet's method of forming imputation classes.

The user's special groups are set aside, and cells with few respondents go to a catch-all class. The other
cells are scored by statistics of the target and clustered, weighted by their size. The classes are the rows
of an imputation matrix, and the `within` groups are its columns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from donorpool._util.arrays import Bools, Floats, Ints, factorize, first_members, group_sum
from donorpool._util.names import Names, as_names
from donorpool.classes.cells import CellTable
from donorpool.classes.listed.cell_scores import CellScores, fit_of, standardised
from donorpool.classes.listed.homogeneity import compare_groups, discoveries
from donorpool.classes.listed.listing import NO_CLASS, centres_of, look_up, match_patterns, values_of
from donorpool.classes.training import DraftClasses, Training
from donorpool.clustering.fastclus import KMeans, kmeans
from donorpool.clustering.statistics import explained
from donorpool.clustering.ward import cut_merges, ward_merges
from donorpool.errors import SettingsError, quoted
from donorpool.spec.methods import Langlet
from donorpool.spec.saved_classes import Auxiliary, HomogeneityTest, ListRule, Pooling

MOST_GROUPS = 50  # A matrix that treats the `within` groups separately can have at most this many of them.
MOST_CLUSTERS = 1000  # More clusters than this would be slow to find, and little different from plain cells.
MOST_FOR_WARD = 20_000  # Ward's method takes at most this many cells, since its time grows with the square.


@dataclass(frozen=True)
class _ClusterItems:
    """The items to be clustered. An item is a combination of `by` values, or one `within` group of it.

    Attributes:
        of_cell: Each cell's item, or -1 if the cell is not clustered.
        first_cell: Each item's first cell.
        split: Whether each item is a single `within` group of its combination.
    """

    of_cell: Ints
    first_cell: Ints
    split: Bools


def draft_langlet(
    training: Training, cells: CellTable, auxiliaries: list[Auxiliary], method: Langlet
) -> DraftClasses:
    """Forms classes by Langlet's method: first the special groups, then the clusters, then the catch-all."""
    by = list(training.plan.by)
    within = list(training.plan.within)
    row = cells.crossed(by)
    group = np.where(cells.all_known(within), cells.crossed(within), -1)
    _check_settings(method, by, within, group)
    scorer = CellScores(training, cells, method.scoring)
    patterns, ordinary = special_groups(cells, by, method.special)

    split = np.full(cells.size, method.matrix == "separate")
    tests: list[HomogeneityTest] = []
    if method.matrix == "tested":
        split, tests = _test_rows(scorer, cells, by, row, ordinary & (group >= 0), method.min_observations)
    items = _items(scorer, row, split, ordinary & ~(split & (group < 0)), method.min_observations)

    listing = []
    fit = None
    names: list[str | None] = [str(name) for name in method.special]
    if len(items.first_cell):
        score_names, points, weights = _scored_items(scorer, items, cells, within, method)
        matrix = np.where(method.matrix == "separate", group[items.first_cell], 0)
        clustering = _MatrixClustering(points, weights, matrix, method)
        room = method.clusters if method.max_classes is None else method.max_classes - len(names) - 1
        labels = clustering.labels(min(method.clusters, room))
        fit = replace(
            fit_of(score_names, points, weights, labels),
            seeding=", ".join(dict.fromkeys(clustering.seedings)),
            curve=clustering.curve(labels),
            components=scorer.components(items.of_cell, len(points), weights),
            agreement=tests,
        )
        all_values = values_of(cells, by + within, items.first_cell)
        for values, is_split, label in zip(all_values, items.split.tolist(), labels.tolist(), strict=True):
            listing.append((values if is_split else values[: len(by)], len(names) + 1 + label))
        names += [None] * (int(labels.max()) + 1)
    names.append("catch-all")
    rule = ListRule(by + within if split.any() else by, listing, patterns, otherwise=len(names))
    centres = centres_of(training, cells, look_up(cells, rule), len(names))
    return DraftClasses(
        cells, auxiliaries, rule, centres, Pooling(int(method.min_donors)), names=names, fit=fit
    )


def _check_settings(method: Langlet, by: list[str], within: list[str], group: Ints) -> None:
    if method.special and not by:
        raise SettingsError("Special groups are codes of the first by column. Name that column.")
    if method.matrix != "pooled" and not (within and len(np.unique(group)) <= MOST_GROUPS):
        raise SettingsError(
            f"A {method.matrix} matrix needs a within column with at most {MOST_GROUPS} groups. "
            "Name one, or use the pooled matrix."
        )
    if max([method.clusters, *method.curve]) > MOST_CLUSTERS:
        raise SettingsError(
            f"Over {MOST_CLUSTERS:,} clusters are asked for. Ask for fewer, or use plain cells."
        )


def special_groups(
    cells: CellTable, by: Sequence[str], groups: Mapping[str, Names]
) -> tuple[list[tuple[str, int]], Bools]:
    """Returns each code of the special groups with its class number, and which cells are in no such group."""
    if not groups:
        return [], np.ones(cells.size, np.bool_)
    patterns = [(code, number) for number, codes in enumerate(groups.values(), 1) for code in as_names(codes)]
    column = cells.columns[by[0]]
    special = match_patterns(column, patterns)[column.codes]
    for number, name in enumerate(groups, 1):
        if number not in special:
            raise SettingsError(
                f"No value of {quoted(column.name)} falls in the special group {quoted(name)}. "
                "Check its codes; a prefix is written as in V3*."
            )
    return patterns, np.equal(special, NO_CLASS)


def _test_rows(
    scorer: CellScores, cells: CellTable, by: list[str], row: Ints, usable: Bools, fewest: int
) -> tuple[Bools, list[HomogeneityTest]]:
    """Returns which cells are in a `by` combination whose `within` groups differ, and the tests made."""
    first_cell = first_members(row)
    statistic, df, p_value = compare_groups(scorer.target, np.where(usable, row, -1), len(first_cell), fewest)
    differs = discoveries(p_value)
    tested = np.flatnonzero(df)
    tests = []
    for index, values in zip(tested, values_of(cells, by, first_cell[tested]), strict=True):
        chi_square = round(float(statistic[index]), 3)
        rounded_p = float(f"{p_value[index]:.3g}")
        tests.append(HomogeneityTest(values, chi_square, int(df[index]), rounded_p, bool(differs[index])))
    return differs[row], tests


def _items(scorer: CellScores, row: Ints, split: Bools, usable: Bools, fewest: int) -> _ClusterItems:
    """Returns the items that the `usable` cells form, without those that have under `fewest` respondents."""
    # A split cell is an item by itself, so it gets a number above those of all the `by` combinations.
    item = np.where(split, len(row) + np.arange(len(row)), row)
    respondents = np.bincount(item, np.where(usable, scorer.target.sizes, 0))
    usable = usable & (respondents[item] >= fewest)
    of_cell = np.full(len(row), -1)
    of_cell[usable] = factorize(item[usable], 2 * len(row))[1]
    first_cell = np.flatnonzero(usable)[first_members(of_cell[usable])]
    return _ClusterItems(of_cell, first_cell, split[first_cell])


def _scored_items(
    scorer: CellScores, items: _ClusterItems, cells: CellTable, within: list[str], method: Langlet
) -> tuple[list[str], Floats, Floats]:
    """Returns the names of the scores, a row of scores for each item, and each item's weight.

    In a joint matrix an item has scores for each `within` group. Where the group has too few respondents,
    the item's pooled scores stand in.
    """
    count = len(items.first_cell)
    pooled = scorer.of(items.of_cell, count)
    by_group = {}
    if method.matrix == "joint":
        group = cells.crossed(within)
        first_cell = first_members(group)
        for cell in first_cell[cells.all_known(within)[first_cell]]:
            sets = np.where(group == group[cell], items.of_cell, -1)
            enough = scorer.target.merged(sets, count).sizes >= method.min_observations
            for name, values in scorer.of(sets, count).items():
                by_group[f"{name} ({cells.title(cell, within)})"] = np.where(enough, values, pooled[name])
    scores = by_group or pooled
    points = np.column_stack(list(scores.values()))
    weights = scorer.target.merged(items.of_cell, count).sizes if method.weighted else np.ones(count)
    return list(scores), standardised(points, weights) if method.scoring.standardise else points, weights


class _MatrixClustering:
    """Clusters the items of each imputation matrix separately, by k-means or by Ward's method.

    Attributes:
        seedings: The name of the seeding that each clustering so far has used.
    """

    def __init__(self, points: Floats, weights: Floats, matrix: Ints, method: Langlet) -> None:
        self._points = points
        self._weights = weights
        self._method = method
        self._matrices = [np.flatnonzero(matrix == number) for number in np.unique(matrix)]
        self._settings = method.clustering if isinstance(method.clustering, KMeans) else KMeans()
        self.seedings: list[str] = []
        if method.clustering == "ward":
            if len(points) > MOST_FOR_WARD:
                raise SettingsError(
                    f"A hierarchy takes at most {MOST_FOR_WARD:,} cells, and there are {len(points):,}. "
                    "Use k-means, or raise min_observations."
                )
            self._merges = [ward_merges(points[items], weights[items]) for items in self._matrices]

    def labels(self, count: int) -> Ints:
        """Returns each item's cluster, with up to `count` to a matrix, in order of their mean first score."""
        labels = np.full(len(self._points), -1)
        for index, items in enumerate(self._matrices):
            weights = self._weights[items]
            if self._method.clustering == "ward":
                cluster = cut_merges(self._merges[index], count)
                self.seedings.append("ward")
            else:
                partition = kmeans(self._points[items], weights, count, self._settings)
                cluster = partition.labels
                self.seedings.append(partition.seeding)
            means = group_sum(cluster, weights * self._points[items, 0]) / group_sum(cluster, weights)
            rank = np.argsort(np.argsort(means, kind="stable"))
            labels[items] = labels.max() + 1 + rank[cluster]
        return labels

    def curve(self, chosen: Ints) -> list[tuple[int, float]]:
        """Returns numbers of clusters with their pooled R², including that of the `chosen` clustering."""
        # Seeds that the user gave fix the number of clusters, so no other number can be tried.
        counts = self._method.curve if isinstance(self._settings.seeds[0], str) else ()
        r_squared = {
            int(labels.max()) + 1: round(explained(self._points, self._weights, labels).pooled, 6)
            for labels in (*map(self.labels, counts), chosen)
        }
        return sorted(r_squared.items())
