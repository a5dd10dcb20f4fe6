import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from donorpool.clustering.kmeans import WeightedPoints, nearest
from donorpool.clustering.neighbours import LocatedSets, widen


@given(st.integers(0, 2**32), st.sampled_from([5, 3000, 2**20]))
def test_nearest_agrees_with_scipy_ties_included(seed, reach):
    points, centres = np.split(np.random.default_rng(seed).integers(-reach, reach, (320, 3)) * 1.0, [300])
    assert (nearest(points, centres) == cdist(points, centres, "sqeuclidean").argmin(axis=1)).all()


def test_a_light_outlier_does_not_take_a_cluster():
    points = np.array([[0.0], [10.0], [500.0]])
    *_, centres = WeightedPoints(points, np.array([1e6, 1e6, 1e-6])).grow(2)
    assert nearest(points, centres).tolist() == [0, 1, 1]


@given(st.integers(0, 2**32), st.integers(1, 30), st.sampled_from([0, 2.5, np.inf]))
def test_widening_takes_the_nearest_sets_that_suffice(seed, least, reach):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 5, 25) * 1.0
    donors, pools = (
        LocatedSets(random.integers(g, size=n), random.integers(9, size=(n, 2)) * 1.0)
        for g, n in ((3, 25), (4, 6))
    )
    pool, member = widen(pools, np.full(6, reach), donors, sizes, least)
    for index, distance in enumerate(cdist(pools.position, donors.position)):
        inside = donors.group == pools.group[index]
        enough = min((r for r in distance if sizes[inside & (distance <= r)].sum() >= least), default=np.inf)
        radius = min(enough, max(reach, distance[inside].min(initial=np.inf)))
        assert sorted(member[pool == index]) == np.flatnonzero(inside & (distance <= radius)).tolist()
