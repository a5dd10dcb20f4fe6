"""How SAS, SPSS and Stata store dates, times and special missing values.

A package's `family` is "sas", "spss" or "stata". A file's `kind` is its family, or "xport" for a SAS
transport file.
"""

import re
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

SPECIAL_MISSING = r"^\.[A-Za-z_]$"
"""The spelling of a special missing value of SAS or Stata, such as `.R` for a refusal."""
TRANSPORT_RECORD_BYTES = 80
"""A SAS transport file is a sequence of records of this length, and its last record is padded."""

LONG_FORM = {
    "spss": {".imp": "Imputation_", ".id": "Record_"},
    "stata": {".imp": "_mj", ".id": "_mi"},
    "sas": {".imp": "_Imputation_", ".id": "_Record_"},
}
"""Each package's names for the two index columns of stacked imputations, since none allows a leading dot."""

_DAY_SECONDS = 86_400
# These are the days from 1970 back to 1 January 1960 (SAS and Stata) and to 14 October 1582 (SPSS).
_EPOCH_1960 = -3653
_EPOCH_1582 = -141_428


class DateEncoding(NamedTuple):
    """How a package stores dates, or dates with times, as numbers.

    Attributes:
        pattern: A regular expression for the display formats that mark a column as such.
        default_format: The display format that a new column is given.
        epoch: The day that is stored as 0, in days since 1970.
        ticks_per_day: The amount by which the stored number grows in one day.
    """

    pattern: str
    default_format: str
    epoch: int
    ticks_per_day: int

    def decode(self, numbers: pl.Series) -> pl.Series:
        ticks = numbers.cast(pl.Float64) + self.epoch * self.ticks_per_day
        microseconds = ticks * (_DAY_SECONDS * 1e6 / self.ticks_per_day)
        return microseconds.round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))

    def encode(self, dates: pl.Series) -> pl.Series:
        ticks = dates.dt.epoch("us") / (_DAY_SECONDS * 1e6 / self.ticks_per_day)
        return ticks - self.epoch * self.ticks_per_day


class TimeEncoding(NamedTuple):
    """How a package stores a time of day, as ticks since midnight. `DateEncoding` explains the fields."""

    pattern: str
    default_format: str
    ticks_per_second: int

    def encode(self, times: pl.Series) -> pl.Series:
        return times.to_physical() / (1e9 / self.ticks_per_second)


_SAS_DATE = r"(DATE|(YYMMDD|DDMMYY|MMDDYY)[A-Z]?|[BE]8601DA|IS8601DA|WEEKDAT.|WORDDAT.)[\d.]*$"
_SAS_DATETIME = r"(DATETIME|DATEAMPM|MDYAMPM|[BE]8601DT|IS8601DT)[\d.]*$"
DATES = {
    "sas": DateEncoding(_SAS_DATE, "YYMMDD10.", _EPOCH_1960, 1),
    "stata": DateEncoding(r"%-?t?d", "%td", _EPOCH_1960, 1),
    "spss": DateEncoding(r"[AEJS]?DATE\d", "SDATE10", _EPOCH_1582, _DAY_SECONDS),
}
DATETIMES = {
    "sas": DateEncoding(_SAS_DATETIME, "DATETIME20.", _EPOCH_1960, _DAY_SECONDS),
    "stata": DateEncoding(r"%-?tc(?!HH)", "%tc", _EPOCH_1960, 1000 * _DAY_SECONDS),
    "spss": DateEncoding(r"DATETIME|YMDHMS", "DATETIME20", _EPOCH_1582, _DAY_SECONDS),
}
TIMES = {
    "sas": TimeEncoding(r"(TIME|HHMM|TOD)[\d.]*$", "TIME8.", 1),
    "stata": TimeEncoding(r"%-?tcHH", "%tcHH:MM:SS", 1000),
    "spss": TimeEncoding(r"TIME\d", "TIME8", 1),
}


def family_of(kind: str) -> str:
    return "sas" if kind == "xport" else kind


def decode_dates(numbers: pl.Series, family: str, display_format: str) -> pl.Series:
    """Convert numbers to dates or times if their display format says so and they convert back exactly."""
    time = TIMES[family]
    day_ticks = _DAY_SECONDS * time.ticks_per_second
    if re.match(time.pattern, display_format) and numbers.is_between(0, day_ticks, "left").all():
        nanoseconds = (numbers.cast(pl.Float64) * (1e9 / time.ticks_per_second)).round().cast(pl.Int64)
        return nanoseconds.cast(pl.Time) if time.encode(nanoseconds).eq_missing(numbers).all() else numbers
    for encoding, dtype in ((DATES[family], pl.Date()), (DATETIMES[family], pl.Datetime("us"))):
        if re.match(encoding.pattern, display_format):
            dates = encoding.decode(numbers).cast(dtype)
            in_range = dates.dt.year().is_between(1, 9999).sum() == numbers.count()
            return dates if in_range and encoding.encode(dates).eq_missing(numbers).all() else numbers
    return numbers


def without_special_missing(texts: pl.Series) -> pl.Series:
    """Convert a column that is held as text to numbers or dates, with null for its special missing values."""
    texts = texts.set(texts.str.contains(SPECIAL_MISSING).fill_null(False), None)
    if texts.str.contains(r"^\d\d:").any():
        return texts.str.to_time()
    if not texts.str.contains(r"^\d{4}-\d\d-").any():
        return texts.cast(pl.Float64)
    return texts.str.to_datetime(time_unit="us") if texts.str.contains(":").any() else texts.str.to_date()


def map_first_bytes(path: Path, metadata: Any, height: int, mode: Literal["r", "r+"]) -> dict[str, Any]:
    """Map into memory the first byte of every value in a SAS transport file, by column.

    That byte holds the letter of a special missing value, which pyreadstat neither reads nor writes.
    """
    with path.open("rb") as file:
        records = iter(partial(file.read, TRANSPORT_RECORD_BYTES), b"")
        data_start = next(file.tell() for record in records if record.startswith(b"HEADER RECORD*******OBS"))
    widths = [metadata.variable_storage_width[name] for name in metadata.column_names]
    rows = np.memmap(path, np.uint8, mode, data_start, (height, sum(widths)))
    offsets = accumulate(widths, initial=0)
    return {name: rows[:, offset] for name, offset in zip(metadata.column_names, offsets, strict=False)}
