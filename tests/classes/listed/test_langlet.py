import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import donorpool as dp

JOB = {"by": "diagnosis", "within": "sex"}


def build(data, target="age", weight=None, **settings):
    return dp.build_classes(
        data, target, **JOB, weight=weight, method=dp.Langlet(**{"clusters": 8, "curve": ()} | settings)
    )


def r_squared(cells, names):
    """The paper's section 3.4, from a pandas row for each cell."""
    n = cells["n"]
    scores = cells[names]
    means = (
        scores.mul(n, axis=0)
        .groupby(cells["class"])
        .transform("sum")
        .div(n.groupby(cells["class"]).transform("sum"), axis=0)
    )
    within, total = (
        ((scores - centre) ** 2).mul(n, axis=0).sum() for centre in (means, np.average(scores, 0, n))
    )
    return {**(1 - within / total), "pooled": 1 - within.sum() / total.sum()}


def cells_of(data, classes, **scores):
    frame = data.with_columns(classes.assign(data)).to_pandas()
    cells = frame.groupby(["diagnosis", "class"])["age"].agg(n="size", **scores).reset_index()
    return cells[cells["n"] >= 10]


@pytest.mark.parametrize(
    "scores",
    [
        {"mean": "mean", "sd": "std"},
        {"mean": "mean", "skewness": lambda ages: stats.skew(ages) if ages.std() > 0 else 0},
        {f"p{p}": lambda ages, p=p: np.percentile(ages, p, method="inverted_cdf") for p in (10, 50, 75)},
    ],
)
@pytest.mark.parametrize("clustering", ["kmeans", "ward", dp.KMeans("fastclus")])
def test_r_squared_agrees_with_pandas(ages, scores, clustering):
    classes = build(ages, scores=list(scores), clustering=clustering)
    assert classes.r_squared == pytest.approx(
        r_squared(cells_of(ages, classes, **scores), list(scores)), abs=1e-6
    )


def test_shares_of_age_groups_as_scores(ages):
    classes = build(ages, scores=dp.Scores("shares", edges=[65, 15]))
    shares = {"share <15": lambda a: (a < 15).mean(), "share 15 to <65": lambda a: a.between(15, 64).mean()}
    shares["share 65+"] = lambda a: (a >= 65).mean()
    assert classes.r_squared == pytest.approx(
        r_squared(cells_of(ages, classes, **shares), list(shares)), abs=1e-6
    )


def test_a_survey_weight_weights_the_scores(ages):
    classes = build(ages, weight="days", scores="mean")
    weighted = {"mean": lambda a: np.average(a, weights=ages["days"].to_numpy()[a.index])}
    assert classes.r_squared == pytest.approx(
        r_squared(cells_of(ages, classes, **weighted), ["mean"]), abs=1e-6
    )


def test_components_agree_with_numpy(ages):
    classes = build(ages)
    cells = cells_of(ages, classes, mean="mean", sd="std", skew=lambda a: stats.skew(a) if a.std() > 0 else 0)
    covariance = np.cov(cells[["mean", "sd", "skew"]].T, aweights=cells["n"])
    spread = np.sqrt(np.diag(covariance))
    expected = np.linalg.eigvalsh(covariance / np.outer(spread, spread))[::-1] / 3
    assert [component.share for component in classes.fit.components] == pytest.approx(expected, abs=1e-4)


def test_the_matrix_has_special_rows_first_and_the_catch_all_last(ages):
    classes = build(
        ages, clusters=36, max_classes=12, special={"newborns": "V3*", "twins": ["v3100", "V3101"]}
    )
    assert classes.matrix["name"].to_list() == ["newborns", "twins", *[None] * 9, "catch-all"]
    frame = ages.with_columns(classes.assign(ages)).to_pandas()
    assert classes.matrix.select("sex=F", "sex=M").rows() == list(
        pd.crosstab(frame["class"], frame["sex"]).itertuples(index=False)
    )
    thin = frame.groupby("diagnosis")["age"].transform("size") < 10
    assert ((frame["class"] == 12) == (thin & ~frame["diagnosis"].str.startswith("V3"))).all()
    assert classes.assign(pl.DataFrame({"diagnosis": ["V399", "X1"], "sex": "F"})).to_list() == [1, 12]
    assert classes.table["mean"][2:-1].is_sorted()


