"""The columns that mark imputed values, which are honoured in every input."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from donorpool._util.arrays import Bools
from donorpool._util.names import among
from donorpool.columns.column import as_text
from donorpool.errors import SettingsError, quoted
from donorpool.io.table import Table

# A spreadsheet or statistics package may have respelt the flags on their way back to us.
_TRUE = ("TRUE", "T", "WAHR", "VRAI", "VERDADERO", "1")
_FALSE = ("FALSE", "F", "FALSCH", "FAUX", "FALSO", "0")


class FlagNames(NamedTuple):
    imputed: str
    donor: str
    donor_file: str
    unfilled: str
    derived: str


def flag_names(table: Table, column: str) -> FlagNames:
    """The flags of a column, in the table's own spelling where it has them already."""
    names = [f"{(table.find(column) or column).strip()}_{ending}" for ending in FlagNames._fields]
    return FlagNames(*(table.find(name) or name for name in names))


def earlier_imputations(table: Table, column: str) -> Bools | None:
    """Which of a column's values an earlier run imputed; None if the table has no such flag."""
    names = flag_names(table, column)
    return truth(table, names.imputed)


def truth(table: Table, name: str) -> Bools | None:
    """A column of true and false, with blank as false; None if it is absent or holds anything else."""
    if name not in table.names or table.dtype(name).is_nested():
        return None
    values, places = table.distinct(name)
    words = as_text(values).str.to_uppercase().str.strip_suffix(".0").replace("NA", None).fill_null("FALSE")
    return words.is_in(_TRUE).to_numpy()[places] if words.is_in(_TRUE + _FALSE).all() else None


def donor_columns(table: Table) -> list[str]:
    """The columns in which earlier runs named their donors."""
    return donors_among(table.names, lambda stem: earlier_imputations(table, stem) is not None)


def donors_among(columns: Sequence[str], is_flagged: Callable[[str], bool]) -> list[str]:
    endings = {name: re.fullmatch(r"(.+)_donor(_file)?", name.strip(), re.IGNORECASE) for name in columns}
    found = [(match[1], name) for name, match in endings.items() if match]
    for stem, name in found:
        if among([stem], columns) and not is_flagged(stem):
            raise SettingsError(
                f"{quoted(name)} has no flag beside it, but may name donors. Drop or rename it."
            )
    return [name for stem, name in found if is_flagged(stem)]


def _holds_digits(table: Table, name: str) -> bool:
    return bool(as_text(table.column(name)).is_in(["0", "1"]).any())


def check_flags_are_ours(table: Table, target: str) -> None:
    """Refuse to write over a user's own column that happens to bear a flag's name."""
    names = flag_names(table, target)
    imputed = earlier_imputations(table, target)
    clashes = [
        n
        for n in (names.imputed, names.unfilled, names.derived)
        if n in table.names and (imputed is None or truth(table, n) is None)
    ]
    if names.donor in table.names:
        donors = as_text(table.column(names.donor)).replace("NA", None)
        if imputed is None or donors.filter(pl.Series(~imputed)).count():
            clashes.append(names.donor)
    elif imputed is not None and names.derived not in table.names and _holds_digits(table, names.imputed):
        clashes.append(names.imputed)  # ones and zeros, with no donors beside them, may be anything
    if names.donor_file in table.names and names.donor not in table.names:
        clashes.append(names.donor_file)
    if clashes:
        raise SettingsError(
            f"The flags of {quoted(target)} need the column {quoted(clashes[0])}, which {table.label} "
            "already uses for something else. Rename that column."
        )
