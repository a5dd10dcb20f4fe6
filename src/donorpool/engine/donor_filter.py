"""Which donors a recipient may take: those who report all that it lacks, and break no edit rule."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from donorpool._util.arrays import Bools, Ints, cross_classify
from donorpool._util.names import among, name_key
from donorpool.dataset.completed import CompletedData
from donorpool.edits.formulas import Formula


@dataclass(frozen=True)
class RuleCheck:
    """An edit rule, as it is tested on a recipient with a candidate donor's values in its gaps.

    Attributes:
        applies: The recipients for whom the choice of donor can affect the rule.
        from_donor: By column, the recipients whose value is taken from the donor for the test.
    """

    rule: Formula
    applies: Bools
    from_donor: Mapping[str, Bools]


@dataclass(frozen=True)
class ReportCheck:
    """The recipients whose donor must report a certain column or answer, and the records that report it."""

    recipients: Bools
    reported: Bools


@dataclass(frozen=True)
class DonorFilter:
    """The tests that a donor must pass. A recipient (`who`) goes by its place in `recipients`.

    Attributes:
        variety: An upper bound on the kinds of donor that the tests can tell apart.
    """

    data: CompletedData
    recipients: Ints
    rule_checks: Sequence[RuleCheck]
    report_checks: Sequence[ReportCheck]
    variety: int

    @property
    def rule_texts(self) -> list[str]:
        return [check.rule.text for check in self.rule_checks]

    def admits(self, who: Ints, donors: Ints) -> Bools:
        """For each pair of a recipient and a donor, whether the donor passes every test."""
        admitted = np.ones(len(who), np.bool_)
        for required in self.report_checks:
            admitted &= ~required.recipients[who] | required.reported[donors]
        for check in self.rule_checks:
            pairs = np.flatnonzero(admitted & check.applies[who])
            tested = who[pairs]
            records = self.recipients[tested]
            stand_ins = {
                key: np.where(taken[tested], donors[pairs], records)
                for key, taken in check.from_donor.items()
            }
            read = self.data.reader(check.rule.names, records, stand_ins)
            admitted[pairs] = ~check.rule.fails(read, len(pairs))
        return admitted

    def with_rules(self, checks: Sequence[RuleCheck]) -> DonorFilter:
        return replace(self, rule_checks=checks)

    def excusing(self, excused: Bools) -> DonorFilter:
        """The same tests, except that the marked recipients may take any donor."""
        rule_checks = [replace(check, applies=check.applies & ~excused) for check in self.rule_checks]
        report_checks = [
            replace(check, recipients=check.recipients & ~excused) for check in self.report_checks
        ]
        return replace(self, rule_checks=rule_checks, report_checks=report_checks)

    def joined(self, other: DonorFilter | None) -> DonorFilter:
        """These tests together with others for the same recipients."""
        if other is None:
            return self
        return replace(
            self,
            rule_checks=[*other.rule_checks, *self.rule_checks],
            report_checks=[*other.report_checks, *self.report_checks],
            variety=min(self.variety * other.variety, 2**62),
        )

    def donor_kinds(self, donors: Ints) -> Ints:
        """A number for each donor, which is equal for donors that the tests cannot tell apart."""
        names = dict.fromkeys(name for check in self.rule_checks for name in check.from_donor)
        return self._kinds(list(names), donors, [check.reported[donors] for check in self.report_checks])

    def recipient_kinds(self, who: Ints) -> Ints:
        """A number for each recipient, which is equal for recipients that admit the same donors."""
        names = self.data.inputs(name for check in self.rule_checks for name in check.rule.names)
        marks = [mark for check in self.rule_checks for mark in (check.applies, *check.from_donor.values())]
        marks += [check.recipients for check in self.report_checks]
        records = self.recipients[who]
        to_derive = [self.data.left_to_derive(name, records) for name in names if self.data.is_derived(name)]
        return self._kinds(names, records, [mark[who] for mark in marks] + to_derive)

    def _kinds(self, names: Sequence[str], records: Ints, marks: Sequence[Bools]) -> Ints:
        levels = [self.data.operand(name).take(records).levels for name in names]
        return cross_classify(levels + [mark.astype(np.int8) for mark in marks], len(records))[1]


def donor_filter(
    data: CompletedData,
    rules: Sequence[Formula],
    recipients: Ints,
    lacks: Mapping[str, Bools],
    *,
    donated: Sequence[str],
    later: Sequence[str],
    look_ahead: Bools,
) -> DonorFilter | None:
    """The tests for some recipients' donors, or None if every donor in a pool will do.

    Args:
        lacks: For each target of the step, which recipients lack it.
        donated: The targets that every donor in the pools reports.
        later: The targets of later steps.
        look_ahead: The recipients whose donor must also report their later gaps, with values that keep the
            rules. That proves that the later steps have at least one way to keep them.
    """
    dataset = data.dataset
    report_checks = [
        ReportCheck(lacking, dataset.reported(name))
        for name, lacking in lacks.items()
        if name not in donated and lacking.any()
    ]
    lacks_by_key = {name_key(name): lacking for name, lacking in lacks.items()}
    rule_checks = []
    tested: set[str] = set()
    for rule in rules:
        applies = data.depends_on(rule.names, recipients, lacks_by_key)
        if not applies.any():
            continue
        inputs = data.inputs(rule.names)
        from_donor = {name: lacks[name] for name in among(lacks, inputs)}
        for name in among(later, inputs):
            # A rule such as "x IS NOT NULL" would fail on a gap that is yet to be filled, so such a rule is
            # always tested with the donor's value in that gap.
            foreseen = applies & (look_ahead | rule.sees_gaps) & data.left_to_derive(name, recipients)
            if foreseen.any():
                from_donor[name] = foreseen
                report_checks.append(ReportCheck(foreseen & look_ahead, dataset.reported(name)))
        rule_checks.append(RuleCheck(rule, applies, {name_key(n): mask for n, mask in from_donor.items()}))
        tested |= set(from_donor)
    return filter_of(data, recipients, [*rule_checks, *report_checks], tested)


def filter_of(
    data: CompletedData, recipients: Ints, checks: Sequence[RuleCheck | ReportCheck], tested: Iterable[str]
) -> DonorFilter | None:
    """A filter of these checks, or None if there are none. Its rules may test the targets `tested`."""
    if not checks:
        return None
    rule_checks = [check for check in checks if isinstance(check, RuleCheck)]
    report_checks = [check for check in checks if isinstance(check, ReportCheck)]
    variety = prod(data.dataset.column(name, "target").size for name in tested) * 2 ** len(report_checks)
    return DonorFilter(data, recipients, rule_checks, report_checks, min(variety, 2**62))
