import io
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import donorpool as dp
from donorpool.varclus import fitting
from donorpool.varclus.similarity import BASES, TREATMENTS

_ = None
SEEDS = st.integers(0, 2**32)


def items(seed=0, rate=0.1, rows=300, width=6):
    random = np.random.default_rng(seed)
    values = 10 + random.normal(size=(rows, 2))[:, np.arange(width) % 2] + random.normal(size=(rows, width))
    values[random.random(values.shape) < rate] = np.nan
    return pl.DataFrame(values.round(1), [f"q{n}" for n in range(width)], orient="row").fill_nan(None)


@given(
    SEEDS,
    st.sampled_from(["pearson", "spearman"]),
    st.sampled_from(["average", "single", "complete"]),
    st.booleans(),
)
def test_trees_agree_with_pandas_and_scipy(seed, similarity, linkage, pairwise):
    data = items(seed)
    tree = dp.cluster_variables(
        data, similarity=similarity, linkage=linkage, missing="pairwise" if pairwise else "listwise"
    )
    kept = data.to_pandas() if pairwise else data.to_pandas().dropna()
    expected = kept.corr(similarity).to_numpy()
    assert tree.similarity == pytest.approx(expected)
    assert (tree.counts == kept.notna().astype(int).T @ kept.notna()).all(axis=None)
    reference = hierarchy.cophenet(hierarchy.linkage(squareform(1 - expected, checks=False), linkage))
    assert squareform(tree.ultrametric) == pytest.approx(reference)
    assert hierarchy.cophenet(tree.linkage_matrix) == pytest.approx(reference)


def test_trees_and_their_comparison_agree_with_r(r, tmp_path):
    data = items(width=8)
    data.write_csv(tmp_path / "x.csv")
    found = r(
        "dendextend",
        'd <- as.dist(1 - cor(read.csv("x.csv"), use = "pairwise"));'
        'a <- hclust(d, "average"); b <- hclust(d, "single");'
        "cat(format(c(a$height, cor_cophenetic(as.dendrogram(a), as.dendrogram(b),"
        'method_coef = "spearman")), digits = 12))',
    )
    first, second = (
        dp.cluster_variables(data, linkage=name, missing="pairwise") for name in ("average", "single")
    )
    assert [*first.linkage_matrix[:, 2], first.compare(second).spearman] == pytest.approx(found)


def test_pairwise_affinity_takes_its_totals_over_shared_rows():
    data = items().select("q0", "q1")
    x, y = data.drop_nulls().to_numpy().T
    tree = dp.cluster_variables(data, similarity="affinity", missing="pairwise")
    assert tree.similarity[0, 1] == pytest.approx(np.sqrt(x / x.sum() * y / y.sum()).sum(), abs=1e-12)


def test_em_similarities_are_the_moments_of_the_regularised_fit():
    data = items()
    model = dp.fit_normal(data.select(pl.all().sqrt()), ridge=1.5)
    moments = model.covariance + np.outer(model.mean, model.mean)
    expected = moments / np.sqrt(np.outer(np.diag(moments), np.diag(moments)))
    assert dp.cluster_variables(data, similarity="affinity").similarity == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("missing", TREATMENTS)
@pytest.mark.parametrize("similarity", BASES)
def test_every_treatment_finds_the_two_factors_and_honours_weights(missing, similarity):
    data = items()
    times = np.random.default_rng(0).integers(4, size=300)
    options = {"similarity": similarity, "missing": missing}
    weighted = dp.cluster_variables(data.with_columns(w=times), weight="w", **options)
    repeated = dp.cluster_variables(data[np.arange(300).repeat(times)], **options)
    assert list(weighted.cut(2).values()) == [1, 2] * 3
    assert weighted.similarity == pytest.approx(
        repeated.similarity, abs=0.04 if missing in ("em", "multiple") else 1e-7
    )


