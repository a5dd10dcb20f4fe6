"""The commands that impute."""

import shlex
from pathlib import Path
from typing import Any

import click

import donorpool
from donorpool._util.threads import in_background
from donorpool.cli.app import REPORT, app, command, report
from donorpool.cli.jobs import JOB, imputed
from donorpool.cli.methods import LANGLET, METHOD, chosen_method
from donorpool.cli.options import FILE, READING, columns, job_arguments, names, option
from donorpool.errors import printable
from donorpool.io.output import check_destinations, check_table_name


@command(
    Output=[
        option("-o --output", "FILE", "The filled file.", type=FILE),
        option("--release", "FILE", "The filled file without donors' ids.", type=FILE),
        option("--audit", "FILE", "A row for each filled value.", type=FILE),
        option("--long", "FILE", "Every imputation, stacked as R's mice reads them.", type=FILE),
        option("--manifest", "FILE", "JSON from which `donorpool run` repeats the job.", type=FILE),
        REPORT,
    ],
    **JOB,
)
def impute(output: Path | None, **given: Any) -> None:
    """Fill the gaps in a file with donors' values."""
    others = {role: given[role] for role in ("release", "audit", "long", "manifest", "report")}
    if not (output or others["release"] or others["long"]):
        raise click.UsageError("Missing option '-o' / '--output'.")
    written = [path for path in (output, *others.values()) if path]
    check_destinations(written, [given["data"], given["grouping"], *given["classes"], *given["donors"]])
    for path in filter(None, (output, others["release"])):
        check_table_name(path, given["data"])
    result = imputed(given)
    summary = in_background(result.summary, worthwhile=others["report"] is None)  # a report works it out too
    result.save(output, **others)
    report(summary(), *written)


@app.command()
@click.argument("recipe", type=FILE)
@click.option("--input", "data", metavar="FILE", type=FILE, help="Fill this file instead of the recipe's.")
@click.option("--period", metavar="LABEL", help="Use this period instead of the recipe's.")
@click.option("--into", metavar="FOLDER", type=FILE, help="Write the outputs here instead.")
def run(recipe: Path, **changes: Any) -> None:
    """Do the job in a TOML recipe, or repeat a run from its manifest."""
    result = donorpool.run(recipe, **changes)
    nothing = "\n\nNothing was written, since the recipe names no file under [output]."
    report(result.summary() + nothing * (not result.written), *result.written)


@command(
    -1,
    Output=[
        option("-o --output", "FILE", "Save the classes as JSON.", type=FILE),
        option("--table", "FILE", "Save their whole table.", type=FILE),
        REPORT,
    ],
    Columns=columns("The column that the classes are for, or a block's."),
    Classes=METHOD,
    Reading=READING,
    Langlet=LANGLET,
)
def classes(output: Path | None, table: Path | None, **given: Any) -> None:
    """Build imputation classes, from one file or several, to review and to replay."""
    written = (output, table, given["report"])
    check_destinations([path for path in written if path], [*given["data"], given["grouping"]])
    built = donorpool.build_classes(**job_arguments(given), method=chosen_method(given) or "learned")
    built.save(output, table=table, report=given["report"])
    report(built.summary(), *written)


@command(
    Output=[
        option("-o --output", "FILE", "Save the ranking.", type=FILE),
        option("--domain-table", "FILE", "Save the bias by domain.", type=FILE),
        option("--calibration-table", "FILE", "Save the pools' calibration.", type=FILE),
        REPORT,
    ],
    Columns=[
        *columns("The column to hide and fill."),
        option("--domain", "COLUMN", "Report bias by these; by default --within.", multiple=True),
    ],
    Hiding=[
        option("--share", "X", "The share hidden in each round; by default 0.2.", default=0.2),
        option("--pattern", "NAME", "random, or nonresponse to follow the file's own.", default="random"),
        option("--rounds", "N", "By default up to 5.", type=int),
        option("--seed", "N", "By default 0.", default=0),
    ],
    Rivals=[
        option("--classes", "FILE", "Add classes saved from other data.", type=FILE, multiple=True),
        *METHOD,
    ],
    Reading=READING,
    Langlet=LANGLET,
)
def evaluate(
    output: Path | None, domain_table: Path | None, calibration_table: Path | None, **given: Any
) -> None:
    """Hide reported values, and rank ways to form classes by how well they fill them."""
    written = (output, domain_table, calibration_table, given["report"])
    check_destinations(
        [path for path in written if path], [given["data"], given["grouping"], *given["classes"]]
    )
    rivals: dict[str, Any] = {}
    for number, path in enumerate(given["classes"], 1):
        # A rival's name goes into the report, which names no folder.
        rivals[f"{path.name} ({number})" if path.name in rivals else path.name] = donorpool.Classes.load(path)
    if given["grouping"]:
        rivals[given["grouping"].name] = donorpool.Grouping(given["grouping"], given["grouping_column"])
    if method := chosen_method(given | {"grouping": None, "grouping_column": None}):
        rivals[f"your {method.name}"] = method
    result = donorpool.evaluate(
        **job_arguments(given),
        methods=rivals,
        holdout=donorpool.Holdout(given["share"], given["pattern"], given["rounds"]),
        domain=names(given["domain"]) or None,
        seed=given["seed"],
    )
    result.save(output, domains=domain_table, calibration=calibration_table, report=given["report"])
    report(result.summary(), *written)


@app.command()
@click.argument("folder", type=FILE, default="donorpool-demo")
def demo(folder: Path) -> None:
    """Generate a hospital discharge file with missing ages, impute it, and write a report."""
    from donorpool.cli.demo import write_stays

    stays, true_mean = write_stays(folder)
    files = [str(stays), "-o", str(folder / "filled.csv"), "--audit", str(folder / "audit.csv")]
    words = ["impute", *files, "--target", "age", "--by", "diagnosis", "--within", "sex", "--id", "id"]
    words += ["--report", str(folder / "report.html")]
    print(f"Generated {printable(str(stays))}. Its mean age was {true_mean:.2f} before ages went missing.\n")
    print(f"$ donorpool {printable(shlex.join(words))}\n")
    app(words, standalone_mode=False)
