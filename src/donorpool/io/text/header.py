"""Where a text file's header is and what separates it, judged by the columns that a job names."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from donorpool._util.names import name_key
from donorpool.errors import FileError

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 100
_NUMBER = re.compile(r"[-+\d.,\s]+(e[-+]?\d+)?|NA")


@dataclass(frozen=True)
class Header:
    """`text` is the file up to the end of the header's last name, titles included, just as typed."""

    text: str
    names: list[str]
    separator: str
    line_end: str

    @property
    def lines(self) -> int:
        return self.text.count("\n") + 1

    def rewritten(self, added: Sequence[str], dropped: Collection[str]) -> str:
        """The titles and the header, through its line end. Names stay as typed unless one is dropped."""
        start, names = self.text, ["", *added] if added else []
        if any(name in dropped for name in self.names):
            lines = self.text.split("\n")[: -1 - sum(name.count("\n") for name in self.names)]
            start = "".join(f"{line}\n" for line in lines) or "\ufeff" * self.text.startswith("\ufeff")
            names = [name for name in (*self.names, *added) if name not in dropped]
        rest = io.StringIO()
        csv.writer(rest, delimiter=self.separator, lineterminator=self.line_end).writerow(names)
        return start + rest.getvalue()


def find_header(head: str, wanted: Sequence[str], separator: str | None, label: str) -> Header:
    """The first row that holds the most wanted names, is as wide as most rows, and has the most words.

    >>> header = find_header("Stays, by age\\n\\nid;AGE\\n1;40\\n", ["age"], None, "a file")
    >>> header.names, header.separator, header.lines
    (['id', 'AGE'], ';', 3)
    """
    lines = list(islice(io.StringIO(head, newline="\n"), 3 * MOST_TITLE_ROWS))
    sought = {name_key(name) for name in wanted}
    best, best_rank = None, (0, False, 0, -1)
    for mark in separator or SEPARATORS:
        reader = csv.reader((line.lstrip("\ufeff").replace("\r", "") for line in lines), delimiter=mark)
        try:
            rows = [(names, reader.line_num) for names in islice(reader, MOST_TITLE_ROWS + 1)]
        except csv.Error:
            continue
        widths = Counter(len(names) for names, _ in rows)
        for names, end in rows:
            filled = [name for name in names if name.strip()]
            words = sum(not _NUMBER.fullmatch(name) for name in filled)
            hits = len(sought.intersection(map(name_key, filled))) if sought else 0
            rank = (hits, len(filled) > 1, widths[len(names)], words)
            if filled and rank > best_rank:
                text = "".join(lines[:end])
                line_end = "\r\n" if text.endswith("\r\n") else "\n"
                best, best_rank = Header(text.removesuffix(line_end), names, mark, line_end), rank
            if hits == len(sought) and words == len(names) > 1 and widths[len(names)] > len(rows) / 2:
                break
    if best is None:
        raise FileError(f"{label} has no header. Give a file whose first row names its columns.")
    return best
