"""The values that formulas gave, in the type and spelling of their columns."""

from dataclasses import dataclass

import polars as pl

from donorpool._util.arrays import Ints
from donorpool._util.names import name_key
from donorpool.columns.column import as_text
from donorpool.columns.meaning import Declared, interpret
from donorpool.dataset.completed import Derivation
from donorpool.dataset.conversion import converted, decimal_mark
from donorpool.engine.workspace import Workspace
from donorpool.errors import quoted


@dataclass(frozen=True)
class Derived:
    derivation: Derivation
    records: Ints
    values: pl.Series
    withheld: Ints
    imputed: Ints
    """Those that filled a gap or, in a new column, that rest on an imputed value."""


def derived_columns(workspace: Workspace) -> list[Derived]:
    found = []
    for derivation in workspace.completed.derivations:
        records, operand = workspace.completed.derived(derivation.name)
        withheld = workspace.completed.withheld.get(name_key(derivation.name), records[:0])
        new = not workspace.completed.exists(derivation.name)
        imputed = records[workspace.imputed(derivation.name)[records]] if new else records
        found.append(
            Derived(derivation, records, _fitted(workspace, derivation, operand.stored()), withheld, imputed)
        )
    return found


def _fitted(workspace: Workspace, derivation: Derivation, values: pl.Series) -> pl.Series:
    main, name = workspace.main, derivation.name
    own = main.table.column(name) if workspace.completed.exists(name) else None
    if own is not None and not len(values):
        return own.clear()
    if values.dtype.is_float() and (own is None or own.dtype == pl.String):
        texts = [n for n in workspace.completed.inputs([name]) if main.table.column(n).dtype == pl.String]
        marks = (decimal_mark(main.stored(n), main.column(n, "condition")) for n in texts)
        if next(filter(None, marks), main.reading.decimal or main.table.decimal_mark) == ",":
            return as_text(values).str.replace(".", ",", literal=True)
        return values if own is None else as_text(values)
    if own is None:
        return values
    if own.dtype.is_float() and values.dtype.is_numeric():
        return values.cast(own.dtype)
    meaning = interpret(values.alias(name), "condition", Declared(), str)
    origin = f"The formula {quoted(derivation.formula.text)} gives"
    remedy = "Round it, as in ROUND(x, 0)," if values.dtype.is_float() else "Change the formula,"
    return converted(values, meaning, main, origin, f"{remedy} or store the column as text.")
