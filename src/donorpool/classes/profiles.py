"""Describing each imputation class for a reviewer, without disclosing any respondent's value."""

import math
import re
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
from donorpool.classes.bands import band_edges, banded, number_label
from donorpool.classes.cells import CellTable
from donorpool.classes.learned.selection import own_pools
from donorpool.classes.placement import Placement
from donorpool.classes.training import DraftClasses, Training
from donorpool.classes.vectors import FEW_VALUES
from donorpool.columns.column import UNKNOWN, Column
from donorpool.spec.saved_classes import FEWEST_TO_SHOW, ListRule, Profile, ScoreRule

# A target with more distinct values than this is summed by respondent, since counting its values is slow.
MOST_TALLIED = 20_000
MOST_CODES_NAMED = 5  # The description of a class names at most this many codes of each column.
# It also gives typical values of this many of the indices' columns, in so many bands, from a sample.
MOST_INDEXED_NAMED = 2
DESCRIBING_BANDS = 12
MOST_DESCRIBED = 20_000
# A quantity whose fraction takes it beyond six significant digits is shown with four.
MOST_EXACT_DIGITS = 6
SHORTENED_DIGITS = 4
# The imputation matrix, of donors by class and `within` group, is saved only if it is no larger than this.
MOST_GROUPS = 50
MOST_ROWS = 10_000


def profiles(
    training: Training, draft: DraftClasses, placement: Placement, ranking: Sequence[str]
) -> tuple[list[Profile], list[str]]:
    """Returns the profile of each class, and the titles of the `within` groups that divide its donors.

    `ranking` has the columns of any indices, strongest first. The profiles of provisional classes have
    only their counts and what a draw needs.
    """
    cells = placement.cells
    labels = placement.labels
    count = len(draft.centres) + 1  # Classes are numbered from 1, so arrays by class have a spare entry 0.
    cell = compress(cells.of_record, training.responds)
    sizes = group_sum(cell, training.times, cells.size)
    donors = np.bincount(labels, sizes, count).astype(np.int64)
    occupied = np.bincount(labels[sizes > 0], minlength=count)
    pools = np.bincount(labels[own_pools(sizes, draft.pooling)], minlength=count)
    codes: dict[str, list[str]] = {}
    statistics: list[dict[str, Any]] = [{}] * count
    groups: list[str] = []
    matrix: list[list[int]] = [[]] * count
    if not training.plan.is_provisional:
        codes = _typical_codes(training, draft, placement, sizes, ranking)
        classes = gather(labels, cell)
        statistics = _statistics(training.target, classes, training.reported, count, training.times)
        groups, matrix = _imputation_matrix(cells, training.plan.within, labels, sizes, count)
    return [
        Profile(
            name=draft.names[number - 1] if draft.names else None,
            by_group=matrix[number],
            centre=draft.centres[number - 1],
            codes="; ".join(f"{name}: {texts[number]}" for name, texts in codes.items()),
            cells=int(occupied[number]),
            donors=int(donors[number]),
            reach=None if draft.reaches is None else draft.reaches[number - 1],
            own_pools=int(pools[number]),
            **(statistics[number] if donors[number] >= FEWEST_TO_SHOW else {}),
        )
        for number in range(1, count)
    ], groups