def test_donors_come_from_the_recipients_row_and_sex(stays):
    result = dp.impute(stays, "age", **JOB, id="id", method="langlet")
    rows = stays.with_columns(result.classes["age"].assign(stays))
    pairs = result.audit.filter(source="class").join(rows, left_on="donor", right_on="id")
    assert pairs.height > 0.99 * result.audit.height
    assert pairs["class"].equals(pairs["class_right"])
    assert "catch-all" in result.summary()


def test_the_curve_gives_what_each_number_of_clusters_would(ages):
    curve = dict(build(ages, curve=[1, 3]).fit.curve)
    assert curve == {count: build(ages, clusters=count).r_squared["pooled"] for count in (1, 3, 8)}


def test_the_best_seeding_is_kept(ages):
    each = [
        build(ages, clustering=dp.KMeans(name)).r_squared["pooled"] for name in ("grid", "fastclus", "search")
    ]
    assert build(ages, clustering=dp.KMeans(["grid", "fastclus", "search"])).r_squared["pooled"] == max(each)


@pytest.fixture(scope="module")
def crossed():
    """Codes a and b pool to the same distribution, with the sexes swapped; in c they agree."""
    random = np.random.default_rng(0)
    means = {"aF": 20, "aM": 60, "bF": 60, "bM": 20, "cF": 90, "cM": 90}
    rows = [(cell[0], cell[1], mean + random.normal()) for cell, mean in means.items() for _ in range(40)]
    return pl.DataFrame(rows, ["diagnosis", "sex", "age"], orient="row")


@pytest.mark.parametrize(
    ("matrix", "clusters", "partition"),
    [("pooled", 2, "xxxxyy"), ("joint", 3, "xxyyzz"), ("separate", 3, "uvwxyz"), ("tested", 3, "xyyxzz")],
)
def test_ways_to_treat_the_sexes(crossed, matrix, clusters, partition):
    classes = dp.Classes.from_json(build(crossed, matrix=matrix, clusters=clusters).to_json())
    found = classes.assign(crossed[::40]).to_list()
    assert [found.index(label) for label in found] == [partition.index(label) for label in partition]


def test_the_test_of_the_sexes_agrees_with_scipy(crossed):
    tests = build(crossed, matrix="tested").fit.agreement
    assert [(test.cell, test.differs) for test in tests] == [(["A"], True), (["B"], True), (["C"], False)]
    last = crossed.filter(diagnosis="c").to_pandas()
    reference = stats.chi2_contingency(pd.crosstab(last["sex"], pd.qcut(last["age"], 4)))
    assert (tests[2].chi_square, tests[2].df) == (round(reference.statistic, 3), reference.dof)
    assert tests[2].p_value == pytest.approx(reference.pvalue, rel=0.01)


def test_several_targets_share_one_set_of_classes(stays):
    data = stays.with_columns(days=pl.when(pl.col("id") % 5 > 0).then("days"))
    classes = build(data, ["age", "days"])
    assert list(classes.r_squared) == ["age mean", "age sd", "days mean", "days sd", "pooled"]
    assert build(data.with_columns(pl.col("days") * 1024), ["age", "days"]).r_squared == classes.r_squared
    assert dp.impute(data, ["age", "days"], classes=classes).data.select("age", "days").null_count().row(
        0
    ) == (0, 0)


def test_standardised_scores_count_alike(ages):
    fit = build(ages, scores=dp.Scores(["mean", "skewness"], standardise=True), weighted=False).r_squared
    assert fit["pooled"] == pytest.approx((fit["mean"] + fit["skewness"]) / 2, abs=1e-6)


@pytest.mark.parametrize("way", ["langlet", "learned", "saved"])
def test_sex_is_drawn_from_its_diagnosis_and_then_age_within_it(stays, way):
    data = stays.with_columns(sex=pl.when(pl.col("id") % 4 > 0).then("sex"))
    options = {"classes": build(stays)} if way == "saved" else {**JOB, "method": way}
    result = dp.impute(data, ["sex", "age"], id="id", **options)
    assert result.classes["sex"].by == ("diagnosis",)
    assert (result.audit.filter(column="sex")["source"] == "own cell").mean() > 0.8
    assert result.classes["age"].by == ("diagnosis",)
    for column, shared in (("sex", "diagnosis"), ("age", "sex")):
        drawn = result.audit.filter(column=column).filter(
            (pl.col("source") == "own cell") | (column == "age")
        )
        assert result.data[shared].gather(drawn["record"] - 1).equals(data[shared].gather(drawn["donor"] - 1))


