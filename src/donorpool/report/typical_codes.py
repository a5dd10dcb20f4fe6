"""The auxiliary values that distinguish each class, among those that are common enough to publish."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, cross_classify, group_sum
from donorpool._util.names import as_names, without
from donorpool.classes.placement import Placement
from donorpool.columns.column import Column
from donorpool.report.disclosure import FEWEST_FOR_QUARTILES
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Definition, ScoreRule

MOST_COLUMNS = 3  # A class is described by at most this many auxiliary columns.


class TypicalCodes(NamedTuple):
    """One auxiliary column's typical values in one class.

    Attributes:
        column: The column's name.
        texts: Its codes, starting with the most over-represented. For a quantity, the one text is the
            interquartile range.
    """

    column: str
    texts: list[str]


def typical_codes(
    definition: Definition, placement: Placement, cell_sizes: Floats, id: str | None
) -> dict[int, list[TypicalCodes]]:
    """For each class number, the typical values of the columns on which it differs most from the file.

    `cell_sizes` counts each cell's respondents. The `id` column is never described.
    """
    terms = definition.rule.terms if isinstance(definition.rule, ScoreRule) else []
    views = [view for term in terms for view in term.views]
    quantities = {v.column for v in views if v.edges} - {v.column for v in views if v.prefix}
    quantities |= {auxiliary.name for auxiliary in definition.auxiliaries if auxiliary.edges}
    candidates: dict[int, list[tuple[float, TypicalCodes]]] = defaultdict(list)
    for name in without(definition.by, [*definition.useless, *as_names(id)]):
        if name in placement.cells.columns and cell_sizes.any():
            table = _class_by_level(placement.cells.columns[name], placement.labels, cell_sizes)
            described = _interquartile_ranges(table) if name in quantities else _common_levels(table)
            for number, contrast, texts in described.iter_rows():
                # Rounding keeps floating-point error from deciding the order of columns that tie.
                candidates[number].append((round(contrast, 6), TypicalCodes(name, texts)))
    return {
        number: [codes for _, codes in sorted(columns, key=lambda pair: -pair[0])[:MOST_COLUMNS]]
        for number, columns in candidates.items()
    }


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
    span = pl.format("mostly {} to {}", low.str.replace(" to <.*", ""), high.str.replace(".* to <", "<"))
    text = pl.when(low == high).then(pl.format("mostly {}", low)).otherwise(span)
    contrast = (2 * (pl.col("rank") * size).sum() / size.sum() - 1).abs()
    large = table.drop_nulls("text").filter(size.sum().over("class") >= FEWEST_FOR_QUARTILES)
    ranges = large.group_by("class").agg(contrast=contrast, text=text)
    return ranges.drop_nulls("text").with_columns(pl.concat_list("text"))
