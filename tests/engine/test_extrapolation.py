import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import donorpool as dp


def survey(x, responds):
    return pl.DataFrame({"x": x}).with_columns(
        y=pl.when(pl.Series(responds)).then(pl.int_range(pl.len()) % 7)
    )


@given(st.integers(0, 60), st.integers(8, 25), st.integers(0, 2**32))
def test_a_range_that_was_not_asked_stops_the_run(low, width, seed):
    random = np.random.default_rng(seed)
    age = random.integers(90, size=5000)
    not_asked = (age >= low) & (age < low + width)
    data = survey(age, random.random(5000) < np.where(not_asked, 0, 0.7))
    with pytest.raises(dp.ExtrapolationError, match=f"x from {low} to {low + width - 1},.*--where"):
        dp.impute(data, "y", by="x", method="cells")


def test_a_level_with_next_to_no_respondents_needs_leave():
    data = survey(["child"] * 300 + ["adult"] * 700, np.arange(1000) >= 298)
    with pytest.raises(dp.ExtrapolationError, match="2 of the 300 records with x = 'child'"):
        dp.impute(data, "y", by="x")
    result = dp.impute(data, "y", by="x", allow="extrapolation")
    assert result.data["y"].null_count() == 0
    assert "Extrapolated" in result.summary()
    assert "mostly imputed, above all:\n    x = 'child' (298 of 300)" in result.summary()


@given(st.sampled_from([0.01, 0.1, 0.8]), st.integers(0, 2**32))
def test_chance_and_rare_codes_never_stop_a_run(rate, seed):
    random = np.random.default_rng(seed)
    code = random.zipf(1.3, 4000) % 900
    rare = [f"Z{number // 3}" for number in range(300)]
    for data in (
        survey(code, random.random(4000) < rate),
        survey([f"c{c}" for c in code] + rare, np.r_[random.random(4000) < rate, [False] * 300]),
    ):
        assert dp.impute(data, "y", by="x", method="cells").data["y"].null_count() == 0


def test_a_branch_of_codes_that_was_not_asked_stops_the_run():
    codes = [f"{letter}{number % 3}{number % 2}" for letter in "ABCV" for number in range(600)]
    with pytest.raises(dp.ExtrapolationError, match="600 records with x starting with 'B'"):
        dp.impute(survey(codes, [code[0] != "B" for code in codes]), "y", by="x")


def people(size=4000, seed=0):
    """Pay is asked of those who work, and a tenth of them refuse."""
    random = np.random.default_rng(seed)
    status = random.choice(["works", "retired", "at school"], size, p=[0.7, 0.2, 0.1])
    responds = (status == "works") & (random.random(size) < 0.9)
    columns = {"id": random.permutation(size), "status": status, "age": random.integers(90, size=size)}
    return pl.DataFrame(columns).with_columns(pay=pl.when(pl.Series(responds)).then(pl.col("age") * 10))


def pasted_steps(error):
    return eval(re.search(r"\(Python: (\[?dp\.Step.*)\)\.\s+Or", str(error.value))[1])


@pytest.mark.parametrize("kind", ["frame", "pandas", "csv", "parquet", "dta"])
def test_a_filter_that_the_job_does_not_name_is_found_and_the_remedy_works(kind, tmp_path):
    frame = people(40_000)
    data = frame.to_pandas() if kind == "pandas" else frame
    if kind not in ("frame", "pandas"):
        data = tmp_path / f"people.{kind}"
        dp.impute(frame, "age").save(data)
    with pytest.raises(dp.ExtrapolationError, match="status = 'retired'") as error:
        dp.impute(data, "pay", by="age", id="id")
    assert """--where "pay: status <> 'retired' AND status <> 'at school'\"""" in str(error.value)
    result = dp.impute(data, pasted_steps(error), by="age", id="id")
    assert len(result.audit) == frame.filter(status="works")["pay"].null_count()


