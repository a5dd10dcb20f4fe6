"""The base class of every input, file or frame: it reads columns by name, and writes a patched copy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
lazy import pandas as pd
lazy import pyarrow as pa

from donorpool._util import names
from donorpool._util.arrays import Ints, factorize
from donorpool._util.threads import LONG, in_background
from donorpool.columns.distinct import distinct_categories, distinct_values
from donorpool.errors import DonorpoolError, FileError, quoted
from donorpool.io.dictionary import DataDictionary
from donorpool.io.patch import Patch, overlay
from donorpool.io.paths import files_of
from donorpool.io.text.dialect import Dialect
from donorpool.notes import Note

type Frame = pl.DataFrame | pl.LazyFrame | pd.DataFrame | pa.Table | np.ndarray[Any, Any]
"""A table that a caller gets back, of the same kind as the input. A file gives a Polars `DataFrame`."""
type Series = pl.Series | pd.Series | pa.Array
"""A column that a caller gets back, from the library that the input came from."""
type Cleaner = Callable[[pl.Series], pl.Series]
"""A function that prepares a column for analysis, for example by turning missing-value codes into nulls."""

# The most values that are held at once while a sample is read from a format that cannot skip rows.
SAMPLE_CELLS = 2**24
SHORT = 2**15  # The most rows that a short column has.


class Table(ABC):
    """The records of a file or frame. Each column is read once, and only if a job asks for it.

    A subclass sets `names` and implements `_read` and `to_polars`. It must pickle, because a result holds it.

    Attributes:
        path: The absolute path of the file or folder, or None for a frame.
        label: What error messages call the table.
        name: What the audit calls the table.
        names: The names of the columns, as the input spells them.
        notes: Remarks on how the input was read.
        dictionary: The labels and formats of a SAS, SPSS or Stata file. It is empty for other inputs.
        also_read: Other files that were needed to read this one, such as a layout.
        usual_decimal: The decimal mark to assume in a number such as `1,234`, or None if neither is likely.
        decimal_mark: The decimal mark with which new numbers are written as text.
    """

    usual_decimal: str | None = "."
    decimal_mark = "."

    def __init__(self, path: Path | None = None) -> None:
        self.path = None if path is None else path.resolve()
        self.label = "the table" if path is None else quoted(path)
        self.name = "input" if path is None else str(path)
        self.names: list[str] = []
        self.notes: list[Note] = []
        self.dictionary = DataDictionary()
        self.sidecar_paths: list[Path] = []
        self._stamps = self._file_stamps()
        self._columns: dict[str, pl.Series] = {}
        # An integer column may be cached in a narrower type than the file's, which is then recorded here.
        self._stored_dtypes: dict[str, pl.DataType] = {}
        # A dictionary-encoded column is cached as its distinct values and each row's index into them.
        self._encoded: dict[str, tuple[pl.Series, Ints]] = {}
        # Encoding a short column is nearly all overhead, so its encoding is kept beside it.
        self._short_encodings: dict[str, tuple[pl.Series, Ints]] = {}

    @abstractmethod
    def _read(self, wanted: list[str]) -> pl.DataFrame:
        """Read the named columns from the input, in that order."""

    @abstractmethod
    def to_polars(self, patch: Patch) -> pl.DataFrame:
        """Return the whole table, with the patch applied, as a Polars frame."""

    def scan(self, patch: Patch) -> pl.LazyFrame:
        """Return the patched table as a query, which streams from the file if the format allows it."""
        return self.to_polars(patch).lazy()

    def patched(self, patch: Patch) -> Frame:
        """Return the patched table as the kind of frame that the caller passed in."""
        return self.to_polars(patch)

    def special_codes(self, name: str, values: pl.Series | None = None) -> tuple[str, ...]:
        """Return the values in a column, or among some `values` of it, that the file declares missing."""
        return ()

    def check_unchanged(self) -> None:
        """Raise a `FileError` if the file has changed, since a patch fits only the rows it was made for."""
        if self._file_stamps() != self._stamps:
            raise FileError(f"{self.label} has changed or gone since it was read. Run the job again.")

    def _file_stamps(self) -> list[tuple[int, int]]:
        files = [] if self.path is None else files_of(self.path)
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]

    def find(self, name: str) -> str | None:
        """Return the table's spelling of a column name, or None if it has no such column."""
        return names.find(name, self.names, self.label)

    def require(self, name: str) -> str:
        """Return the table's spelling of a column name, or raise an error if it has no such column."""
        return names.require(name, self.names, self.label)

    def load(self, wanted: Sequence[str], coded: Collection[str] = ()) -> None:
        """Read and cache these columns. Those in `coded` may be dictionary-encoded, to save memory."""
        cached = self._columns.keys() | self._encoded.keys()
        if unread := [name for name in dict.fromkeys(map(self.require, wanted)) if name not in cached]:
            self._load(unread, {self.require(name) for name in coded})

    def _load(self, wanted: list[str], coded: set[str]) -> None:
        for name, column in zip(wanted, self._read(wanted), strict=True):
            self._columns[name] = column.alias("")

    def _cache_encoded(self, name: str, column: pl.Series, dtype: pl.DataType) -> None:
        """Cache a column as its distinct values, in the type `dtype`, and each row's index into them."""
        encode = distinct_categories if isinstance(column.dtype, pl.Categorical) else distinct_values
        values, indices = encode(column.alias(""))
        if len(values) < 2**7:
            indices = indices.astype(np.int8)
        self._encoded[name] = (values.alias("").cast(dtype), indices)

    def clear_cache(self) -> None:
        """Free the memory of the cached columns, except for the dictionary-encoded ones, which are small."""
        self._columns.clear()
        self._stored_dtypes.clear()
        self._short_encodings.clear()

    def column(self, name: str, rows: Ints | None = None, *, narrow: bool = False) -> pl.Series:
        """Return a column's values in the given rows, or in all rows.

        With `narrow`, integers may come in a narrower type than the file's, which saves a copy.
        """
        if name not in self._columns:
            self.load([name])
            name = self.require(name)
        if name in self._encoded:
            values, indices = self._encoded[name]
            column = values.gather(indices if rows is None else indices[rows])
        else:
            column = self._columns[name] if rows is None else self._columns[name].gather(rows)
            if name in self._stored_dtypes and not narrow:
                column = column.cast(self._stored_dtypes[name])
        return column.alias(_series_name(name))

    def distinct(self, name: str, rows: Ints | None = None) -> tuple[pl.Series, Ints]:
        """Return a column's distinct values, after a leading null, and each row's index into them."""
        self.load([name])
        name = self.require(name)
        if name not in self._encoded:
            if rows is not None or len(self._columns[name]) > SHORT:
                return distinct_values(self.column(name, rows))
            if name not in self._short_encodings:
                self._short_encodings[name] = distinct_values(self.column(name))
            return self._short_encodings[name]
        values, indices = self._encoded[name]
        if rows is None:
            return values, indices
        # The appended 0 keeps the leading null among the values, even if none of these rows is null.
        with_null = np.append(indices[rows], np.int64(0))
        present, new_indices = factorize(with_null, len(values))
        return values.gather(present), new_indices[:-1]

    def sample(self, wanted: Sequence[str], rows: Ints) -> Iterator[tuple[str, pl.Series]]:
        """Yield each column's name and its values in some ascending rows, unless it cannot be read.

        Nothing is cached, and few columns are held at once, so memory does not grow with the table's width.
        """
        for batch in batched(wanted, self._sample_width, strict=False):
            try:
                yield from zip(batch, self._read_rows(list(batch), rows), strict=True)
            except DonorpoolError, pl.exceptions.PolarsError:
                if len(batch) > 1:
                    for name in batch:
                        yield from self.sample([name], rows)

    @property
    def _sample_width(self) -> int:
        """The number of columns that `sample` reads at once."""
        return 1 if self.path is None else max(SAMPLE_CELLS // max(self.height, 1), 1)

    def _read_rows(self, wanted: list[str], rows: Ints) -> pl.DataFrame:
        return self._read(wanted)[rows]

    def dtype(self, name: str) -> pl.DataType:
        return self.column(name, np.zeros(0, np.int64)).dtype

    @property
    def height(self) -> int:
        """The number of records."""
        lengths = [*map(len, self._columns.values()), *(len(rows) for _, rows in self._encoded.values())]
        return lengths[0] if lengths else len(self.column(self.names[0]))

    def changes(self, patch: Patch) -> dict[str, pl.Series]:
        """Return, in full, every column that the patch fills or adds."""
        get_flags = in_background(partial(patch.whole_flags, self.height), self.height > LONG)
        filled = {name: fill.applied_to(self.column(name)) for name, fill in patch.fills.items()}
        return filled | get_flags()

    def stacked(self, patches: Iterable[Patch], clean: Cleaner) -> Frame:
        """Return one patched copy of the table after another, in the long form of the R package mice.

        The column `.imp` numbers the copies from 0, and `.id` numbers the rows of each copy from 1.
        """
        return self._long_form(patches, clean)

    def _long_form(self, patches: Iterable[Patch], clean: Cleaner) -> pl.DataFrame:
        original = pl.DataFrame([clean(column) for column in self.scan(Patch()).collect()])
        row_numbers = pl.int_range(1, original.height + 1, eager=True).alias(".id")
        copies = []
        for number, patch in enumerate(patches):
            changed = self.changes(patch)
            cleaned = {name: clean(self.retyped(column).alias(name)) for name, column in changed.items()}
            copy = overlay(original, cleaned, patch.dropped)
            imputation = pl.repeat(number, copy.height, eager=True).alias(".imp")
            copies.append(pl.DataFrame([imputation, row_numbers, *copy]))
        return pl.concat(copies, how="vertical_relaxed")

    def retyped(self, column: pl.Series) -> pl.Series:
        """Return a column in the type that a caller should see, if this format holds its values as text."""
        return column

    def _retyped_frame(self, frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([self.retyped(column) for column in frame]) if frame.width else frame

    def _patch_and_retype(self, original: pl.DataFrame, patch: Patch) -> pl.DataFrame:
        return self._retyped_frame(overlay(original, self.changes(patch), patch.dropped))

    def to_native(self, frame: pl.DataFrame) -> Frame:
        """Convert a table of results, such as the audit, to the library that the input came from."""
        return self._retyped_frame(frame)

    def series_to_native(self, column: pl.Series) -> Series:
        """Convert a column with a value for each record to the library that the input came from."""
        return column

    def write_text(self, patch: Patch, file: IO[bytes], separator: str | None) -> None:
        """Write delimited text. With no separator, a text file keeps its dialect and others get commas."""
        Dialect(separator or ",").write(self.scan(patch), file, header=True)

    def write_parquet(self, patch: Patch, file: IO[bytes]) -> None:
        self.scan(patch).sink_parquet(file)

    def write_arrow(self, patch: Patch, file: IO[bytes]) -> None:
        self.scan(patch).sink_ipc(file)


def rows_of(query: pl.LazyFrame, positions: Sequence[int], rows: Ints) -> pl.DataFrame:
    """Collect some ascending rows of the columns at these positions, skipping long stretches between them."""
    columns = query.select(pl.nth(position).alias(str(position)) for position in positions)
    parts = []
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > LONG // 4) + 1):
        part = columns.slice(int(run[0]), int(run[-1] - run[0]) + 1)
        if run[-1] - run[0] >= len(run):
            wanted = pl.Series(run - run[0]).cast(pl.get_index_type()).implode()
            part = part.with_row_index("row").filter(pl.col("row").is_in(wanted)).drop("row")
        parts.append(part.collect())
    return pl.concat(parts)


def _series_name(name: str) -> str:
    """Put a space before a column name such as `^a$` or `*`, which Polars would read as a pattern."""
    return f" {name}" if name == "*" or (name.startswith("^") and name.endswith("$")) else name
