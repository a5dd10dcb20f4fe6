"""What a column's values mean: which are gaps, and whether the rest are numbers, dates or codes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats, Ints, group_sum
from donorpool.columns.column import Column, Form, as_text, assemble, assemble_numbers
from donorpool.columns.distinct import distinct_values
from donorpool.columns.spellings import (
    GAP_WORDS,
    narrow_digits,
    number_labels,
    parse_dates,
    parse_numbers,
    plain_numbers,
)
from donorpool.errors import DataError, quoted

Kind = Literal["number", "category"]
Role = Literal["target", "by", "within", "weight", "condition"]


@dataclass(frozen=True)
class Declared:
    """What the user, the file or saved classes say about one column."""

    missing: tuple[str, ...] = ()
    special: tuple[str, ...] = ()
    not_applicable: tuple[str, ...] = ()
    kind: Kind | None = None
    exact: bool = False
    form: Form | None = None
    decimal: str | None = None
    usual_decimal: str | None = "."
    dates: str | None = None

    @property
    def gaps(self) -> tuple[str, ...]:
        """The codes that the user declares missing, and those that the file does."""
        return self.missing + self.special


def interpret(
    series: pl.Series,
    role: Role,
    declared: Declared,
    place: Callable[[int], str],
    repeats: Floats | None = None,
) -> Column:
    """Read a column for its role. `place` words a position for an error; values may stand for `repeats`."""
    return interpret_distinct(series.name, *distinct_values(series), role, declared, place, repeats)


def interpret_distinct(
    name: str,
    values: pl.Series,
    places: Ints,
    role: Role,
    declared: Declared,
    place: Callable[[int], str],
    repeats: Floats | None = None,
) -> Column:
    if declared.not_applicable:
        plain, read = (
            replace(declared, not_applicable=()),
            partial(interpret_distinct, name, values, places, role),
        )
        column = read(replace(plain, missing=declared.missing + declared.not_applicable), place, repeats)
        # Among codes, not applicable is one more level. It has no place in a quantity's order.
        as_level = role == "within" or (role == "by" and not column.is_quantity)
        return read(plain, place, repeats) if as_level else column
    if (stored := _stored_numbers(values, declared)) is not None:
        return assemble_numbers(name, places, stored)
    texts = as_text(values)
    _check_commas(name, texts, declared.missing)
    if declared.gaps:
        texts = texts.set(texts.is_in(declared.gaps).fill_null(False), None)

    def first(among: pl.Series) -> tuple[str, str]:
        record = int(among.to_numpy()[places].argmax())
        return quoted(texts[int(places[record])]), place(record)

    if values.dtype.is_numeric():
        numbers, dated = plain_numbers(texts), False
        gap_word = texts.is_null()
    else:
        texts = texts if declared.exact else narrow_digits(texts)
        numbers, dated = _quantities(texts, name, declared)
        words = texts.set(numbers.is_not_null(), None).str.to_uppercase()
        gap_word = texts.is_null() | words.is_in(() if declared.exact else GAP_WORDS).fill_null(False)
    if declared.missing:
        coded = _equals_declared(texts, numbers, dated, declared.missing)
        texts, numbers, gap_word = texts.set(coded, None), numbers.set(coded, None), gap_word | coded
    odd = numbers.is_null() & ~gap_word

    def mostly_numbers() -> bool:
        counts = group_sum(places, repeats, len(texts))
        return bool(counts[numbers.is_not_null().to_numpy()].sum() >= counts[odd.to_numpy()].sum())

    if odd.any() and declared.kind != "category":
        must_count = declared.kind == "number" or role == "weight"
        if must_count or (role == "target" and (mostly_numbers() or _have_units(texts.filter(odd)))):
            raise _not_a_number(name, *first(odd), dated=dated, may_be_category=role != "weight")
    if role == "target" and (odd.any() or declared.kind == "category"):
        doubtful = gap_word & texts.str.to_uppercase().ne("NONE").fill_null(False)
        if doubtful.any():
            raise _gap_or_value(name, *first(doubtful))
    elif not odd.any() and (numbers.count() or role == "target"):
        texts = texts.set(gap_word, None)

    form = declared.form or _form(texts, numbers, dated)
    as_typed = form == "number" and role == "condition" and values.dtype == pl.String
    if as_typed or (form == "date" and declared.kind == "category"):
        form = "code"
    if form == "number" and declared.kind != "category" and not odd.any() and _are_exact(numbers):
        return assemble_numbers(name, places, numbers)
    labels = number_labels(texts, numbers) if form == "number" else texts.str.normalize()
    keys = labels if form == "number" else folded(labels)
    if form == "date":
        keys = number_labels(texts, numbers)
    elif declared.exact or role in ("within", "condition"):
        keys = labels
    if declared.kind == "category":
        numbers = numbers.clear(len(numbers))
    column = assemble(name, form, places, pl.DataFrame({"label": labels, "key": keys, "number": numbers}))
    if role == "within" and not declared.exact:
        check_case(column, place)
    return column


def _stored_numbers(values: pl.Series, declared: Declared) -> pl.Series | None:
    """Values that are stored as plain numbers, less their gaps; they need not be spelt and read again."""
    plain = declared.kind != "category" and declared.form in (None, "number") and not declared.special
    if not plain or not (values.dtype == pl.Float64 or values.dtype.is_integer()):
        return None
    numbers = values.cast(pl.Float64).fill_nan(None)
    if not _are_exact(numbers):
        return None
    if declared.missing:
        codes = plain_numbers(pl.Series(declared.missing, dtype=pl.String)).drop_nulls()
        numbers = numbers.set(numbers.is_in(codes.implode()).fill_null(False), None)
    return numbers if numbers.count() else None


def _are_exact(numbers: pl.Series) -> bool:
    """Whether there are some, and none so large that a float would blur it."""
    return numbers.count() > 0 and bool((numbers.abs() < 2.0**53).all())


def holding(series: pl.Series, codes: tuple[str, ...], declared: Declared) -> Bools:
    """The records that hold one of some codes."""
    values, places = distinct_values(series)
    texts = as_text(values)
    spelt = texts.is_in(codes).fill_null(False)
    others = texts.set(spelt | texts.is_in(declared.gaps).fill_null(False), None)
    by_value = _equals_declared(others, *_quantities(others, series.name, declared), codes)
    return (spelt | by_value).to_numpy()[places]


def _equals_declared(texts: pl.Series, numbers: pl.Series, dated: bool, codes: tuple[str, ...]) -> pl.Series:
    """Quantities match a declared code by value too, so that 999 finds 999.0, but not the code 0999."""
    spelt = pl.Series(codes, dtype=pl.String)
    wanted = parse_dates(spelt, "missing", None)[0] if dated else plain_numbers(spelt)
    if not dated and texts.str.contains(r"^0\d").any() and texts.str.len_bytes().drop_nulls().n_unique() > 1:
        wanted = wanted.clear()
    return (numbers.is_in(wanted.drop_nulls().implode()) & (numbers.abs() < 2.0**53)).fill_null(False)


def _check_commas(name: str, texts: pl.Series, codes: tuple[str, ...]) -> None:
    for joined in map(",".join, pairwise(codes)):
        if joined not in codes and (texts == joined).any():
            raise DataError(
                f"{quoted(name)} holds {quoted(joined)}, so the codes declared missing may mean one value "
                "or two. Write one as a plain number, such as 99.9; give two in the other order."
            )


def _quantities(texts: pl.Series, name: str, declared: Declared) -> tuple[pl.Series, bool]:
    decimal = "." if declared.kind == "category" else declared.decimal
    numbers = parse_numbers(texts, name, decimal, declared.usual_decimal)
    if numbers.count() or declared.kind == "category":
        return numbers, False
    words = texts.str.to_uppercase().is_in(GAP_WORDS).fill_null(False)
    days, _ = parse_dates(texts.set(words, None), name, declared.dates)
    return days, days.count() > 0


def folded(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.to_uppercase()


def _form(texts: pl.Series, numbers: pl.Series, dated: bool) -> Form:
    if numbers.count() < texts.count():
        return "code"
    if dated:
        return "date"
    if texts.str.contains(r"^[+-]?0\d").any():
        return "code"
    # 1.1 and 1.10 side by side are two codes; 7 and 7.0 are one number, as are -0.0 and 0.0.
    if numbers.drop_nulls().n_unique() == numbers.count():
        return "number"
    spellings = texts.str.replace(r"[.,]0$", "").str.replace(r"^-(0[.,]?0*)$", "$1")
    merges = spellings.drop_nulls().n_unique() > number_labels(texts, numbers).drop_nulls().n_unique()
    return "code" if merges else "number"


def _have_units(texts: pl.Series) -> bool:
    """Whether these are many amounts such as `$1,200` or `40 kg`, which must not pass for categories."""
    amounts = texts.str.contains(r"^[-(]?\p{Sc}\s?-?[\d.,\s]+\)?$|^-?[\d.,]+(\s?[%\p{Sc}]|\s\p{L}+)$")
    return len(texts) > 20 and bool(amounts.all())


def _not_a_number(name: str, value: str, where: str, *, dated: bool, may_be_category: bool) -> DataError:
    column = quoted(name)[1:-1]
    remedy = f"Correct it, or declare it a gap with --missing {column}={value}"
    if may_be_category:
        remedy += f", or settle the column's kind with --kind {column}=number|category"
    return DataError(
        f"In {where}, {quoted(name)} holds {value}, which is not a {'date' if dated else 'number'}. "
        f"{remedy} (Python: missing=, Reading(kind=))."
    )


def _gap_or_value(name: str, value: str, where: str) -> DataError:
    column = quoted(name)[1:-1]
    return DataError(
        f"In {where}, {quoted(name)} holds {value}, which could be a gap or a real category. Declare it "
        f"a gap with --missing {column}={value}, or a category with --exact {column} "
        "(Python: missing=, Reading(exact=))."
    )


def check_case(column: Column, place: Callable[[int], str]) -> None:
    upper = folded(column.keys)
    twins = upper.is_duplicated().to_numpy()
    if twins.any():
        levels = np.flatnonzero((upper == upper[int(twins.argmax())]).fill_null(False).to_numpy())
        rare, common = (int(level) for level in levels[np.argsort(column.counts[levels])][[0, -1]])
        raise DataError(
            f"In {place(int((column.codes == rare).argmax()))}, {quoted(column.name)} holds "
            f"{quoted(column.labels[rare])}, which differs from {quoted(column.labels[common])} only in "
            f"letter case. Spell them alike, or keep them as separate groups with --exact "
            f"{quoted(column.name)[1:-1]} (Python: Reading(exact=))."
        )