@pytest.mark.parametrize(
    "values",
    [
        pl.col("x") >= 20,
        pl.when(pl.col("x") < 20).then(pl.lit("it's no")).otherwise(pl.lit("yes")),
        pl.when(pl.col("x") < 20).then(pl.lit("01")).otherwise(pl.lit("02")),
        pl.format(
            "{}{}", pl.when(pl.col("x") < 20).then(pl.lit("b")).otherwise(pl.lit("a")), pl.col("x") % 3
        ),
        pl.date(2020, 1, 1) + pl.duration(days="x"),
        pl.datetime(2020, 1, 1) + pl.duration(hours="x"),
        (pl.col("x") + 40) % 90,
        -pl.col("x") / 7,
    ],
)
def test_the_remedy_is_valid_for_every_kind_of_filter(values):
    x = np.arange(1800) % 90
    data = survey(x, (x >= 20) & (np.arange(1800) % 7 > 0)).select("y", values.alias("Group of"))
    with pytest.raises(dp.ExtrapolationError) as error:
        dp.impute(data, "y")
    assert dp.impute(data, pasted_steps(error)).data["y"].is_null().to_list() == (x < 20).tolist()


def test_all_targets_are_listed_at_once_within_their_own_scopes():
    data = people().with_columns(vote=pl.when(pl.col("age") >= 18).then(pl.col("id") % 3))
    with pytest.raises(
        dp.ExtrapolationError, match=r"(?s)'pay'.*'at school'.*'vote'.*age from 0 to 17"
    ) as error:
        dp.impute(data, [dp.Step("pay", where="status <> 'retired'"), "vote"])
    assert "status = 'retired'" not in str(error.value)
    dp.impute(data, pasted_steps(error))


@pytest.mark.parametrize(
    "other",
    [
        pl.int_range(pl.len()),
        pl.int_range(pl.len()) // 3,
        pl.format("P{}", pl.int_range(pl.len()) + 10_000),
        pl.when(pl.col("y").is_not_null()).then(pl.col("x") * 1.37 + 5.01).otherwise(0),
        pl.when(pl.col("y").is_not_null()).then("x"),
        pl.when(pl.col("y").is_not_null()).then("x").otherwise(-9),
        pl.when(pl.col("y").is_not_null()).then("x").otherwise(99),
        pl.when(pl.col("y").is_not_null()).then(pl.lit("complete")).otherwise(pl.lit("Refused")),
        pl.when(pl.col("y").is_not_null()).then(pl.col("x") % 11).otherwise(12),
        pl.concat_list("x", "x"),
    ],
)
def test_ids_weights_and_records_of_nonresponse_are_not_filters(other):
    data = survey(np.arange(3000) % 50, np.arange(3000) >= 600).with_columns(other=other)
    assert dp.impute(data, "y").data["y"].null_count() == 0


def test_flags_and_indicators_of_response_are_not_filters():
    data = survey(np.arange(3000) % 50, np.arange(3000) >= 600).with_columns(z="y")
    data = dp.impute(data, "z").data.with_columns(responded=pl.col("y").is_not_null())
    assert dp.impute(data, "y").data["y"].null_count() == 0


@pytest.mark.parametrize("start", [0, 300_000, 594_000, None])
def test_a_long_file_is_searched_where_its_gaps_are(start, tmp_path):
    rows = np.arange(600_000)
    unasked = rows % 100 == 0 if start is None else (rows >= start) & (rows < start + 6000)
    responds = ~unasked & (np.random.default_rng(0).random(len(rows)) < 0.8)
    survey(np.where(unasked, "no", "yes"), responds).write_parquet(tmp_path / "long.parquet")
    with pytest.raises(dp.ExtrapolationError, match="0 of the 6,000 records with x = 'no'"):
        dp.impute(tmp_path / "long.parquet", "y")


def test_real_weights_are_not_filters(real):
    assert dp.impute(real("eph2024q4"), "earnings", by="education").data["earnings"].null_count() == 0
    assert dp.impute(real("nhds2010"), "marital", by="sex").data["marital"].null_count() == 0
