"""The program `donorpool`, which gathers the commands."""

import click

import donorpool
from donorpool.cli.commands import classes, demo, evaluate, impute, run
from donorpool.cli.estimating import estimate
from donorpool.cli.variable_commands import fill, study, varclus


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the commands in the order given, which is by importance, where Click would sort them."""
        return list(self.commands)


@click.group(
    cls=_Program,
    commands=[impute, run, estimate, classes, evaluate, demo, varclus, fill, study],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(donorpool.__version__, message="donorpool %(version)s")
def program() -> None:
    """Fill the gaps in a file by hot deck imputation, and account for every filled value.

    Each gap takes the value that a similar record, its donor, reported. To see a whole job, to do your own,
    and to read about a command:

    \b
      donorpool demo
      donorpool impute stays.csv -o filled.csv --target age --by diagnosis
      donorpool impute --help
    """
