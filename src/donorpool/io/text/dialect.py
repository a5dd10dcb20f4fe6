"""The dialect of delimited text: how fields are separated, quoted and written."""

import csv
import io
import re
from collections.abc import Iterable
from typing import IO, NamedTuple

import polars as pl


class Dialect(NamedTuple):
    """A field separator and a line end. Fields are quoted as in RFC 4180, and only where they need it."""

    separator: str = ","
    line_end: str = "\n"

    def write(
        self, rows: pl.LazyFrame, file: IO[bytes], *, header: bool = False, verbatim: bool = False
    ) -> None:
        """Stream rows to a file. With `verbatim`, their text is final, and no quotation marks are added."""
        # Polars bypasses Python's buffer, so anything that was written before must reach the file first.
        file.flush()
        rows.sink_csv(
            file,
            include_header=header,
            separator=self.separator,
            line_terminator=self.line_end,
            quote_style="never" if verbatim else None,
        )

    def line(self, fields: Iterable[str | None]) -> str:
        """Return one row, such as a header, as a line of text with its line end."""
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator=self.line_end).writerow(fields)
        return text.getvalue()

    def quote(self, columns: pl.Expr) -> pl.Expr:
        """Return an expression for the values as text, in quotation marks where they need them."""
        text = columns.cast(pl.String)
        in_quotes = pl.lit('"') + text.str.replace_all('"', '""', literal=True) + pl.lit('"')
        needs_quotes = text.str.contains_any([self.separator, '"', "\n", "\r"])
        return pl.when(needs_quotes).then(in_quotes).otherwise(text)

    def field_pattern(self) -> str:
        """Return a regular expression for one field, which may be quoted, unquoted or empty."""
        separator = re.escape(self.separator)
        return rf'(?:(?:"[^"]*")+|[^"{separator}][^{separator}]*)?'

    def leading_fields_pattern(self, count: int) -> str:
        """Return a regular expression for the first `count` fields of a line, each with its separator."""
        return rf"^(?:{self.field_pattern()}{re.escape(self.separator)}){{{count}}}"
