"""The methods of forming imputation classes, each as a frozen set of settings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

from donorpool._util.names import Names, as_names
from donorpool.clustering.fastclus import KMeans
from donorpool.errors import SettingsError, check_choice, check_count, quoted
from donorpool.io.opening import Data
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

type Matrix = Literal["pooled", "separate", "joint", "tested"]


@dataclass(frozen=True)
class Learned:
    """The default method, which learns imputation classes from the respondents.

    An additive model with shrinkage predicts the distribution of the target in each cell, so that a cell with
    few respondents borrows strength from related cells. The predictions are clustered by k-means, into as
    many classes as best balance the bias of wide classes against the variance of small pools.

    Attributes:
        max_classes: A limit on the number of classes and single-cell pools together. By default there is
            none.
        min_donors: The fewest donors in a pool. By default a pool is widened to 10 donors, or fewer in a
            small file, but only while similar donors can be found.
        own_pool_donors: A cell with this many donors is a donor pool by itself.

    Raises:
        SettingsError: If a setting is not a whole number of at least 1.

    Example:
        >>> import donorpool as dp
        >>> import polars as pl
        >>> data = pl.DataFrame({"ward": list("abcd") * 10, "age": [1, 2, 70, 72] * 10})
        >>> classes = dp.build_classes(data, "age", by="ward", method=dp.Learned(max_classes=2))
        >>> classes.assign(data.head(4)).to_list()
        [1, 1, 2, 2]
    """

    name: ClassVar[str] = "learned"
    max_classes: int | None = None
    min_donors: int | None = None
    own_pool_donors: int = 50

    def __post_init__(self) -> None:
        _check_counts(self, "max_classes", "min_donors", "own_pool_donors")


@dataclass(frozen=True)
class Cells:
    """The plain cross-classification, in which each combination of `by` values is an imputation class.

    Attributes:
        min_donors: The fewest donors in a pool. A smaller pool is widened to the nearest classes.

    Raises:
        SettingsError: If `min_donors` is not a whole number of at least 1.

    Example:
        >>> import donorpool as dp
        >>> import polars as pl
        >>> data = pl.DataFrame({"ward": list("abcd") * 10, "age": [1, 2, 70, 72] * 10})
        >>> len(dp.build_classes(data, "age", by="ward", method=dp.Cells(min_donors=5)))
        4
    """

    name: ClassVar[str] = "cells"
    min_donors: int = 1

    def __post_init__(self) -> None:
        _check_counts(self, "min_donors")


@dataclass(frozen=True)
class Scores:
    """The statistics that represent a cell's distribution of the target in Langlet's method.

    A categorical target is always scored by the shares of its categories.

    Attributes:
        statistics: Any of "mean", "sd", "skewness", a percentile such as "p25", and "shares", which is the
            share of respondents in each band of the target.
        edges: The values at which the bands for "shares" start. By default they are the deciles.
        standardise: Whether to give every score the same variance. Langlet did not.
        also: Further variables whose scores join the target's. Each variable, the target included, is then
            measured in its own standard deviations.

    Raises:
        SettingsError: If a statistic is unknown, or if `edges` are not numbers or come without "shares".

    Example:
        >>> import donorpool as dp
        >>> import polars as pl
        >>> data = pl.DataFrame({"ward": list("abcd") * 10, "age": [1, 2, 70, 72] * 10})
        >>> method = dp.Langlet(clusters=2, scores=dp.Scores(["p25", "p75"], standardise=True))
        >>> dp.build_classes(data, "age", by="ward", method=method).assign(data.head(4)).to_list()
        [1, 1, 2, 2]
    """

    statistics: Names = ("mean", "sd")
    edges: Sequence[float] = ()
    standardise: bool = False
    also: Names = ()

    def __post_init__(self) -> None:
        for option in ("statistics", "also"):
            object.__setattr__(self, option, as_names(getattr(self, option)))
        # An empty list is checked as an empty name, so that the error lists the choices.
        for statistic in as_names(self.statistics) or ("",):
            if not re.fullmatch(r"p[1-9]\d?", statistic):
                check_choice("A score", statistic, ("mean", "sd", "skewness", "shares", "p10", "p50", "p90"))
        try:
            object.__setattr__(self, "edges", tuple(sorted({float(edge) for edge in as_names(self.edges)})))
        except TypeError, ValueError:
            raise SettingsError(f"edges is {quoted(self.edges)}. Give a list of numbers.") from None
        if self.edges and "shares" not in as_names(self.statistics):
            raise SettingsError(
                "The edges serve only the score 'shares'. Name that score, or leave them out."
            )


@dataclass(frozen=True)
class Langlet:
    """Langlet's method, which clusters cells by a few statistics of the target, weighted by their size.

    The classes are the special groups, the clusters and one catch-all class for small cells. They form the
    rows of an imputation matrix, whose columns are the `within` groups. The defaults are those of his paper.

    Attributes:
        clusters: The number of clusters, besides the special groups and the catch-all class.
        scores: The names of the statistics to cluster on, or a `Scores`.
        special: Groups to set aside as classes, each a name with codes of the first `by` column. A code such
            as `V3*` is a prefix.
        min_observations: A cell with fewer respondents goes to the catch-all class. It must be at least 5.
        matrix: How the `within` groups are treated. "pooled" scores a combination of `by` values over all
            groups, "separate" clusters each group by itself, and "joint" clusters on every group's scores at
            once. "tested" separates only the combinations whose groups differ by a chi-square test.
        clustering: "kmeans", a `KMeans` with other settings, or "ward" for Ward's hierarchical method.
        weighted: Whether a cell counts in proportion to its number of respondents.
        max_classes: A limit on the rows of a matrix, which is met by forming fewer clusters. Langlet's
            was 40.
        min_donors: The fewest donors in a pool. A smaller pool is widened to the nearest classes.
        bands: If there are several `by` columns, a quantity among them is cut into this many bands. With 0
            this is not done.
        curve: Other numbers of clusters for which to report R².

    Raises:
        SettingsError: If a setting is out of range, or if given seeds contradict `clusters` or `max_classes`.

    Example:
        >>> import donorpool as dp
        >>> import polars as pl
        >>> data = pl.DataFrame({"ward": list("abcd") * 10, "age": [1, 2, 70, 72] * 10})
        >>> method = dp.Langlet(clusters=2, special={"newborns": "a"})
        >>> dp.build_classes(data, "age", by="ward", method=method).assign(data.head(4)).to_list()
        [1, 2, 3, 3]
    """

    name: ClassVar[str] = "langlet"
    clusters: int = 36
    scores: Names | Scores = ("mean", "sd")
    special: Mapping[str, Names] = frozendict()
    min_observations: int = 10
    matrix: Matrix = "pooled"
    clustering: KMeans | Literal["kmeans", "ward"] = "kmeans"
    weighted: bool = True
    max_classes: int | None = None
    min_donors: int = 1
    bands: int = 10
    curve: Sequence[int] = (2, 5, 10, 15, 25)

    def __post_init__(self) -> None:
        _check_counts(self, "clusters", "max_classes", "min_donors")
        check_count("min_observations", self.min_observations, least=FEWEST_TO_SHOW)
        check_count("bands", self.bands, least=0)
        check_choice("matrix", self.matrix, get_args(Matrix.__value__))
        if not isinstance(self.clustering, KMeans):
            check_choice("clustering", self.clustering, ("kmeans", "ward"))
        if not isinstance(self.special, Mapping):
            raise SettingsError("special must give codes by name, as in {'newborns': 'V3*'}.")
        if not isinstance(self.curve, Sequence):
            raise SettingsError(f"curve is {quoted(self.curve)}. Give a list of numbers of clusters.")
        for count in self.curve:
            check_count("A number of clusters", count)
        if self.max_classes is not None:
            least = len(self.special) + 2
            check_count("With the special groups and the catch-all, max_classes", self.max_classes, least)
        object.__setattr__(self, "special", frozendict(self.special))
        object.__setattr__(self, "scores", self.scoring)
        if isinstance(self.clustering, KMeans) and not isinstance(self.clustering.seeds[0], str):
            given = len(self.clustering.seeds)
            too_many = self.max_classes is not None and given + len(self.special) >= self.max_classes
            if too_many or self.clusters not in (given, Langlet.clusters):
                raise SettingsError(
                    f"{given} seeds are given, against clusters or max_classes. Make them agree."
                )

    @property
    def scoring(self) -> Scores:
        """The setting `scores` in its full form.

        Returns:
            The `Scores` that was given, or one that holds the statistics that were named.
        """
        return self.scores if isinstance(self.scores, Scores) else Scores(self.scores)


@dataclass(frozen=True, eq=False)
class Grouping:
    """An office's own imputation classes, given as a table of `by` values and their classes.

    Values that the table does not list form one more class.

    Attributes:
        table: A data frame or a file. If it has one `by` column, a code such as `V3*` is a prefix.
        column: The name of the table's column of classes. It is needed only if several columns could be that.
        min_donors: The fewest donors in a pool. A smaller pool is widened to the nearest classes.
        special: Named groups of codes to leave out of the R², so that it can be compared with the R² of
            `Langlet` with the same special groups.

    Raises:
        SettingsError: If `column` is not a name, `special` is not a mapping, or `min_donors` is below 1.

    Example:
        >>> import donorpool as dp
        >>> import polars as pl
        >>> data = pl.DataFrame({"ward": list("abcd") * 10, "age": [1, 2, 70, 72] * 10})
        >>> table = pl.DataFrame({"ward": list("abcd"), "unit": ["child", "child", "elder", "elder"]})
        >>> classes = dp.build_classes(data, "age", by="ward", method=dp.Grouping(table))
        >>> classes.assign(data.head(4)).to_list()
        [1, 1, 2, 2]
    """

    name: ClassVar[str] = "grouping"
    table: Data
    column: str | None = None
    min_donors: int = 1
    special: Mapping[str, Names] = frozendict()

    def __post_init__(self) -> None:
        if not isinstance(self.column, str | None) or not isinstance(self.special, Mapping):
            raise SettingsError("A grouping takes its column by name, and special groups as codes by name.")
        _check_counts(self, "min_donors")
        object.__setattr__(self, "special", frozendict(self.special))


def _check_counts(settings: object, *options: str) -> None:
    """Checks that settings are whole numbers of at least 1. One may be None only if that is its default."""
    for option in options:
        value = getattr(settings, option)
        if value is not None or getattr(type(settings), option) is not None:
            check_count(option, value)


Method = Learned | Langlet | Cells | Grouping
# These methods can be chosen by name alone. A grouping cannot, since it needs a table.
METHODS: dict[str, type[Learned | Langlet | Cells]] = {m.name: m for m in (Learned, Langlet, Cells)}


def as_method(method: str | Method | None) -> Method:
    """Returns the settings of a method that was given by its settings, by its name, or not at all."""
    if isinstance(method, Method):
        return method
    check_choice("The method", method or "learned", list(METHODS))
    return METHODS[method or "learned"]()
