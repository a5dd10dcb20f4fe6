import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans as Reference
from sklearn.metrics import adjusted_rand_score, calinski_harabasz_score

from donorpool import KMeans, SettingsError
from donorpool.clustering.fastclus import kmeans
from donorpool.clustering.kmeans import WeightedPoints
from donorpool.clustering.statistics import explained, within_squares
from donorpool.clustering.ward import cut_merges, ward_merges

SEEDS = st.integers(0, 2**32)


def problem(seed, size=200, width=2):
    random = np.random.default_rng(seed)
    return random.normal(size=(size, width)), random.integers(1, 9, size) * 1.0


def test_the_sas_listing_for_iris_is_reproduced(data_folder):
    points = pl.read_csv(data_folder / "iris_sas.csv")[:, :4].to_numpy() * 1.0
    weights = np.ones(150)
    found = kmeans(points, weights, 3, KMeans("fastclus", drift=False, converge=0.02))
    assert found.seeds.tolist() == [[77, 38, 67, 22], [57, 44, 15, 4], [49, 25, 45, 17]]
    assert round(pdist(found.seeds).min(), 5) == 38.23611
    assert (np.bincount(found.labels).tolist(), found.passes) == ([38, 50, 62], 3)
    fit = explained(points, weights, found.labels)
    assert np.round(fit.r_squared, 6).tolist() == [0.722096, 0.452102, 0.943773, 0.897872]
    assert (round(fit.pooled, 6), round(fit.pseudo_f, 2)) == (0.884275, 561.63)
    assert (round(fit.expected, 5), round(fit.cubic_criterion, 3)) == (0.62728, 25.021)


@given(SEEDS)
def test_given_seeds_lead_where_scikit_learn_goes(seed):
    points, weights = problem(seed)
    found = kmeans(points, weights, 99, KMeans(points[:5], drift=False))
    reference = Reference(5, init=points[:5], n_init=1, tol=0).fit(points, sample_weight=weights)
    assert (found.labels == reference.labels_).all()


def test_drift_follows_the_running_weighted_mean():
    # 40 drags the first seed to itself; 60 then finds it nearer than 100, and moves it to 55.
    data = WeightedPoints(np.array([[40.0], [60.0], [90.0]]), np.array([1.0, 3.0, 1.0]))
    assert data.drift(np.array([[0.0], [100.0]])).tolist() == [[55], [90]]


def test_the_grid_is_nine_by_four():
    points = np.array([(mean, sd) for mean in range(18) for sd in range(4)], float)
    seeds = kmeans(points, np.ones(72), 36, KMeans("grid")).seeds
    assert seeds.tolist() == [[2 * band + 0.5, sd] for band in range(9) for sd in range(4)]


def test_an_emptied_cluster_moves_to_the_worst_fitted_point():
    found = kmeans(np.array([[0.0], [1.0], [9.0]]), np.ones(3), 2, KMeans([[3], [100]], drift=False))
    assert found.labels.tolist() == [0, 0, 1]


def test_the_radius_limits_the_seeds():
    found = kmeans(np.array([[0.0], [1.0], [10.0], [11.0]]), np.ones(4), 4, KMeans("fastclus", radius=3))
    assert found.labels.tolist() == [0, 0, 1, 1]


@given(SEEDS, st.integers(1, 12), st.integers(1, 40), st.sampled_from(["grid", "fastclus", "search"]))
def test_every_seeding_ends_with_each_point_at_its_nearest_mean(seed, count, size, seeding):
    points, weights = problem(seed, size)
    points = points.round()
    labels = kmeans(points, weights, count, KMeans(seeding)).labels
    means = np.array(
        [np.average(points[labels == k], 0, weights[labels == k]) for k in range(labels.max() + 1)]
    )
    distances = ((points[:, None] - means) ** 2).sum(axis=2)
    assert labels.max() + 1 == min(count, len(np.unique(points, axis=0)))
    assert distances[np.arange(size), labels] == pytest.approx(distances.min(axis=1), abs=1e-5)


@pytest.mark.parametrize(("size", "width", "count"), [(5000, 2, 36), (6000, 8, 10)])
def test_the_search_matches_the_best_of_ten_starts(size, width, count):
    points, weights = problem(0, size, width)
    found = kmeans(points, weights, count, KMeans("search"))
    reference = Reference(count, n_init=10, random_state=0).fit(points, sample_weight=weights)
    assert within_squares(points, weights, found.labels).sum() < 1.01 * reference.inertia_
    unweighted = explained(points, np.ones(size), found.labels)
    assert unweighted.pseudo_f == pytest.approx(calinski_harabasz_score(points, found.labels))


@given(SEEDS, st.integers(1, 30))
def test_weighted_ward_equals_scipy_on_repeated_points(seed, count):
    points, weights = problem(seed, 30)
    repeated = np.repeat(np.arange(30), weights.astype(int))
    reference = fcluster(linkage(points[repeated], "ward"), count, "maxclust")
    assert adjusted_rand_score(cut_merges(ward_merges(points, weights), count)[repeated], reference) == 1


@pytest.mark.parametrize(
    "settings", [{"seeds": "gird"}, {"seeds": []}, {"seeds": [[1], [1, 2]]}, {"converge": -1}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(SettingsError):
        KMeans(**settings)
