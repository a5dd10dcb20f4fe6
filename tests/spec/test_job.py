"""A job's settings are declared once, and Python's keywords and the recipe follow from that."""

import inspect
import pickle
from dataclasses import FrozenInstanceError, replace

import pytest

import donorpool as dp
from donorpool.spec.job import Job
from donorpool.spec.recipe import Recipe, RecipeStep
from donorpool.spec.setting import settings_of


def test_impute_takes_and_documents_every_setting():
    assert list(inspect.signature(dp.impute).parameters) == ["data", *settings_of(Job)]
    assert all(f"\n    {name}: " in dp.impute.__doc__ for name in settings_of(Job))


def test_a_recipe_has_a_field_for_every_setting():
    assert set(Recipe.__struct_fields__) == {*settings_of(Job), "format", "input", "step", "output"}
    assert set(RecipeStep.__struct_fields__) == set(settings_of(dp.Step))


def test_a_job_is_frozen_and_shares_nothing_with_its_caller():
    by = ["diagnosis"]
    missing = {"age": [999]}
    job = Job(["age", ["p", "q"]], by=by, missing=missing, draw="sequential")
    by.append("sex")
    missing["age"].append(998)
    assert job.by == ("diagnosis",)
    assert job.missing == {"age": ("999",)}
    assert job.steps == (dp.Step("age"), dp.Step(("p", "q")))
    with pytest.raises(FrozenInstanceError):
        job.seed = 1
    with pytest.raises(TypeError):
        job.missing["sex"] = ("9",)


@pytest.mark.parametrize("copy", [replace, lambda job: pickle.loads(pickle.dumps(job))])
def test_a_copy_of_a_job_has_the_same_settings(copy):
    job = Job(
        dp.Step("age", where="days > 0", classes="age.json"),
        method="langlet",
        period=4,
        derive={"weeks": "days / 7"},
        donors="last_year.csv",
        allow="gaps",
    )
    assert vars(copy(job)) == vars(job)


@pytest.mark.parametrize("verb", [dp.impute, dp.build_classes, dp.evaluate])
def test_a_misspelt_keyword_is_answered_with_the_right_one(verb, stays):
    with pytest.raises(dp.SettingsError, match="Did you mean 'within'"):
        verb(stays, "age", witin="sex")


def test_a_method_given_by_name_goes_into_a_manifest(csv, tmp_path):
    result = dp.impute(csv("x,y\n1,5\n1,\n"), "y", by="x", method="cells")
    result.save(manifest=tmp_path / "run.json")
    assert dp.run(tmp_path / "run.json").data.equals(result.data)


@pytest.mark.parametrize("where", [{"age": "days > 1"}, ["days > 1"]])
def test_a_scope_that_is_not_text_is_answered_with_a_step(where, stays):
    with pytest.raises(dp.SettingsError, match=r"is not SQL.*dp\.Step"):
        dp.impute(stays, where=where)
