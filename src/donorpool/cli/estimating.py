"""The command `estimate`, which calls the function of that name once for each statistic that is asked for."""

from pathlib import Path
from typing import Any

import click
import polars as pl

import donorpool
from donorpool.cli.console import print_summary
from donorpool.cli.job_options import JOB_OPTIONS, job_settings_from
from donorpool.cli.object_options import DESIGN, READING, build_design, build_reading
from donorpool.cli.options import MAIN, Options, command, flag_of, given, names_of, option
from donorpool.cli.syntax import COLUMN_LISTS, COLUMNS, FILE, NUMBER, SQL, conjunction
from donorpool.io.output import check_destinations, check_table_name, table_writer, write_all
lazy from donorpool.report.text.wording import estimates_summary

_DEFAULT_LEVEL = 0.95
# Each of these options has the name of a statistic, and lists the columns to estimate it for.
_STATISTICS = [
    option("--mean", COLUMNS, "Estimate the mean of each column."),
    option("--total", COLUMNS, "Estimate the total of each column."),
    option("--proportion", COLUMNS, "Estimate the share of each category."),
    option("--median", COLUMNS, "Estimate the median. This needs --imputations."),
    option("--gini", COLUMNS, "Estimate the Gini index. This needs --imputations."),
]
_PERCENTILE = COLUMN_LISTS._replace(metavar="P,COLUMN")
_ESTIMATES = [
    *_STATISTICS,
    option("--ratio", COLUMN_LISTS._replace(metavar="TOP,BOTTOM"), "Estimate the ratio of two totals."),
    option("--percentile", _PERCENTILE, "Estimate a percentile, as in 90,income. This needs --imputations."),
    option("--domain", COLUMNS, "Give an estimate for each combination of these columns' values."),
    option("--among", SQL, 'Estimate for a part of the population, such as "age >= 65".'),
    option("--level", NUMBER, f"Give intervals at this confidence level (default {_DEFAULT_LEVEL})."),
    option("-o --output", FILE, "Write the table of estimates."),
]
_INPUT = option("--input", FILE, "If INPUT is a recipe, fill this file instead of the recipe's.")


@command({"Estimates": _ESTIMATES, MAIN: [_INPUT]}, JOB_OPTIONS)
def estimate(data: Path, output: Path | None, level: float | None, **options: Any) -> None:
    """Estimate with standard errors that count the imputation.

    INPUT is a table, which is first imputed if --target or --block is given. It may also be a recipe (.toml)
    or a manifest (.json), whose job is run without writing its outputs. For COLUMNS, use commas or repeat
    the option.

    \b
    Examples:
      donorpool estimate stays.csv --target age --by diagnosis --mean age
      donorpool estimate job.toml --total income --domain region -o totals.csv
    """
    requests = _requests(options)
    if output:
        check_destinations([output], [data, options["input"]])
        check_table_name(output)
    level = _DEFAULT_LEVEL if level is None else level
    settings = given(options, "domain", "weight")
    settings |= {
        "among": conjunction(options["among"]),
        "design": build_design(None, options),
        "level": level,
    }
    source = _source(data, options)
    if isinstance(source, Path):
        settings["reading"] = build_reading(None, options)
    tables: list[Any] = [donorpool.estimate(source, *request, **settings) for request in requests]
    # Some statistics have more columns than others, so the widest table sets the order of the columns.
    table = pl.concat(tables, how="diagonal_relaxed").select(max((part.columns for part in tables), key=len))
    if output:
        write_all([(output, table_writer(table, output))], () if isinstance(source, Path) else source.sources)
    print_summary(estimates_summary(table, level), output)


def _requests(options: Options) -> list[tuple[str, list[str]]]:
    """Return each statistic that the options ask for, with its columns."""
    requests = list(given(options, *names_of(_STATISTICS)).items())
    requests += [("ratio", columns) for columns in options["ratio"] or ()]
    for words in options["percentile"] or ():
        percent, *columns = words or [""]
        requests.append((f"p{percent}", columns))
    if not all(columns for _, columns in requests):
        raise click.UsageError("An estimate lacks its column. Write one as in --percentile 90,income.")
    if not requests:
        raise click.UsageError("Name an estimate, as in --mean age.")
    return requests


def _source(data: Path, options: Options) -> donorpool.Imputation | Path:
    """Run the job that a recipe, a manifest or the options describe. With no job, return `data` itself."""
    if data.suffix.lower() in (".toml", ".json"):
        reason = "does not go with a recipe or manifest. Set it in the recipe."
        _refuse_job_options(options, ["imputations", "period", *names_of(DESIGN)], reason)
        changes = given(options, "imputations", "period")
        return donorpool.run(data, data=options["input"], write=False, **changes)
    if options["input"]:
        raise click.UsageError("--input goes with a recipe. INPUT is the table here.")
    if given(options, "target", "block"):
        return donorpool.impute(data, **job_settings_from(options))
    reason = "sets up an imputation, so it needs --target or --block. To leave records out, use --among."
    _refuse_job_options(options, ["weight", *names_of(DESIGN, READING)], reason)
    return data


def _refuse_job_options(options: Options, usable: list[str], reason: str) -> None:
    """Raise an error if any of a job's options but the usable ones was given, since it would be ignored."""
    for name in given(options, *names_of(*JOB_OPTIONS.values())):
        if name not in usable:
            raise click.UsageError(f"{flag_of(name)} {reason}")
