"""What the hot deck needs to know about which donors may serve which recipients."""

from collections.abc import Sequence
from typing import Protocol

from donorpool._util.arrays import Bools, Ints


class Eligibility(Protocol):
    """A test of donor and recipient pairs, such as whether the donor's values would break an edit rule.

    A donor is identified by its record number, and a recipient (`who`) by its index among the recipients.
    """

    @property
    def variety(self) -> int:
        """A rough upper bound on the number of kinds of donor that the test can tell apart."""

    @property
    def rule_texts(self) -> Sequence[str]:
        """The edit rules being enforced, as the user wrote them, for error messages."""

    def admits(self, who: Ints, donors: Ints) -> Bools:
        """Return whether each recipient may take the donor that is paired with it."""

    def donor_kinds(self, donors: Ints) -> Ints:
        """Number the donors so that those with the same number are eligible for the same recipients."""

    def recipient_kinds(self, who: Ints) -> Ints:
        """Number the recipients so that those with the same number have the same eligible donors."""
