"""The data dictionary of a SAS, SPSS or Stata file: its labels, formats and missing-value definitions."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class DataDictionary:
    """The metadata that a statistical package stores beside its data. Mappings are keyed by column name.

    Attributes:
        family: The package that wrote the file: "sas", "spss" or "stata". It is empty for other formats.
        title: The label of the file as a whole.
        labels: The variable labels.
        values: The value labels. A special missing value is spelt as in the data, for example `.A`.
        ranges: The user-defined missing values of SPSS, as ranges from `lo` to `hi`.
        formats: The display formats, which only the same package understands.
        numeric: The columns of numbers or dates. One that has special missing values is held as text.
        extras: Further arguments for pyreadstat's writer, which apply only to a file of the same package.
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
        """Return the label of a code in the named column, or None if it has no label."""
        labels = {str(value).removesuffix(".0"): label for value, label in self.values.get(name, {}).items()}
        return labels.get(code)
