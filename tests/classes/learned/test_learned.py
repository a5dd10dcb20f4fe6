import numpy as np
import polars as pl
import pytest
from scipy.stats import energy_distance

import donorpool as dp
from donorpool.classes.learned import fitting as learned
from donorpool.classes.vectors import target_vectors
from donorpool.dataset.records import Records


def hide(data, name, chance, seed=50):
    hidden = pl.Series(np.random.default_rng(seed).random(data.height) < chance)
    return data.with_columns(pl.when(~hidden).then(name).alias(name))


def test_distances_between_mean_vectors_follow_the_energy_distance():
    random = np.random.default_rng(0)
    samples = [random.gamma(shape, scale, 4000) for shape, scale in ((2, 1), (4, 1), (16, 0.25), (1, 3))]
    target = Records(pl.DataFrame({"y": np.concatenate(samples)}), ["y"]).column("y", "target")
    found = target_vectors(target, target.counts, target.codes)
    means = found.vectors[:, found.bins].reshape(-1, 4, 4000).mean(axis=2).T
    ratios = [
        np.linalg.norm(means[a] - means[b]) / energy_distance(samples[a], samples[b])
        for a in range(4)
        for b in range(a)
    ]
    assert max(ratios) / min(ratios) < 1.1


def test_cells_that_differ_only_in_spread_are_told_apart():
    random = np.random.default_rng(0)
    code = random.integers(100, size=3000)
    data = pl.DataFrame({"code": code * 37 % 101, "y": random.normal(0, np.where(code < 50, 1, 12))})
    filled = dp.impute(hide(data, "y", 0.3), "y", by="code").data
    assert filled.filter(pl.Series(code < 50), "y_imputed")["y"].std() < 2.5


def test_an_interaction_without_main_effects_is_found():
    random = np.random.default_rng(0)
    a, b = random.integers(6, size=(2, 900))
    data = pl.DataFrame({"a": a, "b": b, "y": np.where((a + b) % 2, "odd", "even")})
    assert (dp.impute(hide(data, "y", 0.3), "y", by=["a", "b"]).data["y"] == data["y"]).all()


def test_a_continuous_column_predicts_a_skewed_target():
    random = np.random.default_rng(0)
    x = random.normal(size=4000)
    data = pl.DataFrame({"x": x, "y": np.exp(2 * x + random.normal(0, 0.3, 4000))})
    filled = dp.impute(hide(data, "y", 0.3), "y", by="x").data.filter("y_imputed")
    assert np.corrcoef(filled["x"], filled["y"].log())[0, 1] > 0.97


def test_a_target_with_hundreds_of_categories():
    code = np.random.default_rng(0).integers(150, size=6000)
    data = pl.DataFrame({"x": [f"x{c * 7 % 151}" for c in code], "y": [f"y{c}" for c in code]})
    assert (dp.impute(hide(data, "y", 0.2), "y", by="x").data["y"] == data["y"]).mean() > 0.98


def test_an_unseen_code_takes_its_prefixs_class(stays):
    classes = dp.build_classes(stays, "age", by="diagnosis", within="sex")
    new = pl.DataFrame({"diagnosis": ["V3999", "65999", "41999"], "sex": "F"})
    newborn, pregnant, cardiac = classes.table["mean"].gather(classes.assign(new) - 1)
    assert newborn < 10 < 20 < pregnant < 40 < 55 < cardiac


@pytest.mark.parametrize("ids", [list(range(15)), [f"r{number}" for number in range(15)]])
def test_an_id_in_by_is_named_as_useless(ids):
    data = pl.DataFrame({"id": ids, "y": [3, 9, None, 1, 7, 4, None, 8, 2, 6, 5, None, 9, 1, 4]})
    result = dp.impute(data, "y", by="id")
    assert len(result.classes["y"]) == 1
    assert result.audit.equals(dp.impute(data, "y").audit)
    assert "Useless for predicting 'y', so left out: 'id'" in result.summary()


def test_noise_seldom_earns_more_than_one_class():
    counts = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        data = pl.DataFrame({"x": random.integers(10, size=50), "y": random.normal(size=50)})
        counts.append(len(dp.build_classes(data, "y", by="x")))
    assert counts.count(1) >= 16


@pytest.mark.parametrize("cap", [1, 4, 30])
def test_the_cap_counts_own_pools(stays, cap):
    table = dp.build_classes(
        stays, "age", by="diagnosis", within="sex", method=dp.Learned(max_classes=cap)
    ).table
    assert cap / 2 <= table.height + table["own_pools"].sum() <= cap


def test_every_class_and_pool_has_its_minimum(stays):
    result = dp.impute(stays, "age", by="diagnosis", within="sex", method=dp.Learned(min_donors=150))
    assert result.classes["age"].table["donors"].min() >= 150
    assert result.audit["pool_size"].min() >= 150


def test_a_weight_that_drives_both_target_and_response_leaves_little_bias():
    random = np.random.default_rng(0)
    weight = random.uniform(1, 10, 20_000)
    data = pl.DataFrame(
        {"x": random.integers(3, size=20_000), "w": weight, "y": weight + random.normal(size=20_000)}
    )
    filled = dp.impute(hide(data, "y", weight / 14), "y", by="x", weight="w").data
    assert np.average(filled["y"], weights=weight) == pytest.approx(
        np.average(data["y"], weights=weight), abs=0.04
    )


def test_gaps_that_follow_rare_codes_leave_little_bias():
    before = after = 0
    for seed in range(6):
        random = np.random.default_rng(seed)
        effect = random.normal(size=1500)
        code = random.integers(1500, size=6000)
        data = pl.DataFrame({"code": [f"c{c}" for c in code], "y": effect[code] + random.normal(size=6000)})
        masked = hide(data, "y", 1 / (1 + np.exp(1 - effect[code])), seed + 99)
        before += masked["y"].mean() - data["y"].mean()
        after += dp.impute(masked, "y", by="code").data["y"].mean() - data["y"].mean()
    assert abs(after / before) < 0.15


def test_a_fit_on_a_sample_does_not_depend_on_row_order(stays, monkeypatch):
    monkeypatch.setattr(learned, "MOST_CELLS", 2000)
    first, second = (
        dp.build_classes(d, "age", by=["diagnosis", "days"], id="id") for d in (stays, stays.reverse())
    )
    assert first == second
    assert len(first) > 3


def test_the_table_describes_each_classs_donors(stays):
    classes = dp.build_classes(stays, "age", by="diagnosis", within="sex")
    donors = stays.with_columns(classes.assign(stays)).drop_nulls("age").to_pandas().groupby("class")["age"]
    assert classes.table["donors"].to_list() == donors.size().tolist()
    assert classes.table["mean"].to_list() == pytest.approx(donors.mean().tolist(), abs=0.5)
    assert classes.table["sd"].to_list() == pytest.approx(donors.std().tolist(), abs=0.5)
    assert "V300" in classes.table["codes"][0]


def test_a_numeric_id_that_passes_for_a_predictor_is_named(stays):
    in_order = stays.sort("days", "id").with_row_index("number")
    assert "look like ids: 'number'" in dp.impute(in_order, "age", by="number").summary()
    assert "look like ids" not in dp.impute(in_order, "age", by="days").summary()
