import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import donorpool as dp

ROOT = Path(__file__).parents[2]
SAVED = Path(__file__).parent / "format-1"


@pytest.fixture
def folder(tmp_path, stays):
    stays[:900].with_columns(days=pl.when(pl.col("id") % 5 > 0).then("days")).write_csv(
        tmp_path / "stays.csv"
    )
    shutil.copy(SAVED / "recipe.toml", tmp_path)
    return tmp_path


def test_a_recipe_does_what_the_call_and_the_command_do(folder, cli):
    result = dp.run(folder / "recipe.toml")
    steps = [dp.Step("age", donors_where="days < 30"), dp.Step("days", recipients_where="age > 0")]
    job = {
        "by": "diagnosis",
        "within": "sex",
        "id": "id",
        "seed": 3,
        "period": "2024Q4",
        "missing": {"age": 999},
    }
    job |= {"require": "days <= 365 * age + 28", "derive": {"weeks": "days / 7"}, "draw": dp.Draw(max_uses=2)}
    assert dp.impute(folder / "stays.csv", steps, method=dp.Learned(max_classes=9), **job).data.equals(
        result.data
    )
    run = cli(
        *(
            "impute",
            "stays.csv",
            "-o",
            "same.csv",
            "--target",
            "age,days",
            "--by",
            "diagnosis",
            "--within",
            "sex",
        ),
        *("--id", "id", "--seed", 3, "--period", "2024Q4", "--max-classes", 9, "--max-uses", 2),
        *("--donors-where", "age: days < 30", "--recipients-where", "days: age > 0"),
        *("--require", job["require"], "--derive", "weeks=days / 7"),
    )
    assert run.returncode == 0, run.stderr
    assert (folder / "same.csv").read_bytes() == (folder / "filled.csv").read_bytes()


def test_a_manifest_repeats_its_run_wherever_the_folder_goes(folder, cli, tmp_path_factory):
    dp.run(folder / "recipe.toml")
    moved = shutil.copytree(folder, tmp_path_factory.mktemp("elsewhere") / "job")
    (moved / "filled.csv").unlink()
    assert cli("run", moved / "manifest.json").returncode == 0
    assert (moved / "filled.csv").read_bytes() == (folder / "filled.csv").read_bytes()

    manifest = json.loads((moved / "manifest.json").read_text())
    assert (
        manifest["counts"]["age"]["filled"]
        == pl.read_csv(moved / "filled.csv", infer_schema_length=None)["age_imputed"].sum()
    )
    manifest["recipe"]["seed"] = 4
    (moved / "edited.json").write_text(json.dumps(manifest))
    with pytest.raises(dp.DataError, match="other values"):
        dp.run(moved / "edited.json")
    (moved / "stays.csv").write_text((moved / "stays.csv").read_text().replace(",F,", ",M,", 1))
    with pytest.raises(dp.FileError, match="has changed"):
        dp.run(moved / "manifest.json")


@pytest.mark.parametrize(
    "job",
    [
        {"method": dp.Langlet(5, special={"newborns": "V3*"}, clustering=dp.KMeans("grid"), scores=["p50"])},
        {"method": dp.Grouping(ROOT / "examples" / "icd9-chapters.csv"), "draw": dp.Draw(nearest="days")},
        {
            "reading": dp.Reading(kind={"diagnosis": "category"}),
            "not_applicable": {"age": [0]},
            "allow": "gaps",
        },
    ],
)
def test_a_manifest_holds_every_setting(folder, job):
    first = dp.impute(folder / "stays.csv", "age", by="diagnosis", **job)
    first.save(manifest=folder / "m.json")
    assert dp.run(folder / "m.json").data.equals(first.data)


def test_a_manifest_needs_files(stays, tmp_path):
    with pytest.raises(dp.SettingsError, match="a table in memory"):
        dp.impute(stays, "age").save(tmp_path / "out.csv", manifest=tmp_path / "m.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[step]]\ntarget = "a"\nwitin = "b"', r"witin.*at step\[0\]"),
        ('target = "a"\nseed = "x"', "at seed"),
        (
            '[[step]]\ntarget = "a"\n[[step]]\ntarget = "b"\ndraw = {max_uses = 0}',
            r"at step\[1\]\.draw: max_uses",
        ),
        ('target = "a"\nmethod = {name = "langlet", cluster = 3}', "at method.*'clusters'"),
        ('target = "a"\nrequire = ["a <"]', "at require"),
        ('target = "a"\nwithin = "a"', "also in within"),
        ("target = ", "line 2|end of document"),
    ],
)
def test_a_bad_field_is_named_before_any_data_is_read(csv, text, words):
    with pytest.raises(dp.SettingsError, match=words):
        dp.run(csv(f'input = "absent.csv"\n{text}', "recipe.toml"))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_release_names_no_donor_of_this_run_or_an_earlier_one(folder, suffix):
    dp.impute(folder / "stays.csv", "age").save(first := folder / f"first.{suffix}")
    result = dp.impute(first, "days")
    result.save(release=folder / f"release.{suffix}")
    released = dp.impute(folder / f"release.{suffix}", "days").release
    assert released.equals(result.data.drop("age_donor", "days_donor"))
    assert released.equals(result.release)


def test_the_example_recipe_fills_the_survey_and_breaks_no_rule(data_folder, real, tmp_path):
    dp.run(ROOT / "examples" / "nhanes.toml", data=data_folder / "nhanes.parquet", into=tmp_path)
    filled = pl.read_parquet(tmp_path / "nhanes-filled.parquet")
    age = pl.col("Age")
    assert sum(filled[name].any() for name in filled.columns if name.endswith("_imputed")) == 13
    assert filled.filter(age >= 20).select(real("nhanes").columns).null_count().sum_horizontal().item() == 0
    assert filled.filter(age < 20)["MaritalStatus"].count() == 0
    assert filled.filter("BPDiaAve_imputed", pl.col("BPDiaAve") >= pl.col("BPSysAve")).is_empty()
    assert filled.filter("BMI_derived")["BMI"].is_between(12, 85).all()
    assert filled.filter("Education_imputed", age < 21, Education="College Grad").is_empty()


def test_a_manifest_of_the_first_format_repeats(tmp_path):
    filled = dp.run(SAVED / "manifest.json", into=tmp_path).data
    assert filled.select("p", "q").rows() == [(10, 90), (70, 30), (70, 30), (10, 90)]
