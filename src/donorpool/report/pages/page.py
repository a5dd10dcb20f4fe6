"""The parts from which a report is built. They hold plain text only, which the HTML template escapes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

lazy from matplotlib.figure import Figure

from donorpool.errors import FileError, quoted
from donorpool.notes import Note

# A dataclass evaluates its fields' annotations, which would import Matplotlib. An alias is not evaluated.
type FigureMaker = Callable[[], Figure]


@dataclass(frozen=True)
class Chart:
    """A figure on a page. `draw` makes it on demand, and `name` is how the user asks for it by itself."""

    name: str
    title: str
    caption: str
    draw: FigureMaker
    wide: bool = False


@dataclass(frozen=True)
class TableCell:
    """A cell of a table with a swatch of `colour` before its text, or with `more` text that unfolds."""

    text: str
    colour: str = ""
    more: str = ""


@dataclass(frozen=True)
class PageTable:
    """A table on a page.

    Attributes:
        headings: The columns' headings. If there are none, the first column labels the rows.
        left: The indexes of the columns that are flush left. The others are flush right.
        searchable: Whether the table scrolls, and has a search box.
        wide: Whether it takes the page's whole width.
    """

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str | TableCell]]
    caption: str = ""
    left: Sequence[int] = (0,)
    searchable: bool = False
    wide: bool = False


type Block = Chart | PageTable | str
"""One item in a section of a page. A string is a paragraph."""


@dataclass(frozen=True)
class Section:
    """A titled part of a page. The charts of a `brief` one are not drawn, but can be asked for by name."""

    title: str
    blocks: Sequence[Block]
    brief: bool = False


@dataclass(frozen=True)
class Page:
    """The whole content of a report, which must already be safe to publish.

    Attributes:
        kind: The kind of report, which is shown above the title.
        lead: The opening paragraph.
        facts: The headline numbers, each as a label and a text.
        notes: What needs attention, each as a subject, which may be empty, and a publishable note.
    """

    kind: str
    title: str
    lead: str
    facts: Sequence[tuple[str, str]]
    notes: Sequence[tuple[str, Note]]
    sections: Sequence[Section]

    def charts(self) -> Iterator[Chart]:
        return (block for section in self.sections for block in section.blocks if isinstance(block, Chart))


def labelled_table(rows: Iterable[tuple[str, str]], title: str = "") -> PageTable:
    """A table of labels and their texts, which leaves out any row whose text is empty."""
    return PageTable(title, [], [(label, text) for label, text in rows if text], left=(0, 1), wide=True)


def check_report_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise FileError(f"A report is a web page, and {quoted(path)} is not named as one. End it with .html.")
