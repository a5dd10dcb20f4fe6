"""Reading what a column's values mean: which are gaps, and whether the rest are numbers, dates or codes."""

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

# This is not a `type` statement, because settings are checked against `get_args(Kind)`.
Kind = Literal["number", "category"]
# What a column is used for, which decides how strictly its values are read.
type Role = Literal["target", "by", "within", "weight", "condition"]
# The code by which a null or an empty value is declared not applicable.
BLANK = ""


@dataclass(frozen=True)
class Declared:
    """What the user, the file's metadata or saved classes state about how to read one column.

    Attributes:
        missing: The codes that the user declared missing. They match by spelling or by numeric value.
        special: The missing-value codes that the file itself declares. They match by spelling alone.
        not_applicable: The codes that mean that the question did not apply.
        kind: Whether the column holds numbers or categories, or None to infer that.
        exact: Whether to take text literally, so that letter case matters and "NA" is a value.
        form: How levels are identified, or None to infer that.
        decimal: The decimal mark that the user declared.
        usual_decimal: The decimal mark that is usual in this kind of file, which settles ambiguous numbers.
        dates: The `strftime` pattern of the dates, or None to infer it.
    """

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
        """All the codes for a missing value, whether the user or the file declared them."""
        return self.missing + self.special


def interpret(
    series: pl.Series,
    role: Role,
    declared: Declared,
    place: Callable[[int], str],
    repeats: Floats | None = None,
) -> Column:
    """Read stored values as a `Column`, raising a `DataError` if their meaning is in doubt.

    Args:
        series: The values as they were stored.
        role: What the column is used for. Targets and weights are read most strictly.
        declared: What has been stated about the column.
        place: A function that describes a row, for error messages.
        repeats: The number of records that each value stands for, if the series is a frequency table.
    """
    return interpret_distinct(series.name, *distinct_values(series), role, declared, place, repeats)


def interpret_distinct(
    name: str,
    values: pl.Series,
    indices: Ints,
    role: Role,
    declared: Declared,
    place: Callable[[int], str],
    repeats: Floats | None = None,
) -> Column:
    """Do what `interpret` does, given the distinct `values` and each record's index among them."""
    if declared.not_applicable:
        read = partial(interpret_distinct, name, values, indices, role, place=place, repeats=repeats)
        plain = replace(declared, not_applicable=())
        codes = tuple(code for code in declared.not_applicable if code != BLANK)
        column = read(replace(plain, missing=declared.missing + codes))
        # Among categories, "not applicable" is one more level. Among numbers it has no rank, so it is a gap.
        as_level = role == "within" or (role == "by" and not column.is_quantity)
        return read(plain) if as_level else column
    if (stored := _stored_numbers(values, declared)) is not None:
        return assemble_numbers(name, indices, stored)
    texts = as_text(values)
    _check_commas(name, texts, declared.missing)
    if declared.gaps:
        texts = texts.set(texts.is_in(declared.gaps).fill_null(False), None)

    def locate_first(marked: pl.Series) -> tuple[str, str]:
        """Return the value and the row of the first record that holds any of the marked values."""
        record = int(marked.to_numpy()[indices].argmax())
        return quoted(texts[int(indices[record])]), place(record)

    if values.dtype.is_numeric():
        numbers = plain_numbers(texts)
        dated = False
        is_gap = texts.is_null()
    else:
        texts = texts if declared.exact else narrow_digits(texts)
        numbers, dated = _parse_quantities(texts, name, declared)
        words = texts.set(numbers.is_not_null(), None).str.to_uppercase()
        is_gap = texts.is_null() | words.is_in(() if declared.exact else GAP_WORDS).fill_null(False)
    if declared.missing:
        is_declared = _equals_declared(texts, numbers, dated, declared.missing)
        texts = texts.set(is_declared, None)
        numbers = numbers.set(is_declared, None)
        is_gap = is_gap | is_declared
    is_word = numbers.is_null() & ~is_gap

    def are_mostly_numbers() -> bool:
        counts = group_sum(indices, repeats, len(texts))
        return bool(counts[numbers.is_not_null().to_numpy()].sum() >= counts[is_word.to_numpy()].sum())

    # Refuse values whose meaning is in doubt: words among numbers, and words such as "NA" among categories.
    if is_word.any() and declared.kind != "category":
        must_be_number = declared.kind == "number" or role == "weight"
        if must_be_number or (
            role == "target" and (are_mostly_numbers() or _have_units(texts.filter(is_word)))
        ):
            raise _not_a_number_error(
                name, *locate_first(is_word), dated=dated, may_be_category=role != "weight"
            )
    if role == "target" and (is_word.any() or declared.kind == "category"):
        doubtful = is_gap & texts.str.to_uppercase().ne("NONE").fill_null(False)
        if doubtful.any():
            raise _gap_or_category_error(name, *locate_first(doubtful))
    elif not is_word.any() and (numbers.count() or role == "target"):
        texts = texts.set(is_gap, None)

    # Decide how levels are identified, and give each distinct value a label and a key.
    form = declared.form or _infer_form(texts, numbers, dated)
    keeps_spelling = form == "number" and role == "condition" and values.dtype == pl.String
    if keeps_spelling or (form == "date" and declared.kind == "category"):
        form = "code"
    if form == "number" and declared.kind != "category" and not is_word.any() and _are_exact(numbers):
        return assemble_numbers(name, indices, numbers)
    labels = number_labels(texts, numbers) if form == "number" else texts.str.normalize()
    keys = labels if form == "number" else fold_case(labels)
    if form == "date":
        keys = number_labels(texts, numbers)
    elif declared.exact or role in ("within", "condition"):
        keys = labels
    if declared.kind == "category":
        numbers = numbers.clear(len(numbers))
    column = assemble(name, form, indices, pl.DataFrame({"label": labels, "key": keys, "number": numbers}))
    if role == "within" and not declared.exact:
        check_case(column, place)
    return column


