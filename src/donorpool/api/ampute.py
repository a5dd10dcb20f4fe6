"""The public function `ampute`, which removes values from a table on purpose."""

from donorpool._util.names import Names
from donorpool.dataset.items import read_items
from donorpool.errors import check_count
from donorpool.evaluation.amputation import Amputation, amputation_patch, as_amputation
from donorpool.io.opening import Data
from donorpool.io.reading import Reading
from donorpool.io.table import Frame


def ampute(
    data: Data,
    rate: float,
    columns: Names = None,
    *,
    how: str | Amputation = "mcar",
    variables: Names = None,
    seed: int = 0,
    reading: Reading | None = None,
) -> Frame:
    """Remove values from a table by a known mechanism, in order to test a treatment of gaps.

    Args:
        data: A Polars, pandas or Arrow table, a NumPy matrix, or a file's path.
        rate: The share of all the cells of `variables` to remove. With `Amputation(per="row")`, it is the
            share of the rows that get a gap.
        columns: The variables that lose values. By default all do.
        how: The mechanism, "mcar", "mar" or "mnar", or an `Amputation` for finer control.
        variables: The columns that count toward the rate and drive the gaps. By default they are all the
            columns of numbers that are not ids.
        seed: The seed of the random choice.
        reading: How to read a file, where that cannot be detected.

    Returns:
        A copy of the table with the values removed. A path gives a Polars frame.

    Raises:
        SettingsError: If a column is unknown, `columns` cannot supply the rate, or "mar" is left with no
            other variable to drive the gaps.
        DataError: If a variable does not hold numbers.
        FileError: If the file cannot be read.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> table = pl.DataFrame({"x": [1, 2, 3, 4], "y": [5, 6, 7, 8]})
        >>> dp.ampute(table, 0.25, "y")["y"].null_count()
        2
    """
    check_count("The seed", seed, least=0)
    items = read_items(data, variables, None, None, reading)
    return items.records.table.patched(amputation_patch(items, columns, rate, as_amputation(how), seed))
