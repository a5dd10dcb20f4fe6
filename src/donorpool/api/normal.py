"""The public function `fit_normal`, which fits a normal model to a table with gaps, and its result."""

from math import inf

from donorpool._util.names import Names
from donorpool.dataset.items import read_items
from donorpool.errors import SettingsError, check_count, quoted
from donorpool.io.opening import Data
from donorpool.io.reading import Missing, Reading
from donorpool.report.text.variables import normal_summary
from donorpool.varclus.model import FittedNormal, fit_model


class NormalModel(FittedNormal):
    """A multivariate normal model, as `fit_normal` returns it.

    Attributes:
        columns: The names of the variables, in the order of `mean` and `covariance`.
        mean: The estimated means.
        covariance: The estimated covariance matrix, with divisor n.
        iterations: The number of iterations of EM.
        converged: Whether EM met its tolerance.
        notes: Remarks on the columns that were left out, and on anything else that needs attention.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> model = dp.fit_normal(pl.DataFrame({"x": [1, 2, 3, 6], "y": [2, 5, 5, None]}))
        >>> model.columns, model.converged
        (('x', 'y'), True)
    """

    def summary(self) -> str:
        """Describe the model.

        Returns:
            The log-likelihood, each variable's mean and standard deviation, and the notes.
        """
        return normal_summary(self)

    def __repr__(self) -> str:
        return self.summary()


def fit_normal(
    data: Data,
    columns: Names = None,
    *,
    weight: str | None = None,
    ridge: float = 0.0,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    codes: Missing = None,
    reading: Reading | None = None,
) -> NormalModel:
    """Estimate the mean and covariance by maximum likelihood, with EM, under any pattern of gaps.

    Args:
        data: A Polars, pandas or Arrow table, a NumPy matrix, or a file's path.
        columns: The variables. By default they are all the columns of numbers that are not ids.
        weight: A column of row weights.
        ridge: The strength of a prior that steadies the E step, as a number of rows of uncorrelated data.
            A quarter of the number of columns suits a wide table.
        tolerance: The largest change in a standardised parameter that counts as converged. By default it is
            1e-10, or 1e-4 for a table of over 100,000 cells.
        max_iterations: The limit on iterations. By default it is 1,000, or fewer for a very large table.
        codes: The codes that stand for a gap, by column. Those under "*" apply to every column.
        reading: How to read a file, where that cannot be detected.

    Returns:
        The model. If EM did not converge, its `converged` and `notes` say so, and a warning is logged.

    Raises:
        SettingsError: If a column is unknown, or a number is out of range.
        DataError: If a variable does not hold numbers, or two are never reported together.
        FileError: If the file cannot be read.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> dp.fit_normal(pl.DataFrame({"x": [1, 2, 3, 6], "y": [2, 5, 5, None]})).mean.round(2)
        array([3. , 5.5])
    """
    for option, value in (("ridge", ridge), ("tolerance", tolerance or 0)):
        if not isinstance(value, int | float) or not 0 <= value < inf:
            raise SettingsError(f"{option} is {quoted(value)}. Give a number of at least 0.")
    if max_iterations is not None:
        check_count("max_iterations", max_iterations)
    items = read_items(data, columns, weight, codes, reading)
    return NormalModel(**vars(fit_model(items, ridge, tolerance, max_iterations)))
