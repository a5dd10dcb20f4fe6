"""Writing SPSS, Stata and SAS transport files, with the labels and special values of the source."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from donorpool._util.progress import warn
from donorpool.errors import FileError, listed, printable, quoted
from donorpool.io.dictionary import Dictionary
from donorpool.io.statpack.package_file import READERS, untagged
from donorpool.io.statpack.packages import CLOCKS, LONG_FORM, TAG, TIMES, transport_fields

_NAMES = {"spss": r"[^\W\d_][\w.@#$]{0,63}", "stata": r"[^\W\d]\w{0,31}", "sas": r"[A-Za-z_]\w{0,31}"}


def write_package(frame: pl.DataFrame, about: Dictionary, kind: str, name: Path, draft: Path) -> None:
    """`draft` is written, to become the file `name`."""
    family = kind.replace("xport", "sas")
    formats = {n: text for n, text in about.formats.items() if about.family == family and n in frame.columns}
    frame = frame.rename(LONG_FORM[family], strict=False)
    columns, tags = [], {}
    for column in frame:
        if column.dtype == pl.String and column.name in about.numeric:
            tags[column.name] = column.set(~column.str.contains(TAG).fill_null(False), None).str.slice(1)
            column = untagged(column)
        column, spelling = _time_of_day(column, about, family)
        formats |= {column.name: spelling} if spelling else {}
        if (
            family == "sas"
            and column.dtype.is_float()
            and not column.abs().fill_nan(None).replace(0, 1).is_between(1e-78, 1e75).all()
        ):
            raise ValueError(f"{quoted(column.name)} has numbers beyond the range of a transport file")
        _check_special(column, tags.get(column.name), about, family, name)
        if column.dtype in (pl.Date, pl.Datetime):
            clock = CLOCKS[family][column.dtype != pl.Date]
            column = clock.numbers(column.dt.replace_time_zone(None) if column.dtype != pl.Date else column)
            formats.setdefault(column.name, clock.usual)
        columns.append(_plain(column))
    options: dict[str, Any] = {
        "file_label": about.title,
        "column_labels": about.labels,
        "variable_format": formats,
    }
    options |= about.extras if about.family == family else {}
    try:
        if family == "spss":
            ranges = {
                n: [own["lo"] if own["lo"] == own["hi"] else own for own in r]
                for n, r in about.ranges.items()
            }
            options |= {
                "missing_ranges": ranges,
                "variable_value_labels": _value_labels(about, columns, family),
            }
            pyreadstat.write_sav(
                pl.DataFrame(columns), draft, compress=name.suffix.lower() == ".zsav", **options
            )
        elif family == "stata":
            _write_stata(columns, tags, _value_labels(about, columns, family), draft, options)
        else:
            _write_transport(columns, tags, draft, options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        if "write data" in str(error):
            raise OSError("the disk took no more") from None
        odd = [column for column in frame.columns if not re.fullmatch(_NAMES[family], column)]
        raise FileError(
            f"{quoted(name)} cannot hold this table ({printable(str(error))}). Its package limits names, "
            f"with their flags' endings. Rename {listed(odd) or 'the column'}, or write another format."
        ) from None
    _check_whole(draft, kind, frame)
    kept = (
        _value_labels(about, columns, family)
        if family != "sas"
        else about.values
        if about.family == family
        else {}
    )
    if lost := [
        n for n, own in about.values.items() if n in frame.columns and len(kept.get(n, ())) < len(own)
    ]:
        warn(f"{quoted(name)} has no place for some value labels of {listed(lost)}.")


def _check_whole(path: Path, kind: str, frame: pl.DataFrame) -> None:
    """pyreadstat can miss that a disk is full, so read the file back."""
    try:
        found, metadata = READERS[kind](
            path, usecols=frame.columns[-1:], output_format="dict", disable_datetime_conversion=True
        )
        if kind == "xport" and frame.height:  # which has no count of rows, and pads its last card
            metadata = READERS[kind](path, metadataonly=True, output_format="dict")[1]
            transport_fields(path, metadata, frame.height, "r")
            whole = path.stat().st_size % 80 == 0
        else:
            whole = len(next(iter(found.values()))) == frame.height
    except pyreadstat.ReadstatError, ValueError:
        whole = False
    if not whole:
        raise OSError("the disk took no more")


def _time_of_day(column: pl.Series, about: Dictionary, family: str) -> tuple[pl.Series, str | None]:
    """In the package's own unit, with a format unless it has one from the same package."""
    if column.dtype != pl.Time:
        return column, None
    _, usual, per_second = TIMES[family]
    return column.to_physical() / (1e9 / per_second), None if about.family == family else usual


