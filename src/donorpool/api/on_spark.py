"""The result that `impute` returns for a Spark table."""

from functools import cached_property
from typing import NoReturn

lazy from pyspark import sql

from donorpool.api.classes import Classes
from donorpool.engine.spark.job import SparkRun, run_on_spark
from donorpool.engine.spark.output import audit_table, filled_table, without_donors
from donorpool.errors import SettingsError, quoted
from donorpool.report.text.spark import spark_summary
from donorpool.spec.plan import Plan


class SparkImputation:
    """The result of `impute` for a Spark table. The donors that it drew stay cached in Spark.

    It has no `save`, `report`, `long`, `completed` or `completions`. Write its tables with Spark instead.

    Attributes:
        classes: The imputation classes by target. Targets that were filled together are joined by "+".
        seed: The seed of the draws.
    """

    def __init__(self, run: SparkRun) -> None:
        self._run = run
        self.classes = {"+".join(pattern.columns): Classes(pattern.definition) for pattern in run.patterns}
        self.seed = run.plan.job.seed

    @cached_property
    def data(self) -> sql.DataFrame:
        """The filled table, with flags that mark each imputed value and name its donor."""
        return filled_table(self._run)

    @cached_property
    def release(self) -> sql.DataFrame:
        """The filled table without the columns that name donors.

        Raises:
            SettingsError: If a column may name donors, but has no imputation flag beside it.
        """
        return without_donors(self._run, self.data)

    @cached_property
    def audit(self) -> sql.DataFrame:
        """A row for each gap, with its value, donor, imputation class and donor pool."""
        return audit_table(self._run)

    def summary(self) -> str:
        """Describe the run.

        Returns:
            Plain text that says how many gaps were filled, with which classes, and from which kinds of pool.
        """
        return spark_summary(self._run)

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("save", "report", "long", "completed", "completions"):
            raise SettingsError(f"{quoted(name)} is not supported on Spark. Write data and audit with Spark.")
        raise AttributeError(name)

    def __repr__(self) -> str:
        return self.summary()


def impute_on_spark(data: sql.DataFrame, plan: Plan) -> SparkImputation:
    return SparkImputation(run_on_spark(data, plan))
