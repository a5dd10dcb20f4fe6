"""The distribution of one variable in each of many sets of records, such as cells or donor pools."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify, group_sum, offsets
from donorpool._util.names import as_names
from donorpool.classes.bands import band_edges, band_labels, band_of
from donorpool.columns.column import Column
from donorpool.spec.methods import Scores
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

MOST_SHARES = 50  # A categorical variable is scored by the shares of at most this many common categories.


@dataclass(frozen=True)
class Distributions:
    """A sparse frequency table with an entry for each set and level that occur together, in that order.

    Attributes:
        column: The variable whose levels are counted.
        sets: The number of sets.
        set_index: Each entry's set.
        level: Each entry's level of the variable.
        count: Each entry's number of records.
        mass: Each entry's total weight.
    """

    column: Column
    sets: int
    set_index: Ints
    level: Ints
    count: Floats
    mass: Floats

    @classmethod
    def of(
        cls,
        column: Column,
        sets: int,
        set_index: Ints,
        level: Ints,
        count: Floats | None = None,
        mass: Floats | None = None,
    ) -> Distributions:
        """Tabulates rows by set and level. By default a row counts once, and its weight is its count."""
        (owners, levels), entry = cross_classify([set_index, level], len(set_index))
        counts = group_sum(entry, count)
        return cls(column, sets, owners, levels, counts, counts if mass is None else group_sum(entry, mass))

    def merged(self, into: Ints, sets: int) -> Distributions:
        """Returns the distributions after each set joins the set `into`, or is left out if that is -1."""
        set_index = into[self.set_index]
        used = set_index >= 0
        return self.of(
            self.column, sets, set_index[used], self.level[used], self.count[used], self.mass[used]
        )

    def sum(self, values: Floats | Bools) -> Floats:
        """Returns each set's total of values that are given by entry."""
        return group_sum(self.set_index, values, self.sets)

    @cached_property
    def sizes(self) -> Floats:
        """The number of records in each set."""
        return self.sum(self.count)

    @cached_property
    def share(self) -> Floats:
        """Each entry's share of the weight of its set."""
        return self.mass / self.sum(self.mass)[self.set_index]

    @cached_property
    def bounds(self) -> Ints:
        """The index of each set's first entry, followed by the number of entries."""
        return offsets(np.bincount(self.set_index, minlength=self.sets))

    def cumulative(self, values: Floats) -> Floats:
        """Returns the cumulative sums of values that are given by entry, starting afresh in each set."""
        before: Floats = np.concatenate([[0], np.cumsum(values)])
        return before[1:] - before[self.bounds[self.set_index]]

    def statistic(self, name: str) -> Floats:
        """Returns each set's "mean", "sd" (with divisor n - 1), "skewness", or a percentile such as "p25"."""
        values = self.column.numbers[self.level]
        if name.startswith("p"):
            reached = self.cumulative(self.share) >= int(name[1:]) / 100 - 1e-9
            first = self.bounds[:-1] + self.sum(~reached).astype(np.int64)
            percentiles: Floats = np.append(values, 0.0)[np.minimum(first, len(values))]
            return percentiles
        mean = self.sum(self.share * values)
        if name == "mean":
            return mean
        deviations = values - mean[self.set_index]
        variance = self.sum(self.share * deviations**2)
        if name == "sd":
            return np.sqrt(variance * self.sizes / np.maximum(self.sizes - 1, 1))
        third_moment = self.sum(self.share * deviations**3)
        return np.divide(third_moment, variance**1.5, out=np.zeros(self.sets), where=variance > 0)

    def scores(self, scoring: Scores, overall: Distributions) -> dict[str, Floats]:
        """Returns each set's scores for Langlet's method, by name.

        `overall` has all the respondents in one set. It decides the bands or categories that get a share.
        """
        scores = {}
        names = as_names(scoring.statistics) if self.column.is_quantity else ("shares",)
        for name in names:
            if name == "shares":
                band, labels = overall._bands_for_shares(scoring)
                for number, label in enumerate(labels, 1):
                    scores[f"share {label}"] = self.sum(np.where(band[self.level] == number, self.share, 0))
            else:
                scores[name] = self.statistic(name)
        # If every category is too rare to be named, a constant score makes all the sets alike.
        return scores or {"share": np.ones(self.sets)}

    def _bands_for_shares(self, scoring: Scores) -> tuple[Ints, list[str]]:
        """Returns each level's band, counted from 1, and the bands' labels. A rare category has band 0."""
        column = self.column
        counts = np.bincount(self.level, self.count, column.size).astype(np.int64)
        if column.is_quantity:
            edges = list(scoring.edges) or band_edges(column.numbers, counts, 10) or [0.0]
            return band_of(column.numbers, edges), band_labels(edges, column.form == "date")
        shown = min(int((counts >= FEWEST_TO_SHOW).sum()), MOST_SHARES)
        common = np.sort(np.argsort(-counts, kind="stable")[:shown])
        band = np.zeros(column.size, np.int64)
        band[common] = np.arange(len(common)) + 1
        return band, column.labels.gather(common).to_list()
