"""The auxiliary values that distinguish each class, among those that are common enough to publish."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats, Ints, cross_classify, group_sum
from donorpool._util.names import as_names, without
from donorpool.classes.bands import band_edges, banded
from donorpool.classes.placement import Placement
from donorpool.columns.column import Column
from donorpool.dataset.auxiliaries import auxiliary
from donorpool.dataset.completed import CompletedData
from donorpool.report.disclosure import FEWEST_FOR_QUARTILES, is_small
from donorpool.report.indices import indexed_curves, strongest_columns
from donorpool.report.text.wording import rounded
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Definition, ScoreRule

MOST_COLUMNS = 3  # A class is described by at most this many auxiliary columns.
# A quantity is cut into bands if over this share of its values are too rare to be named as quartiles.
MOSTLY_RARE = 0.25
MOST_DECIMALS = 4  # It is also cut into bands if its values have more decimals than this, to keep them short.
BANDS = 40  # A quantity is cut into at most this many bands.


class TypicalCodes(NamedTuple):
    """One auxiliary column's typical values in one class.

    Attributes:
        column: The column's name.
        texts: Its codes, starting with the most over-represented. For a quantity, the one text is the
            interquartile range, or the mean if the class is too small for quartiles.
    """

    column: str
    texts: list[str]


def typical_codes(
    data: CompletedData, definition: Definition, placement: Placement, responds: Bools, shown: Bools
) -> dict[int, list[TypicalCodes]]:
    """For each class number that is `shown`, the typical values of the columns on which it differs most.

    The candidates are the columns that define cells and the strongest columns in the indices. The latter are
    read from `data`, for the records marked in `responds`. The id is never described.
    """
    cells = placement.cells
    cell = cells.of_record[responds]
    cell_sizes = np.where(shown[placement.labels], group_sum(cell, None, cells.size), 0)
    if not cell_sizes.any():
        return {}
    names = without(definition.by, [*definition.useless, *as_names(data.dataset.main.id)])
    strongest = [name for name in strongest_columns(definition) if name in names][:MOST_COLUMNS]
    auxiliaries = {column.name: column for column in definition.auxiliaries}
    quantities = _quantities(definition)
    candidates: dict[int, list[tuple[float, TypicalCodes]]] = defaultdict(list)
    for name in names:
        if name in cells.columns:
            column = cells.columns[name]
            labels = placement.labels
            sizes = cell_sizes
        elif name in strongest:
            column = auxiliary(data, name, "by", auxiliaries[name].form, responds).take(responds)
            labels = placement.labels[cell]
            sizes = shown[labels].astype(np.float64)
        else:
            continue
        if auxiliaries[name].edges:
            described = _interquartile_ranges(_class_by_level(column, labels, sizes)).rows()
        elif name in quantities:
            described = _ranges_or_means(column, labels, sizes)
        else:
            described = _common_levels(_class_by_level(column, labels, sizes)).rows()
        for number, contrast, texts in described:
            # Rounding keeps floating-point error from deciding the order of columns that tie.
            candidates[number].append((round(contrast, 6), TypicalCodes(name, texts)))
    return {
        number: [codes for _, codes in sorted(columns, key=lambda pair: -pair[0])[:MOST_COLUMNS]]
        for number, columns in candidates.items()
    }


def _quantities(definition: Definition) -> set[str]:
    """The columns that the classes treat as quantities, by using bands or curves but no prefixes."""
    terms = definition.rule.terms if isinstance(definition.rule, ScoreRule) else []
    views = [view for term in terms for view in term.views]
    in_bands = {view.column for view in views if view.edges}
    smoothed = {curve.column for curve in indexed_curves(definition) if len(curve.knots or ()) > 2}
    return (in_bands | smoothed) - {view.column for view in views if view.prefix}


def _ranges_or_means(column: Column, labels: Ints, sizes: Floats) -> list[tuple[int, float, list[str]]]:
    """Each class's number, its contrast with the file, and its interquartile range or else its mean.

    `labels` and `sizes` have the class and the number of respondents for each of the column's entries.
    """
    counts = group_sum(column.codes, sizes, column.size)
    counts[np.isnan(column.numbers)] = 0
    if not counts.any():
        return []
    grouped = column
    present = column.numbers[counts > 0]
    fractions = present % 1
    is_long = np.abs(fractions - fractions.round(MOST_DECIMALS)).max() > 1e-7
    if is_long or np.count_nonzero(is_small(counts)) > MOSTLY_RARE * len(present):
        edges = band_edges(column.numbers, counts.astype(np.int64), BANDS)
        grouped = banded(column, edges) if edges else column
    described = _interquartile_ranges(_class_by_level(grouped, labels, sizes)).rows()

    known_sizes = np.where(counts[column.codes] > 0, sizes, 0)
    class_sizes = group_sum(labels, known_sizes)
    # A mean is not typical of a class in which most respondents lack the value.
    has_mean = class_sizes >= np.maximum(group_sum(labels, sizes) / 2, FEWEST_TO_SHOW)
    too_few = np.flatnonzero(has_mean & (class_sizes < FEWEST_FOR_QUARTILES))
    if len(too_few):
        values = np.nan_to_num(column.numbers)
        means = group_sum(labels, values[column.codes] * known_sizes) / np.maximum(class_sizes, 1)
        mid_ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        ranks = group_sum(labels, mid_ranks[column.codes] * known_sizes) / np.maximum(class_sizes, 1)
        shares = counts / counts.sum()
        spread = float(np.abs(values - values @ shares) @ shares)
        for number in too_few.tolist():
            mean = rounded(float(means[number]), spread, column.form == "date", digits=2)
            described.append((number, abs(2 * float(ranks[number]) - 1), [f"mean {mean}"]))
    return described


def _class_by_level(column: Column, labels: Ints, cell_sizes: Floats) -> pl.DataFrame:
    """Cross-tabulates respondents by class and by level of a column, with a row for each pair that occurs.

    "size" counts the pair's respondents, and "excess" is the level's share of the class less its share of
    the file. "common" says whether the file has the level often enough to name it. "rank" is the level's
    mid-rank among the file's known values, from 0 to 1. Within a class, rows are in the order of the levels.
    """
    occupied = np.flatnonzero(cell_sizes)
    (label, level), row = cross_classify([labels[occupied], column.codes[occupied]], len(occupied))
    size = group_sum(row, cell_sizes[occupied])
    share = group_sum(level, size) / size.sum()
    known_share = np.r_[0, share[1:]]
    mid_rank = (np.cumsum(known_share) - known_share / 2) / (known_share.sum() or 1)
    return pl.DataFrame(
        {
            "class": label,
            "text": column.labels.gather(level),
            "size": size,
            "common": group_sum(level, size)[level] >= FEWEST_TO_SHOW,
            "excess": size / group_sum(label, size)[label] - share[level],
            "rank": mid_rank[level],
        }
    )


def _common_levels(table: pl.DataFrame) -> pl.DataFrame:
    """Each class's contrast with the file, from 0 to 1, and its levels that are common enough to publish."""
    common = table.filter(pl.col("size") >= FEWEST_TO_SHOW)
    by_class = common.sort("excess", descending=True, maintain_order=True).group_by("class")
    return by_class.agg(pl.col("excess").clip(0).sum(), pl.col("text").fill_null("unknown"))


