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
