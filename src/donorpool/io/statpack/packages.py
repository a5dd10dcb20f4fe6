"""How SAS, SPSS and Stata hold dates and special missing values."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

TAG = r"^\.[A-Za-z_]$"


@dataclass(frozen=True)
class Clock:
    """Dates under some formats count `ticks` a day from the `origin`, which is in days since 1970."""

    pattern: str
    usual: str
    origin: int
    ticks: int

    def moments(self, numbers: pl.Series) -> pl.Series:
        steps = (numbers.cast(pl.Float64) + self.origin * self.ticks) * (86_400e6 / self.ticks)
        return steps.round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))

    def numbers(self, moments: pl.Series) -> pl.Series:
        return moments.dt.epoch("us") / (86_400e6 / self.ticks) - self.origin * self.ticks


_SAS = (
    Clock(
        r"(DATE|(YYMMDD|DDMMYY|MMDDYY)[A-Z]?|[BE]8601DA|IS8601DA|WEEKDAT.|WORDDAT.)[\d.]*$",
        "YYMMDD10.",
        -3653,
        1,
    ),
    Clock(r"(DATETIME|DATEAMPM|MDYAMPM|[BE]8601DT|IS8601DT)[\d.]*$", "DATETIME20.", -3653, 86_400),
)
CLOCKS = {
    "sas": _SAS,
    "stata": (Clock(r"%-?t?d", "%td", -3653, 1), Clock(r"%-?tc(?!HH)", "%tc", -3653, 86_400_000)),
    "spss": (
        Clock(r"[AEJS]?DATE\d", "SDATE10", -141_428, 86_400),
        Clock(r"DATETIME|YMDHMS", "DATETIME20", -141_428, 86_400),
    ),
}


LONG_FORM = {  # each package's own names, since none allows those of mice
    "spss": {".imp": "Imputation_", ".id": "Record_"},
    "stata": {".imp": "_mj", ".id": "_mi"},
    "sas": {".imp": "_Imputation_", ".id": "_Record_"},
}

# For a time of day: its formats, the usual one, and the ticks in a second.
TIMES = {
    "sas": (r"(TIME|HHMM|TOD)[\d.]*$", "TIME8.", 1),
    "stata": (r"%-?tcHH", "%tcHH:MM:SS", 1000),
    "spss": (r"TIME\d", "TIME8", 1),
}


def dated(numbers: pl.Series, family: str, spelling: str) -> pl.Series:
    """Numbers under a date's format as dates, if they can be turned back exactly."""
    pattern, _, per_second = TIMES[family]
    if re.match(pattern, spelling) and numbers.is_between(0, 86_400 * per_second, "left").all():
        times = (numbers.cast(pl.Float64) * (1e9 / per_second)).round().cast(pl.Int64)
        return times.cast(pl.Time) if (times / (1e9 / per_second)).eq_missing(numbers).all() else numbers
    for has_time, clock in enumerate(CLOCKS[family]):
        if re.match(clock.pattern, spelling):
            moments = clock.moments(numbers).cast(pl.Datetime("us") if has_time else pl.Date)
            usable = moments.dt.year().is_between(1, 9999).sum() == numbers.count()
            return moments if usable and clock.numbers(moments).eq_missing(numbers).all() else numbers
    return numbers


def transport_fields(path: Path, metadata: Any, rows: int, mode: Any) -> dict[str, Any]:
    """The first byte of each field of a transport file, where a gap has its letter. pyreadstat drops that."""
    widths = [metadata.variable_storage_width[name] for name in metadata.column_names]
    with path.open("rb") as file:
        cards = enumerate(iter(lambda: file.read(80), b""), 1)
        start = 80 * next(number for number, card in cards if card.startswith(b"HEADER RECORD*******OBS"))
    content = np.memmap(path, np.uint8, mode, start, (rows, sum(widths)))
    return dict(
        zip(metadata.column_names, (content[:, at] for at in np.cumsum([0, *widths[:-1]])), strict=True)
    )
