"""Writing SPSS, Stata and SAS transport files, with the labels and special missing values of the input."""

import re
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
import pyreadstat

from donorpool._util.progress import warn
from donorpool.errors import FileError, listed, printable, quoted
from donorpool.io.dictionary import DataDictionary
from donorpool.io.patch import Patch
from donorpool.io.paths import ending
from donorpool.io.statpack import packages
from donorpool.io.statpack.package_file import READERS
from donorpool.io.table import Table
from donorpool.io.writers import Writer

_VALID_NAMES = {"spss": r"[^\W\d_][\w.@#$]{0,63}", "stata": r"[^\W\d]\w{0,31}", "sas": r"[A-Za-z_]\w{0,31}"}
_LARGEST_STATA_INTEGER = 2e9
"""A round limit below the largest value of Stata's `long` type. Larger integers are written as doubles."""
_DISK_FULL = "the disk took no more"

type ValueLabels = dict[str, dict[Any, str]]
type MissingLetters = dict[str, pl.Series]
"""For each column, the letter of every row's special missing value, or null in a row that has none."""


def package_writer(kind: str, table: Table, patch: Patch, path: Path) -> Writer:
    """Return a writer of the patched table as the kind of file named: "spss", "stata" or "xport"."""
    return lambda file: _write_package(table.to_polars(patch), table.dictionary, kind, path, Path(file.name))


