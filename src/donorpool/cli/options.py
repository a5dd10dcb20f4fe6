"""How options and commands are declared, so that the help lists the options under headings.

An option that was not given is None, and is left out of the call to the library. So every default is set in
one place, the Python function or class.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from donorpool.cli.syntax import FILE, MalformedValueError, Syntax
from donorpool.errors import SettingsError
lazy from donorpool.report.pages.page import check_report_name

type Options = Mapping[str, Any]
"""The parsed value of each of a command's options, by its Python name."""
type HelpGroups = Mapping[str, Sequence[click.Option]]
"""The options under each heading of a command's help, in the order in which they are shown."""

MAIN = "Main options"
OUTPUTS = "Further output files"
INPUT = click.Argument(["data"], type=FILE.type, metavar="INPUT")


def option(flags: str, syntax: Syntax, help: str, *, required: bool = False) -> click.Option:
    """Declare an option. `flags` holds its spellings, as in "-o --output"."""

    def parse(context: click.Context, parameter: click.Parameter, value: object) -> object:
        if context.get_parameter_source(str(parameter.name)) is not click.ParameterSource.COMMANDLINE:
            return None
        try:
            return syntax.parse(value)
        except MalformedValueError as fault:
            raise SettingsError(f"{flags} {fault}. Write it as in {flags} {syntax.example}.") from None

    reading: dict[str, Any] = {"is_flag": True}
    if syntax.metavar is not None:
        reading = {"metavar": syntax.metavar, "type": syntax.type, "multiple": syntax.repeats}
    return click.Option(flags.split(), help=help, callback=parse, required=required, **reading)


def flag_of(name: str) -> str:
    """Return the command line's spelling of a Python name, such as --max-uses for `max_uses`."""
    return f"--{name.replace('_', '-')}"


def names_of(*groups: Iterable[click.Option]) -> list[str]:
    """Return the Python names of the options in these groups."""
    return [str(member.name) for group in groups for member in group]


def given(options: Options, *names: str) -> dict[str, Any]:
    """Return those of the named options that the user gave, as keyword arguments."""
    return {name: options[name] for name in names if options[name] is not None}


def _report_path(path: Path) -> Path:
    check_report_name(path)
    return path


REPORT = option("--report", FILE._replace(parse=_report_path), "Write an HTML report. It shows no record.")


class _GroupedCommand(click.Command):
    def __init__(self, function: Callable[..., None], argument: click.Argument, groups: HelpGroups) -> None:
        super().__init__(function.__name__, callback=function, params=[argument], help=function.__doc__)
        for group in groups.values():
            self.params.extend(group)
        self._groups = groups

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in self._groups.items():
            with formatter.section(heading):
                formatter.write_dl([record for member in group if (record := member.get_help_record(ctx))])


def command(
    groups: HelpGroups, shared: HelpGroups = frozendict(), argument: click.Argument = INPUT
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a function into a command, with its docstring at the top of the help.

    Args:
        groups: The options that only this command has. Their headings come first.
        shared: The options that other commands have too. Under a heading that is in both, they come first.
        argument: The command's positional argument.
    """
    merged = {name: [*shared.get(name, ()), *groups.get(name, ())] for name in [*groups, *shared]}
    return lambda function: _GroupedCommand(function, argument, merged)
