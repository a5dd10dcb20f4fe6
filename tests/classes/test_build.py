import pickle
from functools import partial

import numpy as np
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
    assert copy.refit(times) == built.refit(times) != built.definition


def test_special_groups_do_not_follow_later_changes_to_the_given_mapping():
    groups = {"newborns": "V3*"}
    method = dp.Langlet(special=groups)
    groups.clear()
    assert method.special == {"newborns": "V3*"}
    assert hash(method) == hash(dp.Langlet(special={"newborns": "V3*"}))
