"""The report's page for an evaluation."""

import math
from functools import partial

import polars as pl

from donorpool.evaluation.cross_validation import MethodComparison
from donorpool.notes import Note, for_publication
from donorpool.report.pages.page import Block, Chart, Page, PageTable, Section
from donorpool.report.text.evaluation import describe_holdout, evaluation_notes, ranking_rows, ranking_verdict
from donorpool.report.text.wording import format_value, shortened, with_error
from donorpool.spec.saved_classes import FEWEST_TO_SHOW
lazy from donorpool.report.figures import charts

MOST_DOMAINS = 300  # The page lists only this many of the largest domains, so that it stays small.
FEW_HIDDEN = 200  # With fewer hidden values than this, the page warns that the ranking may be luck.
_RANKING_CAPTION = (
    "Lower is better; brackets hold standard errors. Relative is to no classes, and behind is the gap to the "
    "best. Bias is imputed less true; for a category, of the share that is furthest off. Distance is between "
    "the imputed and true distributions."
)
_METHOD = (
    "Reported values of {target} were hidden, {share:.0%} in each round, and each method's classes were "
    "rebuilt without them; saved classes were replayed. The pool that each hidden record would have drawn "
    "from was scored against its true value by the {score}, which rewards pools that are both close and "
    "honest about their spread. Every figure is the exact average over all possible draws. Standard errors "
    "take records as independent and classes as fixed. No such test can show bias from nonresponse that "
    "depends on the missing value itself."
)


def evaluation_page(result: MethodComparison) -> Page:
    """Return the page, which withholds the scores if they may rest on under five respondents."""
    title = f"Ways to impute {result.target}"
    score = "CRPS" if "crps" in result.table.columns else "Brier score"
    description = _METHOD.format(target=result.target, share=result.holdout.share, score=score)
    method = Section("Method", [description])
    if _fewest_respondents(result) < FEWEST_TO_SHOW:
        note = Note.safe("The scores may rest on under five respondents, so they are withheld.")
        return Page("Evaluation", title, describe_holdout(result), [], [("", note)], [method])
    best = result.table.row(0, named=True)
    facts = [("best method", best["method"]), ("its error, against no classes", f"{best['relative']:.0%}")]
    facts.append(("values hidden", format_value(result.hidden)))
    notes = for_publication(evaluation_notes(result))
    if result.hidden < FEW_HIDDEN:
        notes.append(Note.safe("So few values were hidden that the ranking may be luck."))
    heads, *rows = ranking_rows(result)
    heads = [head[:1].upper() + head[1:] for head in heads]
    table = PageTable("", heads, rows, _RANKING_CAPTION, left=(0, 1), wide=True)
    sections = [Section("Ranking", [table, *_charts(result, score)])]
    if result.domains.height:
        sections.append(Section("Bias by domain", [_bias_by_domain(result)]))
    lead = f"{describe_holdout(result)} {ranking_verdict(result.table)}"
    return Page("Evaluation", title, lead, facts, [("", note) for note in notes], [*sections, method])


def _fewest_respondents(result: MethodComparison) -> float:
    """Return a lower bound on the number of respondents hidden, since one may be hidden in several rounds."""
    times_hidden = result.holdout.rounds or 1
    if result.holdout.pattern == "random":
        times_hidden = math.ceil(times_hidden * result.holdout.share - 1e-9)
    return result.hidden / times_hidden


def _charts(result: MethodComparison, score: str) -> list[Block]:
    """Return charts of each method's distance from the best, its bias and its calibration."""
    table = result.table.fill_null(0)
    methods = table["method"].to_list()
    blocks: list[Block] = []
    for name, title, axis in (
        ("behind", "Distance behind the best", f"{score}, less that of the best"),
        ("bias", "Bias of the imputed values", "Imputed less true"),
    ):
        draw = partial(charts.ranking, methods, table[name].to_numpy(), table[f"{name}_se"].to_numpy(), axis)
        blocks.append(Chart(name, title, "With two standard errors either side.", draw))
    respondents = pl.col("observed") * _fewest_respondents(result)
    series = {}
    for method in methods:
        tenths = result.calibration.filter(respondents >= FEWEST_TO_SHOW, method=method)
        if tenths.height > 1:
            midpoints = (tenths["low"] + tenths["high"]) / 2
            series[method] = midpoints.to_numpy(), (tenths["observed"] - tenths["expected"]).to_numpy()
    if series:
        axis = "Place of the true value in its pool" if score == "CRPS" else "Probability that the pool gave"
        caption = "By tenths. A method whose pools are honest about their spread stays near zero."
        draw = partial(charts.lines, series, axis, "Observed less expected share")
        blocks.append(Chart("calibration", "Calibration", caption, draw))
    return blocks


def _bias_by_domain(result: MethodComparison) -> PageTable:
    """Return a table of each method's bias in the largest domains.

    For a categorical target it shows the category with the largest bias. It does not name that category,
    which few respondents in the domain may have.
    """
    methods = result.table["method"].to_list()
    # The largest bias comes last, and so is the one that each domain's dictionary of methods keeps.
    ascending = result.domains.sort(pl.col("bias").abs(), maintain_order=True)
    domains = ascending.partition_by("column", "domain", as_dict=True)
    by_size = sorted(domains, key=lambda key: (-domains[key]["hidden"][0], str(key)))
    rows = []
    for column, level in by_size[:MOST_DOMAINS]:
        domain = domains[column, level]
        scores = domain["method", "bias", "se"].rows()
        biases = {name: "{} ({})".format(*with_error(bias, se)) for name, bias, se in scores}
        label = f"{shortened(str(column), 40)}: {shortened(str(level or 'unknown'), 40)}"
        rows.append([label, format_value(domain["hidden"][0]), *(biases[name] for name in methods)])
    caption = "Imputed less true, with its standard error, in domains with at least five hidden records."
    if len(rows) < len(domains):
        caption += f" The {len(rows):,} largest of {len(domains):,}."
    return PageTable("", ["Domain", "Hidden", *methods], rows, caption, searchable=len(rows) > 12, wide=True)
