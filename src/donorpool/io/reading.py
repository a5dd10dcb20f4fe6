"""What a user can say about how a table is to be read."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Literal, get_args

from donorpool._util.names import Names, as_names
from donorpool.columns.meaning import Kind
from donorpool.errors import SettingsError, check_choice, quoted

Missing = Mapping[str, object] | None


@dataclass(frozen=True)
class Reading:
    """Settles what a table leaves ambiguous. An error names the field that it needs.

    Attributes:
        kind: Columns to take as "number" or "category", whatever their values suggest.
        exact: Columns whose text means just what it says: `NA` is a value, and `f` is not `F`.
        encoding: The encoding of a text file, which the output keeps.
        separator: The separator of a text file. By default, the one that splits the header.
        decimal: The decimal mark, where numbers such as `1,234` could be read either way.
        dates: A strftime pattern, where dates such as `01/02/2024` could be read either way.
        sheet: A workbook's sheet. By default, the one that has the named columns.
        layout: For fixed-width text: a table of each column's name, start and width or end; or else each
            column's first and last position, by name.
        catalog: A SAS catalog of value labels. By default, one with the data's own name.
    """

    kind: Mapping[str, Kind] = field(default_factory=dict)
    exact: Names = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: str | None = None
    sheet: str | None = None
    layout: str | PathLike[str] | Mapping[str, Sequence[int]] | None = None
    catalog: str | PathLike[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.kind, Mapping):
            raise SettingsError(
                f"kind is {quoted(self.kind)}. Give kinds by column, as in {{'age': 'number'}}."
            )
        for column, kind in self.kind.items():
            check_choice(f"The kind of {quoted(column)}", kind, get_args(Kind))
        if self.decimal is not None:
            check_choice("The decimal mark", self.decimal, (".", ","))
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise SettingsError(f"The separator {quoted(self.separator)} is unusable. Give one such as ';'.")
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            raise SettingsError(
                f"The encoding {quoted(self.encoding)} is unknown. Give one such as cp1252 or utf-16."
            ) from None


def as_codes(missing: Missing) -> dict[str, tuple[str, ...]]:
    """Codes that stand for a gap, by column, as text.

    >>> as_codes({"age": 999, "sex": ["?", 9]})
    {'age': ('999',), 'sex': ('?', '9')}
    """
    if not isinstance(missing or {}, Mapping):
        raise SettingsError(
            f"The codes {quoted(missing)} have no column. Give them by column, as in {{'age': 999}}."
        )
    return {
        str(name): tuple(code.strip() for code in as_names(codes)) for name, codes in (missing or {}).items()
    }
