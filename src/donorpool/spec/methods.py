"""The ways to form classes, and their settings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, get_args

from donorpool._util.names import Names, as_names
from donorpool.clustering.fastclus import KMeans
from donorpool.errors import SettingsError, check_choice, check_count, quoted
from donorpool.io.opening import Data
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

Matrix = Literal["pooled", "separate", "joint", "tested"]


@dataclass(frozen=True)
class Learned:
    """Cluster cells by the distribution of the target, letting thin cells borrow from related ones.

    Attributes:
        max_classes: A cap on the classes and own pools together. By default, held-out accuracy decides.
        min_donors: The fewest donors in a pool. By default up to 10, if like donors can be found.
        own_pool_donors: A cell with this many donors keeps its own pool.
    """

    name: ClassVar[str] = "learned"
    max_classes: int | None = None
    min_donors: int | None = None
    own_pool_donors: int = 50

    def __post_init__(self) -> None:
        _check_counts(self, "max_classes", "min_donors", "own_pool_donors")


@dataclass(frozen=True)
class Cells:
    """The plain cross-classification: each combination of `by` values is a class.

    Attributes:
        min_donors: The fewest donors in a pool; a thinner one widens.
    """

    name: ClassVar[str] = "cells"
    min_donors: int = 1

    def __post_init__(self) -> None:
        _check_counts(self, "min_donors")


@dataclass(frozen=True)
class Scores:
    """What stands for a cell's distribution in Langlet's method. A category always has its shares.

    Attributes:
        statistics: Any of "mean", "sd", "skewness", percentiles such as "p25", and "shares" of bands.
        edges: Where the bands for "shares" start. By default at the deciles.
        standardise: Give each score the same variance. The paper does not.
        also: Further variables whose scores join the target's, each in units of its own spread.
    """

    statistics: Names = ("mean", "sd")
    edges: Sequence[float] = ()
    standardise: bool = False
    also: Names = ()

    def __post_init__(self) -> None:
        for option in ("statistics", "also"):
            object.__setattr__(self, option, as_names(getattr(self, option)))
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
    """Langlet's method: cluster cells by a few statistics, weighted by size. The defaults are the paper's.

    Attributes:
        clusters: The number of clusters, besides the special groups and the catch-all.
        scores: The statistics to cluster on, or `Scores(...)`.
        special: Groups set aside, by name: codes of the first `by` column, where `V3*` means a prefix.
        min_observations: A cell with fewer respondents goes to the catch-all.
        matrix: How `within` groups enter: "pooled", "separate" matrices, "joint" rows that hold every
            group's scores, or "tested", which separates only the cells whose groups differ.
        clustering: `KMeans(...)`, or "ward" for a hierarchy.
        weighted: Whether a cell counts in proportion to its respondents.
        max_classes: A cap on the rows of a matrix, met by forming fewer clusters. The paper's was 40.
        min_donors: The fewest donors in a pool; a thinner one widens.
        bands: Among several `by` columns, a quantity is cut into this many bands; 0 leaves it whole.
        curve: Other numbers of clusters for which to report R².
    """

    name: ClassVar[str] = "langlet"
    clusters: int = 36
    scores: Names | Scores = ("mean", "sd")
    special: Mapping[str, Names] = field(default_factory=dict)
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
        check_choice("matrix", self.matrix, get_args(Matrix))
        if not isinstance(self.clustering, KMeans):
            check_choice("clustering", self.clustering, ("kmeans", "ward"))
        if not isinstance(self.special, Mapping):
            raise SettingsError("special must give codes by name, as in {'newborns': 'V3*'}.")
        if not isinstance(self.curve, Sequence):
            raise SettingsError(f"curve is {quoted(self.curve)}. Give a list of numbers of clusters.")
        for count in self.curve:
            check_count("A number of clusters", count)
        if self.max_classes is not None:
            check_count(
                "With the special groups and the catch-all, max_classes",
                self.max_classes,
                len(self.special) + 2,
            )
        object.__setattr__(self, "scores", self.scoring)
        if isinstance(self.clustering, KMeans) and not isinstance(self.clustering.seeds[0], str):
            given = len(self.clustering.seeds)
            if self.clusters not in (given, Langlet.clusters) or given + len(self.special) >= (
                self.max_classes or 2**62
            ):
                raise SettingsError(
                    f"{given} seeds are given, against clusters or max_classes. Make them agree."
                )

    @property
    def scoring(self) -> Scores:
        return self.scores if isinstance(self.scores, Scores) else Scores(self.scores)


@dataclass(frozen=True, eq=False)
class Grouping:
    """An office's own classes: a table with `by` columns and a class for each row.

    Attributes:
        table: A frame or a file. With one `by` column, a code such as `V3*` means a prefix.
        column: The column of classes, if the table has others besides.
        special: Codes to leave out of the R², to compare it with that of `Langlet` with the same groups.
        min_donors: The fewest donors in a pool; a thinner one widens.
    """

    name: ClassVar[str] = "grouping"
    table: Data
    column: str | None = None
    min_donors: int = 1
    special: Mapping[str, Names] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.column, str | None) or not isinstance(self.special, Mapping):
            raise SettingsError("A grouping takes its column by name, and special groups as codes by name.")
        _check_counts(self, "min_donors")


def _check_counts(settings: object, *options: str) -> None:
    for option in options:
        value = getattr(settings, option)
        if value is not None or getattr(type(settings), option) is not None:
            check_count(option, value)


Method = Learned | Langlet | Cells | Grouping
METHODS: dict[str, type[Learned | Langlet | Cells]] = {m.name: m for m in (Learned, Langlet, Cells)}


def as_method(method: str | Method | None) -> Method:
    if isinstance(method, Method):
        return method
    check_choice("The method", method or "learned", list(METHODS))
    return METHODS[method or "learned"]()