def _write_package(
    frame: pl.DataFrame, dictionary: DataDictionary, kind: str, path: Path, draft: Path
) -> None:
    """Write a frame to `draft`, which will later be moved to `path`."""
    family = packages.family_of(kind)
    same_family = dictionary.family == family
    formats = {name: text for name, text in dictionary.formats.items() if same_family and name in frame}
    frame = frame.rename(packages.LONG_FORM[family], strict=False)
    columns = []
    letters = {}
    for column in frame:
        if column.dtype == pl.String and column.name in dictionary.numeric:
            is_special = column.str.contains(packages.SPECIAL_MISSING).fill_null(False)
            letters[column.name] = column.set(~is_special, None).str.slice(1)
            column = packages.without_special_missing(column)
        if column.dtype == pl.Time:
            column = packages.TIMES[family].encode(column)
            if not same_family:
                formats[column.name] = packages.TIMES[family].default_format
        _check_storable(column, letters.get(column.name), dictionary, family, path)
        if column.dtype in (pl.Date, pl.Datetime):
            is_date = column.dtype == pl.Date
            encoding = packages.DATES[family] if is_date else packages.DATETIMES[family]
            column = encoding.encode(column if is_date else column.dt.replace_time_zone(None))
            formats.setdefault(column.name, encoding.default_format)
        columns.append(_as_numbers_or_text(column))

    options = dict(dictionary.extras) if same_family else {}
    options.update(file_label=dictionary.title, column_labels=dictionary.labels, variable_format=formats)
    try:
        labels = _storable_labels(dictionary, columns, family)
        if family == "spss":
            options["compress"] = ending(path) == ".zsav"
            _write_spss(columns, dictionary, draft, variable_value_labels=labels, **options)
        elif family == "stata":
            _write_stata(columns, letters, draft, variable_value_labels=labels, **options)
        else:
            _write_transport(columns, letters, draft, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        if "write data" in str(error):
            raise OSError(_DISK_FULL) from None
        invalid = [name for name in frame.columns if not re.fullmatch(_VALID_NAMES[family], name)]
        raise FileError(
            f"{quoted(path)} cannot hold this table ({printable(str(error))}). Its package limits names, "
            f"with their flags' endings. Rename {listed(invalid) or 'the column'}, or write another format."
        ) from None
    _check_complete(draft, kind, frame)
    labelled = [name for name in dictionary.values if name in frame]
    if lost := [name for name in labelled if len(labels.get(name, ())) < len(dictionary.values[name])]:
        warn(f"{quoted(path)} has no place for some value labels of {listed(lost)}.")


def _check_complete(path: Path, kind: str, frame: pl.DataFrame) -> None:
    """Read a new file back and raise an `OSError` if it is short, as pyreadstat can miss a full disk."""
    read = partial(READERS[kind], output_format="dict", disable_datetime_conversion=True)
    try:
        values, _ = read(path, usecols=frame.columns[-1:])
        if kind == "xport" and frame.height:
            # A transport file does not record its number of rows, but mapping too many raises ValueError.
            _map_first_bytes(path, frame.height, "r")
            is_complete = path.stat().st_size % packages.TRANSPORT_RECORD_BYTES == 0
        else:
            is_complete = len(next(iter(values.values()))) == frame.height
    except pyreadstat.ReadstatError, ValueError:
        is_complete = False
    if not is_complete:
        raise OSError(_DISK_FULL)


def _map_first_bytes(path: Path, height: int, mode: Literal["r", "r+"]) -> dict[str, Any]:
    _, metadata = pyreadstat.read_xport(path, metadataonly=True, output_format="dict")
    return packages.map_first_bytes(path, metadata, height, mode)


def _as_numbers_or_text(column: pl.Series) -> pl.Series:
    """Convert a column to a type that the packages have. Integers that a double would round become text."""
    if column.dtype == pl.Boolean:
        return column.cast(pl.Int8)
    if column.dtype.is_integer():
        return column.cast(pl.String) if column.cast(pl.Float64).abs().ge(2**53).any() else column
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        return column.cast(pl.Float64).fill_nan(None)
    return column.dt.to_string("iso") if column.dtype.is_temporal() else column.cast(pl.String)


def _check_storable(
    column: pl.Series, letters: pl.Series | None, dictionary: DataDictionary, family: str, path: Path
) -> None:
    """Refuse a number that is out of range, or a special missing value that the package cannot mark."""
    if family == "sas" and column.dtype.is_float():
        # A transport file holds IBM floating-point numbers, whose range is narrower than that of a double.
        magnitudes = column.abs().fill_nan(None).replace(0, 1)
        if not magnitudes.is_between(1e-78, 1e75).all():
            raise ValueError(f"{quoted(column.name)} has numbers beyond the range of a transport file")
    special = [] if letters is None else [f".{letter}" for letter in letters.drop_nulls().unique().sort()]
    # SPSS has no lettered missing values, and Stata lacks only `._`. SPSS alone has missing ranges.
    lost = [code for code in special if family == "spss" or (family == "stata" and code == "._")]
    if family != "spss":
        for bounds in dictionary.ranges.get(column.name, ()):
            lost += column.filter((column >= bounds["lo"]) & (column <= bounds["hi"])).head(1).to_list()
    if lost:
        raise FileError(
            f"{quoted(path)} has no way to mark {quoted(lost[0])} in {quoted(column.name)} as a special "
            "missing value. Write the input's own format, or CSV or Parquet, which keep it as a code."
        )


def _storable_labels(dictionary: DataDictionary, columns: list[pl.Series], family: str) -> ValueLabels:
    """Return the value labels that survive in a file of this package.

    SPSS labels values of the column's type, and Stata labels integers and lettered missing values. SAS keeps
    labels in a separate catalog, which still applies if the input came from SAS.
    """
    if family == "sas":
        return dictionary.values if dictionary.family == "sas" else {}
    storable: ValueLabels = {}
    for column in columns:
        labels = dictionary.values.get(column.name, {})
        of_text = {value: label for value, label in labels.items() if isinstance(value, str)}
        of_numbers = {value: label for value, label in labels.items() if not isinstance(value, str)}
        if family == "spss":
            storable[column.name] = of_text if column.dtype == pl.String else of_numbers
        elif column.dtype != pl.String:
            of_letters = {code[1].lower(): label for code, label in of_text.items() if code[1:].isalpha()}
            of_integers = {int(code): label for code, label in of_numbers.items() if float(code).is_integer()}
            storable[column.name] = of_letters | of_integers
    return {name: labels for name, labels in storable.items() if labels}


def _write_spss(columns: list[pl.Series], dictionary: DataDictionary, path: Path, **options: Any) -> None:
    # SPSS allows three single missing values but only one range, so a range of one value is written singly.
    missing: dict[str, Any] = {
        name: [bounds["lo"] if bounds["lo"] == bounds["hi"] else bounds for bounds in ranges]
        for name, ranges in dictionary.ranges.items()
    }
    pyreadstat.write_sav(pl.DataFrame(columns), path, missing_ranges=missing, **options)


def _write_stata(columns: list[pl.Series], letters: MissingLetters, path: Path, **options: Any) -> None:
    labels = options["variable_value_labels"]
    missing = {}
    stored = []
    for column in columns:
        declared = {value for value in labels.get(column.name, ()) if isinstance(value, str)}
        if column.dtype.is_integer():
            is_large = column.cast(pl.Float64).abs().gt(_LARGEST_STATA_INTEGER).any()
            column = column.cast(pl.Float64 if is_large else pl.Int32)
        if column.name in letters and letters[column.name].count():
            # pyreadstat takes special missing values as letters among the numbers of a column of objects.
            lower_case = letters[column.name].str.to_lowercase()
            declared.update(lower_case.drop_nulls().unique())
            if ((column % 1 == 0) & (column.abs() <= _LARGEST_STATA_INTEGER)).all():
                column = column.cast(pl.Int32)
            mixed = [letter or number for letter, number in zip(lower_case, column, strict=True)]
            column = pl.Series(column.name, mixed, pl.Object)
        if declared:
            missing[column.name] = sorted(declared)
        stored.append(column)
    pyreadstat.write_dta(pl.DataFrame(stored), path, missing_user_values=missing, **options)


def _write_transport(columns: list[pl.Series], letters: MissingLetters, path: Path, **options: Any) -> None:
    frame = pl.DataFrame(columns)
    pyreadstat.write_xport(frame, path, **options)
    if any(column.count() for column in letters.values()):
        # The check must come first, because mapping a short file for writing would lengthen it.
        _check_complete(path, "xport", frame)
        first_bytes = _map_first_bytes(path, frame.height, "r+")
        for name, column in letters.items():
            upper_case = "".join(column.drop_nulls()).upper().encode()
            first_bytes[name][column.is_not_null().to_numpy()] = np.frombuffer(upper_case, np.uint8)