def _stored_numbers(values: pl.Series, declared: Declared) -> pl.Series | None:
    """Return values that are stored as plain numbers, with null for gaps, or None if they need parsing."""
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
    """Return whether there are any numbers, and all are below 2**53, where floats start to skip integers."""
    return numbers.count() > 0 and bool((numbers.abs() < 2.0**53).all())


def holds_any_code(series: pl.Series, codes: tuple[str, ...], declared: Declared) -> Bools:
    """Return whether each record holds one of these codes, matched by spelling or by numeric value."""
    values, indices = distinct_values(series)
    texts = as_text(values)
    by_spelling = texts.is_in(codes).fill_null(BLANK in codes)
    others = texts.set(by_spelling | texts.is_in(declared.gaps).fill_null(False), None)
    by_value = _equals_declared(others, *_parse_quantities(others, series.name, declared), codes)
    matches: Bools = (by_spelling | by_value).to_numpy()
    return matches[indices]


def _equals_declared(texts: pl.Series, numbers: pl.Series, dated: bool, codes: tuple[str, ...]) -> pl.Series:
    """Return which numbers or dates equal a declared code in value, so that 999 matches 999.0.

    Nothing matches in a column of codes with leading zeros and varied lengths, where 0999 is not 999.
    """
    code_texts = pl.Series(codes, dtype=pl.String)
    wanted = parse_dates(code_texts, "missing", None)[0] if dated else plain_numbers(code_texts)
    if not dated and texts.str.contains(r"^0\d").any() and texts.str.len_bytes().drop_nulls().n_unique() > 1:
        wanted = wanted.clear()
    return (numbers.is_in(wanted.drop_nulls().implode()) & (numbers.abs() < 2.0**53)).fill_null(False)


def _check_commas(name: str, texts: pl.Series, codes: tuple[str, ...]) -> None:
    """Refuse declared codes such as 99 and 9 if the column holds "99,9", which the user may have meant."""
    for joined in map(",".join, pairwise(codes)):
        if joined not in codes and (texts == joined).any():
            raise DataError(
                f"{quoted(name)} holds {quoted(joined)}, so the codes declared missing may mean one value "
                "or two. Write one as a plain number, such as 99.9; give two in the other order."
            )


def _parse_quantities(texts: pl.Series, name: str, declared: Declared) -> tuple[pl.Series, bool]:
    """Parse texts as numbers, or as dates if none is a number. Also return whether they are dates."""
    decimal = "." if declared.kind == "category" else declared.decimal
    numbers = parse_numbers(texts, name, decimal, declared.usual_decimal)
    if numbers.count() or declared.kind == "category":
        return numbers, False
    words = texts.str.to_uppercase().is_in(GAP_WORDS).fill_null(False)
    days, _ = parse_dates(texts.set(words, None), name, declared.dates)
    return days, days.count() > 0


def fold_case(texts: pl.Series) -> pl.Series:
    """Return texts in the form in which they are compared when letter case is ignored."""
    return texts.str.normalize("NFKC").str.to_uppercase()


def _infer_form(texts: pl.Series, numbers: pl.Series, dated: bool) -> Form:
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
    """Return whether the texts are many amounts such as `$1,200` or `40 kg`, and so not categories."""
    amounts = texts.str.contains(r"^[-(]?\p{Sc}\s?-?[\d.,\s]+\)?$|^-?[\d.,]+(\s?[%\p{Sc}]|\s\p{L}+)$")
    return len(texts) > 20 and bool(amounts.all())


def _not_a_number_error(
    name: str, value: str, where: str, *, dated: bool, may_be_category: bool
) -> DataError:
    column = quoted(name)[1:-1]
    remedy = f"Correct it, or declare it a gap with --missing {column}={value}"
    if may_be_category:
        remedy += f", or settle the column's kind with --kind {column}=number|category"
    return DataError(
        f"In {where}, {quoted(name)} holds {value}, which is not a {'date' if dated else 'number'}. "
        f"{remedy} (Python: missing=, Reading(kind=))."
    )


def _gap_or_category_error(name: str, value: str, where: str) -> DataError:
    column = quoted(name)[1:-1]
    return DataError(
        f"In {where}, {quoted(name)} holds {value}, which could be a gap or a real category. Declare it "
        f"a gap with --missing {column}={value}, or a category with --exact {column} "
        "(Python: missing=, Reading(exact=))."
    )


def check_case(column: Column, place: Callable[[int], str]) -> None:
    """Raise a `DataError` if two levels differ only in letter case, which is probably a typing mistake."""
    upper = fold_case(column.keys)
    is_duplicated = upper.is_duplicated().to_numpy()
    if is_duplicated.any():
        levels = np.flatnonzero((upper == upper[int(is_duplicated.argmax())]).fill_null(False).to_numpy())
        rare, common = (int(level) for level in levels[np.argsort(column.counts[levels])][[0, -1]])
        raise DataError(
            f"In {place(int((column.codes == rare).argmax()))}, {quoted(column.name)} holds "
            f"{quoted(column.labels[rare])}, which differs from {quoted(column.labels[common])} only in "
            f"letter case. Spell them alike, or keep them as separate groups with --exact "
            f"{quoted(column.name)[1:-1]} (Python: Reading(exact=))."
        )
