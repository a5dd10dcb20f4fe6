"""A finished imputation, as its page sees it."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.names import among, as_names
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.records import Records
from donorpool.edits.formulas import Formula
from donorpool.engine.fills import DerivedFills, Fills, TargetFills
from donorpool.hotdeck.pools import DonorSource
from donorpool.spec.job import Job
from donorpool.spec.plan import StepPlan


@dataclass(frozen=True)
class Run:
    """Of several imputations, the page describes the first."""

    dataset: Dataset
    fills: Fills

    @property
    def job(self) -> Job:
        return self.fills.plan.job

    @property
    def records(self) -> Records:
        return self.dataset.main

    @property
    def outcomes(self) -> tuple[TargetFills, ...]:
        return self.fills.first.targets

    @property
    def derived(self) -> tuple[DerivedFills, ...]:
        return self.fills.first.derived

    @property
    def steps(self) -> list[tuple[StepPlan, list[TargetFills]]]:
        return [(step, [o for o in self.outcomes if o.step is step]) for step in self.fills.plan.steps]

    def sql(self, formula: Formula) -> str:
        """A formula on the id would single out records."""
        return (
            "(withheld, as it names ids)" if among(formula.names, as_names(self.records.id)) else formula.text
        )


def drawn_from(source: DonorSource, *outcomes: TargetFills) -> int:
    return sum(int(np.count_nonzero(outcome.donor_map.source == source)) for outcome in outcomes)
