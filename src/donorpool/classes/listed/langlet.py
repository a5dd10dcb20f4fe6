"""Langlet's method: set some cells aside, score the rest, and cluster them into the rows of a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from donorpool._util.arrays import Bools, Floats, Ints, factorize, first_members, group_sums
from donorpool._util.names import Names, as_names
from donorpool.classes.cells import CellTable
from donorpool.classes.listed.agreement import compare_groups, discoveries
from donorpool.classes.listed.cell_scores import CellScores, fit_of, standardised
from donorpool.classes.listed.listing import centres_of, look_up, matching, values_of
from donorpool.classes.training import Draft, Training
from donorpool.clustering.fastclus import KMeans, kmeans
from donorpool.clustering.statistics import explained
from donorpool.clustering.ward import cut_merges, ward_merges
from donorpool.errors import SettingsError, quoted
from donorpool.spec.methods import Langlet
from donorpool.spec.saved_classes import Agreement, Auxiliary, Listed, Pooling

MOST_GROUPS = 50
MOST_CLUSTERS = 1000
MOST_FOR_WARD = 20_000


@dataclass(frozen=True)
class _Units:
    """What is clustered: `by` combinations or, where `split`, single cells. A cell in none has -1."""

    of_cell: Ints
    example: Ints
    split: Bools


def draft_langlet(
    training: Training, cells: CellTable, auxiliaries: list[Auxiliary], method: Langlet
) -> Draft:
    by, within = list(training.roles.by), list(training.roles.within)
    row, group = cells.crossed(by), np.where(cells.all_known(within), cells.crossed(within), -1)
    _check(method, by, within, group)
    scores = CellScores(training, cells, method.scoring)
    patterns, ordinary = special_groups(cells, by, method.special)

    split = np.full(cells.size, method.matrix == "separate")
    agreement: list[Agreement] = []
    if method.matrix == "tested":
        split, agreement = _tested(scores, cells, by, row, ordinary & (group >= 0), method.min_observations)
    units = _units(scores, row, split, ordinary & ~(split & (group < 0)), method.min_observations)

    listing, fit, count = [], None, len(method.special)
    if len(units.example):
        names, points, weights = _points(scores, units, cells, within, method)
        clustering = _Clustering(
            points, weights, group[units.example] * (method.matrix == "separate"), method
        )
        wanted = min(method.clusters, (method.max_classes or 2**62) - len(method.special) - 1)
        labels = clustering.labels(wanted)
        fit = replace(
            fit_of(names, points, weights, labels),
            seeding=", ".join(dict.fromkeys(clustering.seedings)),
            curve=clustering.curve(labels),
            components=scores.components(units.of_cell, len(units.example), weights),
            agreement=agreement,
        )
        values = values_of(cells, by + within, units.example)
        listing = [
            (own if alone else own[: len(by)], count + 1 + label)
            for own, alone, label in zip(values, units.split.tolist(), labels.tolist(), strict=True)
        ]
        count += int(labels.max()) + 1
    rule = Listed(
        columns=by + within * bool(split.any()), cells=listing, patterns=patterns, otherwise=count + 1
    )
    return Draft(
        cells=cells,
        auxiliaries=auxiliaries,
        rule=rule,
        centres=centres_of(training, cells, look_up(cells, rule), count + 1),
        pooling=Pooling(min_donors=int(method.min_donors)),
        names=[*map(str, method.special), *[None] * (count - len(method.special)), "catch-all"],
        fit=fit,
    )


def _check(method: Langlet, by: list[str], within: list[str], group: Ints) -> None:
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
    """The special groups' patterns, and the cells that are in none of them."""
    patterns = [(code, n) for n, codes in enumerate(groups.values(), 1) for code in as_names(codes)]
    if not groups:
        return patterns, np.ones(cells.size, np.bool_)
    first = cells.columns[by[0]]
    special = matching(first, patterns)[first.codes]
    for number, name in enumerate(groups, 1):
        if number not in special:
            raise SettingsError(
                f"No value of {quoted(first.name)} falls in the special group {quoted(name)}. "
                "Check its codes; a prefix is written as in V3*."
            )
    return patterns, np.equal(special, 0)


