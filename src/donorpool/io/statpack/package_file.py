"""SAS, SPSS and Stata files as tables."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from donorpool.columns.column import as_text
from donorpool.errors import FileError, printable, quoted
from donorpool.io.dictionary import DataDictionary
from donorpool.io.patch import Patch
from donorpool.io.reading import Reading, ReadRequest
from donorpool.io.statpack import packages
from donorpool.io.statpack.packages import SPECIAL_MISSING
from donorpool.io.table import Table

READERS = {
    "spss": pyreadstat.read_sav,
    "stata": pyreadstat.read_dta,
    "sas": pyreadstat.read_sas7bdat,
    "xport": pyreadstat.read_xport,
}
_DTYPES = {"int8": pl.Int32, "int16": pl.Int32, "int32": pl.Int32, "float": pl.Float32, "string": pl.String}


class PackageTable(Table):
    """A SAS, SPSS or Stata file. A column with special missing values, such as `.R`, is held as text."""

    path: Path

    def __init__(self, kind: str, path: Path, request: ReadRequest) -> None:
        super().__init__(path)
        self._kind = kind
        self._family = packages.family_of(kind)
        # Without an encoding, pyreadstat uses the one that the file declares.
        self._encoding = None if request.reading.encoding == "utf-8" else request.reading.encoding
        _, self._metadata = self._parse(metadataonly=True)
        self.names = list(self._metadata.column_names)
        self.dictionary = self._read_dictionary(request.reading)

    def _read_dictionary(self, reading: Reading) -> DataDictionary:
        metadata = self._metadata
        formats = {name: text for name, text in metadata.original_variable_types.items() if text}
        numeric = frozenset(name for name in self.names if metadata.readstat_variable_types[name] != "string")
        values = metadata.variable_value_labels | self._read_catalog(reading, formats)
        for name in numeric & values.keys():
            # pyreadstat gives a special missing value as a bare letter.
            values[name] = {f".{v}" if isinstance(v, str) else v: label for v, label in values[name].items()}
        extras = {}
        if self._family == "spss":
            extras["variable_measure"] = metadata.variable_measure
            extras["note"] = metadata.notes or None
            extras["variable_display_width"] = metadata.variable_display_width
        elif self._family == "sas":
            extras["table_name"] = metadata.table_name
        labels = {name: label for name, label in metadata.column_names_to_labels.items() if label}
        title = metadata.file_label or ""
        ranges = metadata.missing_ranges
        return DataDictionary(self._family, title, labels, values, ranges, formats, numeric, extras)

    def _read_catalog(self, reading: Reading, formats: dict[str, str]) -> dict[str, Any]:
        """Return each column's value labels from a SAS catalog, which stores them by the name of a format."""
        path = Path(reading.catalog or self.path.with_suffix(".sas7bcat")).expanduser()
        if self._family != "sas" or not (reading.catalog or path.is_file()):
            return {}
        try:
            _, catalog = pyreadstat.read_sas7bcat(path, encoding=self._encoding, output_format="dict")
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise FileError(
                f"{quoted(path)} is no SAS catalog ({printable(str(error))}). Check it."
            ) from None
        self.sidecar_paths.append(path.resolve())
        by_format = {name.rstrip("."): labels for name, labels in catalog.value_labels.items()}
        format_names = {column: text.rstrip("0123456789.") for column, text in formats.items()}
        return {column: by_format[name] for column, name in format_names.items() if name in by_format}

    def special_codes(self, name: str, values: pl.Series | None = None) -> tuple[str, ...]:
        column = self.column(name) if values is None else values
        if ranges := self.dictionary.ranges.get(name):
            levels = column.unique().drop_nulls().sort()
            in_each_range = [(levels >= bounds["lo"]) & (levels <= bounds["hi"]) for bounds in ranges]
            return tuple(as_text(levels.filter(np.logical_or.reduce(in_each_range))).drop_nulls())
        if column.dtype == pl.String and name in self.dictionary.numeric:
            return tuple(column.filter(column.str.contains(SPECIAL_MISSING)).unique().sort())
        return ()

    def to_polars(self, patch: Patch) -> pl.DataFrame:
        self.load(self.names)
        return self._patch_and_retype(pl.DataFrame({name: self.column(name) for name in self.names}), patch)

    def retyped(self, column: pl.Series) -> pl.Series:
        """Convert a column that is held as text to numbers or dates, if no special missing value is left."""
        held_as_text = column.dtype == pl.String and column.name in self.dictionary.numeric
        if held_as_text and not column.str.contains(SPECIAL_MISSING).any():
            return packages.without_special_missing(column)
        return column

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        values, _ = self._parse(usecols=wanted)
        height = len(values[wanted[0]])
        first_bytes = {}
        if self._kind == "xport" and height:
            first_bytes = packages.map_first_bytes(self.path, self._metadata, height, "r")
        columns = [self._to_series(name, values.pop(name), first_bytes.get(name)) for name in wanted]
        return pl.DataFrame(columns)

    def _to_series(self, name: str, values: Any, first_bytes: Any) -> pl.Series:
        """Convert the values that pyreadstat read. `first_bytes` is given only for a SAS transport file."""
        dtype = _DTYPES.get(self._metadata.readstat_variable_types[name], pl.Float64)
        if dtype == pl.String:
            return pl.Series(name, list(values), pl.String)
        special = pl.Series(dtype=pl.String).clear(len(values))
        if str in set(map(type, values)):
            special = pl.Series([f".{value}" if isinstance(value, str) else None for value in values])
            values = [None if isinstance(value, str) else value for value in values]
        numbers = pl.Series(name, list(values), pl.Float64, strict=False).fill_nan(None).cast(dtype)
        if first_bytes is not None and numbers.has_nulls():
            is_special = numbers.is_null().to_numpy() & (first_bytes != ord("."))
            if len(rows := np.flatnonzero(is_special)):
                special = special.scatter(rows, [f".{chr(byte)}" for byte in first_bytes[rows].tolist()])
        # SPSS declares missing values as ranges of numbers, so a column that has them must stay numeric.
        if name not in self.dictionary.ranges:
            numbers = packages.decode_dates(numbers, self._family, self.dictionary.formats.get(name, ""))
        return as_text(numbers).zip_with(special.is_null(), special) if special.count() else numbers

    def _parse(self, **options: Any) -> Any:
        """Read the file with pyreadstat, and return its values by column and its metadata."""
        options |= {"output_format": "dict", "encoding": self._encoding, "disable_datetime_conversion": True}
        if self._kind != "xport":
            options["user_missing"] = True
        try:
            return READERS[self._kind](self.path, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise FileError(
                f"{self.label} cannot be read ({printable(str(error))}). Export it again or, if its text is "
                "the cause, name its encoding, as in --encoding cp1252 (Python: Reading(encoding=))."
            ) from None
