"""The imputation flags: their names, and how those of an earlier run are recognised in an input."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import polars as pl

from donorpool._util.arrays import Bools
from donorpool._util.names import among, name_key
from donorpool.columns.column import as_text
from donorpool.errors import SettingsError, quoted
from donorpool.io.table import Table

# A file that has been through a spreadsheet or a statistical package may spell its flags in these ways.
_TRUE = ("TRUE", "T", "WAHR", "VRAI", "VERDADERO", "1")
_FALSE = ("FALSE", "F", "FALSCH", "FAUX", "FALSO", "0")


class FlagNames(NamedTuple):
    """The names of the flags of one column. Each ends in its field's name, as in `age_imputed`."""

    imputed: str
    donor: str
    donor_file: str
    unfilled: str
    derived: str


class HasColumns(Protocol):
    """A table, on one machine or on Spark, that can give its own spelling of a column's name."""

    def find(self, name: str, /) -> str | None: ...


def flag_names(table: HasColumns, column: str) -> FlagNames:
    """Return the names of a column's flags, in the table's spelling for those that it has already."""
    names = [f"{(table.find(column) or column).strip()}_{ending}" for ending in FlagNames._fields]
    return FlagNames(*(table.find(name) or name for name in names))


def flag_columns(table: Table) -> list[str]:
    """Return the table's columns that are named as the flags of another, judging by their names alone."""
    spellings = {name_key(name): name for name in table.names}
    flagged = [key for key in spellings if f"{key}_imputed" in spellings]
    keys = [f"{key}_{ending}" for key in flagged for ending in FlagNames._fields]
    return [spellings[key] for key in keys if key in spellings]


def earlier_imputations(table: Table, column: str) -> Bools | None:
    """Return which values of a column an earlier run imputed, or None if the table has no such flag."""
    return read_flag(table, flag_names(table, column).imputed)


def read_flag(table: Table, name: str) -> Bools | None:
    """Read a flag as booleans, with a blank as false. Return None if it is absent or holds other values."""
    if name not in table.names or table.dtype(name).is_nested():
        return None
    values, indices = table.distinct(name)
    words = as_text(values).str.to_uppercase().str.strip_suffix(".0").replace("NA", None).fill_null("FALSE")
    return words.is_in(_TRUE).to_numpy()[indices] if words.is_in(_TRUE + _FALSE).all() else None


def donor_columns(table: Table) -> list[str]:
    """Return the columns in which earlier runs named their donors."""
    return donor_columns_among(table.names, lambda target: earlier_imputations(table, target) is not None)


def donor_columns_among(columns: Sequence[str], is_flagged: Callable[[str], bool]) -> list[str]:
    """Return the columns such as `age_donor` that name donors. `is_flagged("age")` says if `age` has a flag.

    A release must not reveal donors, so a column that may name them but has no flag beside it is an error.
    """
    matches = [(name, re.fullmatch(r"(.+)_donor(_file)?", name.strip(), re.IGNORECASE)) for name in columns]
    targets = {name: match[1] for name, match in matches if match}
    for name, target in targets.items():
        if among([target], columns) and not is_flagged(target):
            raise SettingsError(
                f"{quoted(name)} has no flag beside it, but may name donors. Drop or rename it."
            )
    return [name for name, target in targets.items() if is_flagged(target)]


def check_flags_are_ours(table: Table, target: str) -> None:
    """Refuse to write over a user's column that happens to have the name of one of the target's flags."""
    names = flag_names(table, target)
    imputed = earlier_imputations(table, target)
    present = [name for name in (names.imputed, names.unfilled, names.derived) if name in table.names]
    clashes = [name for name in present if imputed is None or read_flag(table, name) is None]
    if names.donor in table.names:
        donors = as_text(table.column(names.donor)).replace("NA", None)
        if imputed is None or donors.filter(pl.Series(~imputed)).count():
            clashes.append(names.donor)
    elif imputed is not None and names.derived not in table.names and _holds_digits(table, names.imputed):
        # A column of ones and zeros with no donor column beside it may be the user's own indicator.
        clashes.append(names.imputed)
    if names.donor_file in table.names and names.donor not in table.names:
        clashes.append(names.donor_file)
    if clashes:
        raise SettingsError(
            f"The flags of {quoted(target)} need the column {quoted(clashes[0])}, which {table.label} "
            "already uses for something else. Rename that column."
        )


def _holds_digits(table: Table, name: str) -> bool:
    return bool(as_text(table.column(name)).is_in(["0", "1"]).any())
