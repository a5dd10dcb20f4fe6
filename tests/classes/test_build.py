import json
import pickle
import re
from functools import partial

import numpy as np
import polars as pl
import pytest

import donorpool as dp
from donorpool.classes.build import build
from donorpool.classes.learned import fitting
from donorpool.classes.training import Training
from donorpool.dataset.records import Records
from donorpool.sampling.keys import RecordKeys
from donorpool.spec.plan import ClassPlan
from donorpool.spec.saved_classes import Declarations


@pytest.fixture
def training(stays):
    records = Records(stays, ["age", "diagnosis"])
    target = records.column("age", "target")
    return Training(
        plan=ClassPlan(("age",), dp.Learned(), by=("diagnosis",), within=(), weight=None, step=1),
        target=target,
        columns={"diagnosis": records.column("diagnosis", "by")},
        declared=Declarations(),
        responds=target.known,
        keys=partial(RecordKeys, np.arange(stays.height, dtype=np.uint64)),
        weights=None,
        others=[],
        nonrespondent=~target.known,
    )


@pytest.mark.parametrize(
    ("method", "most_cells"),
    [(dp.Learned(), 10**6), (dp.Learned(), 200), (dp.Langlet(5, special={"newborns": "V3*"}), 10**6)],
    ids=["learned", "learned from a sample", "langlet"],
)
def test_built_classes_refit_alike_after_pickling(training, method, most_cells, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_CELLS", most_cells)
    built = build(training, method)
    copy = pickle.loads(pickle.dumps(built))
    times = np.random.default_rng(0).poisson(1, len(training.responds)).astype(float)
    assert copy.refit(times, None) == built.refit(times, None) != built.definition


@pytest.mark.parametrize("step", [1, 4, 30], ids=["few values", "some values", "many values"])
def test_a_class_is_described_in_short_numbers(step):
    random = np.random.default_rng(0)
    x = np.round(step * random.normal(size=2000)) * 1.4306874486786
    table = pl.DataFrame({"x": x, "z": random.normal(size=2000), "y": x + random.normal(size=2000)})
    saved = json.loads(dp.build_classes(table, "y", by=["x", "z"]).to_json())
    descriptions = " ".join(profile["codes"] for profile in saved["classes"])
    assert "x: " in descriptions
    assert not re.search(r"\.\d{7}", descriptions)


def test_special_groups_do_not_follow_later_changes_to_the_given_mapping():
    groups = {"newborns": "V3*"}
    method = dp.Langlet(special=groups)
    groups.clear()
    assert method.special == {"newborns": "V3*"}
    assert hash(method) == hash(dp.Langlet(special={"newborns": "V3*"}))
