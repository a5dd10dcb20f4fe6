"""What sets each class apart, in codes that five of its respondents share."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, cross_classify, group_sum
from donorpool._util.names import without
from donorpool.classes.placement import Placement
from donorpool.columns.column import Column
from donorpool.report.disclosure import FEWEST_FOR_QUARTILES
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Definition, ScoreRule

MOST_COLUMNS = 3


class Codes(NamedTuple):
    """A column's levels, the most telling first; or for a quantity, the range of its middle half."""

    column: str
    texts: list[str]


def class_codes(
    definition: Definition, placement: Placement, sizes: Floats, id: str | None
) -> dict[int, list[Codes]]:
    """By class, the columns on which it differs most from the file, given each cell's respondents."""
    terms = definition.rule.terms if isinstance(definition.rule, ScoreRule) else []
    views = [view for term in terms for view in term.views]
    ordered = {v.column for v in views if v.edges} - {v.column for v in views if v.prefix}
    ordered |= {auxiliary.name for auxiliary in definition.auxiliaries if auxiliary.edges}
    found: dict[int, list[tuple[float, Codes]]] = defaultdict(list)
    for name in without(definition.by, [*definition.useless, *filter(None, [id])]):
        if name in placement.cells.columns and sizes.any():
            entries = _entries(placement.cells.columns[name], placement.labels, sizes)
            for number, strength, texts in (_ranges if name in ordered else _levels)(entries).iter_rows():
                found[number].append((strength, Codes(name, texts)))
    return {
        number: [codes for _, codes in sorted(own, key=lambda pair: -round(pair[0], 6))[:MOST_COLUMNS]]
        for number, own in found.items()
    }


def _entries(column: Column, labels: Ints, sizes: Floats) -> pl.DataFrame:
    """A row for each class and level, in the order of the levels."""
    stocked = np.flatnonzero(sizes)
    (label, level), entry = cross_classify([labels[stocked], column.codes[stocked]], len(stocked))
    size = group_sum(entry, sizes[stocked])
    share = group_sum(level, size) / size.sum()
    known = share * (np.arange(len(share)) > 0)
    return pl.DataFrame(
        {
            "class": label,
            "text": column.labels.gather(level),
            "size": size,
            "common": group_sum(level, size)[level] >= FEWEST_TO_SHOW,
            "excess": size / group_sum(label, size)[label] - share[level],
            "rank": ((np.cumsum(known) - known / 2) / (known.sum() or 1))[level],
        }
    )


def _levels(entries: pl.DataFrame) -> pl.DataFrame:
    common = entries.filter(pl.col("size") >= FEWEST_TO_SHOW).sort(
        "excess", descending=True, maintain_order=True
    )
    return common.group_by("class").agg(pl.col("excess").clip(0).sum(), pl.col("text").fill_null("unknown"))


def _ranges(entries: pl.DataFrame) -> pl.DataFrame:
    """Between the quartiles, each moved up to a value that five respondents share."""
    size, text = pl.col("size"), pl.col("text")
    low, high = (
        text.filter(pl.col("common") & (size.cum_sum() >= share * size.sum())).first()
        for share in (0.25, 0.75)
    )
    span = pl.format("mostly {} to {}", low.str.replace(" to <.*", ""), high.str.replace(".* to <", "<"))
    return (
        entries.drop_nulls("text")
        .filter(size.sum().over("class") >= FEWEST_FOR_QUARTILES)
        .group_by("class")
        .agg(
            strength=(2 * (pl.col("rank") * size).sum() / size.sum() - 1).abs(),
            text=pl.when(low == high).then(pl.format("mostly {}", low)).otherwise(span),
        )
        .drop_nulls("text")
        .with_columns(pl.concat_list("text"))
    )
