"""The commands for hot deck imputation: `impute`, `run`, `classes`, `evaluate` and `demo`.

The docstring of a command is the top of its help. Click does not rewrap a paragraph that starts with `\\b`.
"""

import shlex
from pathlib import Path
from typing import Any

import click

import donorpool
from donorpool._util.threads import in_background
from donorpool.cli.console import print_summary
from donorpool.cli.job_options import CLASSES, JOB_OPTIONS, job_settings_from, options_for, settings_from
from donorpool.cli.object_options import build_method
from donorpool.cli.options import MAIN, OUTPUTS, REPORT, command, given, names_of, option
from donorpool.cli.syntax import COLUMNS, COUNT, FILE, FILES, NAME, NUMBER, Syntax
from donorpool.errors import printable
from donorpool.io.output import check_destinations
lazy from donorpool.api.impute import check_outputs
lazy from donorpool.cli.demo import write_stays

_FURTHER_OUTPUTS = [
    option("--audit", FILE, "Write a row for each filled value, with its donor."),
    option("--release", FILE, "Write the filled table without the donors' ids."),
    option("--long", FILE, "Write all the imputations in one table, as R's mice reads them."),
    option("--manifest", FILE, "Write a JSON file from which the command 'run' repeats the job."),
]
_FILLED = option("-o --output", FILE, "Write the filled table here. The name's ending sets the format.")


@command({MAIN: [_FILLED, REPORT], OUTPUTS: _FURTHER_OUTPUTS}, JOB_OPTIONS)
def impute(data: Path, output: Path | None, **options: Any) -> None:
    """Fill the gaps in a file with values that donors reported.

    INPUT is a text, Parquet, Excel, SAS, SPSS or Stata file, and is never changed. Without --target,
    every column that has gaps is filled, guided by all the others. Most jobs need only the main options. For
    COLUMNS, use commas or repeat the option.

    \b
    Examples:
      donorpool impute survey.csv -o filled.csv
      donorpool impute stays.csv -o filled.csv --target age --by diagnosis
      donorpool impute survey.dta -o filled.dta --target income,rent \\
        --by job,age --within region --id person --report report.html
    """
    further = given(options, "release", "audit", "long", "manifest", "report")
    if not (output or options["release"] or options["long"]):
        raise click.UsageError("Missing option '-o' / '--output'.")
    outputs = {"file": output, **further} if output else further
    other_inputs = [options["grouping"], *(options["classes"] or ()), *(options["donors"] or ())]
    check_outputs(outputs, data, other_inputs)
    result = donorpool.impute(data, **job_settings_from(options))
    # The summary is computed while the files are written, unless a report is going to compute it anyway.
    summary = in_background(result.summary, worthwhile="report" not in further)
    result.save(output, **further)
    print_summary(summary(), *outputs.values())


_RECIPE_CHANGES = [
    option("--input", FILE, "Fill this file instead of the recipe's."),
    option("--period", Syntax("LABEL"), "Use this period instead of the recipe's."),
    option("--into", FILE._replace(metavar="FOLDER"), "Write the outputs in this folder instead."),
]


@command({"Changes to the recipe": _RECIPE_CHANGES}, argument=click.Argument(["recipe"], type=FILE.type))
def run(recipe: Path, input: Path | None, period: str | None, into: Path | None) -> None:
    """Do the job in a recipe, or repeat a run from its manifest.

    RECIPE is a TOML file of settings, or the JSON file that 'impute --manifest' wrote.

    \b
    Examples:
      donorpool run job.toml
      donorpool run job.toml --input march.csv --period 2025-03 --into march
    """
    result = donorpool.run(recipe, data=input, period=period, into=into)
    print_summary(result.summary(), *result.written)
    if not result.written:
        print("\nNothing was written, since the recipe names no file under [output].")


# `build_classes` and `evaluate` take these of a job's settings. Both have options for a method as well.
_CLASS_SETTINGS = ("by", "within", "id", "weight", "missing", "not_applicable", "where", "reading")
_CLASS_OPTIONS = ("target", *_CLASS_SETTINGS, "method")
_WHERE_HELP = 'Use only the records that meet this condition, such as "age >= 15".'
_SAVED_CLASSES = option("-o --output", FILE, "Save the classes as JSON, for 'impute --classes'.")


