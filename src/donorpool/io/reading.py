"""The settings with which a user says how a table is to be read."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Literal, NamedTuple, get_args

from donorpool._util.names import Names, as_names
from donorpool.columns.meaning import BLANK, Kind
from donorpool.errors import SettingsError, check_choice, quoted

type Missing = Mapping[str, object] | None
"""The codes that stand for a missing value: one code or a list of codes for each column name."""


@dataclass(frozen=True)
class Reading:
    """Settings for reading a table, for the cases in which its content alone is ambiguous.

    Most tables need none. When one is needed, the error message names it.

    Attributes:
        kind: For each named column, whether to treat it as a `"number"` or a `"category"`, whatever its
            values suggest.
        exact: The columns whose text is taken literally, so that `NA` is a value and `f` differs from `F`.
        encoding: The encoding of a text file, which the output keeps, or of a SAS, SPSS or Stata file.
        separator: The field separator of a text file. By default it is detected from the header.
        decimal: The decimal mark, for numbers such as `1,234` that could be read in two ways.
        dates: A `strftime` pattern, for dates such as `01/02/2024` that could be read in two ways.
        sheet: The sheet to read from a workbook. By default it is the one that has the job's columns.
        layout: The layout of a fixed-width text file. It is either the path of a CSV file with the columns
            `name`, `start`, `width` or `end`, and optionally `decimals`, or a mapping from each column's name
            to its first and last position. Positions count from 1.
        catalog: The path of a SAS catalog of value labels. By default it is the `.sas7bcat` file that has
            the same name as the data, if there is one.

    Raises:
        SettingsError: If a kind, the decimal mark, the separator or the encoding is not valid.

    Example:
        In this column `NA` is the code of Namibia, so only the last record has a gap.

        >>> import donorpool as dp
        >>> import polars as pl
        >>> trips = pl.DataFrame({"country": ["NA", "NA", None]})
        >>> result = dp.impute(trips, "country", reading=dp.Reading(exact="country"))
        >>> result.data["country"].to_list()
        ['NA', 'NA', 'NA']
    """

    kind: Mapping[str, Kind] = frozendict()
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
        object.__setattr__(self, "kind", frozendict(self.kind))
        if isinstance(self.layout, Mapping):
            object.__setattr__(self, "layout", frozendict(self.layout))
        for column, kind in self.kind.items():
            check_choice(f"The kind of {quoted(column)}", kind, get_args(Kind))
        if self.decimal is not None:
            check_choice("The decimal mark", self.decimal, (".", ","))
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise SettingsError(f"The separator {quoted(self.separator)} is unusable. Give one such as ';'.")
        try:
            # Encoding a string also rejects the codecs that are not for text, such as base64.
            "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            raise SettingsError(
                f"The encoding {quoted(self.encoding)} is unknown. Give one such as cp1252 or utf-16."
            ) from None


class ReadRequest(NamedTuple):
    """What a job tells the reader of a file.

    Attributes:
        wanted: The columns that the job names, by which the header of a text file or sheet is found.
        reading: The user's settings.
        keyed: Whether the job names an id column.
    """

    wanted: Sequence[str]
    reading: Reading
    keyed: bool


def as_codes(missing: Missing) -> dict[str, tuple[str, ...]]:
    """Return the missing-value codes of each column as a tuple of strings. None stands for a blank.

    >>> as_codes({"age": 999, "sex": ["?", 9], "wage": None})
    {'age': ('999',), 'sex': ('?', '9'), 'wage': ('',)}
    """
    by_column = missing or {}
    if not isinstance(by_column, Mapping):
        raise SettingsError(
            f"The codes {quoted(missing)} have no column. Give them by column, as in {{'age': 999}}."
        )
    return {str(name): _spelt(codes) for name, codes in by_column.items()}


def _spelt(codes: object) -> tuple[str, ...]:
    listed = codes if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]
    return as_names(BLANK if code is None else str(code).strip() for code in listed)
