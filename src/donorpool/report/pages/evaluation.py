"""The page of an evaluation."""

import math
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from donorpool.report.figures import charts
from donorpool.report.pages.page import Block, Chart, Page, Section, Table
from donorpool.report.text.wording import figure, shortened, with_error
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

if TYPE_CHECKING:
    from donorpool.api.evaluation import Evaluation

MOST_DOMAINS = 300
FEW_HIDDEN = 200
_COLUMNS = (
    "Lower is better; brackets hold standard errors. Relative is to no classes, and behind is the gap to the "
    "best. Bias is imputed less true; for a category, of the share that is furthest off. Distance is between "
    "the imputed and true distributions."
)


def evaluation_page(result: Evaluation) -> Page:
    table, holdout, rounds = result.table, result.holdout, result.holdout.rounds or 1
    # A respondent can be hidden in more than one round, so this is the fewest that there can have been.
    people = result.hidden / (
        math.ceil(rounds * holdout.share - 1e-9) if holdout.pattern == "random" else rounds
    )
    notes = result.notes + ["So few values were hidden that the ranking may be luck."] * (
        result.hidden < FEW_HIDDEN
    )
    title, score = f"Ways to impute {result.target}", "CRPS" if "crps" in table.columns else "Brier score"
    method = Section(
        "Method",
        [
            f"Reported values of {result.target} were hidden, {holdout.share:.0%} in each round, and each "
            "method's classes were rebuilt without them; saved classes were replayed. The pool that each "
            f"hidden record would have drawn from was scored against its true value by the {score}, which "
            "rewards pools that are both close and honest about their spread. Every figure is the exact "
            "average over all possible draws. Standard errors take records as independent and classes as "
            "fixed. No such test can show bias from nonresponse that depends on the missing value itself."
        ],
    )
    if people < FEWEST_TO_SHOW:
        note = "The scores may rest on under five respondents, so they are withheld."
        return Page("Evaluation", title, result.hiding, [], [("", note)], [method])
    best, (heads, *rows) = table.row(0, named=True), result.ranking_rows()
    heads = [head[:1].upper() + head[1:] for head in heads]
    facts = [("best method", best["method"]), ("its error, against no classes", f"{best['relative']:.0%}")]
    return Page(
        "Evaluation",
        title,
        f"{result.hiding} {result.verdict}",
        [*facts, ("values hidden", figure(result.hidden))],
        [("", note) for note in notes],
        [
            Section(
                "Ranking",
                [Table("", heads, rows, _COLUMNS, left=(0, 1), wide=True), *_charts(result, score, people)],
            ),
            *_domains(result),
            method,
        ],
    )


def _charts(result: Evaluation, score: str, people: float) -> list[Block]:
    table, found = result.table.fill_null(0), list[Block]()
    for name, title, measure in (
        ("behind", "Distance behind the best", f"{score}, less that of the best"),
        ("bias", "Bias of the imputed values", "Imputed less true"),
    ):
        values, errors = table[name].to_numpy(), table[f"{name}_se"].to_numpy()
        draw = partial(charts.ranking, table["method"].to_list(), values, errors, measure)
        found.append(Chart(name, title, "With two standard errors either side.", draw))
    series = {}
    for method in table["method"]:
        own = result.calibration.filter(method=method)
        kept = own.filter(pl.col("observed") * people >= FEWEST_TO_SHOW)
        if kept.height > 1:
            middles = ((kept["low"] + kept["high"]) / 2).to_numpy()
            series[method] = middles, (kept["observed"] - kept["expected"]).to_numpy()
    if series:
        across = (
            "Place of the true value in its pool" if score == "CRPS" else "Probability that the pool gave"
        )
        caption = "By tenths. A method whose pools are honest about their spread stays near zero."
        draw = partial(charts.lines, series, across, "Observed less expected share")
        found.append(Chart("calibration", "Calibration", caption, draw))
    return found


def _domains(result: Evaluation) -> list[Section]:
    """A category is not named, since few of a domain may have it."""
    methods, rows = result.table["method"].to_list(), []
    worst = result.domains.sort(pl.col("bias").abs(), maintain_order=True)
    groups = worst.partition_by("column", "domain", as_dict=True)
    largest = sorted(groups, key=lambda key: (-groups[key]["hidden"][0], str(key)))[:MOST_DOMAINS]
    for column, domain in largest:
        own = groups[column, domain]
        biases = {m: with_error(bias, se) for m, bias, se in own.select("method", "bias", "se").rows()}
        name = f"{shortened(str(column), 40)}: {shortened(str(domain or 'unknown'), 40)}"
        rows.append([name, figure(own["hidden"][0]), *("{} ({})".format(*biases[m]) for m in methods)])
    caption = "Imputed less true, with its standard error, in domains with at least five hidden records."
    caption += f" The {len(rows):,} largest of {len(groups):,}." * (len(rows) < len(groups))
    table = Table("", ["Domain", "Hidden", *methods], rows, caption, searchable=len(rows) > 12, wide=True)
    return [Section("Bias by domain", [table])] * bool(rows)
