"""Parsing numbers and dates as people write them. Each function is given a column's distinct texts."""

import polars as pl

from donorpool.errors import DataError, quoted

# The words, in upper case, that stand for a missing value in a column of numbers or dates.
GAP_WORDS = ("", ".", "NA", "N/A", "#N/A", "NAN", "<NA>", "NULL", "NONE", "NAT")
# The number of texts that are sampled from a long column to rule out one of the two decimal marks.
MARK_SAMPLE = 1000

_DATE_SHAPE = r"^\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}([ T]\d{1,2}:\d\d.*)?$"
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%d %B %Y", "%d-%b-%Y")
_TIMES = ("", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f%#z")


def plain_numbers(texts: pl.Series) -> pl.Series:
    """Parse numbers as a program writes them, giving null for any other text and for infinity."""
    numbers = texts.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def narrow_digits(texts: pl.Series) -> pl.Series:
    """Convert numbers typed in full-width characters, as on East Asian keyboards, to ASCII."""
    wide = texts.str.contains(r"^[-+.,0-9\uff0b-\uff0e]*[\uff10-\uff19][-+.,0-9\uff0b-\uff0e\uff10-\uff19]*$")
    return texts.str.normalize("NFKC").zip_with(wide.fill_null(False), texts) if wide.any() else texts


def _parse_with_mark(texts: pl.Series, mark: str) -> pl.Series:
    """Parse numbers that use this decimal mark. The other mark, a space or ' may group their thousands."""
    other = "," if mark == "." else "."
    unusual = texts.str.contains(rf"[{other}'\s\u2212]").fill_null(False)
    numbers = plain_numbers(texts if mark == "." else texts.str.replace(mark, ".", literal=True))
    texts = texts.filter(unusual).str.replace("\u2212", "-", literal=True)
    grouped = texts.str.contains(rf"^[+-]?[1-9]\d{{0,2}}([{other}'\s]\d{{3}})+([{mark}]\d*)?$")
    texts = texts.str.replace_all(rf"[{other}'\s]", "").zip_with(grouped.fill_null(False), texts)
    normalised = texts.str.replace_many([other, mark], ["?", "."])  # A misplaced mark must not parse.
    return numbers.scatter(unusual.arg_true(), plain_numbers(normalised))


def parse_numbers(texts: pl.Series, column: str, decimal: str | None, usual: str | None) -> pl.Series:
    """Parse numbers with the one decimal mark that reads the most texts, giving null for other texts.

    `decimal` is a mark that the user declared, which is always used. `usual` is the usual mark in this kind
    of file, which can settle a tie. `column` names the column in the error that an unsettled tie raises.

    >>> parse_numbers(pl.Series(["1.234,5", "7", "x"]), "pay", None, None).to_list()
    [1234.5, 7.0, None]
    """
    if decimal:
        return _parse_with_mark(texts, decimal)
    if not texts.str.contains(r"\d[.,'\s]\d|^[,\u2212]").any():
        return plain_numbers(texts)
    if len(texts) > 100 * MARK_SAMPLE:
        # A mark's failures in a sample limit how many texts it could read. If the other mark reads more
        # than that, it wins, and the column need not be parsed twice.
        sample = texts.gather_every(len(texts) // MARK_SAMPLE)
        failures = {mark: sample.count() - _parse_with_mark(sample, mark).count() for mark in ".,"}
        numbers = _parse_with_mark(texts, min(failures, key=failures.__getitem__))
        if numbers.count() > texts.count() - max(failures.values()):
            return numbers
    point = _parse_with_mark(texts, ".")
    comma = _parse_with_mark(texts, ",")
    if point.count() != comma.count():
        return point if point.count() > comma.count() else comma
    differs = point.ne_missing(comma)
    if not differs.any() or (usual == "." and not texts.filter(differs).str.contains(",").any()):
        return point
    if 2 * point.count() <= texts.count():
        return point  # Most of the texts are codes, so neither mark is a decimal mark.
    raise DataError(
        f"In {quoted(column)}, the mark in {quoted(texts.filter(differs)[0])} could start the decimals or "
        "group the thousands. Name the decimal mark: --decimal . or --decimal , (Python: Reading(decimal=))."
    )


def parse_dates(texts: pl.Series, column: str, pattern: str | None) -> tuple[pl.Series, str | None]:
    """Parse dates with the one pattern that reads the most texts, preferring the user's `pattern`.

    Returns days since 1970, null where a text is not a date, and the pattern that was used. Raises a
    `DataError` if two patterns read equally many texts but disagree.

    >>> days, pattern = parse_dates(pl.Series(["13/01/1970", "02/01/1970"]), "born", None)
    >>> days.to_list(), pattern
    ([12.0, 1.0], '%d/%m/%Y')
    """
    no_dates = pl.Series(values=[None], dtype=pl.Float64).new_from_index(0, len(texts))
    if pattern is None and 2 * texts.str.contains(_DATE_SHAPE).sum() <= texts.count():
        return no_dates, None
    spaced = texts.str.replace(r"(\d)T(\d)", "$1 $2")
    patterns = [day + time for day in _DATES for time in _TIMES]
    readings = [_parse_days(spaced, candidate) for candidate in patterns]
    if pattern is not None:
        patterns = [pattern, *patterns]
        readings = [_parse_days(texts, pattern), *readings]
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


def days_to_datetimes(days: pl.Series) -> pl.Series:
    """Convert days since 1970 to datetimes."""
    return (days * 86_400e6).round().cast(pl.Int64).cast(pl.Datetime("us"))


def _parse_days(texts: pl.Series, pattern: str) -> pl.Series:
    try:
        moments = texts.str.to_datetime(pattern, time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        raise DataError(f"{quoted(pattern)} is not a date pattern. Give one such as '%d/%m/%Y'.") from None
    if "%Y" in pattern:  # Polars would read 01/02/24 as a date in the year 24.
        moments = moments.set((moments.dt.year() < 1000).fill_null(False), None)
    return moments.dt.epoch("us") / 86_400e6


def number_labels(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Return one standard spelling for each number. Integers too large for a float keep all their digits.

    >>> texts = pl.Series(["7.0", "1.50", "9007199254740993"])
    >>> number_labels(texts, plain_numbers(texts)).to_list()
    ['7', '1.5', '9007199254740993']
    """
    huge = (numbers.abs() >= 2.0**53) & texts.str.contains(r"^-?\d+$")
    return texts.zip_with((huge | numbers.is_null()).fill_null(True), shortest(numbers))


def shortest(numbers: pl.Series) -> pl.Series:
    """Return the shortest text that reads back as each number, such as "7" for 7.0."""
    return numbers.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
