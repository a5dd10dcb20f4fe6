"""The public function `fill`, which fills numeric gaps with conditional means, and its result."""

from functools import cached_property
from pathlib import Path

from donorpool._util.names import Names
from donorpool._util.progress import announce
from donorpool.dataset.items import read_items
from donorpool.errors import check_choice
from donorpool.io.opening import Data
from donorpool.io.output import FilePath, table_writer, write_all
from donorpool.io.reading import Missing, Reading
from donorpool.io.table import Frame
from donorpool.report.text.variables import fill_summary
from donorpool.varclus.conditional_means import MeanFills, fill_with_means


class Filled:
    """A table whose gaps hold conditional means, as `fill` returns it.

    Conditional means are values that nobody reported, and they vary less than real ones. To publish a file,
    use `impute`.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> filled = dp.fill(pl.DataFrame({"x": [1, 2, 3, 6], "y": [2, 5, 5, None]}))
        >>> filled.data["y_imputed"].to_list()
        [False, False, False, True]
    """

    def __init__(self, fills: MeanFills) -> None:
        self._fills = fills
        self._table = fills.items.records.table

    @cached_property
    def data(self) -> Frame:
        """The filled table, of the same kind as the input, with a flag for each column that had gaps.

        Raises:
            FileError: If the input file has changed since it was read.
        """
        self._table.check_unchanged()
        return self._table.patched(self._fills.patch)

    def save(self, path: FilePath) -> None:
        """Write the filled table.

        Args:
            path: The file to write. Its ending chooses the format.

        Raises:
            FileError: If the path is the input or cannot be written, or the input has changed.
        """
        self._table.check_unchanged()
        writer = table_writer(self._table, Path(path), self._fills.patch)
        write_all([(Path(path), writer)], self._fills.items.paths)

    def summary(self) -> str:
        """Describe the fills.

        Returns:
            For each filled column, the number of fills and their mean beside the reported mean; then notes.
        """
        return fill_summary(self._fills)

    def __repr__(self) -> str:
        return self.summary()


def fill(
    data: Data,
    columns: Names = None,
    *,
    method: str = "em",
    weight: str | None = None,
    codes: Missing = None,
    reading: Reading | None = None,
) -> Filled:
    """Fill numeric gaps with their conditional means, given the other values in the row.

    Args:
        data: A Polars, pandas or Arrow table, a NumPy matrix, or a file's path.
        columns: The variables to fill and to predict from. By default they are all the columns of numbers
            that are not ids.
        method: "em" predicts from a multivariate normal model of all the variables. "ols" predicts by least
            squares from only those that are complete.
        weight: A column of row weights.
        codes: The codes that stand for a gap, by column. Those under "*" apply to every column.
        reading: How to read a file, where that cannot be detected.

    Returns:
        The filled table and its summary. A filled column of integers becomes one of floats.

    Raises:
        SettingsError: If the method or a column is unknown.
        DataError: If a variable does not hold numbers, or two are never reported together.
        FileError: If the file cannot be read.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> table = pl.DataFrame({"x": [1, 2, 3, 6], "y": [2, 5, 5, None]})
        >>> dp.fill(table, method="ols").data["y"].round(2).to_list()
        [2.0, 5.0, 5.0, 10.0]
    """
    check_choice("The method", method, ("em", "ols"))
    announce("Reading")
    return Filled(fill_with_means(read_items(data, columns, weight, codes, reading), method))
