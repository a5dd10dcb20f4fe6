"""A report's tables and chart on a target's donor pools. They count draws, and show no reported value."""

from functools import partial

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools
from donorpool.engine.fills import TargetFills
from donorpool.errors import counted
from donorpool.hotdeck.pools import DonorSource
from donorpool.report.figures import charts
from donorpool.report.pages.page import Block, Chart, PageTable
from donorpool.report.pages.phrases import percent
from donorpool.report.text.wording import format_value
from donorpool.report.value_counts import donor_uses

MOST_WIDENED = 10  # The table of widened pools lists at most this many classes.
_SOURCE_NAMES = {
    DonorSource.OWN_CELL: "Its own cell",
    DonorSource.CLASS: "Its class",
    DonorSource.WIDENED: "A widened pool",
    DonorSource.KNOWN_COLUMNS: "A match on known columns",
    DonorSource.ANY_GROUP: "Any group (group unknown)",
    DonorSource.NO_DONOR: "Unfilled: no donor",
    DonorSource.RULED_OUT: "Unfilled: ruled out",
}
# The chart of donor use has these bars. Each key is the fewest uses that its bar counts.
_USE_BARS = {1: "1", 2: "2", 3: "3", 4: "4", 5: "5-9", 10: "10-19", 20: "20-99", 100: "100+"}


def donor_blocks(fills: TargetFills, prefix: str) -> list[Block]:
    """A table of where donors came from and, if any donor served twice, a chart of how often each served."""
    rows = []
    for source, name in _SOURCE_NAMES.items():
        sizes = fills.donor_map.pool_size[fills.donor_map.source == source]
        if len(sizes) or source == DonorSource.WIDENED:
            has_pools = len(sizes) > 0 and source < DonorSource.NO_DONOR
            median = format_value(int(np.median(sizes))) if has_pools else ""
            rows.append([name, format_value(len(sizes)), percent(len(sizes), len(fills.recipients)), median])
    _, uses = donor_uses(fills)
    most_uses = int(uses.max(initial=0))
    caption = "A pool is the donors that one record could draw from. It widens if too few of them suit."
    if most_uses == 1:
        caption += " No donor was used more than once."
    headings = ["Source", "Gaps", "Share", "Median pool"]
    table = PageTable("Where each gap found its donor", headings, rows, caption, wide=most_uses <= 1)
    if most_uses <= 1:
        return [table]
    donors = np.bincount(np.searchsorted(list(_USE_BARS), uses, "right") - 1).tolist()
    gaps = counted(int(uses.sum()), "gap")
    caption = f"{counted(len(uses), 'donor')} filled {gaps}. The most used served {most_uses:,}."
    draw = partial(charts.donor_use, list(_USE_BARS.values())[: len(donors)], donors)
    return [Chart(f"{prefix}donors", "Donor use", caption, draw), table]


def widened_table(fills: TargetFills, among: Bools) -> list[PageTable]:
    """A table of widened pools by class, for the recipients marked in `among`, if any of them had one."""
    widened = among & (fills.donor_map.source == DonorSource.WIDENED)
    if not widened.any():
        return []
    draws = fills.donor_map.take(widened)
    classes = (
        pl.DataFrame({"class": fills.labels[widened], "pool": draws.pool, "size": draws.pool_size})
        .group_by("class")
        .agg(gaps=pl.len(), pools=pl.col("pool").n_unique(), smallest=pl.col("size").min())
        .sort("gaps", "class", descending=[True, False])
    )
    shown = classes.head(MOST_WIDENED).rows()
    rows = [[str(label or "None"), *map(format_value, counts)] for label, *counts in shown]
    caption = "By the recipient's own class. The audit has every case."
    if classes.height > MOST_WIDENED:
        caption = f"The {MOST_WIDENED} most affected of {classes.height:,} classes. The audit has every case."
    return [PageTable("Widened pools", ["Class", "Gaps", "Pools", "Smallest pool"], rows, caption, wide=True)]
