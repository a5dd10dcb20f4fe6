"""A description of each class that a person can review, and that gives away no respondent's value."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from donorpool._util.arrays import (
    Floats,
    Ints,
    compress,
    count_pairs,
    cross_classify,
    first_members,
    gather,
    group_counts,
    group_sum,
)
from donorpool.classes.bands import spelt
from donorpool.classes.cells import CellTable
from donorpool.classes.learned.selection import own_pools
from donorpool.classes.placement import Placement
from donorpool.classes.training import Draft, Training
from donorpool.classes.vectors import FEW_VALUES
from donorpool.columns.column import UNKNOWN, Column
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, Profile, Scored

MOST_CODES_NAMED = 5
MOST_GROUPS, MOST_ROWS = 50, 10_000  # of an imputation matrix


def profiles(training: Training, draft: Draft, placement: Placement) -> tuple[list[Profile], list[str]]:
    """Each class's profile, and the `within` groups by which its donors are counted."""
    cells, labels, count = placement.cells, placement.labels, len(draft.centres) + 1
    cell = compress(cells.of_record, training.responds)
    sizes = group_sum(cell, training.times, cells.size)
    donors = np.bincount(labels, sizes, count).astype(np.int64)
    occupied = np.bincount(labels[sizes > 0], minlength=count)
    pools = np.bincount(labels[own_pools(sizes, draft.pooling)], minlength=count)
    named = [name for name in cells.columns if name not in (*training.roles.within, training.roles.unit)]
    codes = [
        _main_codes(cells.columns[name], labels, sizes, count, name in _quantities(draft)) for name in named
    ]
    statistics = _statistics(training.target, gather(labels, cell), training.reported, count, training.times)
    groups, matrix = _matrix(cells, training.roles.within, labels, sizes, count)
    return [
        Profile(
            name=draft.names[number - 1] if draft.names else None,
            by_group=matrix[number],
            centre=draft.centres[number - 1],
            codes="; ".join(f"{name}: {texts[number]}" for name, texts in zip(named, codes, strict=True)),
            cells=int(occupied[number]),
            donors=int(donors[number]),
            reach=None if draft.reaches is None else draft.reaches[number - 1],
            own_pools=int(pools[number]),
            **(statistics[number] if donors[number] >= FEWEST_TO_SHOW else {}),
        )
        for number in range(1, count)
    ], groups


def _matrix(
    cells: CellTable, within: Sequence[str], labels: Ints, sizes: Floats, count: int
) -> tuple[list[str], list[list[int]]]:
    """The imputation matrix: the groups that have donors, and each class's donors in them."""
    group = cells.crossed(within)
    stocked = np.flatnonzero(np.bincount(group, sizes))
    if not within or len(stocked) > MOST_GROUPS or count > MOST_ROWS:
        return [], [[]] * count
    matrix = np.zeros((count, len(stocked)), np.int64)
    np.add.at(
        matrix,
        (labels[sizes > 0], np.searchsorted(stocked, group[sizes > 0])),
        sizes[sizes > 0].astype(np.int64),
    )
    return [cells.title(cell, within) for cell in first_members(group)[stocked]], matrix.tolist()


def _main_codes(column: Column, labels: Ints, sizes: Floats, count: int, ordered: bool) -> list[str]:
    """For each class, the levels that it holds most in excess, or where most of an `ordered` column lies."""
    (label, level), entry = cross_classify([labels, column.codes], len(labels))
    size = np.bincount(entry, sizes)
    expected = np.bincount(label, size)[label] * np.bincount(level, size)[level] / sizes.sum()
    text = column.labels.gather(level).fill_null("unknown")
    entries = pl.DataFrame({"label": label, "text": text, "size": size, "excess": size - expected})
    entries = entries.filter(pl.Series((size > 0) & ((level != UNKNOWN) | (not ordered))))
    if ordered:
        share = pl.col("size").cum_sum() / pl.col("size").sum()
        low, high = (pl.col("text").filter(share >= bound).first() for bound in (0.1, 0.9))
        low, high = low.str.replace(" to <.*", ""), high.str.replace(".* to <", "<")
        span = pl.format("mostly {} to {}", low, high)
        wording = pl.when(pl.len() > 1).then(span).otherwise(pl.col("text").first())
    else:
        entries = entries.sort("excess", descending=True, maintain_order=True)
        main = (
            pl.col("text")
            .filter((pl.col("excess") > 0) | (pl.int_range(pl.len()) == 0))
            .head(MOST_CODES_NAMED)
        )
        more = pl.len() - main.len()
        rest = pl.when(more > 0).then(pl.format(" and {} more", more)).otherwise(pl.lit(""))
        wording = main.str.join(", ") + rest
    found = dict(entries.group_by("label").agg(text=wording).iter_rows())
    return [found.get(number, "none" if not ordered else "unknown") for number in range(count)]


def _quantities(draft: Draft) -> set[str]:
    """The columns that the classes use by band and not by prefix."""
    views = (
        [view for term in draft.rule.terms for view in term.views] if isinstance(draft.rule, Scored) else []
    )
    return {view.column for view in views if view.edges} - {view.column for view in views if view.prefix}


def _statistics(
    target: Column, labels: Ints, levels: Ints, count: int, repeats: Floats | None
) -> list[dict[str, Any]]:
    label, level, times = count_pairs(labels, levels, repeats)
    size = np.maximum(np.bincount(label, times, count), 1)
    statistics: list[dict[str, Any]] = [{} for _ in range(count)]
    if target.is_quantity:
        scale = np.abs(target.numbers[level]).max() or 1.0  # keeps squares finite
        values = target.numbers[level] / scale
        mean = np.bincount(label, times * values, count) / size
        variance = np.bincount(label, times * (values - mean[label]) ** 2, count) / np.maximum(size - 1, 1)
        for entry_of_class, m, s in zip(statistics, mean * scale, np.sqrt(variance) * scale, strict=True):
            shown = spelt(m // 1, dated=True) if target.form == "date" else _figures(m, s)
            entry_of_class |= {"mean": shown, "sd": _figures(s, s)}
    if not target.is_quantity or np.count_nonzero(group_counts(level)) <= FEW_VALUES:
        order = np.lexsort((-times, label))
        commonest = order[np.diff(label[order], prepend=-1) > 0]
        for index in commonest[times[commonest] >= FEWEST_TO_SHOW]:
            share = round(float(times[index] / size[label[index]]), 2)
            statistics[label[index]] |= {"mode": target.labels[int(level[index])], "mode_share": share}
    return statistics


def _figures(value: float, spread: float) -> float:
    """Rounded at the spread's third figure, or at its own where there is no spread."""
    size = spread if spread > 1e-9 * abs(value) else abs(value)
    return round(float(value), 3 - math.ceil(math.log10(size))) + 0.0 if size else 0.0
