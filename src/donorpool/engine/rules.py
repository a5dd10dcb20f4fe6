"""Checking the completed records against a job's edit rules."""

from dataclasses import dataclass

import numpy as np

from donorpool._util.arrays import Ints
from donorpool.dataset.completed import CompletedData
from donorpool.edits.formulas import Formula


@dataclass(frozen=True)
class RuleFailures:
    """The records that fail one edit rule, sorted by the most recent kind of value that the rule tests.

    Attributes:
        donated: Those with a value from a donor of this run.
        derived: Of the rest, those with a value that a formula of this run gave.
        earlier: Of the rest, those with a value that an earlier run imputed.
        reported: Those that fail on reported values alone.
    """

    rule: Formula
    donated: Ints
    derived: Ints
    earlier: Ints
    reported: Ints


def failures_of(data: CompletedData, rule: Formula) -> RuleFailures:
    size = data.dataset.main.size
    failing = np.flatnonzero(rule.fails(data.reader(rule.names, slice(size)), size))
    donated = data.depends_on_donors(rule.names, failing)
    derived = np.zeros(len(failing), np.bool_)
    earlier = np.zeros(len(failing), np.bool_)
    for name in data.inputs(rule.names):
        if data.is_derived(name):
            derived |= data.left_to_derive(name, failing) & ~data.values(name, failing).gaps
        if (imputed := data.dataset.imputed_earlier(name)) is not None:
            earlier |= imputed[failing]
    cause = np.select([donated, derived, earlier], [0, 1, 2], default=3)
    return RuleFailures(rule, *(failing[cause == number] for number in range(4)))
