"""The wording of an evaluation: its text summary, and the parts of that which its page repeats."""

import math

import polars as pl

from donorpool.errors import counted, printable
from donorpool.evaluation.cross_validation import MethodComparison
from donorpool.notes import Note
from donorpool.report.text.wording import aligned, format_value, with_error


def evaluation_summary(result: MethodComparison) -> str:
    heading = f"{printable(result.target)}: {describe_holdout(result)} Lower is better."
    ranking = aligned(ranking_rows(result), left=(1,))
    return "\n".join([heading, "", *ranking, "", ranking_verdict(result.table), *evaluation_notes(result)])


def describe_holdout(result: MethodComparison) -> str:
    """Say how many values were hidden and how, and how many of them could not be scored."""
    how = "at random" if result.holdout.pattern == "random" else "after the file's own nonresponse"
    rounds = counted(result.holdout.rounds or 0, "round")
    text = f"{counted(result.hidden, 'value')} hidden {how}, in {rounds}."
    if result.unscored:
        text += f" Another {result.unscored:,} had no group, or no donor left in it."
    return text


def evaluation_notes(result: MethodComparison) -> list[Note]:
    text = "Values hidden at random show no nonresponse bias; for that, use the pattern nonresponse."
    return [Note.safe(text)] if result.holdout.pattern == "random" else []


def ranking_verdict(ranking: pl.DataFrame) -> str:
    """Name the best method, and any others that are within two standard errors of it."""
    best, *others = ranking.iter_rows(named=True)
    close = [row["method"] for row in others if row["behind"] <= 2 * (row["behind_se"] or math.inf)]
    if close:
        return printable(f"Best: {best['method']}, but within two standard errors of {', '.join(close)}.")
    return printable(f"Best: {best['method']}, by more than two standard errors.")


def ranking_rows(result: MethodComparison) -> list[list[str]]:
    """Return the ranking as rows of text, the first of which holds the column headings."""
    score = "CRPS" if "crps" in result.table.columns else "Brier"
    rows = []
    for row in result.table.iter_rows(named=True):
        texts = {
            "": str(row["rank"]),
            "method": row["method"],
            "classes": format_value(row["classes"]),
            f"{score} (se)": _value_and_error(row[score.lower()], row["se"]),
            "relative": f"{row['relative']:.3f}",
            "behind (se)": _value_and_error(row["behind"], row["behind_se"]) if row["behind"] else "",
            "bias (se)": _value_and_error(row["bias"], row["bias_se"]),
        }
        if result.domains.height:
            texts["domain bias"] = format_value(float(f"{row['domain_bias']:.2g}"))
        rows.append(texts | {name: f"{row[name]:.1%}" for name in ("distance", "miscalibration")})
    return [list(rows[0]), *(list(texts.values()) for texts in rows)]


def _value_and_error(value: float, error: float | None) -> str:
    value_text, error_text = with_error(value, error)
    return value_text if error_text in ("", "0") else f"{value_text} ({error_text})"
