"""The command that estimates."""

from pathlib import Path
from typing import Any

import click
import polars as pl

import donorpool
from donorpool.cli.app import command, report
from donorpool.cli.jobs import JOB, design_of, imputed
from donorpool.cli.options import FILE, both, names, option, reading_arguments
from donorpool.io.output import check_destinations, check_table_name, table_writer, write_all
from donorpool.report.text.wording import estimates_summary

_STATISTICS = {
    "mean": "Its mean.",
    "total": "Its total.",
    "proportion": "The share of each of its categories.",
    "median": "Its median; needs --imputations.",
    "gini": "Its Gini index; needs --imputations.",
}


@command(
    Estimates=[
        *(option(f"--{name}", "COLUMN", text, multiple=True) for name, text in _STATISTICS.items()),
        option("--ratio", "TOP,BOTTOM", "The ratio of two totals.", multiple=True),
        option("--percentile", "P,COLUMN", "As in 90,income; needs --imputations.", multiple=True),
        option("--domain", "COLUMN", "Estimate by the levels of these.", multiple=True),
        option("--among", "SQL", "Estimate for this part of the population.", multiple=True),
        option("--level", "X", "Of the intervals; by default 0.95.", default=0.95),
        option("-o --output", "FILE", "Save the table.", type=FILE),
        option("--input", "FILE", "With a recipe, fill this file instead of its own.", type=FILE),
    ],
    **JOB,
)
def estimate(output: Path | None, **given: Any) -> None:
    """Impute, and estimate with standard errors that count the imputation.

    INPUT is a table, or a recipe (.toml) or manifest (.json), whose job is run without writing its outputs.
    """
    questions = [(name, names(given[name])) for name in _STATISTICS if given[name]]
    questions += [("ratio", names([text])) for text in given["ratio"]]
    questions += [
        (f"p{p}", columns) for p, *columns in (names([text]) or [""] for text in given["percentile"])
    ]
    if not all(columns for _, columns in questions):
        raise click.UsageError("An estimate lacks its column. Write one as in --percentile 90,income.")
    if not questions:
        raise click.UsageError("Name an estimate, as in --mean age.")
    check_destinations([output] if output else [], [given["data"], given["input"]])
    if output:
        check_table_name(output)
    options = {"domain": names(given["domain"]), "among": both(given["among"]), "level": given["level"]}
    options |= {"design": design_of(given), "weight": given["weight"]}
    source = given["data"]
    if source.suffix.lower() in (".toml", ".json"):
        _refuse_others(
            ["imputations", "period", *_DESIGN],
            "does not go with a recipe or manifest. Set it in the recipe.",
        )
        changes = {"data": given["input"], "period": given["period"], "imputations": given["imputations"]}
        source = donorpool.run(source, write=False, **changes)
    elif given["input"]:
        raise click.UsageError("--input goes with a recipe. INPUT is the table here.")
    elif given["target"] or given["block"]:
        source = imputed(given)
    else:
        _refuse_others(
            ["weight", *_DESIGN, *(str(parameter.name) for parameter in JOB["Reading"][1:])],
            "sets up an imputation, so it needs --target or --block. To leave records out, use --among.",
        )
        options["reading"] = reading_arguments(given)["reading"]
    tables = [donorpool.estimate(source, statistic, columns, **options) for statistic, columns in questions]
    table = pl.concat(tables, how="diagonal_relaxed").select(max((own.columns for own in tables), key=len))
    if output:
        write_all([(output, table_writer(table, output))], getattr(source, "sources", ()))
    report(estimates_summary(table, given["level"]), output)


_DESIGN = [str(parameter.name) for parameter in JOB["Design"] if parameter.name != "imputations"]


def _refuse_others(usable: list[str], reason: str) -> None:
    """An option of the imputation must not be dropped silently where no imputation is set up."""
    context = click.get_current_context()
    for parameter in (parameter for group in JOB.values() for parameter in group):
        source = context.get_parameter_source(str(parameter.name))
        if parameter.name not in usable and source is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{parameter.opts[0]} {reason}")
