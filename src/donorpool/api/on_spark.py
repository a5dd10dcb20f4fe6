"""What `impute` and `build_classes` do with a Spark table."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from donorpool._util.names import among
from donorpool.api.classes import Classes
from donorpool.engine.spark import ledger
from donorpool.engine.spark.coding import Coded
from donorpool.engine.spark.job import Drawn, check_supported, run_stage
from donorpool.errors import SettingsError, counted, printable, quoted
from donorpool.hotdeck.pools import DonorSource
from donorpool.io.flags import donor_columns_among
from donorpool.report.text.wording import aligned, classes_line
from donorpool.spec.plan import Plan, StepPlan


class SparkImputation:
    """The donors that a run drew, held in Spark. `data`, `release` and `audit` are Spark tables."""

    def __init__(
        self, coded: Coded, stage: StepPlan, parts: Sequence[Drawn], seed: int, gaps_allowed: bool
    ) -> None:
        self._coded, self._columns, self._parts, self._gaps_allowed = (
            coded,
            stage.columns,
            parts,
            gaps_allowed,
        )
        self.classes = {"+".join(part.columns): Classes(part.definition) for part in parts}
        self.seed = seed

    @cached_property
    def data(self) -> Any:
        return ledger.filled(self._coded, self._parts, self._columns, self._gaps_allowed)

    @cached_property
    def release(self) -> Any:
        columns = self.data.columns
        return self.data.drop(
            *donor_columns_among(columns, lambda stem: bool(among([f"{stem}_imputed"], columns)))
        )

    @cached_property
    def audit(self) -> Any:
        return ledger.audit(self._coded, self._parts, self._columns)

    def summary(self) -> str:
        lines = [f"{counted(self._coded.size, 'record')} in scope, on Spark; seed {self.seed}"]
        for part in self._parts:
            gaps, left = int(part.sources.sum()), int(part.sources[DonorSource.NO_DONOR])
            drawn = ", ".join(
                f"{source.text} {part.sources[source]:,}" for source in DonorSource if part.sources[source]
            )
            lines += [
                "",
                f"{printable(', '.join(part.columns))}: {counted(gaps, 'gap')}, {gaps - left:,} filled",
            ]
            lines += aligned(
                [["Classes", classes_line(part.definition)], ["Drawn from", drawn or "-"]], left=(0, 1)
            )
            lines += [f"  Note: Extrapolated to the records with {own.description}." for own in part.unasked]
        return "\n".join(lines)

    def __getattr__(self, name: str) -> Any:
        if name in ("save", "report", "long", "completed", "completions"):
            raise SettingsError(f"{quoted(name)} is not supported on Spark. Write data and audit with Spark.")
        raise AttributeError(name)

    def __repr__(self) -> str:
        return self.summary()


def impute_on_spark(data: Any, plan: Plan) -> SparkImputation:
    check_supported(plan)
    job, (stage,) = plan.job, plan.steps
    coded = Coded(data, stage.names, stage.columns, stage.saved, job)
    try:
        for name in stage.columns:
            ledger.check_flags(coded, name)
        # Held in Spark, so that the table and the audit are of one run, and nothing is worked out twice.
        parts = [replace(part, rows=part.rows.persist()) for part in run_stage(coded, stage, job)]
        for part in parts:
            part.rows.count()
    finally:
        coded.frame.unpersist()
    return SparkImputation(coded, stage, parts, job.seed, "gaps" in job.allow)
