"""A job's edit rules, as they bear on each step and on the finished records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from donorpool._util.arrays import Bools, Ints
from donorpool._util.names import among, name_key
from donorpool.edits.formulas import Formula
from donorpool.engine.donor_filter import Check, DonorFilter, Need
from donorpool.engine.workspace import Workspace


@dataclass(frozen=True)
class Breach:
    """The records that break a rule, by the newest kind of value in it."""

    rule: Formula
    drawn: Ints
    derived: Ints
    earlier: Ints
    reported: Ints


@dataclass(frozen=True)
class Edits:
    """A value drawn early may leave a later step no way to keep a rule. Such a record is marked `careful`,
    and then takes only donors whose own values for its later gaps would keep the rules too. Under a cap it
    also chooses first.
    """

    rules: Sequence[Formula]
    careful: Bools

    def donor_filter(
        self,
        workspace: Workspace,
        recipients: Ints,
        lacks: Mapping[str, Bools],
        given: Sequence[str],
        later: Sequence[str],
    ) -> DonorFilter | None:
        """`lacks` has each column of the step. Every donor reports those `given`."""
        completed, careful = workspace.completed, self.careful[recipients]
        needs = [
            Need(mask, workspace.reported(n)) for n, mask in lacks.items() if n not in given and mask.any()
        ]
        changed, checks, varying = {name_key(name): mask for name, mask in lacks.items()}, [], set()
        for rule in self.rules:
            inputs, applies = (
                completed.inputs(rule.names),
                completed.affected(rule.names, recipients, changed),
            )
            if not applies.any():
                continue
            taken = {name: lacks[name] for name in among(lacks, inputs)}
            for name in among(later, inputs):
                foreseen = applies & (careful | rule.sees_gaps) & completed.underived(name, recipients)
                if foreseen.any():
                    taken[name] = foreseen
                    needs.append(Need(foreseen & careful, workspace.reported(name)))
            checks.append(Check(rule, applies, {name_key(name): mask for name, mask in taken.items()}))
            varying |= set(taken)
        variety = prod(workspace.column(name, "target").size for name in varying) * 2 ** len(needs)
        return (
            DonorFilter(completed, recipients, checks, needs, min(variety, 2**62))
            if checks or needs
            else None
        )

    def breaches(self, workspace: Workspace) -> list[Breach]:
        completed, found = workspace.completed, []
        for rule in self.rules:
            everyone = slice(workspace.main.size)
            broken = np.flatnonzero(rule.fails(completed.reader(rule.names, everyone), workspace.main.size))
            drawn = self.drawn_into(workspace, broken, [rule])
            derived, earlier = np.zeros((2, len(broken)), np.bool_)
            for name in completed.inputs(rule.names):
                if completed.derives(name):
                    derived |= (
                        completed.underived(name, broken) & ~completed.reader([name], broken)(name).gaps
                    )
                if (imputed := workspace.stack.imputed(name)) is not None:
                    earlier |= imputed[broken]
            cause = np.argmax([drawn, derived, earlier, np.ones(len(broken))], axis=0)
            found.append(Breach(rule, *(broken[cause == kind] for kind in range(4))))
        return found

    def drawn_into(self, workspace: Workspace, records: Ints, rules: Sequence[Formula]) -> Bools:
        """The records for which some of these rules rest on a drawn value."""
        completed = workspace.completed
        names = [name for rule in rules for name in rule.names]
        return completed.affected(names, records, completed.filled_among(records))
