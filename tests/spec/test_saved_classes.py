import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import donorpool as dp

HERE = Path(__file__).parent


@pytest.mark.parametrize("method", ["learned", "cells"])
def test_a_lone_respondents_value_cannot_be_read_back(stays, method):
    """Many different values of one person give the same saved classes, but for a few coarse steps."""
    known = stays.drop_nulls("age").with_columns(pl.col("age") + 0.0)
    effects = set()
    for age in np.arange(0.37, 100, 2.5):
        person = pl.DataFrame({"diagnosis": ["Q1"], "sex": ["F"], "age": [age]})
        classes = dp.build_classes(
            pl.concat([known, person], how="diagonal"), "age", by="diagnosis", method=method
        )
        saved = json.loads(classes.to_json())
        if method == "cells":
            (profile,) = (entry for entry in saved["classes"] if entry["codes"] == "diagnosis: Q1")
            assert not {"mean", "sd", "mode"} & set(profile)
            effects.add(tuple(profile["centre"]))
        else:
            own = [
                t["effects"][key]
                for t in saved["rule"]["terms"]
                for key in ("Q", "Q1")
                if key in t["effects"]
            ]
            effects.add(tuple(np.round(np.sum(own, axis=0) / 16)))
    assert 1 < len(effects) <= 16


@pytest.mark.parametrize("method", ["learned", "cells"])
def test_extreme_values_leave_no_trace(method):
    random = np.random.default_rng(0)
    x = np.r_[random.normal(size=999), 87654.321]
    data = pl.DataFrame({"x": x, "y": np.r_[x[:-1] + random.normal(size=999), 123456.789]})
    text = dp.build_classes(data, "y", by="x", method=method).to_json()
    assert "87654" not in text
    assert "123456" not in text


@pytest.mark.parametrize("name", ["learned", "cells"])
def test_format_1_still_replays(name):
    probe = pl.read_csv(HERE / "format-1" / "probe.csv", infer_schema=False)
    classes = dp.Classes.load(HERE / "format-1" / f"{name}.json")
    assert classes.assign(probe).equals(probe[name].cast(pl.Int64))


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda saved: saved.update(version=3), "Upgrade"),
        (lambda saved: saved.update(format="other"), "format"),
        (lambda saved: saved["pooling"].update(min_donors="ten"), r"\$.pooling.min_donors"),
        (lambda saved: saved["classes"][0]["centre"].pop(), "differ in length"),
        (lambda saved: saved["auxiliaries"].pop(), "disagree"),
    ],
)
def test_a_damaged_file_is_refused_with_the_reason(damage, complaint):
    saved = json.loads((HERE / "format-1" / "learned.json").read_text())
    damage(saved)
    with pytest.raises(dp.FileError, match=complaint):
        dp.Classes.from_json(json.dumps(saved))


def test_awkward_codes_survive_the_layout():
    codes = ['a"\n [', "b\\", "], 3", "é & ü"]
    data = pl.DataFrame({"x": codes * 30, "y": [1, 20, 40, 60] * 30})
    for method in ("learned", "cells"):
        classes = dp.build_classes(data, "y", by="x", method=method)
        assert dp.Classes.from_json(classes.to_json()) == classes


def test_a_code_is_found_however_next_years_file_spells_it():
    data = pl.DataFrame({"x": ["250.00", "250.0", "V1"] * 30, "n": [1, 2, 3] * 30, "y": [1, 20, 40] * 30})
    by_code, by_number = (dp.build_classes(data, "y", by=name) for name in ("x", "n"))
    assert by_code.assign(pl.DataFrame({"X": ["250.0"]})).to_list() == [2]
    assert by_code.assign(pl.DataFrame({"x": [" v1"]})).to_list() == [3]
    assert by_number.assign(pl.DataFrame({"n": ["3.0", "1"]})).to_list() == [3, 1]


@pytest.mark.parametrize("method", ["learned", "cells"])
def test_a_lone_respondents_category_leaves_no_effect(method):
    data = pl.DataFrame({"x": ["a", "b"] * 50 + ["y", "z"], "y": ["yes", "no"] * 51})
    saved = json.loads(dp.build_classes(data, "y", by="x", method=method).to_json())
    if method == "cells":
        assert [entry["centre"] for entry in saved["classes"][2:]] == [None, None]
    else:
        assert [set(term["effects"]) for term in saved["rule"]["terms"]] == [{"A", "B"}]


def test_a_replay_remembers_what_was_declared():
    data = pl.DataFrame({"x": ["a"] * 6, "adult": [1] * 5 + [0], "y": ["1", "2", "many", "999", None, None]})
    reading = dp.Reading(kind={"y": "category"})
    built = dp.build_classes(data, "y", by="x", where="adult = 1", missing={"y": 999}, reading=reading)
    classes = dp.Classes.from_json(built.to_json())
    with pytest.raises(dp.SettingsError, match="adult = 1"):
        dp.impute(data, "y", classes=classes)
    assert dp.impute(data, "y", classes=classes, where="TRUE").audit["record"].to_list() == [4, 5, 6]


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_saved_classes_for_several_targets_give_the_donors_that_they_first_gave(folder):
    saved = pl.read_csv(HERE / folder / "chained.csv")
    classes = [HERE / folder / f"chained-{name}.json" for name in "yz"]
    filled = dp.impute(saved.drop("^expected.*$"), ["y", "z"], classes=classes, id="id", seed=5).data
    for name in ("y_donor", "z_donor"):
        assert filled[name].equals(saved[f"expected_{name}"])
