"""What holds for every table, whatever its values."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import donorpool as dp

METHODS = st.sampled_from(
    [
        "learned",
        "cells",
        "langlet",
        dp.Langlet(3, min_observations=5, matrix="tested", min_donors=3),
        dp.Learned(max_classes=3, min_donors=4),
        dp.Learned(own_pool_donors=3),
        dp.Cells(5),
    ]
)


@st.composite
def jobs(draw):
    """A table with gaps everywhere and real signal, and options for it."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.sampled_from([2, 5, 30, 400]))
    code = random.integers(40, size=size)
    hours = random.integers(60, size=size)
    value = code // 8 * 10 + hours // 20 + random.integers(6, size=size)

    def holed(values, rate):
        return pl.Series(values).set(pl.Series((random.random(size) < rate) & (np.arange(size) > 0)), None)

    kind = draw(st.sampled_from(["whole", "float", "text"]))
    target = {"whole": value, "float": value / 8, "text": [f"k{v // 5}" for v in value]}[kind]
    ids = random.permutation(size) * 3
    table = pl.DataFrame(
        {
            "id": draw(st.sampled_from([ids, [f"record-é-{number}" for number in ids]])),
            "code": holed([f"0{number // 8}{number % 8}" for number in code], 0.05),
            "hours": holed(hours, draw(st.sampled_from([0, 0.2]))),
            "group": holed(random.choice(["F", "M", "X"], size, p=[0.5, 0.48, 0.02]), 0.05),
            "w": np.r_[1, random.choice([0, 0.5, 1, 30], size - 1)],
            "y": holed(target, draw(st.sampled_from([0.1, 0.6]))),
        }
    )
    options = {
        "by": draw(st.sampled_from([[], ["code"], ["code", "hours"]])),
        "weight": draw(st.sampled_from([None, "w"])),
        "method": draw(METHODS),
        "seed": draw(st.integers(0, 99)),
    }
    return table, options | {"within": "group", "id": "id", "allow": "gaps"}


def donors(result):
    rows = zip(result.audit["record"], result.audit["donor"], result.audit["source"], strict=True)
    return {str(record): str(donor) for record, donor, source in rows if source != "no donor"}


@given(jobs())
def test_gaps_get_reported_values_from_their_own_group_and_nothing_else_changes(job):
    table, options = job
    result = dp.impute(table, "y", **options)
    filled = result.data
    flagged = pl.col("y_imputed")
    assert filled.with_columns(y=pl.when(~flagged).then("y")).select(table.columns).equals(table)
    assert filled.select(table.columns).schema == table.schema

    pairs = filled.filter(flagged).join(table, left_on="y_donor", right_on="id", suffix="_of_donor")
    assert pairs.height == filled["y_imputed"].sum()
    assert pairs["y"].equals(pairs["y_of_donor"])
    assert (pairs["group"].is_null() | pairs["group"].eq_missing(pairs["group_of_donor"])).all()
    assert not options["weight"] or (pairs["w_of_donor"] > 0).all()

    able = table.filter(pl.col("y").is_not_null() & ((pl.col("w") > 0) | (not options["weight"])))
    assert filled["y_unfilled"].equals(filled["y"].is_null())
    assert not set(filled.filter("y_unfilled")["group"]) & {None, *able["group"]}

    gaps = filled.filter(table["y"].is_null())
    assert result.audit.select("record", "value", "donor").rows() == gaps.select("id", "y", "y_donor").rows()
    assert (result.audit["source"] == "any group").equals(gaps["group"].is_null())
    assert result.summary()


@given(jobs())
def test_the_audit_tells_where_each_donor_came_from(job):
    table, options = job
    result = dp.impute(table, "y", **options)
    classed = table.with_columns(result.classes["y"].assign(table))
    rows = {row["id"]: row for row in classed.iter_rows(named=True)}
    for entry in result.audit.drop_nulls("donor").iter_rows(named=True):
        record = rows[entry["record"]]
        donor = rows[entry["donor"]]
        assert entry["class"] == record["class"]
        if entry["source"] in ("class", "own cell"):
            assert donor["class"] == record["class"]
        if entry["source"] == "own cell":
            shaping = set(options["by"]) - set(result.classes["y"].definition.useless)
            assert all(donor[name] == record[name] for name in shaping)