def _tested(
    scores: CellScores, cells: CellTable, by: list[str], row: Ints, usable: Bools, fewest: int
) -> tuple[Bools, list[Agreement]]:
    statistic, freedom, p_value = compare_groups(
        scores.target, np.where(usable, row, -1), int(row.max()) + 1, fewest
    )
    differs, tested = discoveries(p_value), np.flatnonzero(freedom)
    return differs[row], [
        Agreement(
            values,
            round(float(statistic[r]), 3),
            int(freedom[r]),
            float(f"{p_value[r]:.3g}"),
            bool(differs[r]),
        )
        for r, values in zip(tested, values_of(cells, by, first_members(row)[tested]), strict=True)
    ]


def _units(scores: CellScores, row: Ints, split: Bools, usable: Bools, fewest: int) -> _Units:
    """Those with too few respondents are left to the catch-all."""
    unit = np.where(split, len(row) + np.arange(len(row)), row)
    usable = usable & (np.bincount(unit, scores.target.sizes * usable)[unit] >= fewest)
    of_cell = np.full(len(row), -1)
    of_cell[usable] = factorize(unit[usable], 2 * len(row))[1]
    example = np.flatnonzero(usable)[first_members(of_cell[usable])]
    return _Units(of_cell, example, split[example])


def _points(
    scores: CellScores, units: _Units, cells: CellTable, within: list[str], method: Langlet
) -> tuple[list[str], Floats, Floats]:
    count = len(units.example)
    found = pooled = scores.of(units.of_cell, count)
    if method.matrix == "joint":
        found = {}
        group = cells.crossed(within)
        for cell in first_members(group)[cells.all_known(within)[first_members(group)]]:
            sets = np.where(group == group[cell], units.of_cell, -1)
            enough = scores.target.merged(sets, count).sizes >= method.min_observations
            for name, values in scores.of(sets, count).items():
                found[f"{name} ({cells.title(cell, within)})"] = np.where(enough, values, pooled[name])
    points = np.column_stack(list((found or pooled).values()))
    weights = scores.target.merged(units.of_cell, count).sizes if method.weighted else np.ones(count)
    return (
        list(found or pooled),
        standardised(points, weights) if method.scoring.standardise else points,
        weights,
    )


class _Clustering:
    """Clusters the units of each matrix on their own, and numbers the clusters by their first score."""

    def __init__(self, points: Floats, weights: Floats, matrix: Ints, method: Langlet) -> None:
        self._points, self._weights, self._method = points, weights, method
        self._matrices = [np.flatnonzero(matrix == number) for number in np.unique(matrix)]
        self._settings = method.clustering if isinstance(method.clustering, KMeans) else KMeans()
        self.seedings: list[str] = []
        if method.clustering == "ward":
            if len(points) > MOST_FOR_WARD:
                raise SettingsError(
                    f"A hierarchy takes at most {MOST_FOR_WARD:,} cells, and there are {len(points):,}. "
                    "Use k-means, or raise min_observations."
                )
            self._merges = [ward_merges(points[part], weights[part]) for part in self._matrices]

    def labels(self, count: int) -> Ints:
        labels = np.full(len(self._points), -1)
        for index, part in enumerate(self._matrices):
            points, weights = self._points[part], self._weights[part]
            if self._method.clustering == "ward":
                found, seeding = cut_merges(self._merges[index], count), "ward"
            else:
                partition = kmeans(points, weights, count, self._settings)
                found, seeding = partition.labels, partition.seeding
            mass, total = group_sums(found, np.array([weights, weights * points[:, 0]]), int(found.max()) + 1)
            labels[part] = labels.max() + 1 + np.argsort(np.argsort(total / mass, kind="stable"))[found]
            self.seedings.append(seeding)
        return labels

    def curve(self, chosen: Ints) -> list[tuple[int, float]]:
        """Pooled R² by the number of clusters formed. Given seeds allow only their own number."""
        others = self._method.curve if isinstance(self._settings.seeds[0], str) else ()
        found = {
            int(labels.max()) + 1: round(explained(self._points, self._weights, labels).pooled, 6)
            for labels in (*map(self.labels, others), chosen)
        }
        return sorted(found.items())
