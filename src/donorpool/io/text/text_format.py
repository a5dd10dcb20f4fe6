"""The reader and writer of text files, which choose between delimited and fixed-width text."""

from functools import partial
from pathlib import Path

from donorpool.io.patch import Patch
from donorpool.io.paths import DELIMITED_ENDINGS, TAB_ENDINGS, ending
from donorpool.io.reading import ReadRequest
from donorpool.io.table import Table
from donorpool.io.text.streams import compressing
from donorpool.io.text.text_file import TextTable
from donorpool.io.writers import Writer, WriterWithSidecars
lazy from donorpool.io.text.fixed_width import FixedTable


def open_text(path: Path, request: ReadRequest) -> Table:
    if request.reading.layout is None or ending(path) in DELIMITED_ENDINGS:
        return TextTable(path, request)
    return FixedTable(path, request.reading)


def text_writer(table: Table, patch: Patch, path: Path) -> Writer:
    """Return a writer of text. A fixed-width table stays so, unless `path` has an ending such as `.csv`."""
    if ending(path) not in DELIMITED_ENDINGS and isinstance(table, FixedTable):
        write = compressing(partial(table.write_copy, patch), path)
        layout_path = path.with_name(f"{path.name}.layout.csv")
        return WriterWithSidecars(write, {layout_path: table.layout(patch).write_csv})
    wants_tabs = ending(path) in TAB_ENDINGS
    has_tabs = table.path is not None and ending(table.path) in TAB_ENDINGS
    separator = None
    if wants_tabs != has_tabs:
        separator = "\t" if wants_tabs else ","
    return compressing(partial(table.write_text, patch, separator=separator), path)