def _plain(column: pl.Series) -> pl.Series:
    """Numbers or text. Whole numbers that a double would change stay text."""
    if column.dtype == pl.Boolean:
        return column.cast(pl.Int8)
    if column.dtype.is_integer():
        return column.cast(pl.String) if column.cast(pl.Float64).abs().ge(2**53).any() else column
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        return column.cast(pl.Float64).fill_nan(None)
    return column.dt.to_string("iso") if column.dtype.is_temporal() else column.cast(pl.String)


def _check_special(
    column: pl.Series, tags: pl.Series | None, about: Dictionary, family: str, path: Path
) -> None:
    """In another package, a special missing value would become a blank or, worse, a value."""
    lost = [f".{tag}" for tag in (() if tags is None else tags.drop_nulls().unique().sort())]
    lost = lost if family == "spss" else [tag for tag in lost if tag == "._" and family == "stata"]
    for own in about.ranges.get(column.name, ()) if family != "spss" else ():
        lost += column.filter((column >= own["lo"]) & (column <= own["hi"])).head(1).to_list()
    if lost:
        raise FileError(
            f"{quoted(path)} has no way to mark {quoted(lost[0])} in {quoted(column.name)} as a special "
            "missing value. Write the input's own format, or CSV or Parquet, which keep it as a code."
        )


def _value_labels(about: Dictionary, columns: list[pl.Series], family: str) -> dict[str, dict[Any, str]]:
    """Those that the package can hold: Stata labels whole numbers and letters, and SPSS no letters."""
    found = {}
    for column in (column for column in columns if column.name in about.values):
        labels, worded = about.values[column.name].items(), column.dtype == pl.String
        if family == "spss":
            found[column.name] = {value: text for value, text in labels if isinstance(value, str) == worded}
        elif not worded:
            found[column.name] = {
                v[1].lower(): t for v, t in labels if isinstance(v, str) and v[1:].isalpha()
            }
            found[column.name] |= {
                int(v): t for v, t in labels if not isinstance(v, str) and float(v).is_integer()
            }
    return {name: labels for name, labels in found.items() if labels}


def _write_stata(
    columns: list[pl.Series],
    tags: dict[str, pl.Series],
    labels: dict[str, Any],
    path: Path,
    options: dict[str, Any],
) -> None:
    special = {name: [value for value in own if isinstance(value, str)] for name, own in labels.items()}
    for index, column in enumerate(columns):
        if column.dtype.is_integer():
            column = column.cast(pl.Float64 if column.cast(pl.Float64).abs().gt(2e9).any() else pl.Int32)
        if column.name in tags and tags[column.name].count():
            letters = tags[column.name].str.to_lowercase()
            special[column.name] = [*special.get(column.name, ()), *letters.drop_nulls().unique()]
            small = ((column % 1 == 0) & (column.abs() <= 2e9)).all()
            pairs = zip(letters, column.cast(pl.Int32) if small else column, strict=True)
            column = pl.Series(column.name, [letter or value for letter, value in pairs], pl.Object)
        columns[index] = column
    special = {name: sorted(set(letters)) for name, letters in special.items() if letters}
    pyreadstat.write_dta(
        pl.DataFrame(columns), path, variable_value_labels=labels, missing_user_values=special, **options
    )


def _write_transport(
    columns: list[pl.Series], tags: dict[str, pl.Series], path: Path, options: dict[str, Any]
) -> None:
    pyreadstat.write_xport(pl.DataFrame(columns), path, **options)
    if any(own.count() for own in tags.values()):
        _check_whole(path, "xport", pl.DataFrame(columns))  # mapping it for writing would lengthen it
        metadata = pyreadstat.read_xport(path, metadataonly=True, output_format="dict")[1]
        fields = transport_fields(path, metadata, len(columns[0]), "r+")
        for name, own in tags.items():
            letters = "".join(own.drop_nulls()).upper().encode()
            fields[name][own.is_not_null().to_numpy()] = np.frombuffer(letters, np.uint8)
