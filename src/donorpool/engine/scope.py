"""Who may receive and who may donate in a step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Bools
from donorpool.dataset.completed import CompletedData
from donorpool.edits.formulas import Formula
from donorpool.spec.plan import StepPlan


@dataclass(frozen=True)
class Scope:
    """The records that meet a step's conditions on recipients and on donors. None means every record.

    Attributes:
        donors_sql: The conditions on donors, which saved classes remember.
        population: The records that meet `where`, which is the condition on both.
    """

    recipients: Bools | None = None
    donors: Bools | None = None
    donors_sql: str | None = None
    population: Bools | None = None


EVERYONE = Scope()


def scope_of(data: CompletedData, step: StepPlan) -> Scope:
    distinct = {condition.text: condition for condition in step.conditions}
    meets = {text: data.meets(condition, slice(data.dataset.size)) for text, condition in distinct.items()}

    def meeting_all(conditions: Sequence[Formula]) -> Bools | None:
        masks = [meets[condition.text] for condition in conditions]
        return np.logical_and.reduce(masks) if masks else None

    donors_sql = all_of([condition.text for condition in step.donor_conditions])
    population = None if step.where is None else meets[step.where.text]
    recipients = meeting_all(step.recipient_conditions)
    return Scope(recipients, meeting_all(step.donor_conditions), donors_sql, population)


def all_of(conditions: Sequence[str]) -> str | None:
    """One SQL condition that holds where all of these do, or None if there are none."""
    if len(conditions) == 1:
        return conditions[0]
    return " AND ".join(f"({condition})" for condition in conditions) or None
