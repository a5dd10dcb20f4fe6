import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import donorpool as dp
from donorpool.report.disclosure import is_small, publishable, safe_cuts

COUNTS = st.integers(0, 12)


@given(st.lists(st.tuples(COUNTS, st.integers(0, 2)), min_size=1, max_size=12))
def test_no_small_group_is_shown_or_left_to_subtraction(groups):
    sizes, parents = np.array(groups).T
    shown = publishable(sizes, parents)
    assert (sizes[shown] >= 5).all()
    assert not is_small(np.bincount(parents, sizes * ~shown)[parents[shown]]).any()


@given(st.lists(st.tuples(COUNTS, COUNTS), min_size=1, max_size=12))
def test_merged_bands_are_never_small(bands):
    sizes = np.array(bands).T
    cuts = safe_cuts(sizes)
    assert not cuts or not is_small(np.add.reduceat(sizes, [0, *cuts], axis=1)).any()


def test_a_ten_row_file_shows_only_the_whole(ten, words, tmp_path):
    ten.write_csv(tmp_path / "ten.csv")
    page = dp.impute(tmp_path / "ten.csv", "age", by="ward", id="id", method="cells").report()
    text = words(page)
    assert "Reported 8 299 " in text
    assert re.search(r"Imputed 2( \W){5} After 10( \W){5}", text)
    # Alder has five respondents, but its mean and the file's would give Birch's.
    assert not re.search("Alder|Birch|7700|817|31.2", text)
    assert "ten.csv" in text
    assert tmp_path.name not in page


def test_values_from_one_donor_are_not_described(words):
    data = pl.DataFrame({"g": ["a"] * 40 + ["b"] * 31, "y": [*range(40), 7777, *[None] * 30]})
    result = dp.impute(data, "y", within="g")
    assert not re.search("7,?7[78]", words(result.report()))
    assert [text.get_text() for text in result.figure("distribution").axes[0].get_legend().texts] == [
        "reported"
    ]


def test_extremes_and_rare_codes_leave_no_trace(stays, words):
    rare = pl.DataFrame({"diagnosis": ["QRARE"] * 4 + ["ZNEW"], "sex": "F", "age": [9876, 1, 2, 3, None]})
    data = pl.concat([stays, rare], how="diagonal")
    result = dp.impute(data, "age", by="diagnosis", within="sex")
    assert "9,876" in result.summary()
    text = words(result.report())
    assert not re.search("QRARE|ZNEW|9,?876", text)
    named = {code for codes in re.findall(r"diagnosis: ((?:\w+, )*\w+)", text) for code in codes.split(", ")}
    counts = dict(data.drop_nulls("age")["diagnosis"].value_counts().rows())
    assert len(named) > 100
    assert min(counts[code] for code in named) == 5


def test_a_note_loses_its_example(words):
    data = pl.DataFrame({"job": ["clerk", "nurse"] * 30 + ["mayor"], "pay": [10, 50] * 30 + [None]})
    result = dp.impute(data, "pay", by="job")
    assert "such as 'mayor'" in result.summary()
    assert "1 gap has a code in 'job' unlike any respondent's." in words(result.report())
    assert "mayor" not in result.report()


def test_rare_categories_are_merged_until_they_hide():
    kinds = ["owner"] * 200 + ["tenant"] * 100 + ["lodger"] * 9 + ["lighthouse"] * 2
    result = dp.impute(pl.DataFrame({"home": [*kinds, None]}), "home")
    labels = [label.get_text() for label in result.figure("distribution").axes[0].get_yticklabels()]
    assert labels == ["owner", "tenant", "(all others)"]
    assert "lighthouse" not in result.report()


@pytest.mark.parametrize("id", ["id", None])
def test_an_id_among_the_auxiliaries_is_not_shown(stays, id):
    data = stays[:400].with_columns(id=pl.format("PERSON{}", "id"))
    options = {"by": ["id", "sex"], "id": id, "method": "cells"}
    classes = dp.build_classes(data, "age", **options)
    assert "PERSON" in classes.summary()
    for result in (dp.impute(data, "age", **options), classes, dp.Classes.from_json(classes.to_json())):
        assert "PERSON" not in result.report()


def test_conditions_and_rule_failures_name_no_record(ten, words):
    result = dp.impute(ten, "age", id="id", where="id <> 770001", require=["age < 800", "id <> 770099"])
    assert "first in" in result.summary()
    text = words(result.report())
    assert "Reported values break this rule in 1 record, left as found." in text
    assert "7700" not in text


def test_a_footnote_of_the_file_is_counted_and_not_quoted(csv):
    rows = "".join(f"{n},{n * n % 7},{n % 3}\n" for n in range(20))
    tree = dp.cluster_variables(csv(f"a,b,c\n{rows}Checked by Ann\n"), ["a", "b", "c"])
    assert "Ann" in tree.summary()
    assert "Ann" not in tree.report()


def test_trees_and_evaluations_of_under_five_are_withheld():
    data = pl.DataFrame({"a": [1, 2, 4, 3], "b": [2, 1, 5, 9], "c": [5, 3, 1, 1]})
    for result in (dp.cluster_variables(data), dp.evaluate(data, "a")):
        assert result.figures == []
        assert "<table" not in result.report()


def test_a_note_without_a_publishable_form_is_withheld_and_counted(words):
    data = pl.DataFrame({"pay": [*range(40), 7777, 9999, 9999]})
    result = dp.impute(data, "pay", missing={"pay": [7777, 9999]})
    assert "Gaps by kind. 9999: 2; 7777: 1." in result.summary()
    text = words(result.report())
    assert "Gaps by kind" not in text
    assert "The text summary has 1 further note." in text


def test_routine_notes_need_no_attention(words):
    data = pl.DataFrame({"age": [9, 9, *[30] * 40], "pay": [None, -1, None, *range(39)]})
    result = dp.impute(data, dp.Step("pay", where="age > 15"), not_applicable={"pay": -1})
    text = words(result.report())
    assert "Nothing was flagged for attention." in text
    assert re.search(r"Not to be filled pay Out of scope.* 1 gap\. pay Not applicable.* 1 value\.", text)
