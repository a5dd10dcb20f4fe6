import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from donorpool.clustering.kmeans import grow, nearest
from donorpool.clustering.neighbours import DonorSets, widen


@given(st.integers(0, 2**32), st.sampled_from([5, 3000, 2**20]))
def test_nearest_agrees_with_scipy_ties_included(seed, reach):
    points, centres = np.split(np.random.default_rng(seed).integers(-reach, reach, (320, 3)) * 1.0, [300])
    assert (nearest(points, centres) == cdist(points, centres, "sqeuclidean").argmin(axis=1)).all()


def test_a_light_outlier_does_not_take_a_cluster():
    points = np.array([[0.0], [10.0], [500.0]])
    *_, centres = grow(points, np.array([1e6, 1e6, 1e-6]), 2)
    assert nearest(points, centres).tolist() == [0, 1, 1]


@given(st.integers(0, 2**32), st.integers(1, 30))
def test_widening_takes_the_nearest_sets_that_suffice(seed, least):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 5, 25) * 1.0
    sets = DonorSets(random.integers(3, size=25), random.integers(9, size=(25, 2)) * 1.0, sizes, sizes)
    groups, positions = random.integers(4, size=6), random.integers(9, size=(6, 2)) * 1.0
    request, member = widen(groups, positions, sets, least)
    for index, distance in enumerate(cdist(positions, sets.position)):
        inside = sets.group == groups[index]
        radius = min((r for r in distance if sizes[inside & (distance <= r)].sum() >= least), default=-1)
        assert sorted(member[request == index]) == np.flatnonzero(inside & (distance <= radius)).tolist()
