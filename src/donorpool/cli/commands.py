"""The commands."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import donorpool
from donorpool.cli.options import (
    COLUMNS,
    FILE,
    METHOD,
    READING,
    Grouped,
    chosen_method,
    flag,
    job_arguments,
    option,
)
from donorpool.errors import printable
from donorpool.tables.output import check_destinations, check_table_name


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(donorpool.__version__, message="donorpool %(version)s")
def app() -> None:
    """Fill gaps with real donors' values, in classes learned from the data, and account for every one."""


def command(**groups: list[click.Parameter]) -> Callable[[Callable[..., None]], None]:
    return lambda run: app.add_command(Grouped(run.__name__, groups, run))


@command(
    Output=[
        option("-o --output", "FILE", "The filled file: CSV or Parquet.", type=FILE, required=True),
        option("--audit", "FILE", "Also write a row for each filled value.", type=FILE),
    ],
    Columns=COLUMNS,
    Classes=[option("--classes", "FILE", "Replay saved classes.", type=FILE, multiple=True), *METHOD],
    Draws=[
        option("--seed", "N", "The same seed gives the same donors; by default 0.", default=0),
        flag("--allow-gaps", "Leave a group without donors unfilled, and flagged."),
        flag("--allow-extrapolation", "Fill even those who were probably never asked."),
    ],
    Reading=READING,
)
def impute(output: Path, audit: Path | None, classes: list[Path], seed: int, **given: Any) -> None:
    """Fill the gaps in a CSV or Parquet file with donors' values."""
    check_destinations([path for path in (output, audit) if path], [given["data"], *classes])
    check_table_name(output, given["data"])
    allow = [leave for leave in ("gaps", "extrapolation") if given[f"allow_{leave}"]]
    result = donorpool.impute(
        **job_arguments(given), method=chosen_method(given), classes=classes, seed=seed, allow=allow
    )
    result.save(output, audit=audit)
    _report(result.summary(), output, audit)


@command(
    Output=[
        option("-o --output", "FILE", "Save the classes as JSON.", type=FILE),
        option("--table", "FILE", "Save their whole table: CSV or Parquet.", type=FILE),
    ],
    Columns=COLUMNS,
    Classes=METHOD,
    Reading=READING,
)
def classes(output: Path | None, table: Path | None, **given: Any) -> None:
    """Build imputation classes, to review and to replay on other files."""
    check_destinations([path for path in (output, table) if path], [given["data"]])
    built = donorpool.build_classes(**job_arguments(given), method=chosen_method(given) or "learned")
    built.save(output, table=table)
    _report(built.summary(), output, table)


@app.command()
@click.argument("folder", type=FILE, default="donorpool-demo")
def demo(folder: Path) -> None:
    """Generate a hospital discharge file with missing ages, and impute it."""
    from donorpool.cli.demo import write_stays

    stays, true_mean = write_stays(folder)
    files = [str(stays), "-o", str(folder / "filled.csv"), "--audit", str(folder / "audit.csv")]
    words = ["impute", *files, "--target", "age", "--by", "diagnosis", "--within", "sex", "--id", "id"]
    print(f"Generated {printable(str(stays))}. Its mean age was {true_mean:.2f} before ages went missing.\n")
    print(f"$ donorpool {printable(shlex.join(words))}\n")
    app(words, standalone_mode=False)


def _report(summary: str, *written: Path | None) -> None:
    paths = [printable(str(path)) for path in written if path]
    print(summary + (f"\n\nWrote {' and '.join(paths)}" if paths else ""))
