"""Small pieces of wording that the pages share."""

from collections.abc import Iterable

WITHHELD = "\N{EN DASH}"  # A table shows this in place of a statistic that cannot be published.


def joined(names: Iterable[str], most: int = 12) -> str:
    """Lists names as in a sentence. A long list is cut to `most` names and a count of the rest.

    >>> joined(["a"]), joined("abc"), joined("abcde", most=2)
    ('a', 'a, b and c', 'a, b and 3 more')
    """
    items = list(names)
    if len(items) > most + 1:
        items[most:] = [f"{len(items) - most:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def paragraph(*sentences: str) -> str:
    """Joins sentences with spaces, skipping any that are empty."""
    return " ".join(sentence for sentence in sentences if sentence)


def percent(part: float, whole: float) -> str:
    """Formats a share as a percentage, which is zero only if the part is.

    >>> percent(1, 8), percent(1, 5000), percent(0, 0)
    ('12.5%', '<0.1%', '0.0%')
    """
    share = part / whole if whole else 0
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"
