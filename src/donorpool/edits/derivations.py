"""Derived columns: formulas that fill a column's gaps, or make a new column, from the rest of the record."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from donorpool._util.names import name_key
from donorpool.edits.formulas import Formula


@dataclass(frozen=True)
class Derivation:
    """The name of a derived column, and its formula."""

    name: str
    formula: Formula


def derivations_for(names: Iterable[str], derivations: Sequence[Derivation]) -> list[Derivation]:
    """The derivations on which these columns depend, directly or not, in the order in which they apply."""
    wanted = {name_key(name) for name in names}
    needed = []
    for derivation in reversed(derivations):
        if name_key(derivation.name) in wanted:
            needed.append(derivation)
            wanted |= {name_key(name) for name in derivation.formula.names}
    return needed[::-1]


def with_inputs(names: Sequence[str], derivations: Sequence[Derivation]) -> list[str]:
    """These columns, followed by all the columns from which they are derived."""
    inputs = [name for derivation in derivations_for(names, derivations) for name in derivation.formula.names]
    return list({name_key(name): name for name in [*names, *inputs]}.values())
