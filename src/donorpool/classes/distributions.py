"""The distribution of one variable in each of many sets of records, and statistics of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify, group_sum, offsets
from donorpool._util.names import as_names
from donorpool.classes.bands import band_edges, band_labels, band_of
from donorpool.columns.column import Column
from donorpool.spec.methods import Scores
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

MOST_SHARES = 50


@dataclass(frozen=True)
class Distributions:
    """An entry for each set and level that occur, in that order, with its records and their whole weight."""

    column: Column
    sets: int
    owner: Ints
    level: Ints
    count: Floats
    mass: Floats

    @classmethod
    def of(
        cls,
        column: Column,
        sets: int,
        owner: Ints,
        level: Ints,
        count: Floats | None = None,
        mass: Floats | None = None,
    ) -> Distributions:
        (owners, levels), entry = cross_classify([owner, level], len(owner))
        counts = group_sum(entry, count)
        return cls(
            column,
            sets,
            owners,
            levels,
            counts,
            counts if mass is None else group_sum(entry, mass),
        )

    def merged(self, into: Ints, sets: int) -> Distributions:
        """The distributions of coarser sets. A set that goes `into` a negative number is left out."""
        kept = into[self.owner] >= 0
        return self.of(
            self.column, sets, into[self.owner[kept]], self.level[kept], self.count[kept], self.mass[kept]
        )

    def sum(self, values: Floats | Bools) -> Floats:
        return group_sum(self.owner, values, self.sets)

    @cached_property
    def sizes(self) -> Floats:
        return self.sum(self.count)

    @cached_property
    def share(self) -> Floats:
        """Each entry's share of its set."""
        return self.mass / self.sum(self.mass)[self.owner]

    @cached_property
    def bounds(self) -> Ints:
        return offsets(np.bincount(self.owner, minlength=self.sets))

    def running(self, values: Floats) -> Floats:
        """For each entry, the sum over it and the lower levels of its set."""
        before = np.concatenate([[0], np.cumsum(values)])
        return before[1:] - before[self.bounds[self.owner]]

    def statistic(self, name: str) -> Floats:
        """The "mean", the "sd" with divisor n - 1, the moment "skewness", or a percentile such as "p25"."""
        values = self.column.numbers[self.level]
        if name.startswith("p"):
            reached = self.running(self.share) >= int(name[1:]) / 100 - 1e-9
            first = self.bounds[:-1] + self.sum(~reached).astype(np.int64)
            return np.append(values, 0.0)[np.minimum(first, len(values))]
        mean = self.sum(self.share * values)
        if name == "mean":
            return mean
        deviations = values - mean[self.owner]
        variance = self.sum(self.share * deviations**2)
        if name == "sd":
            return np.sqrt(variance * self.sizes / np.maximum(self.sizes - 1, 1))
        third = self.sum(self.share * deviations**3)
        return np.divide(third, variance**1.5, out=np.zeros(self.sets), where=variance > 0)

    def scores(self, scoring: Scores, everyone: Distributions) -> dict[str, Floats]:
        """Each set's scores by name. `everyone` is one set of all respondents, which fixes the bands."""
        column, found = self.column, {}
        counts = np.bincount(everyone.level, everyone.count, column.size).astype(np.int64)
        for name in as_names(scoring.statistics) if column.is_quantity else ("shares",):
            if name != "shares":
                found[name] = self.statistic(name)
                continue
            if column.is_quantity:
                edges = list(scoring.edges) or band_edges(column.numbers, counts, 10) or [0.0]
                band, labels = band_of(column.numbers, edges), band_labels(edges, column.form == "date")
            else:
                common = np.argsort(-counts, kind="stable")[
                    : min(int((counts >= FEWEST_TO_SHOW).sum()), MOST_SHARES)
                ]
                band, labels = (
                    np.zeros(column.size, np.int64),
                    column.labels.gather(np.sort(common)).to_list(),
                )
                band[np.sort(common)] = np.arange(len(common)) + 1
            for number, label in enumerate(labels, 1):
                found[f"share {label}"] = self.sum(self.share * (band[self.level] == number))
        return found or {"share": np.ones(self.sets)}  # every category is too rare to name
