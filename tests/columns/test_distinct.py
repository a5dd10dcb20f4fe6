from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from donorpool.columns import distinct, spellings
from donorpool.columns.distinct import distinct_values
from donorpool.columns.meaning import Declared, interpret

KINDS = {
    "text": lambda numbers: "code " + numbers.cast(pl.String),
    "floats": lambda numbers: (numbers / 7).set((numbers == 3).fill_null(False), float("nan")),
    "near whole numbers": lambda numbers: numbers + (2**40 + 2**15 - 50),
    "far whole numbers": lambda numbers: numbers * 10**9,
    "bytes": lambda numbers: (numbers % 256 - 128).cast(pl.Int8),
    "unsigned": lambda numbers: (numbers % 256).cast(pl.UInt8),
    "dates": lambda numbers: pl.Series([date(2020, 1, 1) + timedelta(n) for n in range(3001)]).gather(
        numbers
    ),
    "truths": lambda numbers: numbers > 2,
    "categories": lambda numbers: numbers.cast(pl.String).cast(pl.Categorical),
}


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("slot_bits", [3, 20])
@pytest.mark.parametrize("kind", KINDS)
def test_each_record_is_its_distinct_value_even_where_hashes_collide(kind, slot_bits, gaps, monkeypatch):
    monkeypatch.setattr(distinct, "SAMPLE", 1000)
    monkeypatch.setattr(distinct, "SLOT_BITS", slot_bits)
    random = np.random.default_rng(0)
    numbers = pl.Series(random.zipf(1.6, 9000).clip(max=3000)).set(
        pl.Series(random.random(9000) < gaps), None
    )
    series = KINDS[kind](numbers)
    values, places = distinct_values(series)
    assert values.gather(places).equals(series.cast(values.dtype))
    assert values[0] is None
    assert len(values) == values.n_unique() == series.drop_nulls().n_unique() + 1


@pytest.mark.parametrize("role", ["target", "by", "within"])
def test_numbers_mean_the_same_whether_stored_or_spelt(role):
    stored = pl.Series("x", [1.5, None, -0.0, 0.0, 999.0, 1e-7, float("nan"), -3.0, 1.5])
    texts = pl.Series("x", ["1.5", "NA", "-0", "0", "999.0", "1e-7", None, "-3", " 1.5"])
    for series in (stored, texts):
        column = interpret(series, role, Declared(missing=("999",)), str)
        assert column.codes.tolist() == [4, 0, 2, 2, 0, 3, 0, 1, 4]
        assert (
            column.labels.to_list()
            == [None, *map(column.label, range(1, 5))]
            == [None, "-3", "0", "1e-7", "1.5"]
        )


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,5", "2.000,25", "NA"], [1.5, 2000.25, None]),
        (["1.5", "2,000.25", "\u22123"], [1.5, 2000.25, -3]),
        (["1.234", "7", "5.678"], [1.234, 7, 5.678]),
    ],
)
def test_a_sample_settles_the_decimal_mark_as_the_whole_column_would(texts, expected, monkeypatch):
    monkeypatch.setattr(spellings, "MARK_SAMPLE", 3)
    assert spellings.parse_numbers(pl.Series(texts * 202), "x", None, ".").to_list() == expected * 202


def test_full_width_digits_are_digits():
    wide = {ord(character): ord(character) + 0xFEE0 for character in "0123456789.-"}
    for texts in (["1.5", "-20", "3"], ["010", "10", "7"]):
        plain, typed = (
            interpret(pl.Series("x", own), "by", Declared(), str)
            for own in (texts, [t.translate(wide) for t in texts])
        )
        assert (typed.form, typed.codes.tolist()) == (plain.form, plain.codes.tolist())
        assert typed.numbers[1:].tolist() == plain.numbers[1:].tolist()
