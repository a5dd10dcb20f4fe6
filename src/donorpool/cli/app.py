"""The program, and what its commands share."""

from collections.abc import Callable
from pathlib import Path

import click

import donorpool
from donorpool.cli.options import FILE, Grouped, option
from donorpool.errors import printable
from donorpool.report.pages.page import check_report_name


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(donorpool.__version__, message="donorpool %(version)s")
def app() -> None:
    """Fill gaps with real donors' values, in classes learned from the data, and account for every one."""


def _report_path(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path is not None:
        check_report_name(path)
    return path


REPORT = option(
    "--report", "FILE.html", "A page to pass around; it shows no record.", type=FILE, callback=_report_path
)


def command(inputs: int = 1, /, **groups: list[click.Parameter]) -> Callable[[Callable[..., None]], None]:
    return lambda run: app.add_command(Grouped(groups, run, inputs))


def report(summary: str, *written: Path | None) -> None:
    paths = [printable(str(path)) for path in written if path]
    print(
        summary
        + (f"\n\nWrote {' and '.join(filter(None, [', '.join(paths[:-1]), paths[-1]]))}" if paths else "")
    )
