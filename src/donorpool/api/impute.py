"""The main job."""

from pathlib import Path
from typing import Any, cast

from donorpool._util.progress import announce
from donorpool.api.result import Imputation
from donorpool.dataset.opening import is_spark, open_dataset
from donorpool.engine.run import run_plan
from donorpool.io.opening import Data
from donorpool.io.output import check_destinations, check_table_name
from donorpool.spec.job import Job, Targets
from donorpool.spec.planning import plan_job
from donorpool.spec.setting import takes_settings_of
lazy from donorpool.api.on_spark import impute_on_spark
lazy from donorpool.dataset.all_columns import spelt_out
lazy from donorpool.report.pages.page import check_report_name


@takes_settings_of(Job)
def impute(data: Data, target: Targets = (), **settings: Any) -> Imputation:
    """Fill each gap with the reported value of a donor drawn from the record's imputation class.

    Args:
        data: A Polars, pandas, Arrow or Spark table, or a file's path. It is not changed.
        {settings}

    Returns:
        The result, which gives the filled table, the audit, a summary and a report.

    Raises:
        SettingsError: If the settings contradict each other or the table's columns.
        FileError: If a file cannot be read.
        DataError: If a value cannot be used as it stands.
        NoDonorsError: If some gap has no donor in its `within` group, and gaps are not allowed.
        RuleError: If no donor keeps the edit rules for some record, and gaps are not allowed.
        ExtrapolationError: If a large group was probably never asked, and extrapolation is not allowed.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> stays = pl.DataFrame({"sex": ["F", "M", "F", "M"], "age": [31, 64, None, None]})
        >>> dp.impute(stays, "age", within="sex").data["age"].to_list()
        [31, 64, 31, 64]
        >>> dp.impute(stays).data["age"].null_count()  # every column with gaps, guided by all the others
        0
    """
    return run_job(data, Job(target, **settings))


def run_job(data: Data, job: Job) -> Imputation:
    table = None
    announce("Reading")
    if not job.is_explicit:
        job, table = spelt_out(data, job, job.donors or ())
    plan = plan_job(job)
    if is_spark(data):
        return cast(Imputation, impute_on_spark(data, plan))
    dataset = open_dataset(data, plan, table)
    return Imputation(dataset, run_plan(dataset, plan))


def check_outputs(outputs: dict[str, Path], data: Path, other_inputs: list[Path | None]) -> None:
    """Refuse outputs that could not be written, before any time is spent on the job.

    The outputs are given by role, as in the table `[output]` of a recipe.
    """
    check_destinations(list(outputs.values()), [data, *other_inputs])
    for role, path in outputs.items():
        if role == "report":
            check_report_name(path)
        elif role != "manifest":
            check_table_name(path, data if role in ("file", "release") else None)