@pytest.mark.parametrize("form", ["abs-pearson", "squared-spearman"])
def test_reverse_keyed_items_join_their_scale(form):
    data = items().with_columns(-pl.col("q0"))
    assert list(dp.cluster_variables(data, similarity=form).cut(2).values()) == [1, 2] * 3
    assert "abs-pearson" in dp.cluster_variables(data).summary()


def test_the_five_scales_of_the_personality_inventory(real):
    inventory = real("bfi").drop("gender", "education", "age")
    cut = dp.cluster_variables(inventory, similarity="abs-pearson").cut(5)
    clusters = ["".join(name[0] for name in cut if cut[name] == number) for number in range(1, 6)]
    assert clusters == ["A", "AAAAEEEEE", "CCCCC", "NNNNN", "OOOOO"]


@pytest.mark.parametrize(
    ("columns", "options", "complaint"),
    [
        ({"a": [1, 2, 3], "b": [4, 4, 4], "c": [3, 1, 2]}, {}, "Constant.*'b'"),
        ({"a": [1, 2, _, _], "b": [_, _, 3, 4]}, {}, "both 'a' and 'b'"),
        ({"a": [1, 2, 3], "b": [4, -1, 4]}, {"similarity": "affinity"}, "row 2 .*'b' is -1.*signed-affinity"),
        ({"a": [1, 2, _], "b": [_, 3, 4]}, {"missing": "listwise"}, "'a' and 'b' keep 1 row"),
        ({"a": [1, 2, 3], "b": ["4", "5", "about 6"]}, {}, "row 3 .*about 6.*--codes"),
        ({"a": [1, 2, 3], "b": [4, 5, float("inf")]}, {}, "row 3 .*inf"),
        ({"a": [1, 2, 3], "b": list("xyz")}, {"columns": ["a", "b"]}, "not a number"),
        ({"a": [1, 2, 3], "b": list("xyz")}, {}, "Left out as text: 'b'"),
    ],
)
def test_what_cannot_be_clustered_is_named(columns, options, complaint):
    with pytest.raises(dp.DataError, match=complaint):
        dp.cluster_variables(pl.DataFrame(columns, strict=False), **options)


def test_ids_and_text_are_left_out_and_named_in_any_format():
    random = np.random.default_rng(0)
    data = items().with_columns(
        person=random.permutation(300), household_id=random.integers(9, size=300), town=pl.lit("x")
    )
    tree = dp.cluster_variables(data)
    assert tree.columns == tuple(items().columns)
    assert all(name in " ".join(tree.notes) for name in ("person", "household_id", "town"))
    coded = data.with_columns(pl.col("^q.$").fill_null(-9)).cast(pl.String)
    assert dp.cluster_variables(coded, codes={"*": -9}).similarity == pytest.approx(tree.similarity)


@pytest.mark.parametrize("count", [2, 3])
def test_ties_give_exactly_the_clusters_asked_for_in_any_column_order(count):
    cuts = [
        dp.cluster_variables(pl.DataFrame({name: [1, 2, 4] for name in order})).cut(count)
        for order in ("abcd", "dbac")
    ]
    assert cuts[0] == cuts[1]
    assert len(set(cuts[0].values())) == count


def test_trees_are_compared_by_name():
    data = items()
    tree = dp.cluster_variables(data)
    turned = dp.cluster_variables(data.select(reversed(data.columns)))
    assert (tree.compare(turned).verdict, tree.compare(turned).spearman) == ("same", pytest.approx(1))
    other = dp.cluster_variables(items(1))
    assert turned.compare(other).spearman == pytest.approx(
        stats.spearmanr(squareform(tree.ultrametric), squareform(other.ultrametric)).statistic
    )
    with pytest.raises(dp.SettingsError, match="'q5'"):
        tree.compare(dp.cluster_variables(data.drop("q5")))


