"""Indices: the ridge regression behind them, what they can follow, and their saved form."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import donorpool as dp
from donorpool.classes.learned.ridge import CrossProducts, fit_ridge


def table(size, columns, target, seed=0):
    """Independent normal columns x0, x1..., and a target with its true values, of which 30% are hidden."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(columns, size))
    true = target(x, random)
    data = pl.DataFrame({f"x{number}": column for number, column in enumerate(x)})
    hidden = pl.Series(random.random(size) < 0.3)
    return data.with_columns(true=true).with_columns(y=pl.when(~hidden).then("true"))


def imputed(data, **settings):
    by = [name for name in data.columns if name.startswith("x")]
    return dp.impute(data, "y", by=by, **settings).data.filter("y_imputed")


def test_ridge_coefficients_equal_scikit_learns_under_weights():
    random = np.random.default_rng(0)
    x = random.integers(-99, 99, size=(5, 200)).astype(float)
    y = random.integers(-99, 99, size=(2, 200)) + x[:2]
    times = random.poisson(1, 200).astype(float)
    expected = Ridge(alpha=5000).fit(x.T, y.T, sample_weight=times).coef_.T
    assert CrossProducts.of(x, y, times).solve(np.full(5, 5000.0)) == pytest.approx(expected)


def test_noise_is_shrunk_harder_than_signal_but_not_dropped():
    random = np.random.default_rng(0)
    x = np.rint(64 * random.normal(size=(20, 300)))
    y = np.rint(x[:1] + 64 * random.normal(size=(1, 300)))
    products = CrossProducts.of(x, y)
    fit = fit_ridge(products, np.arange(20), np.zeros(20, int), np.full(20, 1e-5), updates=6)
    kept = fit.coefficients[:, 0] / products.solve(np.zeros(20))[:, 0]
    assert kept[0] > 0.95
    assert 0 < np.median(kept[1:]) < 0.8


def test_many_weak_predictors_add_up():
    data = table(3000, 30, lambda x, random: x.sum(axis=0) + 3 * random.normal(size=3000))
    filled = imputed(data)
    signal = filled.select(pl.sum_horizontal("^x.*$")).to_series()
    assert np.polyfit(signal, filled["y"], 1)[0] == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(
    "mean",
    [lambda x: x[0] ** 2 + np.abs(x[1]), lambda x: x[0] * x[1], lambda x: np.exp(x[0] + x[1] / 2)],
    ids=["bends", "product", "exponential"],
)
def test_an_index_follows_more_than_straight_lines(mean):
    filled = imputed(table(4000, 4, lambda x, random: mean(x) + 0.2 * random.normal(size=4000)))
    assert filled.select(pl.corr("y", "true", method="spearman")).item() > 0.8


def test_codes_and_quantities_share_one_model():
    random = np.random.default_rng(1)
    code = random.integers(200, size=6000)
    effect = random.normal(size=200)[code]
    data = table(6000, 3, lambda x, random: effect + x.sum(axis=0) + 0.3 * random.normal(size=6000))
    filled = imputed(data.with_columns(xcode=pl.Series([f"c{c * 37 % 211}" for c in code])))
    assert filled.select(pl.corr("y", "true")).item() > 0.9


def test_a_rare_illness_with_six_ordinary_predictors_gets_several_classes():
    for seed in range(10):
        data = table(
            1000, 6, lambda x, random: random.logistic(size=1000) + 0.4 * x.sum(axis=0) > 2.3, seed=seed
        )
        assert len(dp.build_classes(data, "y", by=data.columns[:6])) > 2


def test_a_record_that_lacks_its_main_predictor_does_not_get_a_middling_value():
    data = table(3000, 2, lambda x, random: 5 * x[0] + x[1] / 2 + random.normal(size=3000))
    filled = imputed(data.with_columns(pl.when(pl.col("y").is_not_null()).then("x0")))
    assert filled["y"].std() == pytest.approx(filled["true"].std(), rel=0.1)


def test_an_outlier_in_a_predictor_does_not_flatten_its_effect():
    data = table(1000, 2, lambda x, random: x[0] + 0.2 * random.normal(size=1000))
    data[0, "x0"] = 1e9
    assert imputed(data).select(pl.corr("y", "true")).item() > 0.9


@pytest.mark.parametrize(("size", "others"), [(3, 0), (4, 0), (3, 200)])
def test_small_groups_that_plainly_differ_are_kept_apart(size, others):
    values = {"a": range(1, size + 1), "b": range(100, 100 + size), "c": [45 + n % 10 for n in range(others)]}
    rows = [(group, value) for group, reported in values.items() for value in reported]
    data = pl.DataFrame(rows + [("a", None), ("b", None)] * 20, ["x", "y"], orient="row")
    assert all(value in values[group] for group, value in imputed(data).select("x", "y").rows())


@pytest.fixture(scope="module")
def saved():
    data = table(600, 3, lambda x, random: x[0] * x[1] + x[2] + random.normal(size=600))
    return data, dp.build_classes(data, "y", by=["x0", "x1", "x2"])


def test_saved_indices_replay_exactly(saved):
    data, classes = saved
    loaded = dp.Classes.from_json(classes.to_json())
    assert loaded.definition.version == 2
    assert loaded.definition.rule.indices[0].products
    assert dp.impute(data, "y", classes=loaded).audit.equals(dp.impute(data, "y", by=classes.by).audit)


@pytest.mark.parametrize(
    "damage",
    [
        lambda rule: rule["indices"][0]["effects"][0]["values"].pop(),
        lambda rule: rule["indices"][0]["effects"][0]["knots"].reverse(),
        lambda rule: rule["indices"][0]["effects"][2].update(column="other"),
        lambda rule: rule["terms"][0]["effects"].popitem(),
        lambda rule: rule.pop("indices"),
    ],
)
def test_a_damaged_index_is_refused(saved, damage):
    content = json.loads(saved[1].to_json())
    damage(content["rule"])
    with pytest.raises(dp.FileError, match="disagree"):
        dp.Classes.from_json(json.dumps(content))