def _interquartile_ranges(table: pl.DataFrame) -> pl.DataFrame:
    """Each class's contrast with the file, from 0 to 1, and its interquartile range in words.

    Each quartile is moved up to the next value that is common enough to publish.
    """
    size = pl.col("size")
    low, high = (
        pl.col("text").filter(pl.col("common") & (size.cum_sum() >= share * size.sum())).first()
        for share in (0.25, 0.75)
    )
    # A level may be a band such as "20 to <30", of which only the outer edge is wanted.
    start = low.str.replace(" to <.*", "")
    end = high.str.replace(".* to <", "<")
    span = (
        pl.when(low == high)
        .then(low)
        .when(start.str.starts_with("<") & end.str.starts_with("<"))
        .then(end)
        .when(end.str.ends_with("+") & ~start.str.starts_with("<"))
        .then(pl.format("{}+", start))
        .otherwise(pl.format("{} to {}", start, end))
    )
    text = pl.format("mostly {}", span)
    contrast = (2 * (pl.col("rank") * size).sum() / size.sum() - 1).abs()
    large = table.drop_nulls("text").filter(size.sum().over("class") >= FEWEST_FOR_QUARTILES)
    ranges = large.group_by("class").agg(contrast=contrast, text=text)
    return ranges.drop_nulls("text").with_columns(pl.concat_list("text"))
