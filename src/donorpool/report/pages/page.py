"""What a page is made of. It holds plain text only, which the template escapes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from donorpool.errors import FileError, quoted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Chart:
    """A figure, drawn only when it is needed."""

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]
    wide: bool = False


@dataclass(frozen=True)
class Cell:
    """Text with a swatch of colour before it, or with `more` that unfolds and can be searched."""

    text: str
    colour: str = ""
    more: str = ""


@dataclass(frozen=True)
class Table:
    """Columns are flush right but for those named `left`. Without heads, the first column names the rows."""

    title: str
    heads: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    left: Sequence[int] = (0,)
    searchable: bool = False
    wide: bool = False


Block = Chart | Table | str


@dataclass(frozen=True)
class Section:
    """A string among the blocks is a paragraph. A page leaves out the charts of a `brief` section."""

    title: str
    blocks: Sequence[Block]
    brief: bool = False


@dataclass(frozen=True)
class Page:
    """`facts` are pairs of a label and a figure, and `notes` of a subject and what needs attention."""

    kind: str
    title: str
    lead: str
    facts: Sequence[tuple[str, str]]
    notes: Sequence[tuple[str, str]]
    sections: Sequence[Section]

    def charts(self) -> Iterator[Chart]:
        return (block for section in self.sections for block in section.blocks if isinstance(block, Chart))


def check_report_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise FileError(f"A report is a web page, and {quoted(path)} is not named as one. End it with .html.")
