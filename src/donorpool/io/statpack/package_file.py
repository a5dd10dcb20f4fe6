"""SAS, SPSS and Stata files as tables."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from donorpool.columns.column import as_text
from donorpool.errors import FileError, printable, quoted
from donorpool.io.dictionary import Dictionary
from donorpool.io.patch import Patch, overlay
from donorpool.io.reading import Reading
from donorpool.io.statpack.packages import TAG, dated, transport_fields
from donorpool.io.table import Table

READERS = {
    "spss": pyreadstat.read_sav,
    "stata": pyreadstat.read_dta,
    "sas": pyreadstat.read_sas7bdat,
    "xport": pyreadstat.read_xport,
}
_TYPES = {"int8": pl.Int32, "int16": pl.Int32, "int32": pl.Int32, "float": pl.Float32, "string": pl.String}


class PackageTable(Table):
    """A column with special missing values, such as `.R`, is held as text, with its numbers or dates."""

    def __init__(self, path: Path, kind: str, reading: Reading) -> None:
        super().__init__(path)
        self._file, self._kind, self._family = path.resolve(), kind, kind.replace("xport", "sas")
        self._encoding = None if reading.encoding == "utf-8" else reading.encoding
        self._metadata = about = self._parsed(metadataonly=True)[1]
        self.names = list(about.column_names)
        formats = {name: text for name, text in about.original_variable_types.items() if text}
        values = about.variable_value_labels | self._catalogued(reading, formats)
        numeric = frozenset(name for name in self.names if about.readstat_variable_types[name] != "string")
        extras = {"variable_measure": about.variable_measure, "note": about.notes or None}
        self.dictionary = Dictionary(
            family=self._family,
            title=about.file_label or "",
            labels={name: label for name, label in about.column_names_to_labels.items() if label},
            values={
                name: {
                    f".{v}" if name in numeric and isinstance(v, str) else v: text for v, text in own.items()
                }
                for name, own in values.items()
            },
            ranges=about.missing_ranges,
            formats=formats,
            numeric=numeric,
            extras=extras | {"variable_display_width": about.variable_display_width}
            if kind == "spss"
            else {"table_name": about.table_name}
            if self._family == "sas"
            else {},
        )

    def special_codes(self, name: str) -> tuple[str, ...]:
        column, ranges = self.column(name), self.dictionary.ranges.get(name, [])
        if ranges:
            values = column.unique().drop_nulls().sort()
            special = np.logical_or.reduce([(values >= own["lo"]) & (values <= own["hi"]) for own in ranges])
            return tuple(as_text(values.filter(special)).drop_nulls())
        if column.dtype == pl.String and name in self.dictionary.numeric:
            return tuple(column.filter(column.str.contains(TAG)).unique().sort())
        return ()

    def patched(self, patch: Patch) -> pl.DataFrame:
        self.load(self.names)
        whole = pl.LazyFrame({name: self.column(name) for name in self.names})
        frame = overlay(whole, self.names, self.changes(patch), patch.dropped).collect()
        return pl.DataFrame([self.retyped(column) for column in frame])

    def retyped(self, column: pl.Series) -> pl.Series:
        """As numbers or dates again, once no special value is left."""
        held = column.dtype == pl.String and column.name in self.dictionary.numeric
        return untagged(column) if held and not column.str.contains(TAG).any() else column

    def _read(self, wanted: list[str]) -> pl.DataFrame:
        found = self._parsed(usecols=wanted)[0]
        rows = len(found[wanted[0]])
        letters = (
            transport_fields(self._file, self._metadata, rows, "r") if self._kind == "xport" and rows else {}
        )
        return pl.DataFrame([self._column(name, found.pop(name), letters.get(name)) for name in wanted])

    def _column(self, name: str, values: Any, letters: Any) -> pl.Series:
        dtype = _TYPES.get(self._metadata.readstat_variable_types[name], pl.Float64)
        if dtype == pl.String:
            return pl.Series(name, list(values), pl.String)
        tags = pl.Series(dtype=pl.String).clear(len(values))
        if str in set(map(type, values)):
            tags = pl.Series([f".{value}" if isinstance(value, str) else None for value in values])
            values = [None if isinstance(value, str) else value for value in values]
        numbers = pl.Series(name, list(values), pl.Float64, strict=False).fill_nan(None).cast(dtype)
        if letters is not None and numbers.has_nulls():
            gaps = np.flatnonzero(numbers.is_null().to_numpy() & (letters != ord(".")))
            tags = (
                tags.scatter(gaps, [f".{chr(letter)}" for letter in letters[gaps].tolist()])
                if len(gaps)
                else tags
            )
        if name not in self.dictionary.ranges:
            numbers = dated(numbers, self._family, self.dictionary.formats.get(name, ""))
        return as_text(numbers).zip_with(tags.is_null(), tags) if tags.count() else numbers

    def _parsed(self, **options: Any) -> Any:
        special = {} if self._kind == "xport" else {"user_missing": True}
        try:
            return READERS[self._kind](
                self._file,
                output_format="dict",
                encoding=self._encoding,
                disable_datetime_conversion=True,
                **special | options,
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise FileError(
                f"{self.label} cannot be read ({printable(str(error))}). Export it again or, if its text is "
                "the cause, name its encoding, as in --encoding cp1252 (Python: Reading(encoding=))."
            ) from None

    def _catalogued(self, reading: Reading, formats: dict[str, str]) -> dict[str, Any]:
        path = Path(reading.catalog or self._file.with_suffix(".sas7bcat")).expanduser()
        if self._family != "sas" or not (reading.catalog or path.is_file()):
            return {}
        try:
            sets = pyreadstat.read_sas7bcat(path, encoding=self._encoding, output_format="dict")[
                1
            ].value_labels
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise FileError(
                f"{quoted(path)} is no SAS catalog ({printable(str(error))}). Check it."
            ) from None
        self.also_read.append(path.resolve())
        sets = {name.rstrip("."): labels for name, labels in sets.items()}
        return {
            name: sets[key] for name, text in formats.items() if (key := text.rstrip("0123456789.")) in sets
        }


def untagged(texts: pl.Series) -> pl.Series:
    """The numbers or dates of a column that is held as text, with null for its special values."""
    texts = texts.set(texts.str.contains(TAG).fill_null(False), None)
    if texts.str.contains(r"^\d\d:").any():
        return texts.str.to_time()
    if not texts.str.contains(r"^\d{4}-\d\d-").any():
        return texts.cast(pl.Float64)
    return texts.str.to_datetime(time_unit="us") if texts.str.contains(":").any() else texts.str.to_date()
