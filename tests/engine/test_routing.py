"""Filter questions, their follow-ups, and columns that are derived from a target."""

import numpy as np
import polars as pl
import pytest

import donorpool as dp

SIZE = 3000


def blanked(table, marked, *names):
    return table.with_columns(pl.when(pl.Series(~marked)).then(name).alias(name) for name in names)


def chance(share, seed, size=SIZE):
    return np.random.default_rng(seed).random(size) < share


def smokers(skip):
    """A third smoke, and the others have the value `skip` for their cigarettes."""
    random = np.random.default_rng(0)
    age = random.integers(18, 80, SIZE)
    smoke = (random.random(SIZE) < 0.55 - age / 200).astype(int)
    cigs = pl.Series(random.integers(1, 30, SIZE)).cast(str if isinstance(skip, str) else int)
    if isinstance(skip, str):
        cigs = "up to " + cigs
    table = pl.DataFrame({"id": range(SIZE), "age": age, "smoke": smoke})
    return table.with_columns(cigs=pl.when(smoke=1).then(cigs).otherwise(pl.lit(skip)))


WHERE = ["smoke", dp.Step("cigs", where="smoke = 1")]
FORMS = {
    "where": (None, WHERE, {}),
    "where, with zeros": (0, WHERE, {}),
    "where, with a code": (-1, WHERE, {"not_applicable": {"cigs": -1}}),
    "derived where": (
        None,
        [dp.Step("cigs", where="smoker"), "smoke"],
        {"derive": {"smoker": "smoke = 1"}},
    ),
    "zero": (0, ["cigs", "smoke"], {}),
    "word": ("NA", ["cigs", "smoke"], {"reading": dp.Reading(exact="cigs")}),
    "by": (None, "smoke", {"by": ["age", "cigs"]}),
    "by, with zeros": (0, "smoke", {"by": ["age", "cigs"]}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("together", [1.0, 0.5, 0.0])
def test_a_filter_keeps_its_shares_and_replays(form, together):
    skip, targets, settings = FORMS[form]
    settings = {"by": "age", "id": "id"} | settings
    truth = smokers(skip)
    lacks = chance(0.25, 1)
    table = blanked(blanked(truth, lacks, "smoke"), (lacks & chance(together, 2)) | chance(0.03, 3), "cigs")
    result = dp.impute(table, targets, **settings)
    filled = result.data
    assert filled["smoke"].filter(lacks).mean() == pytest.approx(
        truth["smoke"].filter(lacks).mean(), abs=0.05
    )
    answered = filled["cigs"].is_not_null() & filled["cigs"].ne_missing(skip)
    assert filled["smoke"].filter(answered).min() == 1
    if targets != "smoke":
        assert answered.filter(filled["smoke"] == 1).all()
    assert dp.impute(table, targets, classes=result.classes, **settings).data.equals(filled)
    assert dp.impute(table.reverse(), targets, **settings).data.reverse().equals(filled)


def test_the_last_answer_of_a_chain_shows_every_branch_before_it():
    random = np.random.default_rng(4)
    truth = pl.DataFrame({"works": chance(0.5, 5).astype(int), "x": random.normal(size=SIZE)})
    truth = truth.with_columns(drives=pl.when(works=1).then(pl.Series(chance(0.4, 6).astype(int))))
    truth = truth.with_columns(km=pl.when(drives=1).then(pl.Series(random.integers(1, 90, SIZE))))
    lacks = chance(0.3, 7)
    table = blanked(blanked(truth, lacks, "works", "drives"), lacks & chance(0.7, 8), "km")
    steps = [dp.Step("km", where="drives = 1"), dp.Step("drives", where="works = 1"), "works"]
    result = dp.impute(table, steps, by="x")
    filled = result.data
    assert filled["drives"].is_not_null().equals(filled["works"] == 1)
    assert filled["km"].is_not_null().equals(filled["drives"].eq_missing(1))
    for name in ("works", "drives"):
        assert filled[name].filter(lacks).mean() == pytest.approx(truth[name].filter(lacks).mean(), abs=0.06)
    assert dp.impute(table, steps, classes=result.classes).data.equals(filled)


def test_a_reported_follow_up_predicts_the_filter_within_its_branch():
    random = np.random.default_rng(9)
    age = random.integers(5, 80, SIZE)
    truth = pl.DataFrame({"age": age, "worked": (age - 14 + random.normal(0, 3, SIZE)).round()})
    truth = blanked(truth, age < 15, "worked")
    lacks = chance(0.3, 10)
    table = blanked(blanked(truth, lacks, "age"), chance(0.1, 11), "worked")
    result = dp.impute(table, ["age", dp.Step("worked", where="age >= 15")])
    assert set(result.classes) == {"age", "age without worked", "worked"}
    assert result.data.filter(lacks).select(pl.corr("age", "worked")).item() > 0.95


def test_routing_neither_stops_a_run_nor_a_single_estimate():
    table = blanked(blanked(smokers(0), chance(0.2, 1), "smoke"), chance(0.2, 2), "cigs")
    result = dp.impute(table, ["smoke", "cigs"], by="age", design="complete")
    assert dp.estimate(result, "mean", "smoke") is not None
    # No smoker can donate in this group, though one of its records reports cigarettes.
    extra = pl.DataFrame({"id": [-1, -2], "age": [99, 99], "smoke": [None, 0], "cigs": [5, 0]})
    table = pl.concat([table, extra]).with_columns(old=pl.col("age") > 90)
    filled = dp.impute(table, ["smoke", "cigs"], within="old", draw=dp.Draw(max_uses=2)).data
    assert filled["smoke"][-2] == 0


def test_every_imputation_is_consistent():
    table = blanked(smokers(0), chance(0.2, 1), "smoke", "cigs")
    result = dp.impute(table, ["smoke", "cigs"], by="age", imputations=3)
    for number in (1, 2, 3):
        filled = result.completed(number)
        assert (filled["cigs"] > 0).equals(filled["smoke"] == 1)


def test_a_question_asked_only_of_some_does_not_decide_an_earlier_one(data_folder):
    path = data_folder / "formats" / "nhanes_DPQ_J.xpt"
    missing = {"*": [7, 9]}
    for targets, by in ((["DPQ040", "DPQ100"], None), ("DPQ040", "DPQ100")):
        filled = dp.impute(path, targets, by=by, missing=missing).data
        assert (filled.filter("DPQ040_imputed")["DPQ040"] == 0).mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("form", ["where", "value"])
def test_four_filters_of_a_real_file(real, form):
    names = ["Work", "Diabetes", "HomeOwn", "MaritalStatus"]
    follow_ups = ["HHIncomeMid", "BMI", "Poverty", "TotChol"]
    answers = ["Working", "Yes", "Rent", "Married"]
    truth = real("nhanes").select("ID", "Age", "Gender", "Race1", *names, *follow_ups).drop_nulls()
    routes = list(zip(names, follow_ups, answers, strict=True))
    truth = truth.with_columns(
        pl.when(pl.col(name) == answer).then(follow_up).otherwise(None if form == "where" else -1)
        for name, follow_up, answer in routes
    )
    table = truth
    for seed, (name, follow_up, _) in enumerate(routes):
        table = blanked(table, chance(0.2, seed, truth.height), name, follow_up)
    steps = [
        dp.Step(follow_up, where=f"{name} = '{answer}'" if form == "where" else None)
        for name, follow_up, answer in routes
    ]
    filled = dp.impute(table, [*steps, *names], by=["Age", "Gender", "Race1"], id="ID").data
    for name, follow_up, answer in routes:
        gaps = table[name].is_null()
        for value in truth[name].unique():
            shares = [(frame[name].filter(gaps) == value).mean() for frame in (filled, truth)]
            assert shares[0] == pytest.approx(shares[1], abs=0.04)
        assert (filled[follow_up] >= 0).fill_null(False).equals(filled[name] == answer)


@pytest.mark.parametrize("role", ["by", "target", "new"])
def test_a_derived_column_does_not_predict_its_own_inputs(real, role):
    truth = real("nhanes").filter(pl.col("Age") >= 20).select("Age", "Gender", "Weight", "Height", "BMI")
    truth = truth.drop_nulls().head(SIZE)
    lacks = chance(0.3, 1)
    table = blanked(blanked(truth, lacks, "Weight", "BMI"), chance(0.2, 2), "Height", "BMI")
    table = blanked(table, chance(0.02, 3), "BMI")
    filled = dp.impute(
        table.drop("BMI") if role == "new" else table,
        ["Weight", "Height", "BMI"] if role == "target" else ["Weight", "Height"],
        by=["Age", "Gender"] if role == "target" else ["Age", "Gender", "BMI"],
        derive={"BMI": "ROUND(Weight / POWER(Height / 100, 2), 2)"},
    ).data
    for name in ("Weight", "BMI"):
        imputed = filled[name].filter(lacks)
        assert imputed.mean() == pytest.approx(truth[name].filter(lacks).mean(), rel=0.03)
        assert imputed.std() == pytest.approx(truth[name].filter(lacks).std(), rel=0.12)


WAGES = pl.DataFrame({"works": [1, 1, 1, 0] * 50, "wage": [100.0, 200.0, -9.0, None] * 50})


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "sav", "dta"])
@pytest.mark.parametrize("blank", ["", None])
def test_a_blank_can_be_not_applicable(tmp_path, suffix, blank):
    path = tmp_path / f"wages.{suffix}"
    dp.impute(WAGES, "works").save(path)
    result = dp.impute(path, "wage", missing={"wage": -9}, not_applicable={"wage": blank})
    assert result.data["wage_imputed"].to_list() == [False, False, True, False] * 50
    assert result.data["wage"].null_count() == 50
    result.classes["wage"].save(tmp_path / "classes.json")
    assert dp.impute(path, "wage", classes=tmp_path / "classes.json").data.equals(result.data)


def test_a_blank_is_declared_in_options_and_recipes(tmp_path, cli):
    WAGES.write_csv(tmp_path / "in.csv")
    options = ["--target", "wage", "--missing", "wage=-9", "--not-applicable", "wage="]
    assert cli("impute", "in.csv", "-o", "out.csv", "--manifest", "run.json", *options).returncode == 0
    assert pl.read_csv(tmp_path / "out.csv")["wage_imputed"].sum() == 50
    recipe = 'input = "in.csv"\ntarget = "wage"\nmissing = {wage = -9}\nnot_applicable = {wage = ""}\n'
    (tmp_path / "job.toml").write_text(recipe)
    for name in ("job.toml", "run.json"):
        assert dp.run(tmp_path / name).data["wage_imputed"].sum() == 50
