"""Small pieces of wording that the pages share."""

from collections.abc import Iterable

from donorpool.report.text.summary import quantity
from donorpool.report.text.wording import with_error

WITHHELD = "\N{EN DASH}"
MOST_JOINED = 12


def joined(names: Iterable[str], most: int = MOST_JOINED) -> str:
    """Names as they stand in a sentence.

    >>> joined(["a"]), joined("abc"), joined("abcde", most=2)
    ('a', 'a, b and c', 'a, b and 3 more')
    """
    given = list(names)
    if len(given) > most + 1:
        given = [*given[:most], f"{len(given) - most:,} more"]
    return " and ".join(filter(None, [", ".join(given[:-1]), *given[-1:]]))


def rounded(value: float, spread: float, dated: bool = False, figures: int = 3) -> str:
    """To a figure of the spread, which aligns a column and keeps a quartile from being one person's value.

    >>> rounded(52_347.18, 21_000.0, figures=2), rounded(48.0021, 27.3)
    ('52,000', '48.0')
    """
    return quantity(value, dated) if dated else with_error(value, spread * 10.0 ** (2 - figures))[0]


def percent(part: float, whole: float) -> str:
    """A share that is never rounded to nothing.

    >>> percent(1, 8), percent(1, 5000), percent(0, 0)
    ('12.5%', '<0.1%', '0.0%')
    """
    share = part / whole if whole else 0
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"