@command(
    {MAIN: [_SAVED_CLASSES, REPORT], OUTPUTS: [option("--table", FILE, "Write the whole table of classes.")]},
    options_for(_CLASS_OPTIONS, target="Build classes for this column, or this block.", where=_WHERE_HELP),
    click.Argument(["data"], type=FILE.type, nargs=-1, required=True, metavar="INPUT..."),
)
def classes(data: tuple[Path, ...], output: Path | None, table: Path | None, **options: Any) -> None:
    """Build imputation classes, to review them and use them again.

    The classes are learned from all the INPUT files together. For COLUMNS, use commas or repeat the option.

    \b
    Example:
      donorpool classes 2023.csv 2024.csv -o age.json --target age \\
        --by diagnosis --within sex
    """
    written = (output, table, options["report"])
    check_destinations([path for path in written if path], [*data, options["grouping"]])
    settings = settings_from(options, [*_CLASS_SETTINGS, "method"])
    result = donorpool.build_classes(data, options["target"], **settings)
    result.save(output, table=table, report=options["report"])
    print_summary(result.summary(), *written)


_HOLDOUT = [
    option("--share", NUMBER, "Hide this share of the reported values in each round (default 0.2)."),
    option("--pattern", NAME, "Choose random (the default), or nonresponse to imitate the file's own gaps."),
    option("--rounds", COUNT, "Hide and fill this many times. By default there are up to 5 rounds."),
]


@command(
    {
        MAIN: [
            option("--domain", COLUMNS, "Report the bias by these columns. By default they are --within."),
            option("-o --output", FILE, "Write the ranking."),
            REPORT,
        ],
        OUTPUTS: [
            option("--domain-table", FILE, "Write the bias in each domain."),
            option("--calibration-table", FILE, "Write the expected and observed shares of hidden values."),
        ],
        "Hiding values": [*_HOLDOUT, option("--seed", COUNT, "Choose the values by this seed (default 0).")],
        CLASSES: [option("--classes", FILES, "Also rank these classes, saved from other data.")],
    },
    options_for(_CLASS_OPTIONS, target="Hide and fill values of this column.", where=_WHERE_HELP),
)
def evaluate(data: Path, output: Path | None, **options: Any) -> None:
    """Rank ways to form classes by how well they fill hidden values.

    Some reported values are hidden, imputed and compared with the truth. The standard methods are always
    ranked, and the options under "Imputation classes" add yours. For COLUMNS, use commas or repeat the
    option.

    \b
    Examples:
      donorpool evaluate stays.csv --target age --by diagnosis --within sex
      donorpool evaluate stays.csv --target age --by diagnosis \\
        --grouping chapters.csv --report ranking.html
    """
    tables = {"domains": options["domain_table"], "calibration": options["calibration_table"]}
    written = (output, *tables.values(), options["report"])
    grouping = options["grouping"]
    saved_classes = options["classes"] or ()
    check_destinations([path for path in written if path], [data, grouping, *saved_classes])
    # A method's label appears in the report, so it holds the file's name without its folder.
    methods: dict[str, Any] = {}
    for number, path in enumerate(saved_classes, 1):
        label = f"{path.name} ({number})" if path.name in methods else path.name
        methods[label] = donorpool.Classes.load(path)
    if grouping:
        methods[grouping.name] = donorpool.Grouping(grouping, options["grouping_column"])
    if method := build_method(options["method"], options | {"grouping": None, "grouping_column": None}):
        methods[f"your {method.name}"] = method
    settings = settings_from(options, [*_CLASS_SETTINGS, "seed"])
    settings["holdout"] = donorpool.Holdout(**given(options, *names_of(_HOLDOUT)))
    settings["domain"] = options["domain"] or None
    result = donorpool.evaluate(data, options["target"], methods=methods, **settings)
    result.save(output, **tables, report=options["report"])
    print_summary(result.summary(), *written)


@command({}, argument=click.Argument(["folder"], type=FILE.type, default="donorpool-demo"))
def demo(folder: Path) -> None:
    """Try a whole job on a generated file of hospital stays.

    This generates a file with missing ages, imputes them, and writes an audit and a report. The files go in
    FOLDER, which by default is donorpool-demo.

    \b
    Example:
      donorpool demo
    """
    stays, true_mean = write_stays(folder)
    words = [str(stays), "-o", str(folder / "filled.csv"), "--audit", str(folder / "audit.csv")]
    words += ["--target", "age", "--by", "diagnosis", "--within", "sex", "--id", "id"]
    words += ["--report", str(folder / "report.html")]
    print(f"Generated {printable(str(stays))}. Its mean age was {true_mean:.2f} before ages went missing.\n")
    print(f"$ donorpool impute {printable(shlex.join(words))}\n")
    impute.main(words, standalone_mode=False)
