"""A finished imputation, as its page sees it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from donorpool._util.names import among, as_names
from donorpool.dataset.records import Records
from donorpool.edits.formulas import Formula
from donorpool.engine.chain import Completion
from donorpool.engine.derived import Derived
from donorpool.engine.outcome import Outcome
from donorpool.engine.step import Terms
from donorpool.hotdeck.pools import DonorSource
from donorpool.spec.plan import Stage


@dataclass(frozen=True)
class Run:
    """Of several imputations, `completion` is the first."""

    completion: Completion
    derived: list[Derived]
    terms: Terms
    imputations: int
    call: dict[str, Any]

    @property
    def records(self) -> Records:
        return self.completion.workspace.main

    @property
    def outcomes(self) -> list[Outcome]:
        return self.completion.outcomes

    @property
    def steps(self) -> list[tuple[Stage, list[Outcome]]]:
        stages = {outcome.stage.number: outcome.stage for outcome in self.outcomes}
        return [(stage, [o for o in self.outcomes if o.stage is stage]) for stage in stages.values()]

    def sql(self, formula: Formula) -> str:
        """A formula on the id would single out records."""
        return (
            "(withheld, as it names ids)" if among(formula.names, as_names(self.records.id)) else formula.text
        )


def drawn_from(source: DonorSource, *outcomes: Outcome) -> int:
    return sum(int(np.count_nonzero(outcome.matches.source == source)) for outcome in outcomes)
