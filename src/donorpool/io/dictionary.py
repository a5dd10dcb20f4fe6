"""What a statistical package keeps beside its data."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Dictionary:
    """By column. Special missing values are spelt as in `.A`, among the `values` and the data alike.

    Attributes:
        family: The package, whose own `formats` and `extras` these are.
        labels: Each column's label.
        values: Each column's value labels.
        ranges: SPSS's user-defined missing values, each a lowest and a highest.
        numeric: The columns of numbers or dates, which are held as text if they have special values.
    """

    family: str = ""
    title: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    values: dict[str, dict[Any, str]] = field(default_factory=dict)
    ranges: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    formats: dict[str, str] = field(default_factory=dict)
    numeric: frozenset[str] = frozenset()
    extras: dict[str, Any] = field(default_factory=dict)

    def value_label(self, name: str, code: str) -> str | None:
        spelt = {str(value).removesuffix(".0"): label for value, label in self.values.get(name, {}).items()}
        return spelt.get(code)