def test_verdicts_chains_and_the_permutation_test():
    random = np.random.default_rng(0)
    chain = pl.DataFrame(
        random.normal(size=(3000, 1)) + random.normal(size=(3000, 5)) * [0.1, 0.2, 0.6, 1, 2], list("abcde")
    )
    tree = dp.cluster_variables(chain)
    verdicts = [
        tree.compare(dp.cluster_variables(chain.rename(dict(zip("abcde", order, strict=True))))).verdict
        for order in ("bacde", "acbde", "edcba")
    ]
    assert verdicts == ["same", "similar", "different"]
    assert tree.compare(tree).p_value == pytest.approx(2 / 120)
    assert (tree.chains, dp.cluster_variables(items()).chains) == (True, False)
    flat = dp.cluster_variables(pl.DataFrame({name: [1, 2, 4] for name in "abcde"}))
    assert (tree.compare(flat).spearman, tree.compare(flat).verdict) == (None, "different")


def test_real_branches_have_more_support_than_chance_ones():
    branches = dp.cluster_variables(items(), bootstrap=40).branches
    assert branches.filter(size=3)["support"].to_list() == [1, 1]
    assert branches.filter(size=2)["support"].mean() < 0.95


def test_the_tree_of_missingness_joins_columns_that_go_missing_together():
    data = pl.DataFrame({"a": [_, _, 1, 1], "b": ["x", "y", _, "x"], "c": [_, _, 1, _], "d": [1, 2, 3, 4]})
    tree = dp.cluster_variables(data, similarity="missingness")
    assert tree.cut(2) == {"a": 1, "b": 2, "c": 1}
    assert tree.similarity[0, 2] == pytest.approx(2 / 3)


def test_the_default_says_when_it_turns_to_pairwise(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_EM_WORK", 10)
    tree = dp.cluster_variables(items())
    assert (tree.treatment, dp.cluster_variables(items(), missing="em").treatment) == ("pairwise", "em")
    assert "Pairwise deletion was used" in tree.summary()


def test_names_stay_text_in_figures_and_terminals():
    tree = dp.cluster_variables(items().rename({"q0": r"$\bad{$ <b>", "q1": "x\x1b[2J"}), bootstrap=3)
    assert "\x1b" not in tree.summary(2)
    for figure in (tree.plot(clusters=2), tree.compare(tree).plot()):
        figure.savefig(page := io.StringIO(), format="svg")
        assert "<b>" not in page.getvalue()
        assert r"$\bad{$ <b>" in [label.get_text() for label in figure.axes[0].get_yticklabels()]


@pytest.mark.parametrize("missing", ["em", "multiple"])
def test_draws_depend_on_neither_row_nor_column_order(missing):
    data = items().select(pl.all().exp())
    first, second = (dp.cluster_variables(d, missing=missing) for d in (data, data.reverse()[:, ::-1]))
    assert first.similarity == pytest.approx(second.similarity[::-1, ::-1])


def test_a_straight_relation_between_skewed_columns_is_not_bent():
    random = np.random.default_rng(0)
    gross = np.exp(random.normal(10, 1, 3000))
    data = pl.DataFrame(
        {"gross": gross, "net": gross - random.normal(5000, 3000, 3000), "x": random.normal(size=3000)}
    )
    assert dp.cluster_variables(dp.ampute(data, 0.1)).similarity[0, 1] > 0.99


@pytest.mark.parametrize("similarity", ["pearson", "spearman"])
def test_ties_at_a_floor_do_not_weaken_a_correlation(similarity):
    data = items(rate=0, rows=4000).select((pl.all() - 10.5).clip(0))
    found = (
        dp.cluster_variables(d, similarity=similarity).similarity[0, [2, 4]]
        for d in (dp.ampute(data, 0.25), data)
    )
    assert next(found) == pytest.approx(next(found), abs=0.035)


def test_a_doubtful_id_is_named_and_the_tree_can_be_pickled():
    tree = pickle.loads(pickle.dumps(dp.cluster_variables(items().with_columns(school=np.arange(300) // 6))))
    assert "look like ids: 'school'" in tree.summary()
