"""SQL conditions on a table's columns."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
import polars as pl

from donorpool.arrays import Bools
from donorpool.errors import SettingsError, printable, quoted
from donorpool.tables.columns import Column

MOST_TYPINGS = 256


@dataclass(frozen=True)
class Condition:
    text: str
    expression: pl.Expr

    @classmethod
    def parse(cls, text: str) -> "Condition":
        try:
            return cls(text, pl.sql_expr(text))
        except (pl.exceptions.PolarsError, TypeError) as error:
            raise _unusable(str(text), error) from None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.expression.meta.root_names()))

    def holds(self, read: Callable[[str], Column], height: int) -> Bools:
        """Where the condition is true; as in SQL, not where it is unknown.

        A column of digits serves as numbers or as text, whichever the condition compares it with.
        """
        columns = {name: read(name) for name in self.names}
        failures: list[Exception] = []
        for typing in islice(product(*map(_typings, columns.values())), MOST_TYPINGS):
            frame = pl.DataFrame(
                {n: levels.gather(columns[n].codes) for n, levels in zip(columns, typing, strict=True)}
            )
            try:
                outcome = frame.select(self.expression).to_series()
            except pl.exceptions.PolarsError as error:
                failures.append(error)
                continue
            if outcome.dtype != pl.Boolean:
                raise _unusable(self.text, "it is not true or false")
            return np.broadcast_to(outcome.fill_null(False).to_numpy(), height)
        raise _unusable(self.text, failures[0])


def _typings(column: Column) -> list[pl.Series]:
    numbers = pl.Series(column.numbers, nan_to_null=True)
    if column.form == "date":
        moments = (numbers * 86_400e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        whole_days = (numbers == numbers.floor()).all()
        return [moments, (moments.dt.date() if whole_days else moments).cast(pl.String)]
    words = column.labels.str.to_lowercase()
    if words.drop_nulls().is_in(["true", "false"]).all():
        return [words == "true", column.labels]
    if not column.is_quantity:
        return [column.labels]
    whole = column.labels.cast(pl.Int64, strict=False)
    return [
        whole if whole.count() == numbers.count() and numbers.abs().gt(2**53).any() else numbers,
        column.labels,
    ]


def _unusable(text: str, reason: object) -> SettingsError:
    first_line = printable(str(reason).partition("\n")[0])
    return SettingsError(
        f"The condition {quoted(text)} cannot be used: {first_line}. "
        "Write SQL such as age >= 20 AND sex = 'F', with text in single quotes."
    )