@given(jobs())
def test_row_order_changes_neither_classes_nor_donors(job):
    table, options = job
    shuffled = table.sample(fraction=1, shuffle=True, seed=1)
    first = dp.impute(table, "y", **options)
    second = dp.impute(shuffled, "y", **options)
    assert first.classes == second.classes
    assert donors(first) == donors(second)


@given(jobs())
def test_the_format_changes_neither_classes_nor_donors(tmp_path_factory, job):
    table, options = job
    folder = tmp_path_factory.mktemp("formats")
    text = folder / "t.csv"
    table.write_csv(text, separator=";", decimal_comma=True)
    table.write_parquet(folder / "t.parquet")
    expected = dp.impute(table, "y", **options)
    for data in (text, folder / "t.parquet", table.to_pandas(), table.cast(pl.String)):
        result = dp.impute(data, "y", reading=dp.Reading(decimal="," if data is text else None), **options)
        assert result.classes == expected.classes
        assert donors(result) == donors(expected)


@given(jobs())
def test_saved_classes_replay_exactly(job):
    table, options = job
    first = dp.impute(table, "y", **options)
    loaded = dp.Classes.from_json(first.classes["y"].to_json())
    assert loaded == first.classes["y"]
    replayed = dp.impute(table, "y", classes=loaded, id="id", seed=options["seed"], allow="gaps")
    assert replayed.audit.equals(first.audit)


@given(jobs())
def test_imputed_values_never_train_or_donate(job):
    table, options = job
    first = dp.impute(table, "y", **options).data
    hide = pl.int_range(pl.len()) % 3 == 1
    again = first.with_columns(y=pl.when(~hide).then("y"))
    tampered = again.with_columns(y=pl.when("y_imputed", ~hide).then(pl.col("y").first()).otherwise("y"))
    second = dp.impute(again, "y", **options)
    third = dp.impute(tampered, "y", **options)
    assert second.audit.equals(third.audit)
    assert not set(second.audit["donor"]) & set(first.filter("y_imputed")["id"])


def test_thread_count_changes_nothing(stays, tmp_path):
    stays.write_parquet(tmp_path / "stays.parquet")
    script = (
        "import donorpool as dp;"
        "r = dp.impute('stays.parquet', 'age', by=['diagnosis', 'days'], within='sex', id='id');"
        "print(r.classes['age'].to_json(), r.audit.write_csv())"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env=os.environ | {"POLARS_MAX_THREADS": count, "OPENBLAS_NUM_THREADS": count},
        )
        for count in ("1", "5")
    }
    assert len(outputs) == 1


def test_seeds_and_targets_have_their_own_draws():
    column = list(range(100)) + [None] * 100
    table = pl.DataFrame({"a": column, "b": column})
    drawn = [
        dp.impute(table, name, seed=seed).audit["donor"] for name, seed in (("a", 0), ("a", 1), ("b", 0))
    ]
    assert (drawn[0] == drawn[1]).mean() < 0.1
    assert (drawn[0] == drawn[2]).mean() < 0.1


@pytest.mark.parametrize(
    "options",
    [
        {"method": "lerned"},
        {"seed": 1.5},
        {"allow": "everything"},
        {"missing": 999},
        {"classes": 3},
        {"where": "y >"},
        {"where": "y + 1"},
        {"id": "y"},
        {"id": ["a", "b"]},
        {"reading": {"decimal": ","}},
    ],
)
def test_bad_settings_raise_our_error(options):
    with pytest.raises(dp.SettingsError):
        dp.impute(pl.DataFrame({"y": [1, None]}), "y", **options)
