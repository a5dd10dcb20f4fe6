"""The numeric columns of a table as one array, for the verbs that work on variables."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats
from donorpool._util.names import Names, as_names, name_key
from donorpool.dataset.records import Records
from donorpool.engine.inputs import open_records
from donorpool.errors import DataError, SettingsError, listed, quoted
from donorpool.io.flags import flag_names
from donorpool.io.opening import Data
from donorpool.io.reading import Missing, Reading
from donorpool.sampling.weights import checked_weights
from donorpool.varclus.normal.moments import shared_counts

MOST_COLUMNS = 10_000
FEWEST_ROWS_FOR_ID = 20
_ID_NAME = re.compile(
    r"(?i:(^|[\W_]|case|user|hh|resp|person|record|row|subject|patient)id"
    r"|^(seqn|respondent|rownames|unnamed: 0)?)$"
    r"|[a-z]I[Dd]$"
)


@dataclass(frozen=True)
class Items:
    """`values` has NaN for a gap, and for a value that an earlier run imputed."""

    records: Records
    names: tuple[str, ...]
    values: Floats
    weights: Floats | None
    left_out: dict[str, str]

    @property
    def notes(self) -> list[str]:
        reasons = dict.fromkeys(self.left_out.values())
        named = {
            reason: [name for name in self.left_out if self.left_out[name] == reason] for reason in reasons
        }
        doubtful = [
            name for name, column in zip(self.names, self.values.T, strict=True) if _is_like_id(column)
        ]
        return [
            *[f"Used, though they look like ids: {listed(doubtful)}. Choose with --columns."]
            * bool(doubtful),
            *self.records.table.notes,
            *(f"Left out as {reason}: {listed(names)}." for reason, names in named.items()),
        ]

    @property
    def paths(self) -> tuple[Path, ...]:
        return () if self.records.table.path is None else (self.records.table.path,)

    def counted(self) -> tuple[Floats, Floats | None]:
        """The rows that have weight, and their weights."""
        if self.weights is None:
            return self.values, None
        return self.values[self.weights > 0], self.weights[self.weights > 0]

    def checked_counts(self, constants: bool = False) -> Floats:
        """The rows that each pair shares. Refuses what no treatment of gaps could make up for."""
        values, _ = self.counted()
        counts = shared_counts(~np.isnan(values))
        if (few := np.diag(counts) < (1 if constants else 2)).any():
            raise DataError(
                f"Too few values are reported in {self._named(few)}. Choose other columns with --columns."
            )
        if not constants and (flat := np.fmin.reduce(values) == np.fmax.reduce(values)).any():
            raise DataError(
                f"Constant, so like no other variable: {self._named(flat)}. Choose others with --columns."
            )
        if not counts.all():
            first, second = (quoted(self.names[index]) for index in np.argwhere(counts == 0)[0])
            raise DataError(
                f"No row reports both {first} and {second}, so nothing shows how they are related. "
                "Leave one out with --columns (Python: columns=)."
            )
        return counts

    def _named(self, among: Bools) -> str:
        return listed(np.array(self.names)[among])


def read_items(
    data: Data,
    columns: Names,
    weight: str | None,
    missing: Missing,
    reading: Reading | None,
    gaps_only: bool = False,
) -> Items:
    """Without `columns`, every column of numbers that is not an id, a flag or the weight."""
    named = as_names(columns)
    records = open_records(
        data, [*named, *as_names(weight)], [], None, {"missing": missing, "reading": reading}
    )
    table, left_out, found = records.table, {}, {}
    flagged = [name[: -len("_imputed")] for name in table.names if name_key(name).endswith("_imputed")]
    flags = {flag for name in flagged if table.find(name) for flag in flag_names(table, name)}
    skipped = {table.require(name) for name in as_names(weight)} | flags
    candidates = [table.require(n) for n in named] or [
        n for n in table.names if n not in skipped and n.strip()
    ]
    if len(candidates) > MOST_COLUMNS:
        raise SettingsError(f"There are over {MOST_COLUMNS:,} columns. Choose some with --columns.")
    table.load(candidates)
    if not candidates or not records.size:
        raise DataError(f"There are no records in {table.label}. Check that it was saved whole.")
    for name in candidates:
        try:
            numbers = _gaps(records, name) if gaps_only else _numbers(records, name, wanted=bool(named))
        except DataError as error:  # these verbs keep the word "missing" for the treatment
            raise DataError(
                str(error).replace("--missing", "--codes").replace("missing=", "codes=")
            ) from None
        if isinstance(numbers, str):
            left_out[name] = numbers
        elif not named and _is_id(name, numbers):
            left_out[name] = "an id"
        else:
            imputed = records.imputed(name) if flagged else None
            found[name] = numbers if imputed is None else np.where(imputed, np.nan, numbers)
    if not found:
        raise DataError(
            f"No column of {table.label} holds numbers. Check the file, or name columns with --columns."
        )
    weights = None if weight is None else checked_weights(records.column(weight, "weight"), records.place)
    return Items(
        records, tuple(name.strip() for name in found), np.array(list(found.values())).T, weights, left_out
    )


def _gaps(records: Records, name: str) -> Floats:
    return np.where(records.column(name, "condition").known, 1.0, np.nan)


def _numbers(records: Records, name: str, wanted: bool) -> Floats | str:
    """A column's numbers, or what it is instead."""
    stored, declared = records.stored(name), records.declared(name)
    if (stored.dtype.is_integer() or stored.dtype == pl.Float64) and not (declared.gaps or declared.kind):
        numbers = stored.to_numpy().astype(np.float64, copy=False)
        if not np.isinf(numbers).any():
            return numbers
    if not wanted and (stored.dtype.is_nested() or stored.dtype in (pl.Binary, pl.Object)):
        return "text"
    column = records.column(name, "weight" if wanted else "condition")
    if not wanted:
        if column.size == 1:
            return "empty"
        if column.form == "date":
            return "dates"
        if 2 * column.counts[~np.isnan(column.numbers)].sum() < column.counts[1:].sum() + 1:
            return "text"
        if column.labels.str.contains(r"^0\d").any() or _ID_NAME.search(name):
            return "codes"
        column = records.column(name, "target")
    if column.form == "date":
        raise DataError(f"{quoted(name)} holds dates. Turn them into numbers, or leave the column out.")
    return column.numbers[column.codes]


def _is_id(name: str, numbers: Floats) -> bool:
    """By its name, or as whole numbers that never repeat and either rise or leave no number out."""
    if _ID_NAME.search(name):
        return True
    if (
        len(numbers) < FEWEST_ROWS_FOR_ID
        or (numbers[:FEWEST_ROWS_FOR_ID] % 1 != 0).any()
        or (numbers % 1 != 0).any()
    ):
        return False
    dense = np.ptp(numbers) == len(numbers) - 1 and len(np.unique(numbers)) == len(numbers)
    return bool(dense or (np.diff(numbers) > 0).all())


def _is_like_id(numbers: Floats) -> bool:
    """Many whole numbers that never repeat, or that come sorted, as a school's number does."""
    if (
        len(numbers) < 5 * FEWEST_ROWS_FOR_ID
        or (numbers[:FEWEST_ROWS_FOR_ID] % 1 != 0).any()
        or (numbers % 1 != 0).any()
    ):
        return False
    distinct = len(np.unique(numbers))
    return distinct == len(numbers) or (distinct > FEWEST_ROWS_FOR_ID and bool((np.diff(numbers) >= 0).all()))
