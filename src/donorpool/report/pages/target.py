"""One target's section of an imputation's report."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from donorpool._util.arrays import Ints
from donorpool.dataset.completed import CompletedData
from donorpool.engine.fills import TargetFills
from donorpool.errors import counted
from donorpool.report.class_statistics import ClassStatistics, class_statistics
from donorpool.report.disclosure import FEWEST_FOR_QUARTILES
from donorpool.report.figures import charts
from donorpool.report.histograms import histogram
from donorpool.report.pages.class_blocks import SizeLimits, class_charts, classes_table
from donorpool.report.pages.method import strongest_text
from donorpool.report.pages.page import Block, Chart, PageTable, Section
from donorpool.report.pages.phrases import WITHHELD, paragraph, percent
from donorpool.report.pages.pools import donor_blocks, widened_table
from donorpool.report.text.wording import classes_line, format_value, rounded
from donorpool.report.value_counts import ValueCounts, before_and_after
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

MOST_CLASSES_PLOTTED = 150  # The chart of gaps by class shows at most this many classes, the largest.
FEWEST_GAPS_PLOTTED = 30  # With fewer gaps than this, a chart of gaps by class would show only noise.


def target_section(
    data: CompletedData, fills: TargetFills, limits: SizeLimits, *, only_target: bool, brief: bool
) -> Section:
    """The section on one target. A `brief` one leaves out the tables of classes and of widened pools.

    Unless this is the run's `only_target`, the names of its charts start with the target's, as in "age/map".
    `data` is the dataset with its formulas, before any imputation.
    """
    dataset = data.dataset
    name = fills.target.name
    prefix = "" if only_target else f"{name}/"
    series = before_and_after(fills, dataset.main.size)
    distribution = _distribution_chart(fills, series, prefix)
    comparison = [_comparison_table(fills, series)] if fills.target.is_quantity else []
    if not fills.classes:
        return Section(name, [*comparison, *distribution, "No pool of donors could be formed."], brief)
    used = fills.main_classes
    statistics = class_statistics(data, used.definition, used.placement, fills.target, used.donors)
    served = np.isin(fills.recipients, used.recipients, kind="table")
    gaps = np.bincount(fills.labels[served], minlength=len(used.definition.classes) + 1)
    lead = f"Classes: {classes_line(used.definition)}."
    if len(fills.classes) > 1:
        lead += f" They served {counted(int(served.sum()), 'gap')}, and are the ones shown here."
        lead += " Other patterns of gaps had their own."
    lead = paragraph(lead, strongest_text(used.definition))
    if series["imputed"].records and series["imputed"].respondents.sum() < FEWEST_TO_SHOW:
        lead += " The imputed values come from under five donors, so they are not described."
    blocks: list[Block] = [lead, *distribution]
    # A class's share of gaps has a meaning only if its donors and its recipients are all of the same records.
    if len(fills.classes) == 1 and not dataset.has_other_donors:
        blocks += _gaps_chart(fills, statistics, gaps, prefix)
    blocks += comparison
    blocks += class_charts(used.definition, statistics, name, limits, prefix)
    blocks += donor_blocks(fills, prefix)
    if not brief:
        blocks += widened_table(fills, served)
        blocks.append(classes_table(used.definition, statistics, limits, gaps.tolist()))
    return Section("Results" if only_target else name, blocks, brief)


def _distribution_chart(fills: TargetFills, series: dict[str, ValueCounts], prefix: str) -> Iterator[Chart]:
    """The histogram of reported and imputed values, if there are enough respondents to publish one."""
    if bars := histogram(fills.target, series):
        caption = "Bands or values with under five people are merged."
        if len(bars.shares) == 2:
            caption = f"The two should differ where the recipients differ from the respondents. {caption}"
        measure = "Share of the records" if fills.weights is None else "Weighted share of the records"
        title = f"{' and '.join(bars.shares).capitalize()} values"
        draw = partial(charts.paired_bars, bars.labels, bars.shares, measure)
        yield Chart(f"{prefix}distribution", title, caption, draw)


def _comparison_table(fills: TargetFills, series: dict[str, ValueCounts]) -> PageTable:
    """A quantity's mean, standard deviation and quartiles before and after imputation."""
    dated = fills.target.form == "date"
    respondents = {name: int(counts.respondents.sum()) for name, counts in series.items()}
    # Each part of the values after imputation could be found by subtracting the others, so the statistics of
    # the whole are withheld if any part is small. Values that an earlier run imputed are one such part.
    earlier = series["after"].records - series["reported"].records - series["imputed"].records
    other_parts = [size for size in (respondents["after"], respondents["reported"], earlier) if size]
    respondents["after"] = min([respondents["imputed"], *other_parts])
    rows = []
    for name, counts in series.items():
        texts = [WITHHELD] * 5
        if respondents[name] >= FEWEST_TO_SHOW and counts.weights.any():
            mean, sd = counts.mean_and_sd(fills.target)
            texts[:2] = rounded(mean, sd, dated), rounded(sd, sd)
            if counts.respondents.sum() >= FEWEST_FOR_QUARTILES:
                _, *quartiles, _ = counts.five_numbers(fills.target)
                texts[2:] = [rounded(quartile, sd, dated, digits=2) for quartile in quartiles]
        rows.append([name.capitalize(), format_value(counts.records), *texts])
    title = "Before and after" if fills.weights is None else "Before and after, weighted"
    headings = ["", "Records", "Mean", "SD, days" if dated else "SD", "25%", "Median", "75%"]
    return PageTable(title, headings, rows, wide=True)


def _gaps_chart(fills: TargetFills, statistics: ClassStatistics, gaps: Ints, prefix: str) -> Iterator[Chart]:
    """The chart of each class's share of gaps, if there is enough to plot. `gaps` is by class number."""
    rows = sorted(statistics.rows, key=lambda row: -row.donors)[:MOST_CLASSES_PLOTTED]
    if len(rows) < 2 or gaps.sum() < FEWEST_GAPS_PLOTTED:
        return
    target = fills.target
    classes, donors = np.array([(row.number, row.donors) for row in rows]).T
    sizes = donors + gaps[classes]
    x = np.array([row.mean if target.is_quantity else row.number for row in rows], np.float64)
    x_label = "Mean reported in the class" if target.is_quantity else "Class"
    all_gaps = int(gaps.sum())
    overall = percent(all_gaps, all_gaps + int(fills.main_classes.donors.sum()))
    caption = (
        f"{len(rows):,} classes, sized by their records. Over all, {overall} is missing. The more the "
        "classes differ in this, the more the respondents alone would mislead."
    )
    dots = charts.ClassDots(x, gaps[classes] / sizes, sizes, classes, class_count=len(gaps) - 1)
    draw = partial(charts.gaps_by_class, dots, x_label, target.form == "date")
    yield Chart(f"{prefix}gaps", "Where the gaps fall", caption, draw)