def _typical_codes(
    training: Training, draft: DraftClasses, placement: Placement, sizes: Floats, ranking: Sequence[str]
) -> dict[str, list[str]]:
    """Returns a phrase by column and class, for the columns of the cells and the strongest of the indices."""
    count = len(draft.centres) + 1
    cells = placement.cells
    hidden = (*training.plan.within, training.plan.unit)
    indexed = [name for name in ranking if name not in hidden][:MOST_INDEXED_NAMED]
    indexed = [name for name in indexed if name not in cells.columns]
    phrases = {}
    if indexed:
        records, _ = training.sample(MOST_DESCRIBED)
        labels = placement.labels[cells.of_record[records]]
    for name in indexed:
        column = training.columns[name].take(records)
        if column.is_quantity and (column.size > FEW_VALUES + 1 or _has_rare_value(column)):
            column = banded(column, band_edges(column.numbers, column.counts, DESCRIBING_BANDS) or [0.0])
        phrases[name] = _typical_values(
            column, labels, np.ones(len(records)), count, ordered=column.is_quantity
        )
    ordered = _banded_columns(draft.rule)
    for name in (auxiliary.name for auxiliary in draft.auxiliaries if auxiliary.in_cells):
        if name not in hidden:
            column = cells.columns[name]
            phrases[name] = _typical_values(column, placement.labels, sizes, count, ordered=name in ordered)
    return phrases


def _has_rare_value(column: Column) -> bool:
    """Whether so few records have one of the column's values that it may be shown only as part of a band."""
    counts = column.counts[1:]
    return bool(np.any((counts > 0) & (counts < FEWEST_TO_SHOW)))


def _imputation_matrix(
    cells: CellTable, within: Sequence[str], labels: Ints, sizes: Floats, count: int
) -> tuple[list[str], list[list[int]]]:
    """Returns the titles of the `within` groups that have donors, and each class's donors in each of them."""
    group = cells.crossed(within)
    groups = np.flatnonzero(np.bincount(group, sizes))
    if not within or len(groups) > MOST_GROUPS or count > MOST_ROWS:
        return [], [[]] * count
    matrix = np.zeros((count, len(groups)), np.int64)
    used = sizes > 0
    np.add.at(matrix, (labels[used], np.searchsorted(groups, group[used])), sizes[used].astype(np.int64))
    return [cells.title(cell, within) for cell in first_members(group)[groups]], matrix.tolist()


def _typical_values(column: Column, labels: Ints, sizes: Floats, count: int, *, ordered: bool) -> list[str]:
    """Returns, for each class, a phrase that gives its typical values of one auxiliary column.

    For an `ordered` column this is the range from the 10th to the 90th percentile. For any other it lists
    the codes that are most over-represented in the class.
    """
    (label, level), entry = cross_classify([labels, column.codes], len(labels))
    size = np.bincount(entry, sizes)
    if ordered:
        known = (size > 0) & (level != UNKNOWN)
        phrases = _ranges(column, label[known], level[known], size[known])
    else:
        phrases = _overrepresented_codes(column, label, level, size)
    if column.is_quantity:
        phrases = {number: _with_short_numbers(phrase) for number, phrase in phrases.items()}
    return [phrases.get(number, "unknown" if ordered else "none") for number in range(count)]


def _ranges(column: Column, label: Ints, level: Ints, size: Floats) -> dict[int, str]:
    """Returns each class's 10th and 90th percentiles in words, from counts sorted by class and level."""
    classes, starts, entries = np.unique(label, return_index=True, return_counts=True)
    before = np.append(0.0, np.cumsum(size))
    totals = before[starts + entries] - before[starts]
    lows, highs = (
        column.labels.gather(level[np.searchsorted(before[1:], before[starts] + tenths * totals / 10)])
        for tenths in (1, 9)
    )
    phrases = {}
    for number, levels, low, high in zip(classes.tolist(), entries.tolist(), lows, highs, strict=True):
        # A level may itself be a band, such as "10 to <20", and then only its outer edge is wanted.
        lowest = low.partition(" to <")[0]
        highest = f"<{high.rpartition(' to <')[2]}" if " to <" in high else high
        phrases[number] = f"mostly {lowest} to {highest}" if levels > 1 else low
    return phrases