def test_a_file_of_thin_cells_is_all_catch_all():
    classes = dp.build_classes(pl.DataFrame({"x": [1, 2], "y": [3, 4]}), "y", by="x", method="langlet")
    assert classes.table["name"].to_list() == ["catch-all"]
    with pytest.raises(dp.SettingsError, match="no R²"):
        _ = classes.r_squared


@pytest.mark.parametrize(
    "settings",
    [
        {"clusters": 0},
        {"clusters": None},
        {"scores": "median"},
        {"special": {"none": "Q*"}},
        {"matrix": "both"},
        {"max_classes": 1},
        {"clustering": dp.KMeans([[1.0], [2.0]])},
    ],
)
def test_bad_settings_are_refused(ages, settings):
    with pytest.raises(dp.SettingsError):
        build(ages, **settings)


def test_an_offices_grouping_is_scored_and_used(ages, stays, csv):
    path = csv(
        "Diagnosis;Chapter\n"
        + "".join(f"{digit}*;chapter {digit}\n" for digit in range(9))
        + "V3*;birth\nV3000;first\n"
    )
    classes = dp.build_classes(ages, "age", **JOB, method=dp.Grouping(path))
    names = classes.table["name"].gather(
        classes.assign(pl.DataFrame({"diagnosis": ["0389", "V3000", "V31", "99"], "sex": "F"})) - 1
    )
    assert names.to_list() == ["chapter 0", "first", "birth", "not listed"]
    assert classes.r_squared == pytest.approx(
        r_squared(cells_of(ages, classes, mean="mean", sd="std"), ["mean", "sd"]), abs=1e-6
    )
    result = dp.impute(stays, "age", **JOB, id="id", method=dp.Grouping(path))
    heads = [stays["diagnosis"].gather(result.audit[side] - 1).str.head(1) for side in ("record", "donor")]
    assert heads[0].equals(heads[1])
    with pytest.raises(dp.FileError, match="already an input"):
        result.save(path)


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"diagnosis": ["V3000", "V3000"], "class": [1, 2]}, "row 2 .*in another"),
        ({"diagnosis": ["V3000"], "class": [None]}, "class is empty"),
        ({"diagnosis": ["X"], "class": [1]}, "No value"),
        ({"diagnosis": ["V3000"], "a": [1], "b": [2]}, "one column of classes"),
    ],
)
def test_a_faulty_grouping_is_refused(ages, table, complaint):
    with pytest.raises(dp.DonorpoolError, match=complaint):
        dp.build_classes(ages, "age", **JOB, method=dp.Grouping(pl.DataFrame(table)))


def test_a_quantity_among_several_auxiliaries_is_banded_and_a_code_of_digits_is_not():
    random = np.random.default_rng(0)
    hours, code = random.integers(60, size=(2, 5000))
    data = pl.DataFrame(
        {"hours": hours, "code": code, "y": hours + random.permutation(60)[code] + random.normal(size=5000)}
    )
    classes = dp.build_classes(data, "y", by=["hours", "code"], method="langlet")
    assert [len(auxiliary.edges or ()) for auxiliary in classes.definition.auxiliaries] == [9, 0]


@pytest.mark.parametrize(
    ("pattern", "members"), [("250.0*", [1, 1, 0, 0]), ("250.0", [1, 0, 0, 0]), ("25*", [1, 1, 1, 0])]
)
def test_patterns_find_codes_with_points(pattern, members):
    data = pl.DataFrame(
        {"diagnosis": ["250.0", "250.01", "250.1", "401.9"] * 20, "sex": "F", "age": range(80)}
    )
    assert (build(data, special={"diabetes": pattern}).assign(data[:4]) == 1).to_list() == members


def test_langlets_own_partition_scores_the_same_as_a_grouping(ages):
    special = {"newborns": "V3*"}
    classes = build(ages, special=special)
    grouping = dp.Grouping(ages.select("diagnosis", classes.assign(ages)), special=special)
    assert dp.build_classes(ages, "age", **JOB, method=grouping).r_squared == classes.r_squared
