"""Finding the header of a delimited text file, which may lie below titles, and the file's dialect."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from donorpool._util.names import name_key
from donorpool.errors import FileError
from donorpool.io.text.dialect import Dialect
from donorpool.io.text.text_source import BYTE_ORDER_MARK

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 100
"""The most rows that may lie above a header, which limits the search for it."""
_NUMBER = re.compile(r"[-+\d.,\s]+(e[-+]?\d+)?|NA")


@dataclass(frozen=True)
class Header:
    """The header of a delimited text file.

    Attributes:
        text: The file exactly as typed, from its start to the end of the last column name.
        names: The column names.
        dialect: The separator and the line end of the header, which the records are taken to share.
    """

    text: str
    names: list[str]
    dialect: Dialect

    @property
    def line_count(self) -> int:
        """The number of lines that the titles and the header take up."""
        return self.text.count("\n") + 1

    def rewritten(self, added: Sequence[str], dropped: Collection[str]) -> str:
        """Return the titles and the header of the output. Names stay as typed, unless one is dropped."""
        if not any(name in dropped for name in self.names):
            # The empty first field puts a separator between the old names and the added ones.
            return self.text + self.dialect.line(["", *added] if added else [])
        header_lines = 1 + sum(name.count("\n") for name in self.names)
        titles = "".join(f"{line}\n" for line in self.text.split("\n")[:-header_lines])
        if not titles and self.text.startswith(BYTE_ORDER_MARK):
            titles = BYTE_ORDER_MARK
        return titles + self.dialect.line(name for name in (*self.names, *added) if name not in dropped)


def find_header(head: str, wanted: Sequence[str], separator: str | None, label: str) -> Header:
    """Find the header in the start of a file, trying each usual separator unless one is given.

    The header is the row that holds the most `wanted` names. Ties go to a row with several fields, then to
    the one whose width is commonest, then to the one with most non-numeric fields, then to the first.

    >>> header = find_header("Stays, by age\\n\\nid;AGE\\n1;40\\n", ["age"], None, "a file")
    >>> header.names, header.dialect.separator, header.line_count
    (['id', 'AGE'], ';', 3)
    """
    lines = list(islice(io.StringIO(head, newline="\n"), 3 * MOST_TITLE_ROWS))
    bare_lines = [line.lstrip(BYTE_ORDER_MARK).replace("\r", "") for line in lines]
    wanted_keys = {name_key(name) for name in wanted}
    best = None
    best_rank = (0, False, 0, -1)
    for candidate in separator or SEPARATORS:
        reader = csv.reader(bare_lines, delimiter=candidate)
        try:
            rows = [(names, reader.line_num) for names in islice(reader, MOST_TITLE_ROWS + 1)]
        except csv.Error:
            continue
        rows_by_width = Counter(len(names) for names, _ in rows)
        for names, last_line in rows:
            nonblank = [name for name in names if name.strip()]
            words = sum(not _NUMBER.fullmatch(name) for name in nonblank)
            matches = len(wanted_keys.intersection(map(name_key, nonblank))) if wanted_keys else 0
            rank = (matches, len(nonblank) > 1, rows_by_width[len(names)], words)
            if nonblank and rank > best_rank:
                text = "".join(lines[:last_line])
                line_end = "\r\n" if text.endswith("\r\n") else "\n"
                best = Header(text.removesuffix(line_end), names, Dialect(candidate, line_end))
                best_rank = rank
            # No later row can outrank one that has every wanted name, only words, and the usual width.
            has_usual_width = rows_by_width[len(names)] > len(rows) / 2
            if matches == len(wanted_keys) and words == len(names) > 1 and has_usual_width:
                break
    if best is None:
        raise FileError(f"{label} has no header. Give a file whose first row names its columns.")
    return best
