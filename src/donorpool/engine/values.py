"""The values that fill gaps, in the type and spelling of the columns that receive them."""

from collections.abc import Callable

import numpy as np
import polars as pl

from donorpool._util.arrays import Ints
from donorpool._util.names import name_key
from donorpool.columns.column import Column, as_text
from donorpool.columns.meaning import Declared, interpret
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.records import Records
from donorpool.edits.derivations import Derivation
from donorpool.engine.fills import DerivedFills
from donorpool.errors import quoted
lazy from donorpool.dataset.conversion import converted, decimal_mark


def donated_values(dataset: Dataset, target: Column, donors: Ints) -> pl.Series:
    """The donors' values of a target, digit for digit."""
    main = dataset.main

    def values_in(part: Records, records: Ints, numbers: Ints) -> pl.Series:
        if not len(records):
            return main.table.column(target.name, records)
        stored = part.table.column(target.name, part.rows(records))
        if part is main:
            return stored
        origin = f"A donor in {part.table.label} reports"
        remedy = "Store that column as text, or as the donors' file does."
        return converted(stored, target.take(numbers), main, origin, remedy)

    return _from_parts(dataset, donors, values_in)


def donor_names(dataset: Dataset, donors: Ints) -> pl.DataFrame:
    """Each donor's id as `donor` and, if donors come from other tables, its table as `donor_file`."""
    names = pl.DataFrame({"donor": _from_parts(dataset, donors, lambda part, records, _: part.ids(records))})
    if not dataset.has_other_donors:
        return names
    files = pl.Series([part.table.name for part in dataset.parts])
    return names.with_columns(donor_file=files.gather(dataset.part_of(donors)))


def _from_parts(
    dataset: Dataset, numbers: Ints, read: Callable[[Records, Ints, Ints], pl.Series]
) -> pl.Series:
    """A value for each of some records, which may lie in several tables.

    `read` is given each table, with its records numbered both within that table and within the dataset.
    """
    if not dataset.has_other_donors:
        return read(dataset.main, numbers, numbers)
    part_of = dataset.part_of(numbers)
    pieces = []
    for index, part in enumerate(dataset.parts):
        in_part = numbers[part_of == index]
        pieces.append(read(part, in_part - dataset.starts[index], in_part))
    by_part = np.argsort(part_of, kind="stable")
    return pl.concat(in_one_type(pieces)).gather(np.argsort(by_part))


def in_one_type(columns: list[pl.Series]) -> list[pl.Series]:
    """Columns in the type of the last one that has values, if that changes no value, or else as text."""
    columns = [column.fill_nan(None) if column.dtype.is_float() else column for column in columns]
    dtypes = [column.dtype for column in columns if column.count()] or [columns[-1].dtype]
    if len(set(dtypes)) == 1 or all(dtype.is_numeric() for dtype in dtypes):
        empty = pl.Series(dtype=dtypes[-1])
        cast = [
            old.cast(empty.dtype, strict=False) if old.count() else empty.clear(len(old)) for old in columns
        ]
        if all(not old.count() or new.eq_missing(old).all() for new, old in zip(cast, columns, strict=True)):
            return cast
    return [column.cast(pl.String) for column in columns]


def derived_fills(data: CompletedData, derivation: Derivation) -> DerivedFills:
    name = derivation.name
    records, operand = data.derived(name)
    withheld = data.withheld.get(name_key(name), records[:0])
    imputed = records if data.is_stored(name) else records[data.imputed(name)[records]]
    values = _in_own_type(data, derivation, operand.stored())
    return DerivedFills(derivation, records, values, withheld, imputed)


def _in_own_type(data: CompletedData, derivation: Derivation, values: pl.Series) -> pl.Series:
    """A formula's results, as the column that receives them stores its values."""
    main = data.dataset.main
    name = derivation.name
    column = main.table.column(name) if data.is_stored(name) else None
    if column is not None and not len(values):
        return column.clear()
    if values.dtype.is_float() and (column is None or column.dtype == pl.String):
        if _decimal_mark(data, name) == ",":
            return as_text(values).str.replace(".", ",", literal=True)
        return values if column is None else as_text(values)
    if column is None:
        return values
    if column.dtype.is_float() and values.dtype.is_numeric():
        return values.cast(column.dtype)
    meaning = interpret(values.alias(name), "condition", Declared(), str)
    origin = f"The formula {quoted(derivation.formula.text)} gives"
    remedy = "Round it, as in ROUND(x, 0)," if values.dtype.is_float() else "Change the formula,"
    return converted(values, meaning, main, origin, f"{remedy} or store the column as text.")


def _decimal_mark(data: CompletedData, name: str) -> str:
    """The decimal mark for a derived column: that of its inputs, or else the file's."""
    main = data.dataset.main
    for stored in data.inputs([name]):
        is_text = main.table.dtype(stored) == pl.String
        if is_text and (mark := decimal_mark(main.stored(stored), main.column(stored, "condition"))):
            return mark
    return main.reading.decimal or main.table.decimal_mark
