import pickle

import numpy as np
import polars as pl
import pytest

import donorpool as dp

COMPLETE = pl.DataFrame(np.random.default_rng(0).normal(10, 1, (2000, 4)), list("abcd"))
ITEMS = dp.ampute(COMPLETE, 0.1)
ANALYSES = {
    "Tree": lambda data: dp.cluster_variables(data, bootstrap=2),
    "Comparison": lambda data: dp.cluster_variables(data).compare(dp.cluster_variables(COMPLETE)),
    "Study": lambda data: dp.study(data, factors=dp.Factors([0.1], "pairwise"), replicates=1),
    "NormalModel": dp.fit_normal,
    "Filled": dp.fill,
}


@pytest.fixture(params=["frame", "csv", "parquet"])
def data(request, tmp_path):
    if request.param == "frame":
        return ITEMS
    path = tmp_path / f"items.{request.param}"
    getattr(ITEMS, f"write_{request.param}")(path)
    return path


@pytest.mark.parametrize("name", ANALYSES)
def test_a_result_survives_pickling(name, data):
    result = ANALYSES[name](data)
    copy = pickle.loads(pickle.dumps(result))
    assert type(copy) is getattr(dp, name)
    assert copy.summary() == result.summary()


def test_a_pickled_fill_still_gives_its_table(data):
    assert pickle.loads(pickle.dumps(dp.fill(data))).data.equals(dp.fill(data).data)


@pytest.mark.parametrize("name", ["Tree", "Comparison", "Study", "NormalModel"])
def test_a_pickled_analysis_leaves_the_records_behind(name):
    assert len(pickle.dumps(ANALYSES[name](ITEMS))) < COMPLETE.estimated_size() / 4
