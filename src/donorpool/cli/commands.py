"""The commands."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import donorpool
from donorpool.cli import options as o
from donorpool.errors import printable
from donorpool.tables.output import check_destinations, check_table_name

app = Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
_OUTPUT, _DRAWS = "Output", "Draws"


def _version(asked: bool) -> None:
    if asked:
        print(f"donorpool {donorpool.__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fill gaps with real donors' values, in classes learned from the data, and account for every one."""


@app.command()
def impute(
    data: o.Input,
    output: Annotated[Path, o.option(_OUTPUT, "FILE", "The filled file: CSV or Parquet.", "--output", "-o")],
    target: o.Target,
    by: o.By = None,
    within: o.Within = None,
    id: o.Id = None,
    weight: o.Weight = None,
    where: o.Where = None,
    audit: Annotated[
        Path | None, o.option(_OUTPUT, "FILE", "Also write a row for each filled value.")
    ] = None,
    classes: Annotated[list[Path] | None, o.option("Classes", "FILE", "Replay saved classes.")] = None,
    method: o.MethodName = None,
    max_classes: o.MaxClasses = None,
    min_donors: o.MinDonors = None,
    own_pool_donors: o.OwnPoolDonors = None,
    seed: Annotated[int, o.option(_DRAWS, "N", "The same seed gives the same donors; by default 0.")] = 0,
    allow_gaps: Annotated[
        bool, o.option(_DRAWS, "", "Leave a group without donors unfilled.", "--allow-gaps")
    ] = False,
    allow_extrapolation: Annotated[
        bool, o.option(_DRAWS, "", "Fill even those who were probably never asked.", "--allow-extrapolation")
    ] = False,
    missing: o.Missing = None,
    kind: o.Kind = None,
    exact: o.Exact = None,
    encoding: o.Encoding = "utf-8",
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
) -> None:
    """Fill a file's gaps with donors' values."""
    given = dict(locals())
    check_destinations([path for path in (output, audit) if path], [data, *(classes or ())])
    check_table_name(output, data)
    allow = ["gaps"] * allow_gaps + ["extrapolation"] * allow_extrapolation
    result = donorpool.impute(
        **o.job_arguments(given), method=o.chosen_method(given), classes=classes, seed=seed, allow=allow
    )
    result.save(output, audit=audit)
    _report(result.summary(), output, audit)


@app.command()
def classes(
    data: o.Input,
    target: o.Target,
    output: Annotated[
        Path | None, o.option(_OUTPUT, "FILE", "Save the classes as JSON.", "--output", "-o")
    ] = None,
    table: Annotated[Path | None, o.option(_OUTPUT, "FILE", "Save their table: CSV or Parquet.")] = None,
    by: o.By = None,
    within: o.Within = None,
    id: o.Id = None,
    weight: o.Weight = None,
    where: o.Where = None,
    method: o.MethodName = None,
    max_classes: o.MaxClasses = None,
    min_donors: o.MinDonors = None,
    own_pool_donors: o.OwnPoolDonors = None,
    missing: o.Missing = None,
    kind: o.Kind = None,
    exact: o.Exact = None,
    encoding: o.Encoding = "utf-8",
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
) -> None:
    """Build imputation classes, to review and to replay on other files."""
    given = dict(locals())
    check_destinations([path for path in (output, table) if path], [data])
    built = donorpool.build_classes(**o.job_arguments(given), method=o.chosen_method(given) or "learned")
    built.save(output, table=table)
    _report(built.summary(), output, table)


@app.command()
def demo(
    folder: Annotated[Path, Argument(help="Where to write the files.")] = Path("donorpool-demo"),
) -> None:
    """Generate a hospital discharge file with missing ages, and impute it."""
    from donorpool.cli.demo import write_stays

    stays, true_mean = write_stays(folder)
    files = [str(stays), "-o", str(folder / "filled.csv"), "--audit", str(folder / "audit.csv")]
    command = ["impute", *files, "--target", "age", "--by", "diagnosis", "--within", "sex", "--id", "id"]
    print(f"Generated {printable(str(stays))}. Its mean age was {true_mean:.2f} before ages went missing.\n")
    print(f"$ donorpool {printable(shlex.join(command))}\n")
    app(command, standalone_mode=False)


def _report(summary: str, *written: Path | None) -> None:
    paths = [printable(str(path)) for path in written if path]
    print(summary + (f"\n\nWrote {' and '.join(paths)}" if paths else ""))