def _overrepresented_codes(column: Column, label: Ints, level: Ints, size: Floats) -> dict[int, str]:
    """Returns a list of codes in words for each class, from the counts by class and level."""
    expected = np.bincount(label, size)[label] * np.bincount(level, size)[level] / size.sum()
    texts = column.labels.gather(level).fill_null("unknown")
    entries = pl.DataFrame({"label": label, "text": texts, "excess": size - expected})
    entries = entries.filter(size > 0).sort("excess", descending=True, maintain_order=True)
    is_named = (pl.col("excess") > 0) | (pl.int_range(pl.len()) == 0)
    named = pl.col("text").filter(is_named).head(MOST_CODES_NAMED)
    more = pl.len() - named.len()
    rest = pl.when(more > 0).then(pl.format(" and {} more", more)).otherwise(pl.lit(""))
    return dict(entries.group_by("label").agg(named.str.join(", ") + rest).iter_rows())


def _with_short_numbers(phrase: str) -> str:
    """Returns a phrase with its long decimals rounded. The digits before a decimal point are all kept.

    >>> _with_short_numbers("mostly -5.722749794714418 to <123456.789"), _with_short_numbers("250.01, 0.0125")
    ('mostly -5.723 to <123457', '250.01, 0.0125')
    """

    def shortened(match: re.Match[str]) -> str:
        whole, fraction = match.groups()
        if len((whole + fraction).lstrip("0")) <= MOST_EXACT_DIGITS:
            return match[0]
        digits = max(SHORTENED_DIGITS, len(whole))
        return np.format_float_positional(float(match[0]), digits, fractional=False, trim="-")

    return re.sub(r"(\d+)\.(\d+)", shortened, phrase)


def _banded_columns(rule: ScoreRule | ListRule) -> set[str]:
    """Returns the columns that classes treat as quantities, with bands or curves but no prefixes."""
    if isinstance(rule, ListRule):
        return set()
    views = [view for term in rule.terms for view in term.views]
    in_bands = {view.column for view in views if view.edges}
    smoothed = {curve.column for index in rule.indices for curve in index.effects if curve.knots}
    return (in_bands | smoothed) - {view.column for view in views if view.prefix}


def _statistics(
    target: Column, labels: Ints, levels: Ints, count: int, repeats: Floats | None
) -> list[dict[str, Any]]:
    """Returns each class's mean, standard deviation and mode, given each respondent's class and level."""
    if target.is_quantity and target.size > MOST_TALLIED and repeats is None:
        label, level, times = labels, levels, np.ones(len(labels))
    else:
        label, level, times = count_pairs(labels, levels, repeats)
    size = np.maximum(np.bincount(label, times, count), 1)
    statistics: list[dict[str, Any]] = [{} for _ in range(count)]
    if target.is_quantity:
        values = gather(target.numbers, level)
        scale = max(values.max(), -values.min()) or 1.0  # Scaling keeps the squares from overflowing.
        values /= scale
        means = np.bincount(label, times * values, count) / size
        variance = np.bincount(label, times * (values - means[label]) ** 2, count) / np.maximum(size - 1, 1)
        for fields, mean, sd in zip(statistics, means * scale, np.sqrt(variance) * scale, strict=True):
            fields["mean"] = (
                number_label(mean // 1, dated=True) if target.form == "date" else _rounded(mean, sd)
            )
            fields["sd"] = _rounded(sd, sd)
    if not target.is_quantity or (
        target.size <= MOST_TALLIED and np.count_nonzero(group_counts(level)) <= FEW_VALUES
    ):
        order = np.lexsort((-times, label))
        modes = order[np.diff(label[order], prepend=-1) > 0]
        for index in modes[times[modes] >= FEWEST_TO_SHOW]:
            share = round(float(times[index] / size[label[index]]), 2)
            statistics[label[index]] |= {"mode": target.labels[int(level[index])], "mode_share": share}
    return statistics


def _rounded(value: float, sd: float) -> float:
    """Rounds a value at the third significant digit of `sd`, or of the value itself if `sd` is negligible."""
    size = sd if sd > 1e-9 * abs(value) else abs(value)
    return round(float(value), 3 - math.ceil(math.log10(size))) + 0.0 if size else 0.0
