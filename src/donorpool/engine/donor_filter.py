"""Which donors a recipient may take: those who report all that it lacks, and break no edit rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from donorpool._util.arrays import Bools, Ints, cross_classify
from donorpool.dataset.completed import Completed
from donorpool.edits.formulas import Formula


@dataclass(frozen=True)
class Check:
    """A rule, the recipients to whom it `applies`, and by column those for whom a donor's value stands in."""

    rule: Formula
    applies: Bools
    taken: Mapping[str, Bools]


@dataclass(frozen=True)
class Need:
    """The recipients whose donor must report a column, and the records that do."""

    recipients: Bools
    reported: Bools


@dataclass(frozen=True)
class DonorFilter:
    """Recipients go by their place in `recipients`. Donors are of at most about `variety` kinds."""

    completed: Completed
    recipients: Ints
    checks: Sequence[Check]
    needs: Sequence[Need]
    variety: int

    @property
    def rule_texts(self) -> Sequence[str]:
        return [check.rule.text for check in self.checks]

    def admits(self, who: Ints, donors: Ints) -> Bools:
        admitted = np.ones(len(who), np.bool_)
        for need in self.needs:
            admitted &= ~need.recipients[who] | need.reported[donors]
        for check in self.checks:
            tested = np.flatnonzero(admitted & check.applies[who])
            some, records = who[tested], self.recipients[who[tested]]
            origins = {
                key: np.where(taken[some], donors[tested], records) for key, taken in check.taken.items()
            }
            read = self.completed.reader(check.rule.names, records, origins)
            admitted[tested] = ~check.rule.fails(read, len(tested))
        return admitted

    def only(self, checks: Sequence[Check]) -> DonorFilter:
        return replace(self, checks=checks)

    def donor_kinds(self, donors: Ints) -> Ints:
        """Donors of one kind are admitted by the same recipients."""
        names = dict.fromkeys(name for check in self.checks for name in check.taken)
        return self._kinds(list(names), donors, [need.reported[donors] for need in self.needs])

    def recipient_kinds(self, who: Ints) -> Ints:
        """Recipients of one kind admit the same donors."""
        names = self.completed.inputs(name for check in self.checks for name in check.rule.names)
        marks = [mark for check in self.checks for mark in (check.applies, *check.taken.values())]
        marks += [need.recipients for need in self.needs]
        records = self.recipients[who]
        open_gaps = [self.completed.underived(n, records) for n in names if self.completed.derives(n)]
        return self._kinds(names, records, [mark[who] for mark in marks] + open_gaps)

    def _kinds(self, names: Sequence[str], records: Ints, marks: Sequence[Bools]) -> Ints:
        levels = [self.completed.drawn(name).take(records).levels for name in names]
        return cross_classify(levels + [mark.astype(np.int8) for mark in marks], len(records))[1]
