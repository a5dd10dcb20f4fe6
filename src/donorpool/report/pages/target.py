"""One target's section of an imputation's page."""

from functools import partial

import numpy as np

from donorpool._util.arrays import Ints
from donorpool.engine.classes_used import ClassesUsed
from donorpool.engine.fills import TargetFills
from donorpool.errors import counted
from donorpool.report.atlas import Atlas, atlas_of
from donorpool.report.disclosure import FEWEST_FOR_QUARTILES
from donorpool.report.distributions import distribution
from donorpool.report.figures import charts
from donorpool.report.pages.class_blocks import Room, class_charts, classes_table
from donorpool.report.pages.page import Block, Chart, Section, Table
from donorpool.report.pages.phrases import WITHHELD, percent, rounded
from donorpool.report.pages.pools import donor_blocks, widened_table
from donorpool.report.pages.run import Run
from donorpool.report.sides import Side, sides_of
from donorpool.report.text.wording import classes_line, figure
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

MOST_DOTS = 150
FEW_GAPS = 30  # fewer make a figure of noise


def target_section(run: Run, outcome: TargetFills, room: Room, brief: bool) -> Section:
    """A `brief` one has its figures only for the asking, and no table of classes."""
    name, sides = outcome.target.name, sides_of(outcome, run.records.size)
    prefix = f"{name}/" * (len(run.outcomes) > 1)
    compared: list[Block] = [*_distribution(outcome, sides, prefix)]
    moments = [_moments_table(outcome, sides)] if outcome.target.is_quantity else []
    if not outcome.classes:
        return Section(name, [*moments, *compared, "No pool of donors could be formed."], brief)
    part = outcome.main_classes
    atlas = atlas_of(part.definition, part.placement, outcome.target, part.donors, run.records.id)
    own = np.isin(outcome.recipients, part.recipients, kind="table")
    gaps = np.bincount(outcome.labels[own], minlength=len(part.definition.classes) + 1)
    lead = f"Classes: {classes_line(part.definition)}."
    if len(outcome.classes) > 1:
        lead += (
            f" They served {counted(int(own.sum()), 'gap')}, and are the ones shown here. "
            "Other patterns of gaps in the block had their own."
        )
    if sides["imputed"].records and sides["imputed"].people.sum() < FEWEST_TO_SHOW:
        lead += " The imputed values come from under five donors, so they are not described."
    blocks: list[Block] = [
        lead,
        *compared,
        *_gaps_chart(run, outcome, part, atlas, gaps, prefix),
        *moments,
        *class_charts(part.definition, atlas, name, room, prefix),
        *donor_blocks(outcome, prefix),
    ]
    if not brief:
        blocks += widened_table(outcome, own)
        blocks.append(classes_table(part.definition, atlas, room, dict(enumerate(gaps.tolist()))))
    return Section(name if prefix else "Results", blocks, brief)


def _distribution(outcome: TargetFills, sides: dict[str, Side], prefix: str) -> list[Chart]:
    if (found := distribution(outcome.target, sides)) is None:
        return []
    both = len(found.shares) == 2
    caption = "They rightly differ where the records with gaps differ from the respondents. " * both
    caption += "Bands or values with under five people are merged."
    measure = "Share of the records" if outcome.weights is None else "Weighted share of the records"
    title = f"{' and '.join(found.shares).capitalize()} values"
    return [
        Chart(
            f"{prefix}distribution",
            title,
            caption,
            partial(charts.paired_bars, found.labels, found.shares, measure),
        )
    ]


def _moments_table(outcome: TargetFills, sides: dict[str, Side]) -> Table:
    target, dated = outcome.target, outcome.target.form == "date"
    people = {name: side.people.sum() for name, side in sides.items()}
    # What the whole adds to the reported values could be had by subtraction, earlier imputations included.
    earlier = sides["after"].records - sides["reported"].records - sides["imputed"].records
    people["after"] = min(
        people["imputed"], *filter(None, (people["after"], people["reported"], earlier)), np.inf
    )
    rows = []
    for name, side in sides.items():
        texts = [WITHHELD] * 5
        if people[name] >= FEWEST_TO_SHOW and side.mass.any():
            mean, sd, _, quartiles, _ = side.moments(target)
            texts[:2] = rounded(mean, sd, dated), rounded(sd, sd)
            if side.people.sum() >= FEWEST_FOR_QUARTILES:
                texts[2:] = [rounded(x, sd, dated, figures=2) for x in quartiles]
        rows.append([name.capitalize(), figure(side.records), *texts])
    heads = [
        "",
        "Records",
        "Mean",
        "SD, days" if dated else "SD",
        "25%",
        "Median",
        "75%",
    ]
    return Table("Before and after" + ", weighted" * (outcome.weights is not None), heads, rows, wide=True)


def _gaps_chart(
    run: Run, outcome: TargetFills, part: ClassesUsed, atlas: Atlas, gaps: Ints, prefix: str
) -> list[Chart]:
    """Only where the donors are the file's own, since elsewhere gaps and donors make no whole."""
    entries = sorted(atlas.entries, key=lambda entry: -entry.donors)[:MOST_DOTS]
    own_donors = not run.dataset.has_other_donors
    if len(entries) < 2 or gaps.sum() < FEW_GAPS or len(outcome.classes) > 1 or not own_donors:
        return []
    numbers, donors = np.array([(entry.number, entry.donors) for entry in entries]).T
    sizes, target = donors + gaps[numbers], outcome.target
    places = np.array([entry.mean if target.is_quantity else entry.number for entry in entries], np.float64)
    measure = "Mean reported in the class" if target.is_quantity else "Class"
    overall = percent(gaps.sum(), gaps.sum() + part.donors.sum())
    caption = (
        f"{len(entries):,} classes, sized by their records. Over all, {overall} is missing. The more the "
        "classes differ in this, the more the respondents alone would mislead."
    )
    draw = partial(
        charts.gaps_by_class,
        places,
        gaps[numbers] / sizes,
        numbers,
        len(gaps) - 1,
        sizes,
        measure,
        target.form == "date",
    )
    return [Chart(f"{prefix}gaps", "Where the gaps fall", caption, draw)]
