"""Where a target's donors came from, and their use. These are counts of draws, and show no value."""

from functools import partial

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools
from donorpool.engine.fills import TargetFills
from donorpool.errors import counted
from donorpool.hotdeck.pools import DonorSource
from donorpool.report.figures import charts
from donorpool.report.pages.page import Block, Chart, Table
from donorpool.report.pages.phrases import percent
from donorpool.report.sides import donor_uses
from donorpool.report.text.wording import figure

MOST_WIDENED = 10
_SOURCES = {
    DonorSource.OWN_CELL: "Its own cell",
    DonorSource.CLASS: "Its class",
    DonorSource.WIDENED: "A widened pool",
    DonorSource.KNOWN_COLUMNS: "A match on known columns",
    DonorSource.ANY_GROUP: "Any group, its own unknown",
    DonorSource.NO_DONOR: "Unfilled: no donor",
    DonorSource.RULED_OUT: "Unfilled: ruled out",
}
_USES = {1: "1", 2: "2", 3: "3", 4: "4", 5: "5-9", 10: "10-19", 20: "20-99", 100: "100+"}


def donor_blocks(outcome: TargetFills, prefix: str) -> list[Block]:
    matches, rows = outcome.donor_map, []
    for source, text in _SOURCES.items():
        sizes = matches.pool_size[matches.source == source]
        if len(sizes) or source == DonorSource.WIDENED:
            typical = figure(int(np.median(sizes))) if len(sizes) and source < DonorSource.NO_DONOR else ""
            rows.append([text, figure(len(sizes)), percent(len(sizes), len(matches.source)), typical])
    caption = "A pool is the donors that one record could draw from. It widens if too few of them suit."
    uses = donor_uses(outcome)[1]
    caption += " No donor was used more than once." * bool(uses.max(initial=0) == 1)
    heads, drawn = ["Source", "Gaps", "Share", "Median pool"], uses.max(initial=0) > 1
    table = Table("Where each gap found its donor", heads, rows, caption, wide=not drawn)
    if not drawn:
        return [table]
    donors = np.bincount(np.searchsorted(list(_USES), uses, "right") - 1).tolist()
    caption = (
        f"{counted(len(uses), 'donor')} filled {counted(int(uses.sum()), 'gap')}. "
        f"The most used served {figure(int(uses.max()))}."
    )
    draw = partial(charts.donor_use, list(_USES.values())[: len(donors)], donors)
    return [Chart(f"{prefix}donors", "Donor use", caption, draw), table]


def widened_table(outcome: TargetFills, own: Bools) -> list[Table]:
    """Among the recipients that the classes shown served, which `own` marks."""
    chosen = own & (outcome.donor_map.source == DonorSource.WIDENED)
    if not chosen.any():
        return []
    matches = outcome.donor_map.take(chosen)
    classes = (
        pl.DataFrame({"class": outcome.labels[chosen], "pool": matches.pool, "size": matches.pool_size})
        .group_by("class")
        .agg(gaps=pl.len(), pools=pl.col("pool").n_unique(), smallest=pl.col("size").min())
        .sort("gaps", "class", descending=[True, False])
    )
    rows = [
        [str(number or "None"), *map(figure, rest)] for number, *rest in classes.head(MOST_WIDENED).rows()
    ]
    caption = "By the recipient's own class. The audit has every case."
    if classes.height > MOST_WIDENED:
        caption = f"The {MOST_WIDENED} most affected of {classes.height:,} classes. The audit has every case."
    return [
        Table(
            "Widened pools",
            ["Class", "Gaps", "Pools", "Smallest pool"],
            rows,
            caption,
            wide=True,
        )
    ]
