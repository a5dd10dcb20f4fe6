import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from msgspec import structs

import donorpool as dp
from donorpool.engine.sweeps import MOST_SWEEPS


def with_gaps(data, names, share=0.2):
    random = np.random.default_rng(1)
    return data.with_columns(
        data[name].clone().set(pl.Series(random.random(data.height) < share), None) for name in names
    )


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    strong, weak, *noise = random.normal(size=(5, 900))
    y = 3 * strong + weak + strong * weak + random.normal(size=900)
    others = {f"noise{n}": values for n, values in enumerate(noise)}
    home = np.where(strong + random.normal(size=900) > -0.5, "owner", "tenant")
    return pl.DataFrame({**others, "weak": weak, "strong": 50 + 10 * strong, "y": y, "home": home})


@pytest.fixture(scope="module")
def classes(people):
    return dp.build_classes(people, "y", by=["noise0", "noise1", "noise2", "weak", "strong"])


@pytest.fixture(scope="module")
def chained(people):
    return dp.impute(with_gaps(people, ["y", "home"]), ["y", "home"], by=["weak", "strong"], imputations=3)


def test_each_line_of_convergence_ends_at_its_imputation(chained, words):
    plots = {axes.get_title("left"): axes.lines for axes in chained.figure("convergence").axes}
    sweeps = len(chained.fills.first.trace)
    assert [len(line.get_ydata()) for line in plots["Mean of y"]] == [sweeps] * 3
    for number in range(3):
        data = chained.completed(number + 1)
        assert plots["Mean of y"][number].get_ydata()[-1] == pytest.approx(
            data.filter("y_imputed")["y"].mean()
        )
        owners = data.filter("home_imputed")["home"] == "owner"
        assert plots["home: owner"][number].get_ydata()[-1] == pytest.approx(owners.mean())
    for text in (chained.summary(), words(chained.report())):
        assert f"{sweeps} chained sweeps" in text
        assert not re.search(r"\(index|None|reached their limit", text)


def test_the_limit_on_sweeps_is_noted(chained, words):
    first = chained.fills.first
    longest = replace(first, trace=first.trace[:1] * MOST_SWEEPS)
    result = dp.Imputation(chained.dataset, replace(chained.fills, imputations=(longest,)))
    assert "may not have converged" in result.summary()
    assert "may not have converged" in words(result.report())


def test_a_mean_from_few_donors_is_not_traced(people):
    data = with_gaps(people[:200], ["y"]).with_columns(pl.col("weak").shift(4))
    figure = dp.impute(data, ["y", "weak"], by="strong").figure("convergence")
    assert [axes.get_title("left") for axes in figure.axes] == ["Mean of y"]


def test_the_page_of_classes_describes_their_index(classes, people, words):
    text = words(classes.report())
    assert re.search("rested mainly on strong, weak and noise., of 5 columns, with .* weak by strong", text)
    assert "R² among respondents" in text
    assert not re.search(r"\(index|held.out|None|own pool", text + classes.summary())
    labels = classes.assign(people)
    described = [row for row in classes.statistics.rows if "strong" in dict(row.codes)]
    assert len(described) > 0.8 * len(classes)
    for row in described:
        (phrase,) = dict(row.codes)["strong"]
        numbers = [float(number) for number in re.findall(r"[\d.]+", phrase)]
        values = people["strong"].filter(labels == row.number)
        if len(values) < 20:
            assert phrase.startswith("mean")
            assert numbers[0] == pytest.approx(values.mean(), abs=0.051)
        elif len(numbers) == 2:
            assert numbers[0] <= values.median() <= numbers[1]


def test_format_1_is_described_as_cross_validated(stays, words):
    built = dp.build_classes(stays, "age", by="diagnosis").definition
    text = words(
        dp.Classes(structs.replace(built, version=1, held_out=built.explained, explained=[])).report()
    )
    assert "accuracy on held-out respondents" in text
    assert "R² among respondents" not in text


@pytest.mark.parametrize("not_asked", [0, -1])
def test_gaps_and_means_are_counted_in_scope(not_asked, words):
    data = pl.DataFrame({"smoke": [1] * 6 + [0] * 6, "cigs": [10, 20, 10, 20, None, None] + [not_asked] * 6})
    if not_asked:
        result = dp.impute(data, "cigs", not_applicable={"cigs": -1})
    else:
        result = dp.impute(data, dp.Step("cigs", where="smoke = 1"))
    assert "2 gaps (33.3% of 6 in scope)" in result.summary()
    assert re.search(r"reported +4 .* 15\n", result.summary())
    text = words(result.report())
    assert set(re.findall(r"([\d.]+)% of the (?:records|values)", text)) == {"33.3"}
    assert "In 6 records in scope, 2 values were imputed (33.3%)" in text
    assert "Reported 4 " in text


def test_the_report_has_the_mean_in_scope(words):
    data = pl.DataFrame({"smoke": [1] * 12 + [0] * 12, "cigs": [10, 20, 10, 20, None, None] * 2 + [0] * 12})
    assert "Reported 8 15.0" in words(dp.impute(data, dp.Step("cigs", where="smoke = 1")).report())


def test_only_a_value_without_respondents_is_called_new():
    data = pl.DataFrame({"g": ["a", "a", "b", "b"] + ["a", "b"] * 20, "y": [1, 2, 100, 101] + [None] * 40})
    assert "respondent" not in dp.impute(data, "y", by="g").summary()
    data = pl.DataFrame({"rent": [500, 900] * 30 + [700], "y": [10, 50] * 30 + [None]})
    assert "code" not in dp.impute(data, "y", by="rent").summary()


def test_a_new_code_is_noted_in_a_column_of_the_index(people):
    data = people.with_columns(
        y=people["y"].clone().scatter(0, None), home=people["home"].clone().scatter(0, "boat")
    )
    assert "unlike any respondent's, such as 'boat'" in dp.impute(data, "y", by=["strong", "home"]).summary()


def test_notes_on_ids_and_mostly_imputed_classes_see_through_the_index(people):
    data = people.sort("strong").with_row_index("number")
    is_lost = (pl.col("number") >= 600) & (pl.col("number") % 5 > 0)
    result = dp.impute(data.with_columns(y=pl.when(~is_lost).then("y")), "y", by=["number", "weak", "noise0"])
    assert "look like ids: 'number'" in result.summary()
    assert re.search(
        r"large class\w* \w+ mostly imputed, above all:\n +class \d+, with number", result.summary()
    )


def test_many_targets_are_summarised_in_a_table():
    data = pl.DataFrame({f"q{n}": [None, None, *[n, n + 2] * 4] for n in range(13)})
    result = dp.impute(data.with_columns(q0=pl.format("code {}", "q0")), data.columns, method="cells")
    lines = result.summary().splitlines()
    assert len(lines) < 25
    assert "13 columns: 26 gaps, 26 filled" in lines
    assert any(line.split()[:7] == ["q7", "2", "20.0%", "2", "0", "1", "8"] for line in lines)
    assert any(line.endswith(("code 0", "code 2")) for line in lines)
