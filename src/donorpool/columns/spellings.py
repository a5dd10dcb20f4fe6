"""Numbers and dates as people write them. Each function sees a column's distinct texts."""

import polars as pl

from donorpool.errors import DataError, quoted

GAP_WORDS = ("", ".", "NA", "N/A", "#N/A", "NAN", "<NA>", "NULL", "NONE", "NAT")
WITNESSES = 1000

_DATE_SHAPE = r"^\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}([ T]\d{1,2}:\d\d.*)?$"
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%d %B %Y", "%d-%b-%Y")
_TIMES = ("", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f%#z")


def plain_numbers(texts: pl.Series) -> pl.Series:
    """Numbers as a program writes them; null for anything else, infinity included."""
    numbers = texts.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def narrow_digits(texts: pl.Series) -> pl.Series:
    """Numbers typed in full-width characters, as East Asian keyboards give them, in the usual ones."""
    wide = texts.str.contains(r"^[-+.,0-9\uff0b-\uff0e]*[\uff10-\uff19][-+.,0-9\uff0b-\uff0e\uff10-\uff19]*$")
    return texts.str.normalize("NFKC").zip_with(wide.fill_null(False), texts) if wide.any() else texts


def _with_mark(texts: pl.Series, mark: str) -> pl.Series:
    """Numbers with this decimal mark, whose thousands may be grouped by the other mark or a space."""
    other = "," if mark == "." else "."
    unusual = texts.str.contains(rf"[{other}'\s\u2212]").fill_null(False)
    numbers = plain_numbers(texts if mark == "." else texts.str.replace(mark, ".", literal=True))
    texts = texts.filter(unusual).str.replace("\u2212", "-", literal=True)
    grouped = texts.str.contains(rf"^[+-]?[1-9]\d{{0,2}}([{other}'\s]\d{{3}})+([{mark}]\d*)?$")
    texts = texts.str.replace_all(rf"[{other}'\s]", "").zip_with(grouped.fill_null(False), texts)
    return numbers.scatter(
        unusual.arg_true(), plain_numbers(texts.str.replace_many([other, mark], ["?", "."]))
    )


def parse_numbers(texts: pl.Series, column: str, decimal: str | None, usual: str | None) -> pl.Series:
    """Numbers under the one decimal mark that suits the whole column; null where there is none.

    `decimal` is the mark that the user declared. `usual` settles a tie, where the file has such a mark.

    >>> parse_numbers(pl.Series(["1.234,5", "7", "x"]), "pay", None, None).to_list()
    [1234.5, 7.0, None]
    """
    if decimal:
        return _with_mark(texts, decimal)
    if not texts.str.contains(r"\d[.,'\s]\d|^[,\u2212]").any():
        return plain_numbers(texts)
    if len(texts) > 100 * WITNESSES:
        # One mark has won if it reads more than the other could, given its failures among a few.
        few = texts.gather_every(len(texts) // WITNESSES)
        failures = {mark: few.count() - _with_mark(few, mark).count() for mark in ".,"}
        numbers = _with_mark(texts, min(failures, key=failures.__getitem__))
        if numbers.count() > texts.count() - max(failures.values()):
            return numbers
    point, comma = _with_mark(texts, "."), _with_mark(texts, ",")
    if point.count() != comma.count():
        return point if point.count() > comma.count() else comma
    differs = point.ne_missing(comma)
    if not differs.any() or (usual == "." and not texts.filter(differs).str.contains(",").any()):
        return point
    if 2 * point.count() <= texts.count():
        return point  # mostly codes, so the marks are not decimal marks at all
    raise DataError(
        f"In {quoted(column)}, the mark in {quoted(texts.filter(differs)[0])} could start the decimals or "
        "group the thousands. Name the decimal mark: --decimal . or --decimal , (Python: Reading(decimal=))."
    )


def parse_dates(texts: pl.Series, column: str, pattern: str | None) -> tuple[pl.Series, str | None]:
    """Days since 1970, null where a text is no date, and the one pattern that suits the most texts.

    >>> days, pattern = parse_dates(pl.Series(["13/01/1970", "02/01/1970"]), "born", None)
    >>> days.to_list(), pattern
    ([12.0, 1.0], '%d/%m/%Y')
    """
    nothing = pl.Series(values=[None], dtype=pl.Float64).new_from_index(0, len(texts))
    if pattern is None and 2 * texts.str.contains(_DATE_SHAPE).sum() <= texts.count():
        return nothing, None
    spaced = texts.str.replace(r"(\d)T(\d)", "$1 $2")
    patterns = [day + time for day in _DAYS for time in _TIMES]
    readings = [_days(spaced, candidate) for candidate in patterns]
    if pattern is not None:
        patterns, readings = [pattern, *patterns], [_days(texts, pattern), *readings]
    best = max(range(len(patterns)), key=lambda index: readings[index].count())
    for rival, reading in zip(patterns, readings, strict=True):
        tied = reading.count() == readings[best].count() and patterns[best] != pattern
        if tied and not reading.equals(readings[best]):
            raise DataError(
                f"In {quoted(column)}, dates such as {quoted(texts.filter(reading != readings[best])[0])} "
                f"could be read two ways. Name the pattern: --dates {patterns[best]!r} or --dates {rival!r} "
                "(Python: Reading(dates=))."
            )
    return readings[best], patterns[best]


def moments_of(days: pl.Series) -> pl.Series:
    return (days * 86_400e6).round().cast(pl.Int64).cast(pl.Datetime("us"))


def _days(texts: pl.Series, pattern: str) -> pl.Series:
    try:
        moments = texts.str.to_datetime(pattern, time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        raise DataError(f"{quoted(pattern)} is not a date pattern. Give one such as '%d/%m/%Y'.") from None
    if "%Y" in pattern:  # which would also take the 24 of 01/02/24 for a year
        moments = moments.set((moments.dt.year() < 1000).fill_null(False), None)
    return moments.dt.epoch("us") / 86_400e6


def number_labels(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """One spelling for each number, exact for whole numbers of any size.

    >>> texts = pl.Series(["7.0", "1.50", "9007199254740993"])
    >>> number_labels(texts, plain_numbers(texts)).to_list()
    ['7', '1.5', '9007199254740993']
    """
    huge = (numbers.abs() >= 2.0**53) & texts.str.contains(r"^-?\d+$")
    return texts.zip_with((huge | numbers.is_null()).fill_null(True), shortest(numbers))


def shortest(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
